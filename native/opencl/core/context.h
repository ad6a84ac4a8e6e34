#pragma once

#include "device.h"
#include <stdio.h>

// A list of properties as it was given, with its final 0. It is empty if none was given.
typedef struct {
    cl_ulong items[8];
    size_t bytes;
} Properties;

struct _cl_context {
    Object object;
    Devices devices;
    Properties properties;
    void (*notify)(const char *why, const void *details, size_t size, void *data);
    void *notify_data;
};

struct _cl_sampler {
    Object object;
    Properties properties;
    cl_bool normalized;
    cl_addressing_mode addressing;
    cl_filter_mode filter;
};

// A command has failed after its call returned. No log could hold the cause.
static inline cl_int fail_late(cl_context context, const char *why) {
    if (context->notify) {
        context->notify(why, NULL, 0, context->notify_data);
    } else {
        (void)fprintf(stderr, "anyspv: %s\n", why);
    }
    return CL_OUT_OF_RESOURCES;
}
