#include "server.h"

#include "launch/host.h"
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    THEIR_SOCKET = 3,
    MAX_COMMAND_BYTES = 1 << 16,
    MAX_WORDS = 512,
    DEFAULT_SECONDS = 120,
    MILLISECOND_NS = 1000000
};

static const char NOT_STARTED[] = "anyspv's compiler\n  cause: its process could not be started\n"
                                  "  remedy: run the program by `anyspv exec`, or run `anyspv register` again\n";
static const char CRASHED[] = "anyspv's compiler\n  cause: its process ended, as by a crash or for want of memory\n"
                              "  remedy: build again; if it recurs, report it with the kernel\n";
static const char TOO_SLOW[] =
    "anyspv's compiler\n  cause: it did not answer in time, and was ended\n"
    "  remedy: make the kernel smaller, or raise ANYSPV_BUILD_TIMEOUT from its 120 seconds\n";
static const char NO_MEMORY[] = "anyspv's platform\n  cause: there is not enough memory\n  remedy: free some\n";

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int channel = -1;
static ino_t channel_node; // a host may close every file, and open others under the same numbers
static Word process;       // 0 until it has said its id

static bool is_our_channel(void) {
    struct stat status;
    return channel >= 0 && !fstat(channel, &status) && S_ISSOCK(status.st_mode) && status.st_ino == channel_node;
}

// It ends when it sees this.
static void hang_up(void) {
    if (is_our_channel()) close(channel);
    channel = -1;
    process = 0;
}

static void after_fork(void) {
    mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    hang_up();
}

__attribute__((constructor)) static void prepare_for_forks(void) { pthread_atfork(NULL, NULL, after_fork); }

// From the file `server` beside this library; see server/installing.py.
static size_t read_command(char *command) {
    Dl_info self;
    const char *slash = dladdr(NOT_STARTED, &self) ? strrchr(self.dli_fname, '/') : NULL;
    char path[PATH_MAX];
    if (!slash || snprintf(path, sizeof path, "%.*s/server", (int)(slash - self.dli_fname), self.dli_fname) < 0)
        return 0;
    FILE *file = fopen(path, "rbe");
    if (!file) return 0;
    size_t size = fread(command, 1, MAX_COMMAND_BYTES - 1, file);
    (void)fclose(file);
    return size;
}

// What the host preloads, such as a sanitiser or a profiler, is not for the compiler.
static char **settings_for_server(void) {
    size_t count = 0, kept = 0;
    while (environ && environ[count]) count++;
    char **settings = (char **)calloc(count + 1, sizeof *settings);
    for (size_t n = 0; settings && n < count; n++) {
        if (strncmp(environ[n], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0) settings[kept++] = environ[n];
    }
    return settings;
}

static bool spawn(char **words, int socket) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, socket, THEIR_SOCKET);
    for (int n = 0; n < THEIR_SOCKET; n++) posix_spawn_file_actions_addopen(&files, n, "/dev/null", O_RDWR, 0);
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    pid_t shell = 0;
    char **settings = settings_for_server();
    bool started = settings && !posix_spawn(&shell, words[0], &files, &attributes, words, settings);
    while (started && waitpid(shell, NULL, 0) < 0 && errno == EINTR) continue;
    free((void *)settings);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return started;
}

// Clear of the standard streams, which the host may have closed and may open again.
static int moved_up(int file) {
    int moved = fcntl(file, F_DUPFD_CLOEXEC, THEIR_SOCKET + 1);
    close(file);
    return moved;
}

// A shell starts it and ends at once, so the server is no child of the host's, which may wait for all of its own.
static void start(void) {
    char *command = calloc(1, MAX_COMMAND_BYTES), *words[MAX_WORDS] = {"/bin/sh", "-c", "\"$@\" &", "sh"};
    size_t size = command ? read_command(command) : 0, count = 4;
    for (size_t at = 0; at < size && count < MAX_WORDS - 1; at += strlen(command + at) + 1)
        words[count++] = command + at;
    int pair[2];
    if (size && !socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair)) {
        int ours = moved_up(pair[0]), theirs = moved_up(pair[1]);
        struct stat status;
        if (ours >= 0 && theirs >= 0 && !fstat(ours, &status) && spawn(words, theirs)) {
            channel_node = status.st_ino;
            channel = ours;
        } else if (ours >= 0) {
            close(ours);
        }
        if (theirs >= 0) close(theirs);
    }
    free(command);
}

