// The socket to one server, and the start of the first.
#pragma once

#include "server.h"
#include <sys/types.h>

// All zeros when it is closed.
typedef struct {
    int file;
    ino_t node;   // a host may close every file, and open others under the same numbers
    Word process; // 0 until it has said its id
} Channel;

extern const char NO_MEMORY[];

void channel_start(Channel *channel);
int channel_open(Channel *channel); // gives the other end, for a server that is yet to come, or -1
bool channel_is_alive(const Channel *channel);
void channel_close(Channel *channel); // the server ends when it sees this

// Gives what went wrong, or null. It takes over `sibling`: unless that is negative, the server forks one to serve it.
const char *channel_exchange(Channel *channel, Message *message, int sibling);
