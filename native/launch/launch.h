// Run a kernel's machine code over a range: choose among its forms, lay out the launch, and share it among threads.
//
// Python's `cpu` adapter and the OpenCL platform both launch through this. Every record here is made of 64-bit words,
// which adapters/cpu/words.py writes. codegen/cpu/plan.py has the contract of the code itself.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

typedef uint64_t Word;
typedef void Code(const void *block, void *scratch, Word first_unit, Word end_unit);

// What is true of one part of a launch. The range's words come first, and the integer arguments last.
enum {
    FACT_GLOBAL_SIZE = 0,
    FACT_LOCAL_SIZE = 3,
    FACT_OFFSET = 6,
    FACT_FIRST_GROUP = 9,
    FACT_GROUP_SIZE = 12,
    FACT_DIMENSIONS = 15,
    RANGE_WORDS = 16,
    FACT_SMALL = RANGE_WORDS,
    FACT_UNIFORM,
    FACT_FEW, // too few work-items to fill a pack
    FACT_DISJOINT,
    FACT_INTEGERS,
};

// A range that its work-groups do not divide has up to this many parts, each with one size of work-group.
enum { MAX_PARTS = 8 };

typedef struct {
    Word dimensions, size[3], local_size[3], offset[3]; // a local size of 0 leaves the choice open
} Range;

typedef struct {
    Word start, bytes;
} Span;

// A kernel's mode and its argument block. `places` has the offset of each local argument, then each integer's offset
// and size.
typedef struct {
    Word flushes; // whether denormals count as 0
    Word bytes, local_alignment, local_count, integer_count, places[];
} Arguments;

// One compiled form. `assumed` has pairs of a fact's index and its value.
typedef struct {
    Word number, stack_bytes, payback_ns;
    Word grouped, flat, axes[3], width, rows, tall, regions, local_bytes, item_bytes, alignment, draft;
    Word shape, is_rival; // a rival takes the place of a form with the same facts, if it turns out faster
    Word assumed_count, assumed[];
} Plan;

typedef struct Form Form;
typedef struct Launcher Launcher; // one kernel's forms; any thread may use it

typedef struct {
    Launcher *launcher;
    Range range;
    const char *block; // with each local argument's size in its place
    Span *spans;       // the memory behind the pointer arguments; it gets sorted
    Word span_count, program_data, print_buffer;
    const Word *extra; // further words for the launch record
    Word extra_count;
    Word *facts;       // room for the facts, and then for whether each is known
    Word most_threads; // 0 for no limit

    // The rest starts as zeros.
    Word nanoseconds, latest; // the time so far, and the number of the form that ran last
    Word shape;               // of the form that is ripe
    Word disjoint, planned, running, part;
    Form *forms[MAX_PARTS];
} Launch;

typedef enum {
    LAUNCH_DONE,
    LAUNCH_RUNNING,   // other launches wait until this one has been stepped further
    LAUNCH_NEXT_PART, // `facts` are those of the part that has ended
    LAUNCH_NO_FORM,   // nothing has run; add a form that serves `facts`, and step again
    LAUNCH_RIPE,      // nothing has run; a form made for the known `facts` would pay, and may be added
    LAUNCH_NO_MEMORY,
} LaunchStatus;

EXPORTED Launcher *launcher_create(const Arguments *arguments);
EXPORTED bool launcher_add(Launcher *launcher, Code *code, const Plan *plan);
EXPORTED void launcher_destroy(Launcher *launcher);
bool launcher_is_brief(Launcher *launcher); // whether the last launch took less than waking a thread

// Whether its kernel has no form yet. Then `facts` are as after LAUNCH_NO_FORM.
bool launch_needs_first_form(Launch *launch);

// Returns within about 20 ms, unless one unit takes longer.
EXPORTED LaunchStatus launch_step(Launch *launch);
// The same, for a caller that keeps one Launch for many blocks. After the spans come as many again, each of which has
// a pointer's offset in the block for its `start`.
EXPORTED LaunchStatus launch_step_on(Launch *launch, const char *block);
// From any thread: hand out no more units of the part that is running.
EXPORTED void launch_cancel(void);

// The facts of one part of a range, up to FACT_DISJOINT. False if it has no such part.
EXPORTED bool range_facts(const Range *range, Word part, Word *facts);

// The least that the process's control group and those above it allow.
EXPORTED Word cores_in_quota(const char *root, const char *memberships);
// ANYSPV_THREADS, or 0 if that is no valid count; else the cores that this process may use, within its quota.
EXPORTED Word threads_wanted(void);
EXPORTED Word threads_in_pool(void);
