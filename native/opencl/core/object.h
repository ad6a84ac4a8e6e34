// What every handle points to.
#pragma once

#include "common/calls.h"
#include <stdatomic.h>

typedef enum { NO_OBJECT, DEVICE, CONTEXT, QUEUE, MEMORY, SAMPLER, PROGRAM, KERNEL, EVENT } Kind;

typedef struct Destructor Destructor;

typedef struct Object {
    const void *dispatch; // the loader finds every function through this
    _Atomic Kind kind;
    atomic_uint references; // the program's
    atomic_uint holds;      // those, and ours
    cl_context context;     // which it holds
    union {
        Destructor *destructors;
        struct Object *next_free;
    };
    void (*destroy)(void *object);
} Object;

enum { MAX_OBJECT_BYTES = 256 };

extern const void *const DISPATCH[];
extern struct _cl_platform_id {
    const void *dispatch;
} the_platform;

// Zeroed, with one reference. Null if there is no memory. `destroy` frees what it owns.
void *object_create(Kind kind, cl_context context, void (*destroy)(void *object));

// Safe for any pointer at all, and for one that has been released.
bool is_a(const void *handle, Kind kind);
cl_int check(const void *handle, Kind kind);

cl_int retain(void *handle, Kind kind);
cl_int release(void *handle, Kind kind);
void *hold(void *object);
void drop(void *object); // may call the program's code, so no lock may be held

cl_int add_destructor(void *handle, Kind kind, void (*call)(void *handle, void *data), void *data);

// For whatever a few lines change in any object. Nothing else is locked meanwhile.
void lock_objects(void);
void unlock_objects(void);
