#include "common.h"

#include "opencl/core/transfer.h"

static Place within(cl_mem buffer, size_t offset) { return (Place){buffer->data + offset, 0, 0, buffer}; }

static cl_int check_transfer(const Order *order, cl_mem buffer, const void *pointer, bool reads) {
    TRY(check_order(order));
    TRY(check_buffer(order->queue, buffer));
    REQUIRE(pointer, CL_INVALID_VALUE, "the host's pointer is null");
    return check_host_access(buffer, reads, !reads);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
                           void *pointer, WAITS) {
    TRY(check_transfer(ORDER, buffer, pointer, true));
    TRY(check_within(buffer, offset, size));
    Place host = {.start = pointer};
    return enqueue_copy(ORDER, CL_COMMAND_READ_BUFFER, host, within(buffer, offset), (Extent){size, 1, 1}, blocking);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
                            const void *pointer, WAITS) {
    TRY(check_transfer(ORDER, buffer, pointer, false));
    TRY(check_within(buffer, offset, size));
    Place host = {.start = (char *)pointer};
    return enqueue_copy(ORDER, CL_COMMAND_WRITE_BUFFER, within(buffer, offset), host, (Extent){size, 1, 1}, blocking);
}

static bool share_memory(cl_mem a, cl_mem b) { return (a->parent ? a->parent : a) == (b->parent ? b->parent : b); }

cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem source, cl_mem target, size_t source_offset,
                           size_t target_offset, size_t size, WAITS) {
    TRY(check_order(ORDER));
    TRY(check_buffer(queue, source));
    TRY(check_buffer(queue, target));
    TRY(check_within(source, source_offset, size));
    TRY(check_within(target, target_offset, size));
    REQUIRE(size, CL_INVALID_VALUE, "the size is 0");
    Place from = within(source, source_offset), to = within(target, target_offset);
    REQUIRE(!share_memory(source, target) || !overlap((uintptr_t)from.start, (uintptr_t)to.start, size),
            CL_MEM_COPY_OVERLAP, "the source and the target overlap");
    return enqueue_copy(ORDER, CL_COMMAND_COPY_BUFFER, to, from, (Extent){size, 1, 1}, false);
}

cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void *pattern, size_t pattern_size,
                           size_t offset, size_t size, WAITS) {
    TRY(check_order(ORDER));
    TRY(check_buffer(queue, buffer));
    TRY(check_within(buffer, offset, size));
    TRY(check_pattern(pattern, pattern_size, offset, size));
    return enqueue_fill(ORDER, CL_COMMAND_FILL_BUFFER, within(buffer, offset), pattern, pattern_size,
                        (Extent){size, 1, 1});
}

// False if it is beyond any address.
static bool offset_of(const size_t *at, const Place *place, size_t *offset) {
    size_t rows = 0, slices = 0;
    return !__builtin_mul_overflow(at[1], place->row_pitch, &rows) &&
           !__builtin_mul_overflow(at[2], place->slice_pitch, &slices) &&
           !__builtin_add_overflow(rows, slices, offset) && !__builtin_add_overflow(*offset, at[0], offset);
}

// `place` comes with the start of the whole and the pitches as given, and leaves as that of the rectangle.
static cl_int locate(Place *place, const size_t *origin, const size_t *region) {
    REQUIRE(origin && region && region[0] && region[1] && region[2], CL_INVALID_VALUE,
            "the rectangle is null or empty");
    size_t least = 0, first = 0, size = 0;
    if (!place->row_pitch) place->row_pitch = region[0];
    REQUIRE(place->row_pitch >= region[0] && !__builtin_mul_overflow(place->row_pitch, region[1], &least),
            CL_INVALID_VALUE, "a row's pitch is less than the rectangle's width");
    if (!place->slice_pitch) place->slice_pitch = least;
    REQUIRE(place->slice_pitch >= least && place->slice_pitch % place->row_pitch == 0, CL_INVALID_VALUE,
            "a slice's pitch is too small, or no multiple of a row's");
    REQUIRE(offset_of(origin, place, &first) &&
                offset_of((size_t[]){region[0], region[1] - 1, region[2] - 1}, place, &size),
            CL_INVALID_VALUE, "the rectangle lies beyond any address");
    if (place->owner) TRY(check_within(place->owner, first, size));
    place->start += first;
    return CL_SUCCESS;
}

