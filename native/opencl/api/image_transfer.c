#include "image.h"

static cl_int locate(cl_command_queue queue, cl_mem image, const size_t *origin, const size_t *region, Place *place) {
    TRY(check_memory(queue, image));
    REQUIRE(image->format, CL_INVALID_MEM_OBJECT, "it is a buffer, and no image");
    REQUIRE(origin && region, CL_INVALID_VALUE, "the origin or the region is null");
    *place = (Place){image->data, image->pitch[1], image->pitch[2], image};
    for (int axis = 0; axis < 3; axis++) {
        REQUIRE(region[axis] && origin[axis] < image->extent[axis] &&
                    region[axis] <= image->extent[axis] - origin[axis],
                CL_INVALID_VALUE, "the region is empty, or ends past the image");
        place->start += origin[axis] * image->pitch[axis];
    }
    return CL_SUCCESS;
}

static Extent extent_of(cl_mem image, const size_t *region) {
    return (Extent){region[0] * image->pitch[0], region[1], region[2]};
}

// `host` comes with OpenCL's pitches.
static cl_int with_host(const Order *order, cl_mem image, const size_t *origin, const size_t *region, Place host,
                        bool reads, bool blocking) {
    Place own;
    size_t pitch[3];
    TRY(check_order(order));
    TRY(locate(order->queue, image, origin, region, &own));
    REQUIRE(host.start, CL_INVALID_VALUE, "the host's pointer is null");
    REQUIRE(image_pitches(image->type, image->pitch[0], region, host.row_pitch, host.slice_pitch, pitch),
            CL_INVALID_VALUE, "a pitch is too small");
    TRY(check_host_access(image, reads, !reads));
    host = (Place){host.start, pitch[1], pitch[2], NULL};
    cl_command_type type = reads ? CL_COMMAND_READ_IMAGE : CL_COMMAND_WRITE_IMAGE;
    return enqueue_copy(order, type, reads ? host : own, reads ? own : host, extent_of(image, region), blocking);
}

cl_int clEnqueueReadImage(cl_command_queue queue, cl_mem image, cl_bool blocking, const size_t *origin,
                          const size_t *region, size_t row_pitch, size_t slice_pitch, void *pointer, WAITS) {
    return with_host(ORDER, image, origin, region, (Place){pointer, row_pitch, slice_pitch, NULL}, true, blocking);
}

cl_int clEnqueueWriteImage(cl_command_queue queue, cl_mem image, cl_bool blocking, const size_t *origin,
                           const size_t *region, size_t row_pitch, size_t slice_pitch, const void *pointer, WAITS) {
    return with_host(ORDER, image, origin, region, (Place){(char *)pointer, row_pitch, slice_pitch, NULL}, false,
                     blocking);
}

static cl_int with_buffer(const Order *order, cl_mem image, const size_t *origin, const size_t *region, cl_mem buffer,
                          size_t offset, bool reads) {
    Place own;
    TRY(check_order(order));
    TRY(check_buffer(order->queue, buffer));
    TRY(locate(order->queue, image, origin, region, &own));
    REQUIRE(image->type != CL_MEM_OBJECT_IMAGE1D_BUFFER || image->parent != buffer, CL_INVALID_MEM_OBJECT,
            "the image lies in that buffer");
    Extent extent = extent_of(image, region);
    TRY(check_within(buffer, offset, extent.bytes * extent.rows * extent.slices));
    Place other = {buffer->data + offset, extent.bytes, extent.bytes * extent.rows, buffer};
    cl_command_type type = reads ? CL_COMMAND_COPY_IMAGE_TO_BUFFER : CL_COMMAND_COPY_BUFFER_TO_IMAGE;
    return enqueue_copy(order, type, reads ? other : own, reads ? own : other, extent, false);
}

cl_int clEnqueueCopyImageToBuffer(cl_command_queue queue, cl_mem image, cl_mem buffer, const size_t *origin,
                                  const size_t *region, size_t offset, WAITS) {
    return with_buffer(ORDER, image, origin, region, buffer, offset, true);
}

cl_int clEnqueueCopyBufferToImage(cl_command_queue queue, cl_mem buffer, cl_mem image, size_t offset,
                                  const size_t *origin, const size_t *region, WAITS) {
    return with_buffer(ORDER, image, origin, region, buffer, offset, false);
}

cl_int clEnqueueCopyImage(cl_command_queue queue, cl_mem source, cl_mem target, const size_t *source_origin,
                          const size_t *target_origin, const size_t *region, WAITS) {
    Place from, to;
    TRY(check_order(ORDER));
    TRY(locate(queue, source, source_origin, region, &from));
    TRY(locate(queue, target, target_origin, region, &to));
    REQUIRE(source->format == target->format, CL_IMAGE_FORMAT_MISMATCH, "the images' formats differ");
    bool overlaps = source == target;
    for (int axis = 0; axis < 3; axis++) overlaps &= overlap(source_origin[axis], target_origin[axis], region[axis]);
    REQUIRE(!overlaps, CL_MEM_COPY_OVERLAP, "the source and the target overlap");
    return enqueue_copy(ORDER, CL_COMMAND_COPY_IMAGE, to, from, extent_of(source, region), false);
}

cl_int clEnqueueFillImage(cl_command_queue queue, cl_mem image, const void *colour, const size_t *origin,
                          const size_t *region, WAITS) {
    Place place;
    TRY(check_order(ORDER));
    TRY(locate(queue, image, origin, region, &place));
    REQUIRE(colour, CL_INVALID_VALUE, "the colour is null");
    char texel[4 * sizeof(float)];
    encode_texel(image->format, colour, texel);
    return enqueue_fill(ORDER, CL_COMMAND_FILL_IMAGE, place, texel, image->pitch[0], extent_of(image, region));
}

static cl_int map(const Order *order, cl_mem image, bool blocking, cl_map_flags flags, const size_t *origin,
                  const size_t *region, size_t *row_pitch, size_t *slice_pitch, Place *place) {
    TRY(check_order(order));
    TRY(locate(order->queue, image, origin, region, place));
    REQUIRE(row_pitch && (slice_pitch || !image_slice_pitch(image)), CL_INVALID_VALUE,
            "there is nowhere to put a pitch");
    *row_pitch = image->pitch[1];
    if (slice_pitch) *slice_pitch = image_slice_pitch(image);
    return enqueue_map(order, CL_COMMAND_MAP_IMAGE, image, flags, place->start, blocking);
}

void *clEnqueueMapImage(cl_command_queue queue, cl_mem image, cl_bool blocking, cl_map_flags flags,
                        const size_t *origin, const size_t *region, size_t *row_pitch, size_t *slice_pitch, WAITS,
                        cl_int *errcode) {
    Place place = {0};
    cl_int status = map(ORDER, image, blocking, flags, origin, region, row_pitch, slice_pitch, &place);
    report(errcode, status);
    return status ? NULL : place.start;
}
