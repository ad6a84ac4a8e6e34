// A layer of the OpenCL loader that fits each SPIR-V module to the driver behind it.
#pragma once

#include "common/calls.h"
#include "common/server.h"

// The places in cl_khr_icd's table of the functions that the layer replaces, and of those that it only calls.
// clang-format off
#define REPLACED(X) \
    X(clGetDeviceInfo, 3) X(clRetainProgram, 28) X(clReleaseProgram, 29) X(clBuildProgram, 30) X(clGetProgramInfo, 32) \
    X(clGetProgramBuildInfo, 33) X(clCreateKernel, 34) X(clCreateKernelsInProgram, 35) X(clGetKernelInfo, 39) \
    X(clGetExtensionFunctionAddress, 65) X(clCompileProgram, 98) X(clLinkProgram, 99) \
    X(clGetExtensionFunctionAddressForPlatform, 107) X(clCreateProgramWithIL, 138) \
    X(clSetProgramSpecializationConstant, 145)
#define CALLED(X) X(clGetPlatformInfo, 1) X(clGetContextInfo, 8) X(clCreateProgramWithSource, 26)
// clang-format on

// The next layer's functions, or the drivers'.
#define MEMBER(name, place) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses)
extern struct Next {
    REPLACED(MEMBER) CALLED(MEMBER)
} next;

// Empty if it is no context. The caller frees the items.
Devices devices_of(cl_context context);
cl_platform_id platform_of(cl_device_id device);

// Whether its driver takes SPIR-V, and is not anyspv's own.
bool is_served(cl_device_id device);

// What it says of itself, as server/drivers.py reads it.
void put_device(Message *message, cl_device_id device);

// The program that the driver has built in place of this one, or else itself.
cl_program driver_program(cl_program program);
