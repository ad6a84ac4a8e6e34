// What the processor and the system provide.
#pragma once

#include "launch.h"

Word now_ns(void);

// A detached thread that takes none of the host's signals.
bool start_thread(void *(*body)(void *), void *argument);

// With the stack pointer at `scratch`, and the default floating-point state, whatever the host has set.
void call_on_scratch(Code *code, const void *block, void *scratch, Word first_unit, Word end_unit);
