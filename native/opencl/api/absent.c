// What OpenCL 3.0 leaves optional and this platform lacks, with the errors that the specification gives for that.
#include "common.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

cl_int clSetDefaultDeviceCommandQueue(cl_context context, cl_device_id device, cl_command_queue queue) {
    TRY(check(context, CONTEXT));
    return REFUSE(CL_INVALID_OPERATION, "the device has no queues of its own");
}

cl_mem clCreatePipe(cl_context context, cl_mem_flags flags, cl_uint size, cl_uint count,
                    const cl_pipe_properties *properties, cl_int *errcode) {
    cl_int status = check(context, CONTEXT);
    report(errcode, status ? status : REFUSE(CL_INVALID_OPERATION, "the device has no pipes"));
    return NULL;
}

cl_int clGetPipeInfo(cl_mem pipe, cl_pipe_info name, QUERY) { return REFUSE(CL_INVALID_MEM_OBJECT, "it is no pipe"); }

cl_program clCreateProgramWithBuiltInKernels(cl_context context, cl_uint count, const cl_device_id *devices,
                                             const char *names, cl_int *errcode) {
    cl_int status = check(context, CONTEXT);
    if (!status) status = check_devices(context->devices, (Devices){devices, count});
    report(errcode, status ? status : REFUSE(CL_INVALID_VALUE, "the device has no built-in kernels"));
    return NULL;
}

cl_int clSetProgramReleaseCallback(cl_program program, void (*call)(cl_program, void *), void *data) {
    TRY(check(program, PROGRAM));
    return REFUSE(CL_INVALID_OPERATION, "programs have no destructors");
}
