// The caller opens a job and works on it. A helper counts itself busy *before* it looks whether the job is open,
// and the caller closes the job *before* it looks whether any is busy. So the caller never waits for one to wake.
#include "pool.h"

#include "arithmetic.h"
#include "host.h"
#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    QUICK_BATCH_NS = 50000,
    SLOW_BATCH_NS = 200000,
    AWAKE_NS = 200000, // after a job, in case another follows
    YIELDING_NS = 1000000,
    SLICE_NS = 20000000,
    DOZE_US = 50,
    CACHE_LINES = 128,
    MAX_ALIGNMENT = 1 << 16,
    KEPT_SCRATCH_BYTES = 64 << 20, // for each thread; more is given back after the job
};

typedef struct {
    char *mapping, *start;
    Word bytes;
} Room;

// Each thread starts on a run of units of its own, so from one launch to the next it meets the memory that it touched
// first and still has cached. Then it helps with the following runs, in turn. The caller's is the first, so the lowest
// unit is always under way, and a work-group may wait for an earlier one.
typedef struct {
    alignas(CACHE_LINES) _Atomic Word next;
    Word end;
} Share;

static Share shares[MAX_THREADS];
static alignas(CACHE_LINES) _Atomic Word invitations;
static alignas(CACHE_LINES) _Atomic Word busy;
static alignas(CACHE_LINES) atomic_bool is_open;
static atomic_bool is_cancelled;
static _Atomic Word sleepers, seats_taken;

static pthread_once_t begun = PTHREAD_ONCE_INIT;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t invited = PTHREAD_COND_INITIALIZER, released = PTHREAD_COND_INITIALIZER;
static bool is_taken;

// These belong to whoever has the pool.
static Word threads, helpers, share_count, started_ns, patience_ns;
static bool is_shared;
static Job job;
static Room scratch, block;

static void start_afresh(void) {
    mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    invited = released = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    busy = sleepers = seats_taken = helpers = 0;
    is_open = is_taken = false;
    threads = max_of(threads_wanted(), 1);
}

static void after_fork(void) {
    if (is_taken) scratch = block = (Room){0}; // a thread that is gone may have been changing them
    start_afresh();
}

static void begin(void) {
    threads = max_of(threads_wanted(), 1);
    pthread_atfork(NULL, NULL, after_fork);
}

Word threads_in_pool(void) {
    pthread_once(&begun, begin);
    return threads;
}

void pool_acquire(void) {
    pthread_once(&begun, begin);
    pthread_mutex_lock(&mutex);
    while (is_taken) pthread_cond_wait(&released, &mutex);
    is_taken = true;
    pthread_mutex_unlock(&mutex);
}

bool pool_try_acquire(void) {
    pthread_once(&begun, begin);
    pthread_mutex_lock(&mutex);
    bool was_free = !is_taken;
    is_taken = true;
    pthread_mutex_unlock(&mutex);
    return was_free;
}

static void give_back(Room *room) {
    if (room->mapping) munmap(room->mapping, room->bytes + MAX_ALIGNMENT);
    *room = (Room){0};
}

void pool_release(void) {
    if (scratch.bytes > threads * KEPT_SCRATCH_BYTES) give_back(&scratch);
    pthread_mutex_lock(&mutex);
    is_taken = false;
    pthread_cond_signal(&released);
    pthread_mutex_unlock(&mutex);
}

