#include "common.h"

#include "facts.inc"
#include "launch/host.h"

static cl_int check_platform(cl_platform_id platform) {
    REQUIRE(!platform || platform == &the_platform, CL_INVALID_PLATFORM, "it is not this platform");
    return CL_SUCCESS;
}

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    REQUIRE(platforms ? room > 0 : count != NULL, CL_INVALID_VALUE, "there is nowhere to put the answer");
    if (platforms) *platforms = &the_platform;
    if (count) *count = 1;
    return CL_SUCCESS;
}

EXPORTED cl_int clIcdGetPlatformIDsKHR(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    return clGetPlatformIDs(room, platforms, count);
}

EXPORTED cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info name, QUERY) {
    TRY(check_platform(platform));
    switch (name) {
        case CL_PLATFORM_PROFILE: return ANSWER_TEXT("FULL_PROFILE");
        case CL_PLATFORM_VERSION: return ANSWER_TEXT("OpenCL 3.0 anyspv " PACKAGE_VERSION);
        case CL_PLATFORM_NUMERIC_VERSION: return ANSWER(cl_version, VERSION(3, 0));
        case CL_PLATFORM_NAME:
        case CL_PLATFORM_VENDOR: return ANSWER_TEXT("anyspv");
        case CL_PLATFORM_ICD_SUFFIX_KHR: return ANSWER_TEXT("ANYSPV");
        case CL_PLATFORM_EXTENSIONS: return ANSWER_TEXT(EXTENSIONS);
        case CL_PLATFORM_EXTENSIONS_WITH_VERSION: return ANSWER(cl_name_version, VERSIONED_EXTENSIONS);
        case CL_PLATFORM_HOST_TIMER_RESOLUTION: return ANSWER(cl_ulong, 1);
        default: return UNKNOWN_QUERY;
    }
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *devices,
                      cl_uint *count) {
    TRY(check_platform(platform));
    REQUIRE(devices ? room > 0 : count != NULL, CL_INVALID_VALUE, "there is nowhere to put the answer");
    if (count) *count = 0;
    TRY(check_device_type(type));
    if (devices) *devices = &the_device;
    if (count) *count = 1;
    return CL_SUCCESS;
}

cl_int clGetHostTimer(cl_device_id device, cl_ulong *host) { return clGetDeviceAndHostTimer(device, host, host); }

cl_int clGetDeviceAndHostTimer(cl_device_id device, cl_ulong *on_device, cl_ulong *host) {
    TRY(check_device(device));
    REQUIRE(on_device && host, CL_INVALID_VALUE, "there is nowhere to put the answer");
    *on_device = *host = now_ns();
    return CL_SUCCESS;
}

// The compiler stays, as later launches may need new forms.
cl_int clUnloadCompiler(void) { return CL_SUCCESS; }

cl_int clUnloadPlatformCompiler(cl_platform_id platform) {
    REQUIRE(platform == &the_platform, CL_INVALID_PLATFORM, "it is not this platform");
    return CL_SUCCESS;
}
