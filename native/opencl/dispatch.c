// How a loader, or a program that asks by name, finds each function.
#include "core/object.h"

#include "launch/launch.h"

// For extensions that the platform does not list, whose functions a loader exports all the same.
static cl_int no_call(void) { return REFUSE(CL_INVALID_OPERATION, "the platform lacks this extension"); }

static void *no_object(void) {
    no_call();
    return NULL;
}

// In the order of cl_khr_icd.
// clang-format off
const void *const DISPATCH[] = {
    // OpenCL 1.0
    clGetPlatformIDs, clGetPlatformInfo, clGetDeviceIDs, clGetDeviceInfo, clCreateContext, clCreateContextFromType,
    clRetainContext, clReleaseContext, clGetContextInfo, clCreateCommandQueue, clRetainCommandQueue,
    clReleaseCommandQueue, clGetCommandQueueInfo, clSetCommandQueueProperty, clCreateBuffer, clCreateImage2D,
    clCreateImage3D, clRetainMemObject, clReleaseMemObject, clGetSupportedImageFormats, clGetMemObjectInfo,
    clGetImageInfo, clCreateSampler, clRetainSampler, clReleaseSampler, clGetSamplerInfo, clCreateProgramWithSource,
    clCreateProgramWithBinary, clRetainProgram, clReleaseProgram, clBuildProgram, clUnloadCompiler, clGetProgramInfo,
    clGetProgramBuildInfo, clCreateKernel, clCreateKernelsInProgram, clRetainKernel, clReleaseKernel, clSetKernelArg,
    clGetKernelInfo, clGetKernelWorkGroupInfo, clWaitForEvents, clGetEventInfo, clRetainEvent, clReleaseEvent,
    clGetEventProfilingInfo, clFlush, clFinish, clEnqueueReadBuffer, clEnqueueWriteBuffer, clEnqueueCopyBuffer,
    clEnqueueReadImage, clEnqueueWriteImage, clEnqueueCopyImage, clEnqueueCopyImageToBuffer, clEnqueueCopyBufferToImage,
    clEnqueueMapBuffer, clEnqueueMapImage, clEnqueueUnmapMemObject, clEnqueueNDRangeKernel, clEnqueueTask,
    clEnqueueNativeKernel, clEnqueueMarker, clEnqueueWaitForEvents, clEnqueueBarrier, clGetExtensionFunctionAddress,
    // OpenGL
    no_object, no_object, no_object, no_object, no_call, no_call, no_call, no_call, no_call,
    // Direct3D 10
    no_call, no_object, no_object, no_object, no_call, no_call,
    // OpenCL 1.1
    clSetEventCallback, clCreateSubBuffer, clSetMemObjectDestructorCallback, clCreateUserEvent, clSetUserEventStatus,
    clEnqueueReadBufferRect, clEnqueueWriteBufferRect, clEnqueueCopyBufferRect,
    // cl_ext_device_fission, and OpenGL's events
    no_call, no_call, no_call, no_object,
    // OpenCL 1.2
    clCreateSubDevices, clRetainDevice, clReleaseDevice, clCreateImage, clCreateProgramWithBuiltInKernels,
    clCompileProgram, clLinkProgram, clUnloadPlatformCompiler, clGetKernelArgInfo, clEnqueueFillBuffer,
    clEnqueueFillImage, clEnqueueMigrateMemObjects, clEnqueueMarkerWithWaitList, clEnqueueBarrierWithWaitList,
    clGetExtensionFunctionAddressForPlatform,
    // OpenGL, Direct3D 11, DirectX 9 and EGL
    no_object, no_call, no_object, no_object, no_object, no_object, no_call, no_call, no_call, no_call, no_call,
    no_object, no_call, no_call, no_object,
    // OpenCL 2.0, and cl_khr_subgroups
    clCreateCommandQueueWithProperties, clCreatePipe, clGetPipeInfo, clSVMAlloc, clSVMFree, clEnqueueSVMFree,
    clEnqueueSVMMemcpy, clEnqueueSVMMemFill, clEnqueueSVMMap, clEnqueueSVMUnmap, clCreateSamplerWithProperties,
    clSetKernelArgSVMPointer, clSetKernelExecInfo, clGetKernelSubGroupInfo,
    // OpenCL 2.1 to 3.0
    clCloneKernel, clCreateProgramWithIL, clEnqueueSVMMigrateMem, clGetDeviceAndHostTimer, clGetHostTimer,
    clGetKernelSubGroupInfo, clSetDefaultDeviceCommandQueue, clSetProgramReleaseCallback,
    clSetProgramSpecializationConstant, clCreateBufferWithProperties, clCreateImageWithProperties,
    clSetContextDestructorCallback,
};
// clang-format on

static const Named EXTENSION_FUNCTIONS[] = {
    BY_NAME(clIcdGetPlatformIDsKHR),
    BY_NAME(clGetPlatformInfo), // ocl-icd asks for it so
    {"clCreateProgramWithILKHR", clCreateProgramWithIL},
    BY_NAME(clSetProgramSpecializationConstant), // and SYCL's runtime for this
    {"clGetKernelSubGroupInfoKHR", clGetKernelSubGroupInfo},
    {"clCreateCommandQueueWithPropertiesKHR", clCreateCommandQueueWithProperties},
    BY_NAME(clHostMemAllocINTEL),
    BY_NAME(clDeviceMemAllocINTEL),
    BY_NAME(clSharedMemAllocINTEL),
    BY_NAME(clMemFreeINTEL),
    BY_NAME(clMemBlockingFreeINTEL),
    BY_NAME(clGetMemAllocInfoINTEL),
    BY_NAME(clSetKernelArgMemPointerINTEL),
    BY_NAME(clEnqueueMemsetINTEL),
    BY_NAME(clEnqueueMemFillINTEL),
    BY_NAME(clEnqueueMemcpyINTEL),
    BY_NAME(clEnqueueMigrateMemINTEL),
    BY_NAME(clEnqueueMemAdviseINTEL),
};

EXPORTED void *clGetExtensionFunctionAddress(const char *name) {
    return function_named(name, EXTENSION_FUNCTIONS, COUNT(EXTENSION_FUNCTIONS));
}

void *clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name) {
    return platform == &the_platform ? clGetExtensionFunctionAddress(name) : NULL;
}