cl_int clEnqueueReadBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocking, const size_t *buffer_origin,
                               const size_t *host_origin, const size_t *region, size_t row_pitch, size_t slice_pitch,
                               size_t host_row_pitch, size_t host_slice_pitch, void *pointer, WAITS) {
    TRY(check_transfer(ORDER, buffer, pointer, true));
    Place from = {buffer->data, row_pitch, slice_pitch, buffer}, to = {pointer, host_row_pitch, host_slice_pitch, NULL};
    TRY(locate(&from, buffer_origin, region));
    TRY(locate(&to, host_origin, region));
    return enqueue_copy(ORDER, CL_COMMAND_READ_BUFFER_RECT, to, from, (Extent){region[0], region[1], region[2]},
                        blocking);
}

cl_int clEnqueueWriteBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocking, const size_t *buffer_origin,
                                const size_t *host_origin, const size_t *region, size_t row_pitch, size_t slice_pitch,
                                size_t host_row_pitch, size_t host_slice_pitch, const void *pointer, WAITS) {
    TRY(check_transfer(ORDER, buffer, pointer, false));
    Place to = {buffer->data, row_pitch, slice_pitch, buffer};
    Place from = {(char *)pointer, host_row_pitch, host_slice_pitch, NULL};
    TRY(locate(&to, buffer_origin, region));
    TRY(locate(&from, host_origin, region));
    return enqueue_copy(ORDER, CL_COMMAND_WRITE_BUFFER_RECT, to, from, (Extent){region[0], region[1], region[2]},
                        blocking);
}

static uintptr_t nth_row(Place place, Extent extent, size_t n) {
    return (uintptr_t)place.start + n % extent.rows * place.row_pitch + n / extent.rows * place.slice_pitch;
}

// The rows of each rise, so they are walked as two sorted lists.
static bool rectangles_overlap(Place a, Place b, Extent extent) {
    for (size_t in_a = 0, in_b = 0, count = extent.rows * extent.slices; in_a < count && in_b < count;) {
        uintptr_t of_a = nth_row(a, extent, in_a), of_b = nth_row(b, extent, in_b);
        if (overlap(of_a, of_b, extent.bytes)) return true;
        ++*(of_a < of_b ? &in_a : &in_b);
    }
    return false;
}

cl_int clEnqueueCopyBufferRect(cl_command_queue queue, cl_mem source, cl_mem target, const size_t *source_origin,
                               const size_t *target_origin, const size_t *region, size_t source_row_pitch,
                               size_t source_slice_pitch, size_t target_row_pitch, size_t target_slice_pitch, WAITS) {
    TRY(check_order(ORDER));
    TRY(check_buffer(queue, source));
    TRY(check_buffer(queue, target));
    Place from = {source->data, source_row_pitch, source_slice_pitch, source};
    Place to = {target->data, target_row_pitch, target_slice_pitch, target};
    TRY(locate(&from, source_origin, region));
    TRY(locate(&to, target_origin, region));
    REQUIRE(source != target || from.row_pitch == to.row_pitch || from.slice_pitch == to.slice_pitch, CL_INVALID_VALUE,
            "within one buffer, the pitches cannot both differ");
    Extent extent = {region[0], region[1], region[2]};
    REQUIRE(!share_memory(source, target) || !rectangles_overlap(from, to, extent), CL_MEM_COPY_OVERLAP,
            "the source and the target overlap");
    return enqueue_copy(ORDER, CL_COMMAND_COPY_BUFFER_RECT, to, from, extent, false);
}
