// The shapes of images.
#pragma once

#include "common.h"
#include "opencl/core/transfer.h"

static inline bool is_image_array(cl_mem_object_type type) {
    return type == CL_MEM_OBJECT_IMAGE1D_ARRAY || type == CL_MEM_OBJECT_IMAGE2D_ARRAY;
}

// Without an array's layers.
static inline int image_dimensions(cl_mem_object_type type) {
    if (type == CL_MEM_OBJECT_IMAGE3D) return 3;
    return type == CL_MEM_OBJECT_IMAGE2D || type == CL_MEM_OBJECT_IMAGE2D_ARRAY ? 2 : 1;
}

static inline bool is_same_format(const cl_image_format *a, const cl_image_format *b) {
    return a->image_channel_order == b->image_channel_order && a->image_channel_data_type == b->image_channel_data_type;
}

// The bytes from one texel to the next along each axis, from OpenCL's pitches, of which 0 means no gap.
// False if one is too small. A 1D array's layers are its second axis, though OpenCL calls them slices.
static inline bool image_pitches(cl_mem_object_type type, size_t texel, const size_t *extent, size_t row, size_t slice,
                                 size_t *pitch) {
    pitch[0] = texel;
    pitch[1] = row ? row : texel * extent[0];
    bool fits = pitch[1] >= texel * extent[0];
    if (type == CL_MEM_OBJECT_IMAGE1D_ARRAY && slice) {
        fits = fits && slice >= pitch[1];
        pitch[1] = slice;
    }
    if (!fits || __builtin_mul_overflow(pitch[1], extent[1], &pitch[2])) return false;
    if (!slice || image_dimensions(type) + is_image_array(type) < 3) return true;
    fits = slice >= pitch[2];
    pitch[2] = slice;
    return fits;
}

// As OpenCL reports it.
static inline size_t image_slice_pitch(cl_mem image) {
    if (image->type == CL_MEM_OBJECT_IMAGE1D_ARRAY) return image->pitch[1];
    return image->type == CL_MEM_OBJECT_IMAGE3D || image->type == CL_MEM_OBJECT_IMAGE2D_ARRAY ? image->pitch[2] : 0;
}
