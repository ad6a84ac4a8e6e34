#include "image.h"

#include "facts.inc"

static const Format FORMATS[] = {IMAGE_FORMATS};

static bool is_image_type(cl_mem_object_type type) {
    return type >= CL_MEM_OBJECT_IMAGE2D && type <= CL_MEM_OBJECT_IMAGE1D_BUFFER;
}

static bool is_offered(const Format *format, cl_mem_object_type type, cl_mem_flags flags) {
    bool is_flat = type == CL_MEM_OBJECT_IMAGE2D || type == CL_MEM_OBJECT_IMAGE2D_ARRAY;
    bool is_written = flags & (CL_MEM_WRITE_ONLY | CL_MEM_KERNEL_READ_AND_WRITE);
    return (is_flat || format->format.image_channel_order != CL_DEPTH) && !(format->is_srgb && is_written);
}

cl_int clGetSupportedImageFormats(cl_context context, cl_mem_flags flags, cl_mem_object_type type, cl_uint room,
                                  cl_image_format *formats, cl_uint *count_ret) {
    TRY(check(context, CONTEXT));
    TRY(check_flags(flags));
    REQUIRE(is_image_type(type), CL_INVALID_VALUE, "it is no type of image");
    REQUIRE(room || !formats, CL_INVALID_VALUE, "there is no room for a format");
    cl_uint count = 0;
    for (const Format *each = FORMATS; each < FORMATS + COUNT(FORMATS); each++) {
        if (!is_offered(each, type, flags) || (each->is_srgb && flags & CL_MEM_READ_WRITE)) continue;
        if (formats && count < room) formats[count] = each->format;
        count++;
    }
    if (count_ret) *count_ret = count;
    return CL_SUCCESS;
}

static cl_int find_format(const cl_image_format *wanted, cl_mem_object_type type, cl_mem_flags flags,
                          const Format **found) {
    for (*found = FORMATS; *found < FORMATS + COUNT(FORMATS); ++*found) {
        if (is_same_format(&(*found)->format, wanted) && is_offered(*found, type, flags)) return CL_SUCCESS;
    }
    return REFUSE(CL_IMAGE_FORMAT_NOT_SUPPORTED, "see clGetSupportedImageFormats");
}

static cl_int check_format(const cl_image_format *format) {
    REQUIRE(format, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "the format is null");
    cl_channel_order order = format->image_channel_order;
    cl_channel_type type = format->image_channel_data_type;
    REQUIRE(order >= CL_R && order <= CL_ABGR && type >= CL_SNORM_INT8 && type <= CL_UNORM_INT_101010_2,
            CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "there is no such channel order or type");
    bool is_packed = type == CL_UNORM_SHORT_565 || type == CL_UNORM_SHORT_555 || type == CL_UNORM_INT_101010;
    REQUIRE(!is_packed || order == CL_RGB || order == CL_RGBx, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
            "that channel type is only for CL_RGB and CL_RGBx");
    return CL_SUCCESS;
}

typedef struct {
    const Format *format;
    size_t extent[3], pitch[3];
} Layout;

static cl_int find_extent(const cl_image_desc *shape, size_t *extent) {
    cl_mem_object_type type = shape->image_type;
    int dimensions = image_dimensions(type);
    size_t most = dimensions == 3                        ? MAX_IMAGE_3D
                  : type == CL_MEM_OBJECT_IMAGE1D_BUFFER ? MAX_IMAGE_BUFFER
                                                         : MAX_IMAGE_2D;
    const size_t given[3] = {shape->image_width, shape->image_height, shape->image_depth};
    for (int axis = 0; axis < 3; axis++) {
        bool is_layer = axis == dimensions && is_image_array(type);
        extent[axis] = axis < dimensions ? given[axis] : is_layer ? shape->image_array_size : 1;
        REQUIRE(extent[axis] && extent[axis] <= (is_layer ? MAX_IMAGE_LAYERS : most), CL_INVALID_IMAGE_SIZE,
                "an extent is 0, or over the device's largest");
    }
    return CL_SUCCESS;
}

