#include "common.h"

#include "common/server.h"

typedef void Notify(const char *why, const void *details, size_t size, void *data);

static cl_int take_context_properties(const cl_context_properties *list, Properties *properties) {
    REQUIRE(take_properties(list, properties) &&
                HAS_ONLY(properties, CL_CONTEXT_PLATFORM, CL_CONTEXT_INTEROP_USER_SYNC),
            CL_INVALID_PROPERTY, "a property of the context is unknown or repeated");
    REQUIRE(property(properties, CL_CONTEXT_PLATFORM, (uintptr_t)&the_platform) == (uintptr_t)&the_platform,
            CL_INVALID_PLATFORM, "it is not this platform");
    REQUIRE(property(properties, CL_CONTEXT_INTEROP_USER_SYNC, CL_FALSE) <= CL_TRUE, CL_INVALID_PROPERTY,
            "CL_CONTEXT_INTEROP_USER_SYNC is no Boolean");
    return CL_SUCCESS;
}

static void destroy_context(void *context) { devices_drop(((cl_context)context)->devices); }

// `of_devices` is what came of checking those.
static cl_int create(const cl_context_properties *list, Devices devices, cl_int of_devices, Notify *notify, void *data,
                     cl_context *made) {
    Properties properties;
    TRY(take_context_properties(list, &properties));
    REQUIRE(notify || !data, CL_INVALID_VALUE, "there is data for a callback, but no callback");
    TRY(of_devices);
    if (!threads_wanted() && notify) notify("ANYSPV_THREADS is not a number from 1 to 1024", NULL, 0, data);
    REQUIRE(threads_wanted(), CL_DEVICE_NOT_AVAILABLE, "ANYSPV_THREADS is not a number from 1 to 1024");
    REQUIRE_MEMORY(devices_hold(devices, &devices));
    *made = object_create(CONTEXT, NULL, destroy_context);
    if (!*made) devices_drop(devices);
    REQUIRE_MEMORY(*made);
    (*made)->devices = devices;
    (*made)->properties = properties;
    (*made)->notify = notify;
    (*made)->notify_data = data;
    server_start();
    return CL_SUCCESS;
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint count, const cl_device_id *devices,
                           Notify *notify, void *data, cl_int *errcode) {
    cl_context context = NULL;
    cl_int of_devices = count && devices ? CL_SUCCESS : REFUSE(CL_INVALID_VALUE, "no device is given");
    for (cl_uint n = 0; n < count && !of_devices; n++) of_devices = check_device(devices[n]);
    report(errcode, create(properties, (Devices){devices, count}, of_devices, notify, data, &context));
    return context;
}

cl_context clCreateContextFromType(const cl_context_properties *properties, cl_device_type type, Notify *notify,
                                   void *data, cl_int *errcode) {
    cl_context context = NULL;
    report(errcode, create(properties, (Devices){&(cl_device_id){&the_device}, 1}, check_device_type(type), notify,
                           data, &context));
    return context;
}

cl_int clRetainContext(cl_context context) { return retain(context, CONTEXT); }
cl_int clReleaseContext(cl_context context) { return release(context, CONTEXT); }

cl_int clSetContextDestructorCallback(cl_context context, void (*call)(cl_context, void *), void *data) {
    return add_destructor(context, CONTEXT, (void (*)(void *, void *))call, data);
}

cl_int clGetContextInfo(cl_context context, cl_context_info name, QUERY) {
    TRY(check(context, CONTEXT));
    switch (name) {
        case CL_CONTEXT_REFERENCE_COUNT: return ANSWER(cl_uint, context->object.references);
        case CL_CONTEXT_NUM_DEVICES: return ANSWER(cl_uint, context->devices.count);
        case CL_CONTEXT_DEVICES:
            return ANSWER_BYTES((const void *)context->devices.items, context->devices.count * sizeof(cl_device_id));
        case CL_CONTEXT_PROPERTIES: return ANSWER_BYTES(context->properties.items, context->properties.bytes);
        default: return UNKNOWN_QUERY;
    }
}
