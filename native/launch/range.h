// Turn one part of a range into the units that threads share out.
#pragma once

#include "launch.h"

// The launch record, as LAUNCH_WORDS in codegen/cpu/plan.py lists it.
typedef struct {
    Word range[RANGE_WORDS], units[3], tile[3], items, items_start, scratch_bytes, program_data, print_buffer;
} Record;

void choose_local_size(Range *range);

// Fill in what follows from the record's `range`. `local_end` is where local memory ends in the scratch.
void divide(const Plan *plan, Word local_end, Word threads, Record *record);
