#include "common.h"

#include "opencl/core/program.h"
#include <stdlib.h>
#include <string.h>

static cl_int from_source(cl_context context, cl_uint count, const char **strings, const size_t *lengths,
                          cl_program *made) {
    TRY(check(context, CONTEXT));
    REQUIRE(count && strings, CL_INVALID_VALUE, "no source is given");
    size_t size = 0;
    for (cl_uint n = 0; n < count; n++) {
        REQUIRE(strings[n], CL_INVALID_VALUE, "one of the strings is null");
        REQUIRE_MEMORY(!__builtin_add_overflow(size, lengths && lengths[n] ? lengths[n] : strlen(strings[n]), &size));
    }
    char *text = size + 1 ? calloc(size + 1, 1) : NULL, *end = text;
    for (cl_uint n = 0; text && n < count; n++) { // programs count a string's NUL in its length
        end = mempcpy(end, strings[n], lengths && lengths[n] ? strnlen(strings[n], lengths[n]) : strlen(strings[n]));
    }
    *made = text ? program_create(context, (Devices){0}) : NULL;
    if (!*made) free(text);
    REQUIRE_MEMORY(*made);
    (*made)->source = (Bytes){text, (size_t)(end - text)};
    return CL_SUCCESS;
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **strings, const size_t *lengths,
                                     cl_int *errcode) {
    cl_program program = NULL;
    report(errcode, from_source(context, count, strings, lengths, &program));
    return program;
}

static cl_int from_bytes(cl_context context, Devices devices, Bytes bytes, bool is_spirv, cl_program *made) {
    REQUIRE(bytes.data && bytes.size, CL_INVALID_VALUE, "the program's bytes are null or empty");
    cl_program program = program_create(context, devices);
    REQUIRE_MEMORY(program);
    if ((is_spirv ? program_take_spirv : program_take_binary)(program, bytes)) {
        *made = program;
        return CL_SUCCESS;
    }
    drop(program);
    return is_spirv ? REFUSE(CL_INVALID_VALUE, "it is no valid SPIR-V")
                    : REFUSE(CL_INVALID_BINARY, "it is no binary of ours");
}

cl_program clCreateProgramWithIL(cl_context context, const void *spirv, size_t length, cl_int *errcode) {
    cl_program program = NULL;
    cl_int status = check(context, CONTEXT);
    report(errcode, status ? status : from_bytes(context, (Devices){0}, (Bytes){spirv, length}, true, &program));
    return program;
}

static cl_int from_binary(cl_context context, cl_uint count, const cl_device_id *devices, const size_t *lengths,
                          const unsigned char **binaries, cl_int *statuses, cl_program *made) {
    TRY(check(context, CONTEXT));
    REQUIRE(count && lengths && binaries, CL_INVALID_VALUE, "no binary is given");
    TRY(check_devices(context->devices, (Devices){devices, count}));
    for (cl_uint n = 1; n < count; n++) {
        REQUIRE(binaries[n] && lengths[n], CL_INVALID_VALUE, "a binary is null or empty");
        REQUIRE(*binaries && lengths[n] == *lengths && !memcmp(binaries[n], *binaries, *lengths), CL_INVALID_BINARY,
                "the devices of one program need the same binary");
    }
    cl_int status =
        from_bytes(context, (Devices){devices, count}, (Bytes){(const char *)*binaries, *lengths}, false, made);
    for (cl_uint n = 0; statuses && n < count; n++) statuses[n] = status;
    return status;
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id *devices,
                                     const size_t *lengths, const unsigned char **binaries, cl_int *statuses,
                                     cl_int *errcode) {
    cl_program program = NULL;
    report(errcode, from_binary(context, count, devices, lengths, binaries, statuses, &program));
    return program;
}

cl_int clRetainProgram(cl_program program) { return retain(program, PROGRAM); }
cl_int clReleaseProgram(cl_program program) { return release(program, PROGRAM); }

cl_int clSetProgramSpecializationConstant(cl_program program, cl_uint id, size_t size, const void *value) {
    TRY(check(program, PROGRAM));
    REQUIRE(program->spirv.data, CL_INVALID_PROGRAM, "it was not made from SPIR-V");
    lock_objects();
    cl_int status = set_constant(program->constants, id, size, value);
    unlock_objects();
    return status;
}

