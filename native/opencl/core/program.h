// Programs, and their way from source to an executable.
#pragma once

#include "common/constants.h"
#include "executable.h"

// What a build leaves. It changes under `lock_objects`, and only while no kernel and no other build has the program.
typedef struct {
    cl_build_status status;
    cl_program_binary_type type;
    char *options, *log;
    Bytes binary;
    Executable *executable;
} Built;

struct _cl_program {
    Object object;
    Bytes source, spirv; // one of these, or neither for a binary or a link's result
    Devices devices;     // any build is for all of them
    bool is_linked;
    Constants constants;
    size_t users; // its kernels, and the links that read it
    Built built;
};

typedef struct {
    cl_uint count;
    const cl_program *programs;
    const char **names;
} Headers;

cl_program program_create(cl_context context, Devices devices); // if it lists none, the context's

// False if the bytes are not what they should be.
bool program_take_spirv(cl_program program, Bytes spirv);
bool program_take_binary(cl_program program, Bytes binary);

// Between these two, the program is its builder's. Its `built` stays as it is until the end.
bool program_begin_build(cl_program program);
void program_end_build(cl_program program, Built *built, Outcome outcome, const char *options);

// Each step goes on from what `built` holds, and adds to its log.
Outcome build_compile(Built *built, cl_program program, const char *options, Headers headers);
Outcome build_link(Built *built, const char *options, cl_uint count, const Bytes *binaries);

// Keep it from being built meanwhile. False if it is being built, or its binary is of none of these types.
bool program_use(cl_program program, cl_program_binary_type types);
void program_unuse(cl_program program);
