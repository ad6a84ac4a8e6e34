#include "channel.h"

#include "launch/host.h"
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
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
const char NO_MEMORY[] = "anyspv's platform\n  cause: there is not enough memory\n  remedy: free some\n";

static bool is_ours(const Channel *channel) {
    struct stat status;
    return channel->node && !fstat(channel->file, &status) && S_ISSOCK(status.st_mode) &&
           status.st_ino == channel->node;
}

// Between requests, only a hang-up would show.
bool channel_is_alive(const Channel *channel) {
    return is_ours(channel) && !poll(&(struct pollfd){.fd = channel->file}, 1, 0);
}

void channel_close(Channel *channel) {
    if (is_ours(channel)) close(channel->file);
    *channel = (Channel){0};
}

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

int channel_open(Channel *channel) {
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair)) return -1;
    int ours = moved_up(pair[0]), theirs = moved_up(pair[1]);
    struct stat status;
    if (ours >= 0 && theirs >= 0 && !fstat(ours, &status)) {
        *channel = (Channel){ours, status.st_ino, 0};
        return theirs;
    }
    if (ours >= 0) close(ours);
    if (theirs >= 0) close(theirs);
    return -1;
}

// A shell starts it and ends at once, so the server is no child of the host's, which may wait for all of its own.
static void start(Channel *channel) {
    char *command = calloc(1, MAX_COMMAND_BYTES), *words[MAX_WORDS] = {"/bin/sh", "-c", "\"$@\" &", "sh"};
    size_t size = command ? read_command(command) : 0, count = 4;
    for (size_t at = 0; at < size && count < MAX_WORDS - 1; at += strlen(command + at) + 1)
        words[count++] = command + at;
    int theirs = size ? channel_open(channel) : -1;
    if (theirs >= 0) {
        if (!spawn(words, theirs)) channel_close(channel);
        close(theirs);
    }
    free(command);
}

static const char *setting(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

// The one that `anyspv exec` has started for this very process, unless the settings have changed since.
static void adopt(Channel *channel) {
    const char *given = setting("ANYSPV_SERVER");
    int file = (int)strtol(given, NULL, 10);
    struct stat status;
    char *expected = NULL;
    if (!*given || fstat(file, &status) || !S_ISSOCK(status.st_mode) ||
        asprintf(&expected, "%d:%llu:%d:%s:%s:%s:%s:%s", file, (unsigned long long)status.st_ino, getpid(),
                 setting("ANYSPV_CACHE"), setting("ANYSPV_CLANG"), setting("XDG_CACHE_HOME"),
                 setting("ANYSPV_PROCESSOR"), setting("ANYSPV_CHECKED")) < 0)
        return;
    // It is moved so that no other library finds it.
    if (!strcmp(given, expected)) *channel = (Channel){moved_up(file), status.st_ino, 0};
    free(expected);
}

void channel_start(Channel *channel) {
    adopt(channel);
    if (channel_is_alive(channel)) return;
    channel_close(channel);
    start(channel);
}

static Word deadline_from_now(void) {
    const char *given = getenv("ANYSPV_BUILD_TIMEOUT");
    Word seconds = given ? strtoull(given, NULL, 10) : 0;
    return now_ns() + (seconds && seconds < INT_MAX ? seconds : DEFAULT_SECONDS) * 1000 * MILLISECOND_NS;
}

// `file`, unless it is negative, goes with the first byte, and is then closed.
static ssize_t send_some(int socket, void *data, size_t size, int *file) {
    union {
        struct cmsghdr head;
        char room[CMSG_SPACE(sizeof *file)];
    } control = {0};
    struct msghdr whole = {.msg_iov = &(struct iovec){data, size}, .msg_iovlen = 1};
    if (*file >= 0) {
        control.head = (struct cmsghdr){CMSG_LEN(sizeof *file), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.head), file, sizeof *file);
        whole.msg_control = &control;
        whole.msg_controllen = sizeof control;
    }
    ssize_t sent = sendmsg(socket, &whole, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0 && *file >= 0) {
        close(*file);
        *file = -1;
    }
    return sent;
}

// It sends if there is a `file`, and otherwise receives. Gives what went wrong, or null.
static const char *move(const Channel *channel, void *data, size_t size, int *file, Word deadline) {
    for (char *at = data, *end = at + size; at < end;) {
        size_t left = (size_t)(end - at);
        ssize_t moved = file ? send_some(channel->file, at, left, file) : recv(channel->file, at, left, MSG_DONTWAIT);
        if (moved > 0) {
            at += moved;
        } else if (moved == 0 || (errno != EAGAIN && errno != EINTR)) {
            return channel->process ? CRASHED : NOT_STARTED;
        } else if (now_ns() > deadline) {
            if (channel->process > 1) kill(-(pid_t)channel->process, SIGKILL); // it may be past seeing a hang-up
            return TOO_SLOW;
        } else {
            poll(&(struct pollfd){channel->file, file ? POLLOUT : POLLIN, 0}, 1, 250);
        }
    }
    return NULL;
}

const char *channel_exchange(Channel *channel, Message *message, int sibling) {
    Word deadline = deadline_from_now(), size = message->size, said = channel->process;
    const char *fault = !channel->node ? NOT_STARTED : said ? NULL : move(channel, &said, sizeof said, NULL, deadline);
    if (!fault) channel->process = said;
    if (!fault) fault = move(channel, &size, sizeof size, &sibling, deadline);
    if (!fault) fault = move(channel, message->data, size, &sibling, deadline);
    if (sibling >= 0) close(sibling);
    if (!fault) fault = move(channel, &size, sizeof size, NULL, deadline);
    if (fault) return fault;
    free(message->data);
    *message = (Message){.data = malloc(size), .size = size};
    return message->data ? move(channel, message->data, size, NULL, deadline) : NO_MEMORY;
}
