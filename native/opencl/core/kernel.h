// Kernel objects, which hold arguments, and their launches.
#pragma once

#include "program.h"
#include "schedule.h"

typedef struct {
    bool is_set;
    cl_mem memory; // not held, as the specification says
} Argument;

struct _cl_kernel {
    Object object;
    cl_program program; // which it uses
    Kernel *code;
    Argument *arguments;
    char *block;
};

// The program is in use by the caller. Null if there is no memory.
cl_kernel kernel_create(cl_program program, Kernel *code);
cl_kernel kernel_clone(cl_kernel original);

void kernel_set(cl_kernel kernel, cl_uint index, const void *value, cl_mem memory);
void kernel_set_image(cl_kernel kernel, cl_uint index, cl_mem image);
void kernel_set_sampler(cl_kernel kernel, cl_uint index, cl_sampler sampler);
size_t kernel_local_bytes(cl_kernel kernel);

// Everything has been checked.
cl_int enqueue_launch(const Order *order, cl_command_type type, cl_kernel kernel, const Range *range);
