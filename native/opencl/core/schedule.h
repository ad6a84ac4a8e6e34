// Queues, events, and when commands run.
//
// A command runs on a thread that waits for it, if there is one: that saves waking another. Otherwise it runs on the
// platform's own runner. Event callbacks have a further thread, so that one may block.
#pragma once

#include "context.h"

// The start of each kind of command. It lives from its enqueueing until it has run.
typedef struct Command {
    cl_int (*run)(struct Command *command);
    bool is_brief;         // so that it is not worth waking a thread for
    cl_ulong compiling_ns; // that `run` waited for code, which a profile leaves out
    size_t held_count;
    void **held;
} Command;

// `bytes` of zeros that start with a Command, which can hold so many objects. Null if there is no memory.
void *command_create(cl_int (*run)(Command *command), size_t bytes, size_t most_held);
void command_hold(Command *command, void *object);
void command_destroy(Command *command);

typedef struct Edge {
    struct Edge *next;
    cl_event waiter;
    bool passes_failure; // as a wait list does, and a queue's order does not
} Edge;

typedef struct Callback Callback;

enum { QUEUED_AT, SUBMITTED_AT, STARTED_AT, ENDED_AT, TIMES };

struct _cl_event {
    Object object;
    cl_command_queue queue; // which it holds; null for a user event
    cl_command_type type;
    _Atomic cl_int status;
    bool is_timed;
    cl_ulong times[TIMES];
    // The rest is the scheduler's.
    bool is_doomed;
    Command *command;
    cl_ulong number;
    size_t awaited;
    Edge *waiters, *edges, only_edge;
    Callback *callbacks;
    cl_event older, newer, next_ready;
};

struct _cl_command_queue {
    Object object;
    cl_device_id device; // which its context holds
    Properties given;
    _Atomic cl_command_queue_properties properties;
    // The rest is the scheduler's.
    cl_event oldest, newest, barrier; // of the unfinished commands
    size_t unfinished, callbacks_due;
    cl_int failure; // of a command, until a call that waits has reported it
};

// The arguments that every enqueueing call has.
typedef struct {
    cl_command_queue queue;
    cl_uint count;
    const cl_event *awaited;
    cl_event *event;
} Order;

// `order` has been checked. This takes over the command, which may be null, whatever the result.
cl_int enqueue(const Order *order, cl_command_type type, Command *command, bool blocking);

cl_event user_event_create(cl_context context);
bool user_event_finish(cl_event event, cl_int status); // false if it had finished
cl_int event_add_callback(cl_event event, cl_int status, void (*call)(cl_event, cl_int, void *), void *data);

cl_int event_wait(cl_event event); // gives its status
cl_int queue_finish(cl_command_queue queue);
void context_finish(cl_context context);
