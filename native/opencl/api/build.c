// Building, compiling and linking. Each has finished when it returns, and has then called its callback.
#include "common.h"

#include "opencl/core/program.h"
#include <stdlib.h>

#define LINKABLE (CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT | CL_PROGRAM_BINARY_TYPE_LIBRARY)

typedef void Notify(cl_program program, void *data);

static cl_int check_request(Devices known, Devices given, Notify *notify, void *data) {
    REQUIRE(notify || !data, CL_INVALID_VALUE, "there is data for a callback, but no callback");
    return check_devices(known, given);
}

static cl_int begin(cl_program program) {
    REQUIRE(program_begin_build(program), CL_INVALID_OPERATION, "it has kernels, or is being built");
    return CL_SUCCESS;
}

static void end(cl_program program, Built *built, Outcome outcome, const char *options, Notify *notify, void *data) {
    program_end_build(program, built, outcome, options);
    if (notify) notify(program, data);
}

static bool can_compile(cl_program program) { return program->source.data || program->spirv.data; }

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                      Notify *notify, void *data) {
    TRY(check(program, PROGRAM));
    TRY(check_request(program->devices, (Devices){devices, count}, notify, data));
    REQUIRE(!program->is_linked, CL_INVALID_OPERATION, "it is the result of a link");
    TRY(begin(program));
    Built built = {0};
    Outcome outcome = can_compile(program) ? build_compile(&built, program, options, (Headers){0}) : DONE;
    if (outcome == DONE)
        outcome = build_link(&built, NULL, 1, can_compile(program) ? &built.binary : &program->built.binary);
    end(program, &built, outcome, options, notify, data);
    REQUIRE(outcome != BAD_OPTIONS, CL_INVALID_BUILD_OPTIONS, "see the build log");
    REQUIRE(outcome == DONE, CL_BUILD_PROGRAM_FAILURE, "see the build log");
    return CL_SUCCESS;
}

cl_int clCompileProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                        cl_uint header_count, const cl_program *headers, const char **names, Notify *notify,
                        void *data) {
    TRY(check(program, PROGRAM));
    TRY(check_request(program->devices, (Devices){devices, count}, notify, data));
    REQUIRE(!header_count == !headers && !header_count == !names, CL_INVALID_VALUE,
            "the headers do not fit their count");
    for (cl_uint n = 0; n < header_count; n++) {
        TRY(check(headers[n], PROGRAM));
        REQUIRE(names[n], CL_INVALID_VALUE, "a header's name is null");
    }
    REQUIRE(can_compile(program), CL_INVALID_OPERATION, "it has neither source nor SPIR-V");
    TRY(begin(program));
    Built built = {0};
    Outcome outcome = build_compile(&built, program, options, (Headers){header_count, headers, names});
    end(program, &built, outcome, options, notify, data);
    REQUIRE(outcome != BAD_OPTIONS, CL_INVALID_COMPILER_OPTIONS, "see the build log");
    REQUIRE(outcome == DONE, CL_COMPILE_PROGRAM_FAILURE, "see the build log");
    return CL_SUCCESS;
}

static cl_int link_binaries(cl_context context, Devices devices, const char *options, cl_uint count,
                            const Bytes *binaries, Notify *notify, void *data, cl_program *made) {
    cl_program program = program_create(context, devices);
    REQUIRE_MEMORY(program);
    program->is_linked = true;
    Built built = {0};
    Outcome outcome = build_link(&built, options, count, binaries);
    end(program, &built, outcome, options, outcome == BAD_OPTIONS ? NULL : notify, data);
    if (outcome == BAD_OPTIONS) drop(program);
    REQUIRE(outcome != BAD_OPTIONS, CL_INVALID_LINKER_OPTIONS, "an option is not one for linking");
    *made = program; // even if it failed, for its log
    REQUIRE(outcome == DONE, CL_LINK_PROGRAM_FAILURE, "see the build log");
    return CL_SUCCESS;
}

static cl_int link_programs(cl_context context, Devices devices, const char *options, cl_uint count,
                            const cl_program *inputs, Notify *notify, void *data, cl_program *made) {
    REQUIRE(count && inputs, CL_INVALID_VALUE, "no program is given");
    for (cl_uint n = 0; n < count; n++) TRY(check(inputs[n], PROGRAM));
    Bytes *binaries = calloc(count, sizeof *binaries);
    REQUIRE_MEMORY(binaries);
    cl_uint used = 0;
    for (; used < count && program_use(inputs[used], LINKABLE); used++) binaries[used] = inputs[used]->built.binary;
    cl_int status = used == count ? link_binaries(context, devices, options, count, binaries, notify, data, made)
                                  : REFUSE(CL_INVALID_OPERATION, "a program is neither compiled nor a library");
    while (used) program_unuse(inputs[--used]);
    free(binaries);
    return status;
}

cl_program clLinkProgram(cl_context context, cl_uint device_count, const cl_device_id *devices, const char *options,
                         cl_uint count, const cl_program *inputs, Notify *notify, void *data, cl_int *errcode) {
    cl_program program = NULL;
    cl_int status = check(context, CONTEXT);
    if (!status) status = check_request(context->devices, (Devices){devices, device_count}, notify, data);
    report(errcode, status ? status
                           : link_programs(context, (Devices){devices, device_count}, options, count, inputs, notify,
                                           data, &program));
    return program;
}
