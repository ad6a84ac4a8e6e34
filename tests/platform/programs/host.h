// What the test programs share. Each is an ordinary OpenCL program, and exits with 1 at its first wrong result.
#pragma once

#include "common/registry.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(actual, expected) expect((long long)(actual), (long long)(expected), #actual, __LINE__)
#define OK(call) EXPECT(call, CL_SUCCESS)
// For a call whose last argument is `&error`.
#define MADE(call) made(call, #call, __LINE__)

static _Thread_local cl_int error;
static cl_device_id device;
static cl_context context;

static inline void expect(long long actual, long long expected, const char *what, int line) {
    if (actual == expected) return;
    fprintf(stderr, "line %d: %s gave %lld, not %lld\n", line, what, actual, expected);
    exit(1);
}

static inline void *made(void *object, const char *what, int line) {
    expect(error, CL_SUCCESS, what, line);
    return object;
}

static inline void open_device(void) {
    cl_platform_id platform = NULL;
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = MADE(clCreateContext(NULL, 1, &device, NULL, NULL, &error));
}

static inline cl_command_queue new_queue(cl_command_queue_properties properties) {
    return MADE(clCreateCommandQueue(context, device, properties, &error));
}

static inline cl_mem new_buffer(size_t size, void *contents) {
    return MADE(clCreateBuffer(context, contents ? CL_MEM_COPY_HOST_PTR : 0, size, contents, &error));
}

// The source's kernel `k`.
static inline cl_kernel new_kernel(const char *source) {
    cl_program program = MADE(clCreateProgramWithSource(context, 1, &source, NULL, &error));
    OK(clBuildProgram(program, 0, NULL, "-cl-std=CL3.0", NULL, NULL));
    cl_kernel kernel = MADE(clCreateKernel(program, "k", &error));
    OK(clReleaseProgram(program));
    return kernel;
}

static inline void launch(cl_command_queue queue, cl_kernel kernel, cl_mem buffer, size_t items) {
    OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
}

static inline int int_at(cl_command_queue queue, cl_mem buffer, size_t index) {
    int value = 0;
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, index * sizeof value, sizeof value, &value, 0, NULL, NULL));
    return value;
}