static cl_int answer_names(const Executable *executable, QUERY) {
    size_t size = 1;
    for (Word n = 0; n < executable->kernel_count; n++) size += strlen(executable->kernels[n].name) + 1;
    char *names = calloc(size, 1), *end = names;
    REQUIRE_MEMORY(names);
    for (Word n = 0; n < executable->kernel_count; n++)
        end = stpcpy(stpcpy(end, n ? ";" : ""), executable->kernels[n].name);
    cl_int status = ANSWER_TEXT(names);
    free(names);
    return status;
}

// A size for each device, or a binary at each of the pointers.
static cl_int answer_for_each(Bytes binary, cl_uint devices, cl_uint name, QUERY) {
    REQUIRE(!value || room >= devices * sizeof(size_t), CL_INVALID_VALUE, "there is no room for each device");
    for (cl_uint n = 0; value && n < devices; n++) {
        if (name == CL_PROGRAM_BINARY_SIZES) {
            ((size_t *)value)[n] = binary.size;
        } else if (((char **)value)[n] && binary.size) {
            memcpy(((char **)value)[n], binary.data, binary.size);
        }
    }
    if (size_ret) *size_ret = devices * sizeof(size_t);
    return CL_SUCCESS;
}

static cl_int answer_built(const Built *built, cl_uint devices, cl_uint name, QUERY) {
    const Executable *executable = built->executable;
    REQUIRE(executable || (name != CL_PROGRAM_NUM_KERNELS && name != CL_PROGRAM_KERNEL_NAMES),
            CL_INVALID_PROGRAM_EXECUTABLE, "it has not been built");
    switch (name) {
        case CL_PROGRAM_BINARY_SIZES:
        case CL_PROGRAM_BINARIES: return answer_for_each(built->binary, devices, name, room, value, size_ret);
        case CL_PROGRAM_NUM_KERNELS: return ANSWER(size_t, executable->kernel_count);
        case CL_PROGRAM_KERNEL_NAMES: return answer_names(executable, room, value, size_ret);
        case CL_PROGRAM_BUILD_STATUS: return ANSWER(cl_build_status, built->status);
        case CL_PROGRAM_BUILD_OPTIONS: return ANSWER_TEXT(built->options);
        case CL_PROGRAM_BUILD_LOG: return ANSWER_TEXT(built->log);
        case CL_PROGRAM_BINARY_TYPE: return ANSWER(cl_program_binary_type, built->type);
        default: return ANSWER(size_t, executable ? executable->variable_bytes : 0);
    }
}

// Another thread may be building it.
static cl_int answer_locked(cl_program program, cl_uint name, QUERY) {
    lock_objects();
    cl_int status = answer_built(&program->built, program->devices.count, name, room, value, size_ret);
    unlock_objects();
    return status;
}

cl_int clGetProgramInfo(cl_program program, cl_program_info name, QUERY) {
    TRY(check(program, PROGRAM));
    switch (name) {
        case CL_PROGRAM_REFERENCE_COUNT: return ANSWER(cl_uint, program->object.references);
        case CL_PROGRAM_CONTEXT: return ANSWER(cl_context, program->object.context);
        case CL_PROGRAM_NUM_DEVICES: return ANSWER(cl_uint, program->devices.count);
        case CL_PROGRAM_DEVICES:
            return ANSWER_BYTES((const void *)program->devices.items, program->devices.count * sizeof(cl_device_id));
        case CL_PROGRAM_SOURCE: return ANSWER_TEXT(program->source.data);
        case CL_PROGRAM_IL: return ANSWER_BYTES(program->spirv.data, program->spirv.size);
        case CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT:
        case CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT: return ANSWER(cl_bool, CL_FALSE);
        case CL_PROGRAM_BINARY_SIZES:
        case CL_PROGRAM_BINARIES:
        case CL_PROGRAM_NUM_KERNELS:
        case CL_PROGRAM_KERNEL_NAMES: return answer_locked(program, name, room, value, size_ret);
        default: return UNKNOWN_QUERY;
    }
}

cl_int clGetProgramBuildInfo(cl_program program, cl_device_id device, cl_program_build_info name, QUERY) {
    TRY(check(program, PROGRAM));
    TRY(check_among(program->devices, device));
    if (name < CL_PROGRAM_BUILD_STATUS || name > CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE) return UNKNOWN_QUERY;
    return answer_locked(program, name, room, value, size_ret);
}
