// What `anyspv exec --profile` is told. cli/profiling.py reads it.
#pragma once

#include "launch/launch.h"

// The time, or 0 if nobody has asked for a journal.
Word journal_now(void);

// Something that ran from `started`, as given above, until now.
void journal_add(const char *kind, const char *name, Word started, Word bytes);
