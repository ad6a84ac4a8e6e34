#include "schedule.h"

#include "launch/host.h"
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

static_assert(sizeof(struct _cl_event) <= MAX_OBJECT_BYTES && sizeof(struct _cl_command_queue) <= MAX_OBJECT_BYTES, "");

enum {
    // A runner that has lately had work looks for more by itself, so a brief command costs no system call.
    DOZE_NS = 200000,
    DOZES = 100,
    // Programs count on callbacks having run when a wait returns. Nothing promises that, so it must not hang on one.
    CALLBACK_PATIENCE_NS = 50000000,
    SECOND_NS = 1000000000,
};

struct Callback {
    Callback *next;
    cl_event event;
    cl_int status;
    void (*call)(cl_event, cl_int, void *);
    void *data;
};

typedef struct {
    bool is_started, is_asleep;
    pthread_cond_t woken;
} Thread;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static Thread runner = {.woken = PTHREAD_COND_INITIALIZER}, caller = {.woken = PTHREAD_COND_INITIALIZER};
static cl_event ready, *ready_end = &ready, running;
static Callback *due, **due_end = &due;
static cl_ulong enqueued;
static _Thread_local bool is_in_callback;

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }

static void wait_at_most(pthread_cond_t *condition, long nanoseconds) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + nanoseconds) / SECOND_NS;
    until.tv_nsec = (until.tv_nsec + nanoseconds) % SECOND_NS;
    pthread_cond_timedwait(condition, &mutex, &until);
}

// If the system has no thread to give, commands still run when they are waited for.
static void wake(Thread *thread, void *(*body)(void *)) {
    if (!thread->is_started) thread->is_started = start_thread(body, NULL);
    thread->is_asleep = false;
    pthread_cond_signal(&thread->woken);
}

void *command_create(cl_int (*run)(Command *command), size_t bytes, size_t most_held) {
    size_t own = (bytes + sizeof(void *) - 1) / sizeof(void *);
    void **memory = (void **)calloc(own + most_held, sizeof(void *));
    if (memory) *(Command *)memory = (Command){.run = run, .held = memory + own};
    return (void *)memory;
}

void command_hold(Command *command, void *object) {
    if (object) command->held[command->held_count++] = hold(object);
}

void command_destroy(Command *command) {
    for (size_t n = 0; command && n < command->held_count; n++) drop(command->held[n]);
    free(command);
}

static void *call_back(void *nothing) {
    is_in_callback = true;
    for (lock();;) {
        while (!due) pthread_cond_wait(&caller.woken, &mutex);
        Callback *callback = due;
        due = callback->next;
        if (!due) due_end = &due;
        unlock();
        callback->call(callback->event, callback->status, callback->data);
        lock();
        if (callback->event->queue) callback->event->queue->callbacks_due--;
        pthread_cond_broadcast(&progress);
        unlock();
        drop(callback->event);
        free(callback);
        lock();
    }
    return nothing;
}

static void send_due_callbacks(cl_event event) {
    for (Callback **link = &event->callbacks; *link;) {
        Callback *callback = *link;
        if (event->status > callback->status) {
            link = &callback->next;
            continue;
        }
        *link = callback->next;
        if (event->status < 0) callback->status = event->status;
        if (event->queue) event->queue->callbacks_due++;
        callback->next = NULL;
        *due_end = callback;
        due_end = &callback->next;
        wake(&caller, call_back);
    }
}

static void set_status(cl_event event, cl_int status) {
    atomic_store_explicit(&event->status, status, memory_order_release);
    send_due_callbacks(event);
}

static void stamp(cl_event event, int which) {
    if (event->is_timed) event->times[which] = now_ns();
}

static void make_ready(cl_event event) {
    stamp(event, SUBMITTED_AT);
    set_status(event, CL_SUBMITTED);
    event->next_ready = NULL;
    *ready_end = event;
    ready_end = &event->next_ready;
}

static void leave_queue(cl_event event) {
    cl_command_queue queue = event->queue;
    *(event->older ? &event->older->newer : &queue->oldest) = event->newer;
    *(event->newer ? &event->newer->older : &queue->newest) = event->older;
    if (queue->barrier == event) queue->barrier = NULL;
    queue->unfinished--;
}

