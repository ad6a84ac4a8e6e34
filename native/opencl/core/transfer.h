// Copies and fills, of up to three dimensions.
#pragma once

#include "memory.h"
#include "schedule.h"

enum { MAX_PATTERN_BYTES = 128 };

typedef struct {
    char *start;
    size_t row_pitch, slice_pitch;
    cl_mem owner; // null for the host's memory
} Place;

typedef struct {
    size_t bytes, rows, slices;
} Extent;

cl_int enqueue_copy(const Order *order, cl_command_type type, Place to, Place from, Extent extent, bool blocking);
cl_int enqueue_fill(const Order *order, cl_command_type type, Place to, const void *pattern, size_t size,
                    Extent extent);

void copy_now(Place to, Place from, Extent extent);

// Four floats, ints or uints as one texel; for a depth image, one float.
void encode_texel(const Format *format, const void *colour, char *texel);
