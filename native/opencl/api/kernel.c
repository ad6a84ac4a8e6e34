#include "common.h"

#include "facts.inc"
#include "launch/arithmetic.h"
#include "opencl/core/kernel.h"
#include <string.h>

static cl_int use(cl_program program) {
    TRY(check(program, PROGRAM));
    REQUIRE(program_use(program, CL_PROGRAM_BINARY_TYPE_EXECUTABLE), CL_INVALID_PROGRAM_EXECUTABLE,
            "it has not been built");
    return CL_SUCCESS;
}

static cl_int create_named(cl_program program, const char *name, cl_kernel *made) {
    REQUIRE(name, CL_INVALID_VALUE, "the name is null");
    const Executable *executable = program->built.executable;
    Kernel *code = executable->kernels, *end = code + executable->kernel_count;
    while (code < end && strcmp(code->name, name) != 0) code++;
    REQUIRE(code < end, CL_INVALID_KERNEL_NAME, "the program has no kernel of that name");
    *made = kernel_create(program, code);
    REQUIRE_MEMORY(*made);
    return CL_SUCCESS;
}

cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *errcode) {
    cl_kernel kernel = NULL;
    cl_int status = use(program);
    report(errcode, status ? status : create_named(program, name, &kernel));
    if (!status) program_unuse(program);
    return kernel;
}

static cl_int create_all(cl_program program, cl_uint room, cl_kernel *kernels, cl_uint *count) {
    const Executable *executable = program->built.executable;
    REQUIRE(!kernels || room >= executable->kernel_count, CL_INVALID_VALUE,
            "there are more kernels than room for them");
    for (Word n = 0; kernels && n < executable->kernel_count; n++) {
        kernels[n] = kernel_create(program, &executable->kernels[n]);
        for (Word made = kernels[n] ? 0 : n; made;) drop(kernels[--made]);
        REQUIRE_MEMORY(kernels[n]);
    }
    if (count) *count = (cl_uint)executable->kernel_count;
    return CL_SUCCESS;
}

cl_int clCreateKernelsInProgram(cl_program program, cl_uint room, cl_kernel *kernels, cl_uint *count) {
    TRY(use(program));
    cl_int status = create_all(program, room, kernels, count);
    program_unuse(program);
    return status;
}

cl_kernel clCloneKernel(cl_kernel original, cl_int *errcode) {
    cl_int status = check(original, KERNEL);
    cl_kernel kernel = status ? NULL : kernel_clone(original);
    report(errcode, status || kernel ? status : CL_OUT_OF_HOST_MEMORY);
    return kernel;
}

cl_int clRetainKernel(cl_kernel kernel) { return retain(kernel, KERNEL); }
cl_int clReleaseKernel(cl_kernel kernel) { return release(kernel, KERNEL); }

cl_int clGetKernelInfo(cl_kernel kernel, cl_kernel_info name, QUERY) {
    TRY(check(kernel, KERNEL));
    switch (name) {
        case CL_KERNEL_FUNCTION_NAME: return ANSWER_TEXT(kernel->code->name);
        case CL_KERNEL_NUM_ARGS: return ANSWER(cl_uint, (cl_uint)kernel->code->parameter_count);
        case CL_KERNEL_REFERENCE_COUNT: return ANSWER(cl_uint, kernel->object.references);
        case CL_KERNEL_CONTEXT: return ANSWER(cl_context, kernel->object.context);
        case CL_KERNEL_PROGRAM: return ANSWER(cl_program, kernel->program);
        case CL_KERNEL_ATTRIBUTES: return ANSWER_TEXT(kernel->code->attributes);
        default: return UNKNOWN_QUERY;
    }
}

