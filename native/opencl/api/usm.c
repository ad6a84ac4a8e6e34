// cl_intel_unified_shared_memory. All three kinds are the host's memory, which libraries for CPUs count on.
#include "svm.h"

#define PLACEMENT (CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL | CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL)

static cl_int allocate(Shared wanted, cl_device_id device, const cl_mem_properties_intel *list, cl_uint alignment,
                       void **made) {
    TRY(check(wanted.context, CONTEXT));
    if (device || wanted.type == CL_MEM_TYPE_DEVICE_INTEL) TRY(check_device(device));
    Properties properties;
    REQUIRE(take_properties(list, &properties) && HAS_ONLY(&properties, CL_MEM_ALLOC_FLAGS_INTEL), CL_INVALID_PROPERTY,
            "a property of the allocation is unknown or repeated");
    wanted.flags = property(&properties, CL_MEM_ALLOC_FLAGS_INTEL, 0);
    REQUIRE(!(wanted.flags & ~(PLACEMENT | CL_MEM_ALLOC_WRITE_COMBINED_INTEL)) &&
                (wanted.flags & PLACEMENT) != PLACEMENT,
            CL_INVALID_PROPERTY, "the allocation's flags are unknown, or exclude each other");
    TRY(check_shared_size(wanted.span.bytes, alignment));
    wanted.device = device;
    *made = shared_allocate(wanted, alignment);
    REQUIRE_MEMORY(*made);
    return CL_SUCCESS;
}

static void *allocated(cl_unified_shared_memory_type_intel type, cl_context context, cl_device_id device,
                       const cl_mem_properties_intel *properties, size_t size, cl_uint alignment, cl_int *errcode) {
    void *start = NULL;
    report(errcode, allocate((Shared){.span.bytes = size, .context = context, .type = type}, device, properties,
                             alignment, &start));
    return start;
}

void *clHostMemAllocINTEL(cl_context context, const cl_mem_properties_intel *properties, size_t size, cl_uint alignment,
                          cl_int *errcode) {
    return allocated(CL_MEM_TYPE_HOST_INTEL, context, NULL, properties, size, alignment, errcode);
}

void *clDeviceMemAllocINTEL(cl_context context, cl_device_id device, const cl_mem_properties_intel *properties,
                            size_t size, cl_uint alignment, cl_int *errcode) {
    return allocated(CL_MEM_TYPE_DEVICE_INTEL, context, device, properties, size, alignment, errcode);
}

void *clSharedMemAllocINTEL(cl_context context, cl_device_id device, const cl_mem_properties_intel *properties,
                            size_t size, cl_uint alignment, cl_int *errcode) {
    return allocated(CL_MEM_TYPE_SHARED_INTEL, context, device, properties, size, alignment, errcode);
}

cl_int clMemFreeINTEL(cl_context context, void *start) {
    TRY(check(context, CONTEXT));
    REQUIRE(!start || shared_free(context, start), CL_INVALID_VALUE,
            "it is not the start of an allocation of this context");
    return CL_SUCCESS;
}

cl_int clMemBlockingFreeINTEL(cl_context context, void *start) {
    TRY(check(context, CONTEXT));
    if (start) context_finish(context);
    return clMemFreeINTEL(context, start);
}

cl_int clGetMemAllocInfoINTEL(cl_context context, const void *address, cl_mem_info_intel name, QUERY) {
    TRY(check(context, CONTEXT));
    Shared found;
    if (!shared_find(address, &found) || found.context != context || found.type == CL_MEM_TYPE_UNKNOWN_INTEL) {
        found = (Shared){.type = CL_MEM_TYPE_UNKNOWN_INTEL};
    }
    switch (name) {
        case CL_MEM_ALLOC_TYPE_INTEL: return ANSWER(cl_unified_shared_memory_type_intel, found.type);
        case CL_MEM_ALLOC_BASE_PTR_INTEL: return ANSWER(uintptr_t, found.span.start);
        case CL_MEM_ALLOC_SIZE_INTEL: return ANSWER(size_t, found.span.bytes);
        case CL_MEM_ALLOC_DEVICE_INTEL: return ANSWER(cl_device_id, found.device);
        case CL_MEM_ALLOC_FLAGS_INTEL: return ANSWER(cl_mem_alloc_flags_intel, found.flags);
        default: return UNKNOWN_QUERY;
    }
}

cl_int clSetKernelArgMemPointerINTEL(cl_kernel kernel, cl_uint index, const void *address) {
    return clSetKernelArgSVMPointer(kernel, index, address);
}

cl_int clEnqueueMemcpyINTEL(cl_command_queue queue, cl_bool blocking, void *to, const void *from, size_t size, WAITS) {
    return copy_shared(ORDER, CL_COMMAND_MEMCPY_INTEL, blocking, to, from, size);
}

cl_int clEnqueueMemFillINTEL(cl_command_queue queue, void *to, const void *pattern, size_t pattern_size, size_t size,
                             WAITS) {
    return fill_shared(ORDER, CL_COMMAND_MEMFILL_INTEL, to, pattern, pattern_size, size);
}

cl_int clEnqueueMemsetINTEL(cl_command_queue queue, void *to, cl_int value, size_t size, WAITS) {
    return fill_shared(ORDER, CL_COMMAND_MEMFILL_INTEL, to, &(cl_uchar){(cl_uchar)value}, 1, size);
}

cl_int clEnqueueMigrateMemINTEL(cl_command_queue queue, const void *start, size_t size, cl_mem_migration_flags flags,
                                WAITS) {
    TRY(check_migration_flags(flags));
    return mention_shared(ORDER, CL_COMMAND_MIGRATEMEM_INTEL, start, size, false);
}

cl_int clEnqueueMemAdviseINTEL(cl_command_queue queue, const void *start, size_t size, cl_mem_advice_intel advice,
                               WAITS) {
    REQUIRE(!advice, CL_INVALID_VALUE, "no advice is defined");
    return mention_shared(ORDER, CL_COMMAND_MEMADVISE_INTEL, start, size, false);
}
