#include "calls.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void explain(const char *code, const char *why) {
    const char *wanted = getenv("ANYSPV_EXPLAIN");
    if (wanted && *wanted && *wanted != '0') (void)fprintf(stderr, "anyspv: %s: %s\n", code, why);
}

cl_int answer(const void *data, size_t size, QUERY) {
    REQUIRE(!value || room >= size, CL_INVALID_VALUE, "the answer is larger than the room for it");
    if (value && size) memcpy(value, data, size);
    if (size_ret) *size_ret = size;
    return CL_SUCCESS;
}

cl_int answer_text(const char *text, QUERY) { return ANSWER_BYTES(text ? text : "", text ? strlen(text) + 1 : 1); }

void *function_named(const char *name, const Named *functions, size_t count) {
    for (size_t n = 0; name && n < count; n++) {
        if (strcmp(name, functions[n].name) == 0) return functions[n].function;
    }
    return NULL;
}

void *copy_bytes(const void *data, size_t size) {
    char *copy = size + 1 ? malloc(size + 1) : NULL;
    if (!copy) return NULL;
    if (size) memcpy(copy, data, size);
    copy[size] = 0;
    return copy;
}
