// Shared virtual memory. Kernels can reach all of the host's, so any pointer will do wherever one is taken.
#include "svm.h"

#include "opencl/core/transfer.h"

typedef void Freeing(cl_command_queue queue, cl_uint count, void *pointers[], void *data);

static cl_int check_allocation(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment) {
    TRY(check(context, CONTEXT));
    REQUIRE(!(flags & ~(KERNEL_ACCESS | CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS)), CL_INVALID_VALUE,
            "a flag is unknown");
    TRY(check_flags(flags & KERNEL_ACCESS));
    REQUIRE(flags & CL_MEM_SVM_FINE_GRAIN_BUFFER || !(flags & CL_MEM_SVM_ATOMICS), CL_INVALID_VALUE,
            "atomics need a fine grain");
    return check_shared_size(size, alignment);
}

cl_int check_shared_size(size_t size, cl_uint alignment) {
    REQUIRE(size && size <= largest_allocation(), CL_INVALID_BUFFER_SIZE,
            "the size is 0, or over the largest allocation");
    REQUIRE(!(alignment & (alignment - 1)) && alignment <= MAX_SHARED_ALIGNMENT, CL_INVALID_VALUE,
            "the alignment is no power of two up to 65,536");
    return CL_SUCCESS;
}

void *clSVMAlloc(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment) {
    if (check_allocation(context, flags, size, alignment)) return NULL;
    return shared_allocate((Shared){.span.bytes = size, .context = context, .type = CL_MEM_TYPE_UNKNOWN_INTEL},
                           alignment);
}

void clSVMFree(cl_context context, void *pointer) { shared_free(context, pointer); }

typedef struct {
    Command command;
    cl_command_queue queue;
    Freeing *call;
    void *data;
    cl_uint count;
    void *pointers[];
} Free;

static cl_int run_free(Command *command) {
    Free *own = (Free *)command;
    if (own->call) own->call(own->queue, own->count, own->pointers, own->data);
    for (cl_uint n = 0; n < own->count && !own->call; n++) shared_free(own->queue->object.context, own->pointers[n]);
    return CL_SUCCESS;
}

cl_int clEnqueueSVMFree(cl_command_queue queue, cl_uint count, void *pointers[], Freeing *call, void *data, WAITS) {
    TRY(check_order(ORDER));
    REQUIRE(!count == !pointers, CL_INVALID_VALUE, "the list of pointers does not fit its count");
    Free *own = command_create(run_free, sizeof *own + count * sizeof(void *), 0);
    REQUIRE_MEMORY(own);
    *own = (Free){own->command, queue, call, data, count};
    for (cl_uint n = 0; n < count; n++) own->pointers[n] = pointers[n];
    return enqueue(ORDER, CL_COMMAND_SVM_FREE, &own->command, false);
}

// Of memory that we gave out, the end is known.
static cl_int check_range(const void *start, size_t size) {
    Shared found;
    REQUIRE(start || !size, CL_INVALID_VALUE, "a pointer is null");
    REQUIRE(!shared_find(start, &found) || size <= found.span.start + found.span.bytes - (uintptr_t)start,
            CL_INVALID_VALUE, "the region ends past its allocation");
    return CL_SUCCESS;
}

cl_int copy_shared(const Order *order, cl_command_type type, bool blocking, void *to, const void *from, size_t size) {
    TRY(check_order(order));
    TRY(check_range(to, size));
    TRY(check_range(from, size));
    REQUIRE(!overlap((uintptr_t)to, (uintptr_t)from, size), CL_MEM_COPY_OVERLAP, "the source and the target overlap");
    return enqueue_copy(order, type, (Place){.start = to}, (Place){.start = (char *)from}, (Extent){size, 1, 1},
                        blocking);
}

cl_int fill_shared(const Order *order, cl_command_type type, void *to, const void *pattern, size_t pattern_size,
                   size_t size) {
    TRY(check_order(order));
    TRY(check_range(to, size));
    TRY(check_pattern(pattern, pattern_size, (uintptr_t)to, size));
    return enqueue_fill(order, type, (Place){.start = to}, pattern, pattern_size, (Extent){size, 1, 1});
}

cl_int mention_shared(const Order *order, cl_command_type type, const void *start, size_t size, bool blocking) {
    TRY(check_order(order));
    REQUIRE(start, CL_INVALID_VALUE, "the pointer is null");
    TRY(check_range(start, size));
    return enqueue(order, type, NULL, blocking);
}

cl_int clEnqueueSVMMemcpy(cl_command_queue queue, cl_bool blocking, void *to, const void *from, size_t size, WAITS) {
    return copy_shared(ORDER, CL_COMMAND_SVM_MEMCPY, blocking, to, from, size);
}

cl_int clEnqueueSVMMemFill(cl_command_queue queue, void *to, const void *pattern, size_t pattern_size, size_t size,
                           WAITS) {
    return fill_shared(ORDER, CL_COMMAND_SVM_MEMFILL, to, pattern, pattern_size, size);
}

cl_int clEnqueueSVMMap(cl_command_queue queue, cl_bool blocking, cl_map_flags flags, void *start, size_t size, WAITS) {
    TRY(check_order(ORDER));
    TRY(check_map_flags(flags));
    REQUIRE(size, CL_INVALID_VALUE, "the size is 0");
    return mention_shared(ORDER, CL_COMMAND_SVM_MAP, start, size, blocking);
}

cl_int clEnqueueSVMUnmap(cl_command_queue queue, void *start, WAITS) {
    return mention_shared(ORDER, CL_COMMAND_SVM_UNMAP, start, 0, false);
}

cl_int clEnqueueSVMMigrateMem(cl_command_queue queue, cl_uint count, const void **pointers, const size_t *sizes,
                              cl_mem_migration_flags flags, WAITS) {
    TRY(check_order(ORDER));
    REQUIRE(count && pointers, CL_INVALID_VALUE, "no pointer is given");
    for (cl_uint n = 0; n < count; n++) TRY(check_range(pointers[n], sizes && sizes[n] ? sizes[n] : 1));
    TRY(check_migration_flags(flags));
    return enqueue(ORDER, CL_COMMAND_SVM_MIGRATE_MEM, NULL, false);
}
