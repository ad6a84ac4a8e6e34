// What the processor and the system provide.
#pragma once

#include "launch.h"

enum { MAX_THREADS = 1024 };

Word now_ns(void);

// A detached thread that takes none of the host's signals.
bool start_thread(void *(*body)(void *), void *argument);

// Values of the register that controls floating point.
#ifdef __x86_64__
enum { FLOATS_USUAL = 0x1F80, FLOATS_FLUSHED = 0x9FC0 };
#else
enum { FLOATS_USUAL = 0, FLOATS_FLUSHED = 1 << 24 };
#endif

// With the stack pointer at `scratch`, and that register as given, whatever the host has set.
void call_on_scratch(Code *code, const void *block, void *scratch, Word first_unit, Word end_unit, Word floats);