static const char *setting(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

// The one that `anyspv exec` has started for this very process, unless the settings have changed since.
static void adopt(void) {
    const char *given = setting("ANYSPV_SERVER");
    int file = (int)strtol(given, NULL, 10);
    struct stat status;
    char *expected = NULL;
    if (!*given || fstat(file, &status) || !S_ISSOCK(status.st_mode) ||
        asprintf(&expected, "%d:%llu:%d:%s:%s:%s:%s:%s", file, (unsigned long long)status.st_ino, getpid(),
                 setting("ANYSPV_CACHE"), setting("ANYSPV_CLANG"), setting("XDG_CACHE_HOME"),
                 setting("ANYSPV_PROCESSOR"), setting("ANYSPV_CHECKED")) < 0)
        return;
    if (!strcmp(given, expected)) {
        channel_node = status.st_ino;
        channel = moved_up(file); // so that no other library finds it
    }
    free(expected);
}

static void start_if_absent(void) {
    if (channel < 0) adopt();
    if (is_our_channel() && !poll(&(struct pollfd){.fd = channel}, 1, 0)) return; // only a hang-up would show
    hang_up();
    start();
}

void server_start(void) {
    if (pthread_mutex_trylock(&mutex)) return; // it is at work
    start_if_absent();
    pthread_mutex_unlock(&mutex);
}

static Word deadline_from_now(void) {
    const char *given = getenv("ANYSPV_BUILD_TIMEOUT");
    Word seconds = given ? strtoull(given, NULL, 10) : 0;
    return now_ns() + (seconds && seconds < INT_MAX ? seconds : DEFAULT_SECONDS) * 1000 * MILLISECOND_NS;
}

// Gives what went wrong, or null.
static const char *move(void *data, size_t size, bool is_out, Word deadline) {
    for (char *at = data, *end = at + size; at < end;) {
        size_t left = (size_t)(end - at);
        ssize_t moved =
            is_out ? send(channel, at, left, MSG_DONTWAIT | MSG_NOSIGNAL) : recv(channel, at, left, MSG_DONTWAIT);
        if (moved > 0) {
            at += moved;
        } else if (moved == 0 || (errno != EAGAIN && errno != EINTR)) {
            return process ? CRASHED : NOT_STARTED;
        } else if (now_ns() > deadline) {
            if (process > 1) kill(-(pid_t)process, SIGKILL); // it may be past seeing a hang-up
            return TOO_SLOW;
        } else {
            poll(&(struct pollfd){channel, is_out ? POLLOUT : POLLIN, 0}, 1, 250);
        }
    }
    return NULL;
}

static const char *exchange(Message *message) {
    start_if_absent();
    if (channel < 0) return NOT_STARTED;
    Word deadline = deadline_from_now(), size = message->size, said = process;
    const char *fault = process ? NULL : move(&said, sizeof said, false, deadline);
    if (!fault) process = said;
    if (!fault) fault = move(&size, sizeof size, true, deadline);
    if (!fault) fault = move(message->data, size, true, deadline);
    if (!fault) fault = move(&size, sizeof size, false, deadline);
    if (fault) return fault;
    free(message->data);
    *message = (Message){.data = malloc(size), .size = size};
    return message->data ? move(message->data, size, false, deadline) : NO_MEMORY;
}

Outcome ask(Message *message, const char **log) {
    *log = NO_MEMORY;
    if (message->is_broken) return FAILED;
    pthread_mutex_lock(&mutex);
    const char *fault = exchange(message);
    if (fault) hang_up();
    pthread_mutex_unlock(&mutex);
    Outcome outcome = fault ? FAILED : (Outcome)get_word(message);
    *log = fault ? fault : get_bytes(message).data;
    return outcome;
}
