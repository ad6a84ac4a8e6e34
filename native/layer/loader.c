// What the loader, or a program that asks by name, gets from the layer. See cl_loader_layers.
#include "layer.h"

#include "facts.inc"
#include <stdlib.h>

enum { LAYER_API_VERSION = 0x4240, LAYER_NAME = 0x4241, LAYER_API_VERSION_100 = 100, ENTRIES = 149 };

struct Next next;

EXPORTED cl_int clGetLayerInfo(cl_uint name, QUERY) {
    if (name == LAYER_API_VERSION) return ANSWER(cl_uint, LAYER_API_VERSION_100);
    return name == LAYER_NAME ? ANSWER_TEXT("anyspv " PACKAGE_VERSION) : UNKNOWN_QUERY;
}

// A process may have several loaders. Each finds a driver by the handle, so the first one's functions serve them all.
EXPORTED cl_int clInitLayer(cl_uint count, void *const *target, cl_uint *own_count, void *const **own) {
    REQUIRE(count >= ENTRIES && target && own_count && own, CL_INVALID_VALUE, "the loader is older than OpenCL 3.0");
    void **table = (void **)copy_bytes((const void *)target, ENTRIES * sizeof *target);
    REQUIRE_MEMORY(table);
#define TAKE(name, place) .name = (__typeof__(name) *)target[place],
#define GIVE(name, place) table[place] = (void *)(name);
    if (!next.clGetDeviceInfo) next = (struct Next){REPLACED(TAKE) CALLED(TAKE)};
    REPLACED(GIVE);
    *own_count = ENTRIES;
    *own = table;
    setenv(POCL_SETTING, "0", 1); // see adapters/opencl_common/facts.py
    return CL_SUCCESS;
}

// Newer loaders take a layer only if it has these two.
EXPORTED cl_int clInitLayerWithProperties(cl_uint count, void *const *target, cl_uint *own_count, void *const **own,
                                          const cl_properties *properties) {
    REQUIRE(!properties || !*properties, CL_INVALID_PROPERTY, "the layer has no properties");
    return clInitLayer(count, target, own_count, own);
}

EXPORTED cl_int clDeinitLayer(void) { return CL_SUCCESS; }

// Intel's extensions for variables and function pointers also take programs.

static void *drivers_own(cl_program program, const char *name) {
    cl_context context = NULL;
    next.clGetProgramInfo(program, CL_PROGRAM_CONTEXT, sizeof(cl_context), (void *)&context, NULL);
    Devices devices = devices_of(context);
    void *found =
        devices.count ? next.clGetExtensionFunctionAddressForPlatform(platform_of(*devices.items), name) : NULL;
    free((void *)devices.items);
    return found;
}

#define FORWARD(function, first, ...)                                                                                  \
    __typeof__(function) *own = (__typeof__(function) *)drivers_own(program, #function);                               \
    return own ? own(first, driver_program(program), __VA_ARGS__) : CL_INVALID_PROGRAM

static cl_int clGetDeviceFunctionPointerINTEL(cl_device_id device, cl_program program, const char *name,
                                              cl_ulong *found) {
    FORWARD(clGetDeviceFunctionPointerINTEL, device, name, found);
}

static cl_int clGetDeviceGlobalVariablePointerINTEL(cl_device_id device, cl_program program, const char *name,
                                                    size_t *size, void **found) {
    FORWARD(clGetDeviceGlobalVariablePointerINTEL, device, name, size, found);
}

static cl_int clEnqueueReadGlobalVariableINTEL(cl_command_queue queue, cl_program program, const char *name,
                                               cl_bool blocking, size_t size, size_t offset, void *to, WAITS) {
    FORWARD(clEnqueueReadGlobalVariableINTEL, queue, name, blocking, size, offset, to, wait_count, waits, event);
}

static cl_int clEnqueueWriteGlobalVariableINTEL(cl_command_queue queue, cl_program program, const char *name,
                                                cl_bool blocking, size_t size, size_t offset, const void *from, WAITS) {
    FORWARD(clEnqueueWriteGlobalVariableINTEL, queue, name, blocking, size, offset, from, wait_count, waits, event);
}

static const Named IN_THEIR_PLACE[] = {
    {"clCreateProgramWithILKHR", clCreateProgramWithIL},
    BY_NAME(clSetProgramSpecializationConstant),
    BY_NAME(clGetDeviceFunctionPointerINTEL),
    BY_NAME(clGetDeviceGlobalVariablePointerINTEL),
    BY_NAME(clEnqueueReadGlobalVariableINTEL),
    BY_NAME(clEnqueueWriteGlobalVariableINTEL),
};

static void *in_place_of(void *theirs, const char *name) {
    void *ours = theirs ? function_named(name, IN_THEIR_PLACE, COUNT(IN_THEIR_PLACE)) : NULL;
    return ours ? ours : theirs;
}

void *clGetExtensionFunctionAddress(const char *name) {
    return in_place_of(next.clGetExtensionFunctionAddress(name), name);
}

void *clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name) {
    return in_place_of(next.clGetExtensionFunctionAddressForPlatform(platform, name), name);
}