static char *reserve(Room *room, Word bytes) {
    if (bytes <= room->bytes) return room->start;
    give_back(room);
    char *mapping = mmap(NULL, bytes + MAX_ALIGNMENT, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (mapping != MAP_FAILED) *room = (Room){mapping, mapping + (-(uintptr_t)mapping & (MAX_ALIGNMENT - 1)), bytes};
    return room->start;
}

char *pool_block(Word bytes) { return reserve(&block, bytes); }

static Word left_in(const Share *share) {
    return share->end - min_of(atomic_load_explicit(&share->next, memory_order_relaxed), share->end);
}

// Take batches of units until none is left, which gives true, or until the deadline passes.
// A batch grows until it takes a while, and shrinks near the end of a share so that threads finish together.
static bool work(Word seat, Word *time, Word deadline) {
    char *own = scratch.start + seat * (job.stack_bytes + job.scratch_bytes) + job.stack_bytes;
    for (Word turn = 0, batch = 1; turn < share_count; turn++) {
        Share *share = &shares[(seat + turn) % share_count];
        for (Word left = left_in(share); left; left = left_in(share)) {
            if (atomic_load_explicit(&is_cancelled, memory_order_relaxed)) break;
            if (*time > deadline) return false;
            Word count = max_of(min_of(batch, left / (turn ? 2 * share_count : 4)), 1), before = *time;
            Word first = atomic_fetch_add_explicit(&share->next, count, memory_order_relaxed);
            if (first >= share->end) break;
            Word floats = job.flushes ? FLOATS_FLUSHED : FLOATS_USUAL;
            call_on_scratch(job.code, job.block, own, first, min_of(first + count, share->end), floats);
            *time = now_ns();
            batch = max_of(count << (*time - before < QUICK_BATCH_NS) >> (*time - before > SLOW_BATCH_NS), 1);
        }
    }
    return true;
}

static void share_out(Word first, Word count) {
    share_count = count;
    for (Word n = 0; n < count; n++) {
        atomic_store_explicit(&shares[n].next, first, memory_order_relaxed);
        shares[n].end = first += divide_up(job.units - first, count - n);
    }
}

// Each that wakes does this in turn, for as long as the job lasts. Waking them all at once would outlast a short one.
static void wake_two(void) {
    if (!sleepers) return;
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    for (int n = 0; n < 2; n++) pthread_cond_signal(&invited);
}

static void await_invitation(Word seen) {
    for (Word since = now_ns(); invitations == seen && now_ns() - since < AWAKE_NS;) sched_yield();
    if (invitations != seen) return;
    pthread_mutex_lock(&mutex);
    sleepers++;
    while (invitations == seen) pthread_cond_wait(&invited, &mutex);
    sleepers--;
    pthread_mutex_unlock(&mutex);
    if (is_open) wake_two();
}

static void *help(void *nothing) {
    for (Word seat = ++seats_taken;;) {
        Word seen = invitations, time = now_ns();
        busy++;
        if (is_open && seat < job.threads) work(seat, &time, UINT64_MAX);
        busy--;
        await_invitation(seen);
    }
    return nothing;
}

// Helpers start only now, so that a child that only execs has none. If the system has no more, fewer do the job.
static void invite(void) {
    share_out(job.units - left_in(shares), job.threads);
    is_shared = is_open = true;
    invitations++;
    while (helpers < job.threads - 1 && start_thread(help, NULL)) helpers++;
    wake_two();
}

bool pool_open(const Job *opened, bool patient) {
    if (!reserve(&scratch, threads * (opened->stack_bytes + opened->scratch_bytes))) return false;
    job = *opened;
    patience_ns = job.units == 1 ? SLICE_NS : patient ? BRIEF_NS : 0;
    is_shared = false;
    share_out(0, 1);
    atomic_store_explicit(&is_cancelled, false, memory_order_relaxed);
    started_ns = now_ns();
    return true;
}

Word pool_continue(void) {
    Word time = is_shared ? now_ns() : started_ns, deadline = time + SLICE_NS;
    if (!is_shared) {
        if (patience_ns && work(0, &time, time + patience_ns)) return (time - started_ns) | 1;
        invite();
    }
    if (!work(0, &time, deadline)) return 0;
    is_open = false;
    for (Word closed = time; busy; time = now_ns()) {
        if (time - closed < YIELDING_NS) {
            sched_yield();
        } else if (time > deadline) {
            return 0;
        } else {
            usleep(DOZE_US);
        }
    }
    return (now_ns() - started_ns) | 1;
}

void launch_cancel(void) { is_cancelled = true; }
