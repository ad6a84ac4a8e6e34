// What the entry points share. Each checks its arguments as the specification lists them, and core/ does the work.
#pragma once

#include "opencl/core/memory.h"
#include "opencl/core/schedule.h"

enum {
    MAX_IMAGE_2D = 16384,
    MAX_IMAGE_3D = 4096,
    MAX_IMAGE_LAYERS = 4096,
    MAX_IMAGE_BUFFER = 1 << 27,
};

// In a call whose first parameter is `queue`, and whose last are WAITS.
#define ORDER (&(const Order){queue, wait_count, waits, event})

cl_int check_order(const Order *order);
cl_int check_device(cl_device_id device);
cl_int check_among(Devices known, cl_device_id device);
cl_int check_devices(Devices known, Devices given); // an empty list stands for all
cl_int check_device_type(cl_device_type type);      // whether ours is of it

// False if the list repeats a name, or is longer than any valid one.
bool take_properties(const void *list, Properties *properties);
cl_ulong property(const Properties *properties, cl_ulong name, cl_ulong otherwise);
bool has_only(const Properties *properties, const cl_ulong *names, size_t count);
#define HAS_ONLY(properties, ...)                                                                                      \
    has_only(properties, (const cl_ulong[]){__VA_ARGS__}, COUNT(((const cl_ulong[]){__VA_ARGS__})))

#define KERNEL_ACCESS (CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY)
#define HOST_ACCESS (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS)
#define HOST_POINTER (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR)

cl_int check_flags(cl_mem_flags flags);
cl_int check_host_pointer(cl_mem_flags flags, const void *host_pointer);
cl_int check_memory_properties(const cl_mem_properties *properties);
// For an object within its parent's memory: check `flags`, and add what it inherits.
cl_int inherit_flags(cl_mem parent, cl_mem_flags *flags);

cl_int check_memory(cl_command_queue queue, cl_mem memory);
cl_int check_buffer(cl_command_queue queue, cl_mem buffer);
cl_int check_within(cl_mem buffer, size_t offset, size_t size);
cl_int check_host_access(cl_mem memory, bool reads, bool writes);
cl_int check_map_flags(cl_map_flags flags);
cl_int check_pattern(const void *pattern, size_t pattern_size, size_t start, size_t size);
cl_int check_migration_flags(cl_mem_migration_flags flags);
cl_int enqueue_map(const Order *order, cl_command_type type, cl_mem memory, cl_map_flags flags, void *address,
                   bool blocking);

static inline bool overlap(uintptr_t a, uintptr_t b, size_t size) { return a > b ? a - b < size : b - a < size; }