static cl_int check_parent(cl_context context, const cl_image_desc *shape, const Layout *layout, size_t size) {
    cl_mem parent = shape->buffer;
    REQUIRE(parent->object.context == context, CL_INVALID_IMAGE_DESCRIPTOR, "its memory is of another context");
    if (!parent->format) {
        REQUIRE(shape->image_type == CL_MEM_OBJECT_IMAGE1D_BUFFER || shape->image_type == CL_MEM_OBJECT_IMAGE2D,
                CL_INVALID_IMAGE_DESCRIPTOR, "this type of image cannot lie in a buffer");
        REQUIRE(size <= parent->size, CL_INVALID_IMAGE_DESCRIPTOR, "it is larger than its buffer");
        return CL_SUCCESS;
    }
    REQUIRE(shape->image_type == CL_MEM_OBJECT_IMAGE2D && parent->type == CL_MEM_OBJECT_IMAGE2D &&
                layout->extent[0] == parent->extent[0] && layout->extent[1] == parent->extent[1],
            CL_INVALID_IMAGE_DESCRIPTOR, "an image can lie only in a 2D image of its own size");
    REQUIRE(layout->format->format.image_channel_data_type == parent->format->format.image_channel_data_type &&
                layout->format->channels == parent->format->channels,
            CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "it differs from the other image in more than the channels' order");
    return CL_SUCCESS;
}

// As the host's memory or the parent has it.
static cl_int lay_out(const cl_image_desc *shape, bool has_memory, Layout *layout) {
    REQUIRE(has_memory || !(shape->image_row_pitch | shape->image_slice_pitch), CL_INVALID_IMAGE_DESCRIPTOR,
            "it has a pitch, but no memory of the host's");
    size_t texel = (size_t)layout->format->channels * layout->format->channel_bytes;
    bool is_view = shape->buffer && shape->buffer->format;
    size_t row_pitch = is_view ? shape->buffer->pitch[1] : shape->image_row_pitch;
    REQUIRE(
        image_pitches(shape->image_type, texel, layout->extent, row_pitch, shape->image_slice_pitch, layout->pitch) &&
            row_pitch % texel == 0 && layout->pitch[1] > 0 && layout->pitch[2] % layout->pitch[1] == 0,
        CL_INVALID_IMAGE_DESCRIPTOR, "a pitch is too small, or no multiple of the one before");
    return CL_SUCCESS;
}

static cl_int make(cl_context context, cl_mem_flags flags, const cl_image_desc *shape, const Layout *given,
                   void *host_pointer, cl_mem *made) {
    cl_mem parent = shape->buffer;
    char *used = parent ? parent->data : flags & CL_MEM_USE_HOST_PTR ? host_pointer : NULL;
    Layout own = *given;
    if (!used) image_pitches(shape->image_type, own.pitch[0], own.extent, 0, 0, own.pitch);
    size_t size = 0;
    REQUIRE(!__builtin_mul_overflow(own.pitch[2], own.extent[2], &size) && size <= largest_allocation(),
            CL_INVALID_IMAGE_SIZE, "it is over the largest allocation");
    if (parent) TRY(check_parent(context, shape, &own, size));
    cl_mem image = *made = memory_create(context, shape->image_type, flags ? flags : CL_MEM_READ_WRITE, size, used);
    REQUIRE(image, CL_MEM_OBJECT_ALLOCATION_FAILURE, "there is not enough memory");
    image->parent = parent ? hold(parent) : NULL;
    image->host_pointer = parent ? parent->host_pointer : used;
    image->format = own.format;
    for (int axis = 0; axis < 3; axis++) {
        image->extent[axis] = own.extent[axis];
        image->pitch[axis] = own.pitch[axis];
    }
    if (host_pointer && !used) {
        Place to = {image->data, own.pitch[1], own.pitch[2], NULL},
              from = {host_pointer, given->pitch[1], given->pitch[2], NULL};
        copy_now(to, from, (Extent){own.extent[0] * own.pitch[0], own.extent[1], own.extent[2]});
    }
    return CL_SUCCESS;
}

