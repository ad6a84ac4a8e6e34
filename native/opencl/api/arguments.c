#include "image.h"

#include "opencl/core/kernel.h"
#include <string.h>

enum { READS = 1, WRITES = 2 };

static cl_int check_index(cl_kernel kernel, cl_uint index) {
    TRY(check(kernel, KERNEL));
    REQUIRE(index < kernel->code->parameter_count, CL_INVALID_ARG_INDEX, "the kernel has no such parameter");
    return CL_SUCCESS;
}

static cl_int set_buffer(cl_kernel kernel, cl_uint index, cl_mem buffer) {
    REQUIRE(!buffer || (is_a(buffer, MEMORY) && !buffer->format && buffer->object.context == kernel->object.context),
            CL_INVALID_MEM_OBJECT, "the argument is no buffer of the kernel's context");
    kernel_set(kernel, index, &(uintptr_t){buffer ? (uintptr_t)buffer->data : 0}, buffer);
    return CL_SUCCESS;
}

static cl_int set_image(cl_kernel kernel, cl_uint index, cl_mem image) {
    const Parameter *wanted = &kernel->code->parameters[index];
    REQUIRE(image && is_a(image, MEMORY) && image->format && image->object.context == kernel->object.context,
            CL_INVALID_MEM_OBJECT, "the argument is no image of the kernel's context");
    REQUIRE((Word)image_dimensions(image->type) == wanted->dimensions &&
                is_image_array(image->type) == wanted->is_array,
            CL_INVALID_MEM_OBJECT, "the image is of another type than the parameter");
    REQUIRE(!(wanted->access & READS && image->flags & CL_MEM_WRITE_ONLY) &&
                !(wanted->access & WRITES && (image->flags & CL_MEM_READ_ONLY || image->format->is_srgb)),
            CL_INVALID_ARG_VALUE, "the image's flags or format deny the parameter's access");
    kernel_set_image(kernel, index, image);
    return CL_SUCCESS;
}

static cl_int set_handle(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    Word kind = kernel->code->parameters[index].kind;
    void *handle = NULL;
    REQUIRE(value || kind != IMAGE, CL_INVALID_ARG_VALUE, "the argument's value is null");
    REQUIRE(size == sizeof handle, CL_INVALID_ARG_SIZE, "the size is not that of a handle");
    if (value) memcpy((void *)&handle, value, sizeof handle);
    if (kind != SAMPLER_BITS) return (kind == BUFFER ? set_buffer : set_image)(kernel, index, handle);
    TRY(check(handle, SAMPLER));
    kernel_set_sampler(kernel, index, handle);
    return CL_SUCCESS;
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    TRY(check_index(kernel, index));
    const Parameter *parameter = &kernel->code->parameters[index];
    switch (parameter->kind) {
        case VALUE:
            REQUIRE(size == parameter->size, CL_INVALID_ARG_SIZE, "the size is not that of the parameter's type");
            REQUIRE(value, CL_INVALID_ARG_VALUE, "the argument's value is null");
            kernel_set(kernel, index, value, NULL);
            return CL_SUCCESS;
        case LOCAL:
            REQUIRE(!value, CL_INVALID_ARG_VALUE, "local memory takes a size, and a null value");
            REQUIRE(size, CL_INVALID_ARG_SIZE, "the size of local memory is 0");
            kernel_set(kernel, index, &size, NULL);
            return CL_SUCCESS;
        default: return set_handle(kernel, index, size, value);
    }
}

cl_int clSetKernelArgSVMPointer(cl_kernel kernel, cl_uint index, const void *address) {
    TRY(check_index(kernel, index));
    REQUIRE(kernel->code->parameters[index].kind == BUFFER, CL_INVALID_ARG_VALUE, "the parameter is no global pointer");
    kernel_set(kernel, index, (const void *)&address, NULL);
    return CL_SUCCESS;
}

// A kernel can reach all memory in any case.
cl_int clSetKernelExecInfo(cl_kernel kernel, cl_kernel_exec_info name, size_t size, const void *value) {
    TRY(check(kernel, KERNEL));
    switch (name) {
        case CL_KERNEL_EXEC_INFO_SVM_PTRS:
        case CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL:
            REQUIRE((value || !size) && size % sizeof(void *) == 0, CL_INVALID_VALUE, "it is no list of pointers");
            return CL_SUCCESS;
        case CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM:
        case CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL:
        case CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL:
        case CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL:
            REQUIRE(value && size == sizeof(cl_bool), CL_INVALID_VALUE, "it is no Boolean");
            return CL_SUCCESS;
        default: return REFUSE(CL_INVALID_VALUE, "there is no such setting");
    }
}
