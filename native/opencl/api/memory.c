// Buffers, and what they share with images.
#include "common.h"

#include "opencl/core/transfer.h"

static cl_int create(cl_context context, const cl_mem_properties *properties, cl_mem_flags flags, size_t size,
                     void *host_pointer, cl_mem *made) {
    TRY(check(context, CONTEXT));
    TRY(check_memory_properties(properties));
    TRY(check_flags(flags));
    REQUIRE(size && size <= largest_allocation(), CL_INVALID_BUFFER_SIZE,
            "the size is 0, or over the largest allocation");
    TRY(check_host_pointer(flags, host_pointer));
    void *used = flags & CL_MEM_USE_HOST_PTR ? host_pointer : NULL;
    Shared found;
    REQUIRE(!used || !shared_find(used, &found) || size <= found.span.start + found.span.bytes - (uintptr_t)used,
            CL_INVALID_BUFFER_SIZE, "it ends past the shared memory that it lies in");
    *made = memory_create(context, CL_MEM_OBJECT_BUFFER, flags ? flags : CL_MEM_READ_WRITE, size, used);
    REQUIRE(*made, CL_MEM_OBJECT_ALLOCATION_FAILURE, "there is not enough memory");
    (*made)->host_pointer = used;
    (*made)->has_properties = properties;
    if (host_pointer && !used)
        copy_now((Place){.start = (*made)->data}, (Place){.start = host_pointer}, (Extent){size, 1, 1});
    return CL_SUCCESS;
}

cl_mem clCreateBufferWithProperties(cl_context context, const cl_mem_properties *properties, cl_mem_flags flags,
                                    size_t size, void *host_pointer, cl_int *errcode) {
    cl_mem buffer = NULL;
    report(errcode, create(context, properties, flags, size, host_pointer, &buffer));
    return buffer;
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host_pointer, cl_int *errcode) {
    return clCreateBufferWithProperties(context, NULL, flags, size, host_pointer, errcode);
}

static cl_int create_part(cl_mem buffer, cl_mem_flags flags, cl_buffer_create_type type, const cl_buffer_region *region,
                          cl_mem *made) {
    TRY(check(buffer, MEMORY));
    REQUIRE(!buffer->format && !buffer->parent, CL_INVALID_MEM_OBJECT, "it is an image or a sub-buffer");
    TRY(inherit_flags(buffer, &flags));
    REQUIRE(type == CL_BUFFER_CREATE_TYPE_REGION && region, CL_INVALID_VALUE, "no region is given");
    REQUIRE(region->size, CL_INVALID_BUFFER_SIZE, "the size is 0");
    TRY(check_within(buffer, region->origin, region->size));
    REQUIRE(region->origin % MEMORY_ALIGNMENT == 0, CL_MISALIGNED_SUB_BUFFER_OFFSET,
            "its origin is no multiple of 128");
    *made =
        memory_create(buffer->object.context, CL_MEM_OBJECT_BUFFER, flags, region->size, buffer->data + region->origin);
    REQUIRE_MEMORY(*made);
    (*made)->parent = hold(buffer);
    (*made)->offset = region->origin;
    (*made)->host_pointer = buffer->host_pointer ? (*made)->data : NULL;
    return CL_SUCCESS;
}

cl_mem clCreateSubBuffer(cl_mem buffer, cl_mem_flags flags, cl_buffer_create_type type, const void *region,
                         cl_int *errcode) {
    cl_mem part = NULL;
    report(errcode, create_part(buffer, flags, type, region, &part));
    return part;
}

cl_int clRetainMemObject(cl_mem memory) { return retain(memory, MEMORY); }
cl_int clReleaseMemObject(cl_mem memory) { return release(memory, MEMORY); }

cl_int clSetMemObjectDestructorCallback(cl_mem memory, void (*call)(cl_mem, void *), void *data) {
    return add_destructor(memory, MEMORY, (void (*)(void *, void *))call, data);
}

cl_int clGetMemObjectInfo(cl_mem memory, cl_mem_info name, QUERY) {
    TRY(check(memory, MEMORY));
    Shared found;
    switch (name) {
        case CL_MEM_TYPE: return ANSWER(cl_mem_object_type, memory->type);
        case CL_MEM_FLAGS: return ANSWER(cl_mem_flags, memory->flags);
        case CL_MEM_SIZE: return ANSWER(size_t, memory->size);
        case CL_MEM_HOST_PTR: return ANSWER(uintptr_t, (uintptr_t)memory->host_pointer);
        case CL_MEM_MAP_COUNT: return ANSWER(cl_uint, memory_map_count(memory));
        case CL_MEM_REFERENCE_COUNT: return ANSWER(cl_uint, memory->object.references);
        case CL_MEM_CONTEXT: return ANSWER(cl_context, memory->object.context);
        case CL_MEM_ASSOCIATED_MEMOBJECT: return ANSWER(cl_mem, memory->parent);
        case CL_MEM_OFFSET: return ANSWER(size_t, memory->offset);
        case CL_MEM_USES_SVM_POINTER: return ANSWER(cl_bool, shared_find(memory->host_pointer, &found));
        case CL_MEM_PROPERTIES: return memory->has_properties ? ANSWER(cl_mem_properties, 0) : ANSWER_BYTES(NULL, 0);
        default: return UNKNOWN_QUERY;
    }
}

static cl_int map(const Order *order, cl_mem buffer, bool blocking, cl_map_flags flags, size_t offset, size_t size) {
    TRY(check_order(order));
    TRY(check_buffer(order->queue, buffer));
    TRY(check_within(buffer, offset, size));
    REQUIRE(size, CL_INVALID_VALUE, "the size is 0");
    return enqueue_map(order, CL_COMMAND_MAP_BUFFER, buffer, flags, buffer->data + offset, blocking);
}

void *clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, cl_map_flags flags, size_t offset,
                         size_t size, WAITS, cl_int *errcode) {
    cl_int status = map(ORDER, buffer, blocking, flags, offset, size);
    report(errcode, status);
    return status ? NULL : buffer->data + offset;
}

cl_int clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem memory, void *address, WAITS) {
    TRY(check_order(ORDER));
    TRY(check_memory(queue, memory));
    REQUIRE(memory_unmap(memory, address), CL_INVALID_VALUE, "the pointer is not one of this object's maps");
    return enqueue(ORDER, CL_COMMAND_UNMAP_MEM_OBJECT, NULL, false);
}

cl_int clEnqueueMigrateMemObjects(cl_command_queue queue, cl_uint count, const cl_mem *objects,
                                  cl_mem_migration_flags flags, WAITS) {
    TRY(check_order(ORDER));
    REQUIRE(count && objects, CL_INVALID_VALUE, "no memory object is given");
    for (cl_uint n = 0; n < count; n++) TRY(check_memory(queue, objects[n]));
    TRY(check_migration_flags(flags));
    return enqueue(ORDER, CL_COMMAND_MIGRATE_MEM_OBJECTS, NULL, false);
}
