// The threads that share a job's units. The caller is one of them.
#pragma once

#include "launch.h"

enum { BRIEF_NS = 20000 }; // about what waking another thread costs

typedef struct {
    Code *code;
    const void *block;
    bool flushes;
    Word threads, units, stack_bytes, scratch_bytes; // each thread's stack lies just below its scratch
} Job;

// One job runs at a time. The functions after these need the pool; any thread may give it back.
void pool_acquire(void);
bool pool_try_acquire(void);
void pool_release(void);

// Room for a launch block, valid until the next call. Null if there is no memory.
char *pool_block(Word bytes);

// False if there is no memory. A `patient` caller invites no help until the job has lasted BRIEF_NS.
bool pool_open(const Job *job, bool patient);

// Work for about 20 ms. Gives the time that the job took, or 0 while any thread is still at it.
Word pool_continue(void);
