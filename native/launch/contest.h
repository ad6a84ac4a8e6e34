// Time a rival against the form that it would replace, on whole launches with the same range and integers.
#pragma once

#include "launch.h"

// It starts as zeros.
typedef struct {
    Word turn, wins, losses;
    Word nanoseconds[2]; // in this round, of the holder and of the rival
} Contest;

typedef enum { UNDECIDED, HOLDER_WINS, RIVAL_WINS } Verdict;

bool is_rivals_turn(const Contest *contest);
Verdict contest_note(Contest *contest, Word nanoseconds); // of the launch whose turn it was
