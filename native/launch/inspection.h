// What a launch of checked code needs beyond a plain one. codegen/checked/protocol.py has the code's half.
#pragma once

#include "launch.h"

enum { ONLY_READ, WRITTEN, IN_LOCAL_MEMORY }; // a subject's use

typedef struct {
    Word owner, offset; // in the argument block, or for a variable in the program's data
    Word size;          // of a variable
    Word use;
} Subject;

// One compiled kernel. Its pointer arguments are the first of the subjects, and the program's variables follow.
typedef struct {
    Word sites, grain, cell_bytes, group_bytes, local_bytes;
    Word searches, writes_anywhere, other_owner;
    Word pointer_count, subject_count;
    Subject subjects[];
} Inspected;

typedef struct {
    Word *report, report_words;
    char *mapping;
    Word mapping_bytes;
    Word extra_count, extra[]; // for the Launch, which must have one thread
} Inspection;

// `spans` has the memory behind each pointer argument that is not local, and then any other that the kernel may find.
// With `goes_on`, a fault stops nothing that it need not. Null if there is no memory.
EXPORTED Inspection *inspection_open(const Inspected *kernel, const char *block, Word program_data, const Span *spans,
                                     Word span_count, bool goes_on);
// After the launch: complete the report. Returns whether it has any fault.
EXPORTED bool inspection_conclude(Inspection *inspection);
EXPORTED void inspection_close(Inspection *inspection);

// Mark new memory as never written.
EXPORTED void fill_as_unwritten(char *start, Word bytes);
