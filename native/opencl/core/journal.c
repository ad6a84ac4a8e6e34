#include "journal.h"

#include "launch/host.h"
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *path;

__attribute__((constructor)) static void find_journal(void) {
    const char *given = getenv("ANYSPV_JOURNAL");
    path = given && *given ? strdup(given) : NULL;
}

Word journal_now(void) { return path ? now_ns() : 0; }

// One write, so that it is whole among other processes' and outlasts a crash. No file stays open, as a host may close
// it.
void journal_add(const char *kind, const char *name, Word started, Word bytes) {
    if (!path) return;
    char *entry = NULL;
    int size = asprintf(&entry, "%s %d %" PRIu64 " %" PRIu64 " %" PRIu64 " %s", kind, getpid(), started, now_ns(),
                        bytes, name);
    if (size < 0) return;
    int file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (file >= 0) {
        (void)!write(file, entry, (size_t)size + 1);
        close(file);
    }
    free(entry);
}
