// A linked program's kernels, as server/executables.py describes them.
#pragma once

#include "common/server.h"
#include "launch/inspection.h"
#include "memory.h"

typedef enum { VALUE, BUFFER, LOCAL, IMAGE, SAMPLER_BITS } ParameterKind;

typedef struct {
    Word kind, offset, size, descriptor_offset;
    Word dimensions, is_array, is_buffer, is_depth; // of an image
    Word space;                                     // private, global, constant or local
    Word access;                                    // none, read, write or both
    Word qualifiers;                                // as cl_kernel_arg_type_qualifier
    const char *type_name, *name;                   // the former is empty if there was no source
} Parameter;

typedef struct Loaded Loaded;

typedef struct {
    const char *name, *attributes, *formats; // `formats` is empty if it never prints or traps
    Word needs_uniform, required_size[3], required_subgroup_size, local_bytes;
    const Arguments *arguments;
    Word pointer_count, parameter_count;
    const Word *pointers; // the offset of each global pointer in the block, members of structs included
    Parameter *parameters;
    Launcher *launcher;
    Loaded *loaded;
    atomic_bool is_improving;
    int guessing_in;              // the process in which a form is being compiled because none served, or 0
    Inspected *_Atomic inspected; // in checked mode, once it has its form
} Kernel;

typedef struct {
    atomic_uint holds;
    Message description; // which the rest points into
    Block variables;
    Word variable_bytes, kernel_count;
    Kernel *kernels;
} Executable;

// Takes over the reply to DESCRIBE. Null if there is no memory.
Executable *executable_create(Message description);
void executable_drop(Executable *executable);