static cl_int create(cl_context context, cl_mem_flags flags, const cl_image_format *format, const cl_image_desc *shape,
                     void *host_pointer, cl_mem *made) {
    TRY(check(context, CONTEXT));
    TRY(check_flags(flags));
    TRY(check_format(format));
    REQUIRE(shape && is_image_type(shape->image_type) && !shape->num_mip_levels && !shape->num_samples,
            CL_INVALID_IMAGE_DESCRIPTOR, "it is no type of image, or has mipmaps or samples");
    REQUIRE(shape->buffer ? is_a(shape->buffer, MEMORY) : shape->image_type != CL_MEM_OBJECT_IMAGE1D_BUFFER,
            CL_INVALID_IMAGE_DESCRIPTOR, "its buffer is no memory object");
    TRY(check_host_pointer(flags, host_pointer));
    if (shape->buffer) TRY(inherit_flags(shape->buffer, &flags));
    Layout layout = {0};
    TRY(find_extent(shape, layout.extent));
    TRY(find_format(format, shape->image_type, flags, &layout.format));
    TRY(lay_out(shape, host_pointer || shape->buffer, &layout));
    return make(context, flags, shape, &layout, host_pointer, made);
}

cl_mem clCreateImageWithProperties(cl_context context, const cl_mem_properties *properties, cl_mem_flags flags,
                                   const cl_image_format *format, const cl_image_desc *shape, void *host_pointer,
                                   cl_int *errcode) {
    cl_mem image = NULL;
    cl_int status = check_memory_properties(properties);
    report(errcode, status ? status : create(context, flags, format, shape, host_pointer, &image));
    if (image) image->has_properties = properties;
    return image;
}

cl_mem clCreateImage(cl_context context, cl_mem_flags flags, const cl_image_format *format, const cl_image_desc *shape,
                     void *host_pointer, cl_int *errcode) {
    return clCreateImageWithProperties(context, NULL, flags, format, shape, host_pointer, errcode);
}

// OpenCL 1.1 had no descriptor to blame.
static cl_mem create_as_of_old(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                               const cl_image_desc *shape, void *host_pointer, cl_int *errcode) {
    cl_mem image = NULL;
    cl_int status = create(context, flags, format, shape, host_pointer, &image);
    report(errcode, status == CL_INVALID_IMAGE_DESCRIPTOR ? CL_INVALID_IMAGE_SIZE : status);
    return image;
}

cl_mem clCreateImage2D(cl_context context, cl_mem_flags flags, const cl_image_format *format, size_t width,
                       size_t height, size_t row_pitch, void *host_pointer, cl_int *errcode) {
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, width, height, .image_row_pitch = row_pitch};
    return create_as_of_old(context, flags, format, &shape, host_pointer, errcode);
}

cl_mem clCreateImage3D(cl_context context, cl_mem_flags flags, const cl_image_format *format, size_t width,
                       size_t height, size_t depth, size_t row_pitch, size_t slice_pitch, void *host_pointer,
                       cl_int *errcode) {
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE3D,           width, height, depth, .image_row_pitch = row_pitch,
                           .image_slice_pitch = slice_pitch};
    return create_as_of_old(context, flags, format, &shape, host_pointer, errcode);
}

cl_int clGetImageInfo(cl_mem image, cl_image_info name, QUERY) {
    TRY(check(image, MEMORY));
    REQUIRE(image->format, CL_INVALID_MEM_OBJECT, "it is a buffer, and no image");
    int dimensions = image_dimensions(image->type);
    switch (name) {
        case CL_IMAGE_FORMAT: return ANSWER_BYTES(&image->format->format, sizeof(cl_image_format));
        case CL_IMAGE_ELEMENT_SIZE: return ANSWER(size_t, image->pitch[0]);
        case CL_IMAGE_ROW_PITCH: return ANSWER(size_t, image->pitch[1]);
        case CL_IMAGE_SLICE_PITCH: return ANSWER(size_t, image_slice_pitch(image));
        case CL_IMAGE_WIDTH: return ANSWER(size_t, image->extent[0]);
        case CL_IMAGE_HEIGHT: return ANSWER(size_t, dimensions > 1 ? image->extent[1] : 0);
        case CL_IMAGE_DEPTH: return ANSWER(size_t, dimensions > 2 ? image->extent[2] : 0);
        case CL_IMAGE_ARRAY_SIZE: return ANSWER(size_t, is_image_array(image->type) ? image->extent[dimensions] : 0);
        case CL_IMAGE_BUFFER: return ANSWER(cl_mem, image->parent);
        case CL_IMAGE_NUM_MIP_LEVELS:
        case CL_IMAGE_NUM_SAMPLES: return ANSWER(cl_uint, 0);
        default: return UNKNOWN_QUERY;
    }
}
