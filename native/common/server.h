// The compiler, which is one or more Python processes. src/anyspv/server has its half, and the form of messages.
#pragma once

#include "launch/launch.h"

typedef enum {
    INSPECT_SPIRV,
    INSPECT_BINARY,
    COMPILE_SOURCE,
    COMPILE_SPIRV,
    LINK,
    DESCRIBE,
    COMPILE_FORM,
    RENDER_PRINTED,
    DESCRIBE_DRIVER,
    FIT_TO_DRIVERS,
    RENDER_FAULTS,
} Request;

typedef enum { DONE, FAILED, BAD_OPTIONS } Outcome;

typedef struct {
    const char *data; // a NUL follows, and in a message it is aligned as a word
    size_t size;
} Bytes;

typedef struct {
    char *data;
    size_t size, room, read;
    bool is_broken; // for want of memory, or by a read past its end
} Message;

Message request(Request kind);
void put_word(Message *message, Word word);
void put_bytes(Message *message, const void *data, size_t size);
void put_text(Message *message, const char *text); // null counts as empty
Word get_word(Message *message);
Bytes get_bytes(Message *message);

// So that it is ready by the time of the first build.
void server_start(void);

// The reply takes the request's place, and the caller frees its `data`. `log` points into it, or is a constant.
Outcome ask(Message *message, const char **log);