static void complete(cl_event event, cl_int status) {
    if (event->queue) leave_queue(event);
    Edge *in_order = NULL;
    for (Edge *edge = event->waiters, *next = NULL; edge; edge = next) {
        next = edge->next;
        edge->next = in_order;
        in_order = edge;
    }
    for (Edge *edge = in_order; edge; edge = edge->next) {
        edge->waiter->is_doomed |= status < 0 && edge->passes_failure;
        if (--edge->waiter->awaited == 0) make_ready(edge->waiter);
    }
    set_status(event, status);
    pthread_cond_broadcast(&progress);
}

// The first that is ready; with a queue, only one of its own that is no newer than `number`.
static cl_event take_ready(cl_command_queue queue, cl_ulong number) {
    for (cl_event *link = &ready; *link; link = &(*link)->next_ready) {
        cl_event event = *link;
        if (queue && (event->queue != queue || event->number > number)) continue;
        *link = event->next_ready;
        if (!*link) ready_end = link;
        return event;
    }
    return NULL;
}

// The lock is given up meanwhile. What a command held is let go before anyone sees that it has finished.
static void execute(cl_event event) {
    event->next_ready = running;
    running = event;
    if (!event->is_doomed) set_status(event, CL_RUNNING);
    unlock();
    stamp(event, STARTED_AT);
    cl_int status = event->command && !event->is_doomed ? event->command->run(event->command) : CL_COMPLETE;
    stamp(event, ENDED_AT);
    if (event->is_timed && event->command) event->times[STARTED_AT] += event->command->compiling_ns;
    command_destroy(event->command);
    lock();
    cl_event *link = &running;
    while (*link != event) link = &(*link)->next_ready;
    *link = event->next_ready;
    if (status) event->queue->failure = status;
    complete(event, event->is_doomed ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : status);
    unlock();
    drop(event);
    lock();
}

static void *run_commands(void *nothing) {
    lock();
    for (cl_ulong seen = enqueued, dozes = 0;; seen = enqueued) {
        for (cl_event event = take_ready(NULL, 0); event; event = take_ready(NULL, 0)) execute(event);
        runner.is_asleep = dozes++ > DOZES;
        if (!runner.is_asleep) wait_at_most(&runner.woken, DOZE_NS);
        while (runner.is_asleep) pthread_cond_wait(&runner.woken, &mutex);
        if (seen != enqueued) dozes = 0;
    }
    return nothing;
}

// Someone must see to whatever is ready.
static void hand_over(bool at_once) {
    if (ready && (at_once || runner.is_asleep || !runner.is_started)) wake(&runner, run_commands);
}

static void help_or_wait(cl_command_queue queue, cl_ulong number) {
    cl_event event = queue || !runner.is_started ? take_ready(runner.is_started ? queue : NULL, number) : NULL;
    hand_over(!event);
    if (event) {
        execute(event);
    } else {
        pthread_cond_wait(&progress, &mutex);
    }
}

static void end_wait(cl_command_queue queue) {
    hand_over(true);
    if (!queue || !queue->callbacks_due || is_in_callback) return;
    for (Word since = now_ns(); queue->callbacks_due && now_ns() - since < CALLBACK_PATIENCE_NS;) {
        wait_at_most(&progress, CALLBACK_PATIENCE_NS);
    }
}

static cl_int take_failure(cl_command_queue queue) {
    cl_int failure = queue->failure;
    queue->failure = CL_SUCCESS;
    return failure;
}

static void await_event(cl_event event) {
    while (event->status > CL_COMPLETE) help_or_wait(event->queue, event->number);
    end_wait(event->queue);
}

cl_int event_wait(cl_event event) {
    hold(event);
    lock();
    await_event(event);
    cl_int status = event->status;
    unlock();
    drop(event);
    return status;
}

cl_int queue_finish(cl_command_queue queue) {
    hold(queue);
    lock();
    for (cl_ulong last = enqueued; queue->oldest && queue->oldest->number <= last;) help_or_wait(queue, last);
    end_wait(queue);
    cl_int failure = take_failure(queue);
    unlock();
    drop(queue);
    return failure;
}

static bool has_earlier(cl_event listed, cl_context context, cl_ulong number) {
    for (; listed; listed = listed->next_ready) {
        if (listed->object.context == context && listed->number <= number) return true;
    }
    return false;
}

// A command that still waits for a user event is not waited for.
void context_finish(cl_context context) {
    lock();
    for (cl_ulong last = enqueued; has_earlier(ready, context, last) || has_earlier(running, context, last);) {
        help_or_wait(NULL, 0);
    }
    unlock();
}

