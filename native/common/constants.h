// A module's specialisation constants, and the values that the program has given them.
#pragma once

#include "calls.h"
#include "server.h"

typedef struct {
    Word id, size;
    bool is_set;
    char value[sizeof(Word)];
} Constant;

typedef struct {
    Constant *items;
    size_t count;
} Constants;

// From the reply to INSPECT_SPIRV. False if there is no memory.
bool get_constants(Message *message, Constants *constants);
cl_int set_constant(Constants constants, cl_uint id, size_t size, const void *value);
void put_constants(Message *message, Constants constants);
