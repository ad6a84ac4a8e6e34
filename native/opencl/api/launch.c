#include "common.h"

#include "facts.inc"
#include "opencl/core/kernel.h"
#include <string.h>

static cl_int read_range(cl_uint dimensions, const size_t *offset, const size_t *size, Range *range) {
    REQUIRE(dimensions >= 1 && dimensions <= 3, CL_INVALID_WORK_DIMENSION, "a range has one to three dimensions");
    *range = (Range){dimensions, {1, 1, 1}, {0}, {0}};
    int64_t items = 1, end = 0;
    for (cl_uint d = 0; d < dimensions; d++) {
        range->size[d] = size ? size[d] : 0;
        range->offset[d] = offset ? offset[d] : 0;
        REQUIRE(!__builtin_mul_overflow(items, range->size[d], &items), CL_INVALID_GLOBAL_WORK_SIZE,
                "the range has over 2**63 work-items");
        REQUIRE(!__builtin_add_overflow(range->offset[d], range->size[d], &end), CL_INVALID_GLOBAL_OFFSET,
                "the range has ids over 2**63");
    }
    return CL_SUCCESS;
}

static cl_int read_local_size(const Kernel *code, const size_t *given, Range *range) {
    const Word *required = code->required_size;
    if (!given && !required[0]) return CL_SUCCESS;
    Word items = 1;
    for (Word d = 0; d < 3; d++) {
        Word size = range->local_size[d] = d >= range->dimensions ? 1 : given ? given[d] : required[d];
        REQUIRE(size <= MAX_WORK_GROUP_SIZE, CL_INVALID_WORK_ITEM_SIZE, "a local size is over the device's largest");
        REQUIRE(size, CL_INVALID_WORK_GROUP_SIZE, "a local size is 0");
        REQUIRE(!required[0] || size == required[d], CL_INVALID_WORK_GROUP_SIZE,
                "the kernel requires another local size");
        REQUIRE(!code->needs_uniform || range->size[d] % size == 0, CL_INVALID_WORK_GROUP_SIZE,
                "the local size does not divide the range; -cl-std=CL3.0 would allow that");
        items *= size;
    }
    REQUIRE(items <= MAX_WORK_GROUP_SIZE, CL_INVALID_WORK_GROUP_SIZE, "the work-group is over the device's largest");
    return CL_SUCCESS;
}

static cl_int check_arguments(cl_kernel kernel) {
    for (Word n = 0; n < kernel->code->parameter_count; n++) {
        const Argument *argument = &kernel->arguments[n];
        REQUIRE(argument->is_set, CL_INVALID_KERNEL_ARGS, "an argument has not been set");
        if (!argument->memory) continue;
        const char *address = NULL;
        memcpy((void *)&address, kernel->block + kernel->code->parameters[n].offset, sizeof address);
        REQUIRE(is_a(argument->memory, MEMORY) && argument->memory->data == address, CL_INVALID_MEM_OBJECT,
                "an argument's memory object has been released");
    }
    REQUIRE(kernel_local_bytes(kernel) <= MAX_LOCAL_BYTES, CL_OUT_OF_RESOURCES,
            "it needs far more local memory than the device has");
    return CL_SUCCESS;
}

static cl_int launch(const Order *order, cl_command_type type, cl_kernel kernel, cl_uint dimensions,
                     const size_t *offset, const size_t *size, const size_t *local_size) {
    TRY(check_order(order));
    TRY(check(kernel, KERNEL));
    REQUIRE(kernel->object.context == order->queue->object.context, CL_INVALID_CONTEXT,
            "it is of another context than the queue");
    TRY(check_arguments(kernel));
    Range range;
    TRY(read_range(dimensions, offset, size, &range));
    if (!range.size[0] || !range.size[1] || !range.size[2]) return enqueue(order, type, NULL, false);
    TRY(read_local_size(kernel->code, local_size, &range));
    return enqueue_launch(order, type, kernel, &range);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                              const size_t *size, const size_t *local_size, WAITS) {
    return launch(ORDER, CL_COMMAND_NDRANGE_KERNEL, kernel, dimensions, offset, size, local_size);
}

cl_int clEnqueueTask(cl_command_queue queue, cl_kernel kernel, WAITS) {
    return launch(ORDER, CL_COMMAND_TASK, kernel, 1, NULL, &(size_t){1}, &(size_t){1});
}

typedef struct {
    Command command;
    void (*function)(void *);
    size_t size;
    max_align_t arguments[];
} Call;

static cl_int run_call(Command *command) {
    Call *call = (Call *)command;
    call->function(call->size ? call->arguments : NULL);
    return CL_SUCCESS;
}

cl_int clEnqueueNativeKernel(cl_command_queue queue, void (*function)(void *), void *arguments, size_t size,
                             cl_uint count, const cl_mem *buffers, const void **places, WAITS) {
    TRY(check_order(ORDER));
    REQUIRE(function && !arguments == !size, CL_INVALID_VALUE,
            "the function is null, or its arguments do not fit their size");
    REQUIRE(!count == !buffers && !count == !places, CL_INVALID_VALUE, "the buffers do not fit their count");
    for (cl_uint n = 0; n < count; n++) {
        REQUIRE(size >= sizeof(void *) && (uintptr_t)places[n] - (uintptr_t)arguments <= size - sizeof(void *),
                CL_INVALID_VALUE, "a buffer's place is not within the arguments");
        if (buffers[n]) TRY(check_buffer(queue, buffers[n]));
    }
    Call *call = size <= largest_allocation() ? command_create(run_call, sizeof *call + size, count) : NULL;
    REQUIRE_MEMORY(call);
    call->function = function;
    call->size = size;
    if (size) memcpy(call->arguments, arguments, size);
    for (cl_uint n = 0; n < count; n++) {
        char *place = (char *)call->arguments + ((const char *)places[n] - (char *)arguments);
        memcpy(place, &(uintptr_t){buffers[n] ? (uintptr_t)buffers[n]->data : 0}, sizeof(void *));
        command_hold(&call->command, buffers[n]);
    }
    return enqueue(ORDER, CL_COMMAND_NATIVE_KERNEL, &call->command, false);
}
