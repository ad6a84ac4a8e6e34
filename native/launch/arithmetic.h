#pragma once

#include "launch.h"

static inline Word min_of(Word a, Word b) { return a < b ? a : b; }
static inline Word max_of(Word a, Word b) { return a > b ? a : b; }
static inline Word divide_up(Word n, Word by) { return n / by + (n % by != 0); }
static inline Word align_up(Word n, Word to) { return divide_up(n, to) * to; }