static void destroy_event(void *object) {
    cl_event event = object;
    if (event->edges != &event->only_edge) free(event->edges);
    drop(event->queue);
}

static void depend(cl_event event, cl_event on, bool passes_failure) {
    if (on->status <= CL_COMPLETE) {
        event->is_doomed |= on->status < 0 && passes_failure;
        return;
    }
    Edge *edge = &event->edges[event->awaited++];
    *edge = (Edge){on->waiters, event, passes_failure};
    on->waiters = edge;
}

// False if there is no memory.
static bool join_queue(cl_event event, const Order *order) {
    cl_command_queue queue = order->queue;
    bool in_order = !(queue->properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    bool after_all =
        !in_order && !order->count && (event->type == CL_COMMAND_MARKER || event->type == CL_COMMAND_BARRIER);
    cl_event before = in_order ? queue->newest : queue->barrier;
    size_t most = after_all ? queue->unfinished : order->count + (before != NULL);
    event->edges = most > 1 ? calloc(most, sizeof(Edge)) : &event->only_edge;
    if (!event->edges) return false;
    for (cl_uint n = 0; n < order->count; n++) depend(event, order->awaited[n], true);
    for (cl_event each = queue->newest; after_all && each; each = each->older) depend(event, each, false);
    if (before && !after_all) depend(event, before, false);

    event->number = ++enqueued;
    event->older = queue->newest;
    *(queue->newest ? &queue->newest->newer : &queue->oldest) = event;
    queue->newest = event;
    queue->unfinished++;
    if (event->type == CL_COMMAND_BARRIER) queue->barrier = event;
    return true;
}

cl_int enqueue(const Order *order, cl_command_type type, Command *command, bool blocking) {
    cl_command_queue queue = order->queue;
    cl_event event = object_create(EVENT, queue->object.context, destroy_event);
    if (!event) command_destroy(command);
    REQUIRE_MEMORY(event);
    event->queue = hold(queue);
    event->type = type;
    event->command = command;
    event->is_timed = order->event && queue->properties & CL_QUEUE_PROFILING_ENABLE;
    atomic_store_explicit(&event->status, CL_QUEUED, memory_order_relaxed);
    stamp(event, QUEUED_AT);

    lock();
    cl_int status = join_queue(event, order) ? CL_SUCCESS : REFUSE(CL_OUT_OF_HOST_MEMORY, "there is not enough memory");
    if (!status) {
        command = NULL;
        hold(event); // until it has run
        if (!event->awaited) make_ready(event);
        if (blocking) await_event(event);
        // Not as CL_OUT_OF_RESOURCES, after which PyOpenCL tries again, and so would hide it.
        if (blocking && (take_failure(queue) || event->status))
            status = REFUSE(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "an earlier command failed");
        if (!blocking && !event->awaited) hand_over(event->command && !event->command->is_brief);
    }
    unlock();
    command_destroy(command);
    if (order->event && !status) {
        *order->event = event;
    } else {
        release(event, EVENT);
    }
    return status;
}

cl_event user_event_create(cl_context context) {
    cl_event event = object_create(EVENT, context, destroy_event);
    if (!event) return NULL;
    event->type = CL_COMMAND_USER;
    event->status = CL_SUBMITTED;
    return event;
}

bool user_event_finish(cl_event event, cl_int status) {
    lock();
    bool was_open = event->status > CL_COMPLETE;
    if (was_open) complete(event, status);
    hand_over(true);
    unlock();
    return was_open;
}

cl_int event_add_callback(cl_event event, cl_int status, void (*call)(cl_event, cl_int, void *), void *data) {
    Callback *callback = malloc(sizeof *callback);
    REQUIRE_MEMORY(callback);
    lock();
    *callback = (Callback){event->callbacks, hold(event), status, call, data};
    event->callbacks = callback;
    send_due_callbacks(event);
    unlock();
    return CL_SUCCESS;
}

// The child has none of our threads. What they were running has failed, for all that it can know.
static void after_fork(void) {
    runner = caller = (Thread){.woken = PTHREAD_COND_INITIALIZER};
    progress = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    caller.is_started = true; // no thread may start in here
    for (; running; running = running->next_ready) complete(running, CL_OUT_OF_RESOURCES);
    caller.is_started = false;
    unlock();
}

__attribute__((constructor)) static void prepare_for_forks(void) { pthread_atfork(lock, unlock, after_fork); }