cl_int clGetKernelArgInfo(cl_kernel kernel, cl_uint index, cl_kernel_arg_info name, QUERY) {
    static const cl_uint SPACES[] = {CL_KERNEL_ARG_ADDRESS_PRIVATE, CL_KERNEL_ARG_ADDRESS_GLOBAL,
                                     CL_KERNEL_ARG_ADDRESS_CONSTANT, CL_KERNEL_ARG_ADDRESS_LOCAL};
    static const cl_uint ACCESSES[] = {CL_KERNEL_ARG_ACCESS_NONE, CL_KERNEL_ARG_ACCESS_READ_ONLY,
                                       CL_KERNEL_ARG_ACCESS_WRITE_ONLY, CL_KERNEL_ARG_ACCESS_READ_WRITE};
    TRY(check(kernel, KERNEL));
    REQUIRE(index < kernel->code->parameter_count, CL_INVALID_ARG_INDEX, "the kernel has no such parameter");
    const Parameter *parameter = &kernel->code->parameters[index];
    REQUIRE(*parameter->type_name, CL_KERNEL_ARG_INFO_NOT_AVAILABLE,
            "it was not built from source with -cl-kernel-arg-info");
    switch (name) {
        case CL_KERNEL_ARG_ADDRESS_QUALIFIER: return ANSWER(cl_uint, SPACES[parameter->space]);
        case CL_KERNEL_ARG_ACCESS_QUALIFIER: return ANSWER(cl_uint, ACCESSES[parameter->access]);
        case CL_KERNEL_ARG_TYPE_QUALIFIER: return ANSWER(cl_kernel_arg_type_qualifier, parameter->qualifiers);
        case CL_KERNEL_ARG_TYPE_NAME: return ANSWER_TEXT(parameter->type_name);
        case CL_KERNEL_ARG_NAME: return ANSWER_TEXT(parameter->name);
        default: return UNKNOWN_QUERY;
    }
}

static size_t largest_group(const Kernel *code) {
    const Word *size = code->required_size;
    return size[0] ? size[0] * size[1] * size[2] : MAX_WORK_GROUP_SIZE;
}

static size_t subgroup_size(const Kernel *code) {
    return code->required_subgroup_size ? code->required_subgroup_size : SUBGROUP_SIZE;
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info name, QUERY) {
    TRY(check(kernel, KERNEL));
    if (device) TRY(check_device(device));
    switch (name) {
        case CL_KERNEL_WORK_GROUP_SIZE: return ANSWER(size_t, largest_group(kernel->code));
        case CL_KERNEL_COMPILE_WORK_GROUP_SIZE: return ANSWER_BYTES(kernel->code->required_size, 3 * sizeof(size_t));
        case CL_KERNEL_LOCAL_MEM_SIZE: return ANSWER(cl_ulong, kernel_local_bytes(kernel));
        case CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE: return ANSWER(size_t, subgroup_size(kernel->code));
        case CL_KERNEL_PRIVATE_MEM_SIZE: // the least; each form has its own
        case CL_KERNEL_SPILL_MEM_SIZE_INTEL: return ANSWER(cl_ulong, 0);
        default: return UNKNOWN_QUERY;
    }
}

static cl_int answer_size_for(const Kernel *code, size_t subgroups, QUERY) {
    size_t size[3] = {0}, items = subgroups <= MAX_WORK_GROUP_SIZE ? subgroups * subgroup_size(code) : 0;
    size_t dimensions = value ? room / sizeof(size_t) : 3;
    REQUIRE(dimensions >= 1 && dimensions <= 3, CL_INVALID_VALUE, "there must be room for one to three sizes");
    if (code->required_size[0] && subgroups == divide_up(largest_group(code), subgroup_size(code))) {
        memcpy(size, code->required_size, sizeof size);
    } else if (!code->required_size[0] && items && items <= MAX_WORK_GROUP_SIZE) {
        memcpy(size, (size_t[]){items, 1, 1}, sizeof size);
    }
    return ANSWER_BYTES(size, dimensions * sizeof(size_t));
}

cl_int clGetKernelSubGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_sub_group_info name, size_t input_size,
                               const void *input, QUERY) {
    TRY(check(kernel, KERNEL));
    if (device) TRY(check_device(device));
    const Kernel *code = kernel->code;
    switch (name) {
        case CL_KERNEL_MAX_NUM_SUB_GROUPS: return ANSWER(size_t, divide_up(largest_group(code), subgroup_size(code)));
        case CL_KERNEL_COMPILE_NUM_SUB_GROUPS: return ANSWER(size_t, 0);
        case CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL: return ANSWER(size_t, code->required_subgroup_size);
        default: break;
    }
    size_t count = input_size / sizeof(size_t), items = 1;
    REQUIRE(input && count >= 1 && count <= 3 && input_size % sizeof(size_t) == 0, CL_INVALID_VALUE,
            "the input must be one to three sizes");
    for (size_t d = 0; d < count; d++) items *= ((const size_t *)input)[d];
    switch (name) {
        case CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE: return ANSWER(size_t, subgroup_size(code));
        case CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE: return ANSWER(size_t, divide_up(items, subgroup_size(code)));
        case CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT: return answer_size_for(code, items, room, value, size_ret);
        default: return UNKNOWN_QUERY;
    }
}
