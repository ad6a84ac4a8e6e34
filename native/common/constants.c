#include "constants.h"

#include <stdlib.h>
#include <string.h>

bool get_constants(Message *message, Constants *constants) {
    Word count = get_word(message);
    *constants = (Constants){calloc(count + 1, sizeof(Constant)), 0};
    for (; constants->items && constants->count < count; constants->count++) {
        constants->items[constants->count].id = get_word(message);
        constants->items[constants->count].size = get_word(message);
    }
    return constants->items;
}

cl_int set_constant(Constants constants, cl_uint id, size_t size, const void *value) {
    size_t n = 0;
    while (n < constants.count && constants.items[n].id != id) n++;
    REQUIRE(n < constants.count, CL_INVALID_SPEC_ID, "the module has no specialisation constant of that id");
    Constant *constant = &constants.items[n];
    REQUIRE(value && size == constant->size && size <= sizeof constant->value, CL_INVALID_VALUE,
            "the value is null, or of another size");
    memcpy(constant->value, value, size);
    constant->is_set = true;
    return CL_SUCCESS;
}

void put_constants(Message *message, Constants constants) {
    Word count = 0;
    for (size_t n = 0; n < constants.count; n++) count += constants.items[n].is_set;
    put_word(message, count);
    for (const Constant *each = constants.items; count; each++) {
        if (!each->is_set) continue;
        put_word(message, each->id);
        put_bytes(message, each->value, each->size);
        count--;
    }
}
