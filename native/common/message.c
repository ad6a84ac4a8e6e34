#include "server.h"

#include "launch/arithmetic.h"
#include <stdlib.h>
#include <string.h>

static char *extend(Message *message, size_t bytes) {
    if (!message->is_broken && message->size + bytes > message->room) {
        size_t room = max_of(2 * message->room, message->size + bytes);
        char *larger = realloc(message->data, room);
        message->is_broken = !larger;
        if (larger) *message = (Message){larger, message->size, room, 0, false};
    }
    if (message->is_broken) return NULL;
    message->size += bytes;
    return message->data + message->size - bytes;
}

void put_word(Message *message, Word word) {
    char *place = extend(message, sizeof word);
    if (place) memcpy(place, &word, sizeof word);
}

static size_t padded(size_t size) { return align_up(size + 1, sizeof(Word)); }

void put_bytes(Message *message, const void *data, size_t size) {
    put_word(message, size);
    char *place = extend(message, padded(size));
    if (place) memset(place + size, 0, padded(size) - size);
    if (place && size) memcpy(place, data, size);
}

void put_text(Message *message, const char *text) { put_bytes(message, text, text ? strlen(text) : 0); }

Message request(Request kind) {
    Message message = {0};
    put_word(&message, kind);
    return message;
}

Word get_word(Message *message) {
    Word word = 0;
    message->is_broken |= message->size - message->read < sizeof word;
    if (message->is_broken) return 0;
    memcpy(&word, message->data + message->read, sizeof word);
    message->read += sizeof word;
    return word;
}

Bytes get_bytes(Message *message) {
    Word size = get_word(message);
    message->is_broken |= size >= message->size || padded(size) > message->size - message->read;
    if (message->is_broken) return (Bytes){"", 0};
    message->read += padded(size);
    return (Bytes){message->data + message->read - padded(size), size};
}
