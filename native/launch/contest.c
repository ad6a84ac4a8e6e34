#include "contest.h"

// The work of launches may differ with their data. In a round of holder, rival, rival, holder, both get the same share
// of work that grows, shrinks or alternates.
enum { TURNS = 4, WINS = 4, LOSSES = 2, WINNING_PERCENT = 95, HOPELESS_PERCENT = 200 };

bool is_rivals_turn(const Contest *contest) { return contest->turn == 1 || contest->turn == 2; }

Verdict contest_note(Contest *contest, Word nanoseconds) {
    contest->nanoseconds[is_rivals_turn(contest)] += nanoseconds;
    if (++contest->turn < TURNS) return UNDECIDED;
    Word percent = 100 * contest->nanoseconds[1] / (contest->nanoseconds[0] + 1), won = percent < WINNING_PERCENT;
    *contest = (Contest){.wins = contest->wins + won, .losses = contest->losses + !won};
    if (contest->losses == LOSSES || percent > HOPELESS_PERCENT) return HOLDER_WINS;
    return contest->wins == WINS ? RIVAL_WINS : UNDECIDED;
}
