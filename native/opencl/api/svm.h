// What SVM and Intel's unified shared memory have in common.
#pragma once

#include "common.h"

enum { MAX_SHARED_ALIGNMENT = 1 << 16 };

cl_int check_shared_size(size_t size, cl_uint alignment);
cl_int copy_shared(const Order *order, cl_command_type type, bool blocking, void *to, const void *from, size_t size);
cl_int fill_shared(const Order *order, cl_command_type type, void *to, const void *pattern, size_t pattern_size,
                   size_t size);
// For a command that has nothing to do, as the memory is where it is wanted.
cl_int mention_shared(const Order *order, cl_command_type type, const void *start, size_t size, bool blocking);
