// How a call of OpenCL is refused or answered, by the platform and by the layer.
#pragma once

#include "registry.h"
#include <stdbool.h>

#define VERSION(major, minor)                                                                                          \
    ((major) << (CL_VERSION_MINOR_BITS + CL_VERSION_PATCH_BITS) | (minor) << CL_VERSION_PATCH_BITS)

#define COUNT(array) (sizeof(array) / sizeof *(array))

// Return an error code. With ANYSPV_EXPLAIN set, the reason goes to standard error.
#define REFUSE(code, why) refuse(code, #code, why)
#define REQUIRE(condition, code, why)                                                                                  \
    do {                                                                                                               \
        if (!(condition)) return refuse(code, #code, why);                                                             \
    } while (0)
#define REQUIRE_MEMORY(pointer) REQUIRE(pointer, CL_OUT_OF_HOST_MEMORY, "there is not enough memory")
// Return any error code that the call gives.
#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        cl_int tried = (call);                                                                                         \
        if (tried) return tried;                                                                                       \
    } while (0)

void explain(const char *code, const char *why);

static inline cl_int refuse(cl_int code, const char *name, const char *why) {
    explain(name, why);
    return code;
}

// The end of a call that returns an object.
static inline void report(cl_int *errcode, cl_int status) {
    if (errcode) *errcode = status;
}

// The last parameters of a query, and where its answer goes.
#define QUERY size_t room, void *value, size_t *size_ret
#define ANSWER_BYTES(data, size) answer(data, size, room, value, size_ret)
#define ANSWER(type, ...) ANSWER_BYTES(((const type[]){__VA_ARGS__}), sizeof((const type[]){__VA_ARGS__}))
#define ANSWER_TEXT(text) answer_text(text, room, value, size_ret)
#define UNKNOWN_QUERY REFUSE(CL_INVALID_VALUE, "there is no such query")

cl_int answer(const void *data, size_t size, QUERY);
cl_int answer_text(const char *text, QUERY); // null counts as empty

// The last parameters of a call that enqueues.
#define WAITS cl_uint wait_count, const cl_event *waits, cl_event *event

typedef struct {
    const cl_device_id *items;
    cl_uint count;
} Devices;

typedef struct {
    const char *name;
    void *function;
} Named;

#define BY_NAME(function) {#function, function}

void *function_named(const char *name, const Named *functions, size_t count);

// A copy with a NUL after it, or null.
void *copy_bytes(const void *data, size_t size);
