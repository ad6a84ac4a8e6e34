// Give each request to an idle server. There is one at first, and another for each time that a request has had to wait.
#include "server.h"

#include "channel.h"
#include "launch/arithmetic.h"
#include <pthread.h>
#include <stdlib.h>

enum { MAX_SERVERS = 8 };

typedef struct {
    Channel channel; // which only whoever has made it busy may use
    bool is_busy;
} Server;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t freed = PTHREAD_COND_INITIALIZER;
static Server servers[MAX_SERVERS];

static void after_fork(void) {
    mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    freed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    for (size_t n = 0; n < MAX_SERVERS; n++) {
        channel_close(&servers[n].channel);
        servers[n].is_busy = false;
    }
}

__attribute__((constructor)) static void prepare_for_forks(void) { pthread_atfork(NULL, NULL, after_fork); }

// Null if all are busy. The first is preferred, as it has seen the most programs.
static Server *idle_server(void) {
    bool is_any_busy = false;
    for (Server *server = servers; server < servers + MAX_SERVERS; server++) {
        is_any_busy |= server->is_busy;
        if (server->is_busy) continue;
        if (channel_is_alive(&server->channel)) return server;
        channel_close(&server->channel);
    }
    if (is_any_busy) return NULL;
    channel_start(&servers->channel);
    return servers;
}

// Gives the other end of its channel, or -1. In checked mode, one server must see all faults to tell which are new.
static int add_server(void) {
    const char *checked = getenv("ANYSPV_CHECKED");
    Word most = checked && *checked ? 1 : min_of(threads_wanted() + 1, MAX_SERVERS);
    for (Server *server = servers; server < servers + most; server++) {
        if (!server->is_busy && !server->channel.node) return channel_open(&server->channel);
    }
    return -1;
}

void server_start(void) {
    pthread_mutex_lock(&mutex);
    idle_server();
    pthread_mutex_unlock(&mutex);
}

Outcome ask(Message *message, const char **log) {
    *log = NO_MEMORY;
    if (message->is_broken) return FAILED;
    pthread_mutex_lock(&mutex);
    Server *server = NULL;
    bool has_waited = false;
    for (; !(server = idle_server()); has_waited = true) pthread_cond_wait(&freed, &mutex);
    server->is_busy = true;
    int sibling = has_waited ? add_server() : -1;
    if (sibling >= 0) pthread_cond_signal(&freed);
    pthread_mutex_unlock(&mutex);

    const char *fault = channel_exchange(&server->channel, message, sibling);

    pthread_mutex_lock(&mutex);
    if (fault) channel_close(&server->channel);
    server->is_busy = false;
    pthread_cond_signal(&freed);
    pthread_mutex_unlock(&mutex);
    Outcome outcome = fault ? FAILED : (Outcome)get_word(message);
    *log = fault ? fault : get_bytes(message).data;
    return outcome;
}
