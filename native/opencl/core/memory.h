// Buffers, images and shared virtual memory. All are the host's own memory, so nothing is ever copied for a map.
#pragma once

#include "context.h"
#include "launch/launch.h"

enum { MEMORY_ALIGNMENT = 128 }; // that of double16

typedef struct {
    char *start;
    void *base;
    size_t room;
} Block;

size_t memory_size(void); // the machine's, or the container's
size_t largest_allocation(void);

// Its `start` is null if there is no memory. The contents are undefined.
Block block_allocate(size_t bytes, size_t alignment);
void block_free(Block block);

typedef struct {
    cl_image_format format;
    cl_uchar channels, component[4], is_srgb, channel_bytes; // `component` says which of RGBA each channel holds
} Format;

typedef struct Mapping {
    struct Mapping *next;
    const void *address;
} Mapping;

struct _cl_mem {
    Object object;
    cl_mem_object_type type;
    cl_mem_flags flags;
    char *data;
    size_t size, offset; // the offset is a sub-buffer's
    void *host_pointer;
    Block block;   // empty if the memory is someone else's
    cl_mem parent; // which it holds
    bool has_properties;
    Mapping *mappings;
    // An image's texels lie along up to three axes, of which an array's layers are the last.
    const Format *format;
    size_t extent[3], pitch[3];
};

// With `data` null it gets memory of its own. Null if there is none.
cl_mem memory_create(cl_context context, cl_mem_object_type type, cl_mem_flags flags, size_t size, char *data);
bool memory_map(cl_mem memory, const void *address);   // false if there is no memory
bool memory_unmap(cl_mem memory, const void *address); // false if it was not mapped
cl_uint memory_map_count(cl_mem memory);

typedef struct {
    Span span;
    Block block;
    cl_context context;
    cl_device_id device;
    cl_unified_shared_memory_type_intel type; // unknown, for clSVMAlloc's
    cl_mem_alloc_flags_intel flags;
} Shared;

void *shared_allocate(Shared wanted, size_t alignment);
bool shared_find(const void *address, Shared *found); // the allocation that holds it
// A new list of the `count` spans given, and then every allocation's. Null if there is no memory.
Span *shared_after(const Span *spans, size_t *count);
bool shared_free(cl_context context, void *start);
