#include "launch.h"

#include "arithmetic.h"
#include "contest.h"
#include "pool.h"
#include "range.h"
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct Form {
    Form *older;
    Code *code;
    Plan *plan;
    // The rest belongs to whoever has the pool.
    Word last_ns, last_units;
    bool is_benched; // as a rival that has not won, or a form that has lost
    Form *holder;    // that a rival is timed against
    Contest contest;
    Word patience_ns, spent_ns; // the running after which it is ripe, and that since it last was
    Word few_ns;                // the part of that in launches of few work-items
    Word lately[];              // the facts of the first of those launches, then whether each held for them all
};

struct Launcher {
    Form *_Atomic newest, *_Atomic rival;
    atomic_bool is_brief;
    Word fact_count;
    Arguments *arguments;
};

static void *copy_of(const void *data, size_t bytes) {
    void *copy = malloc(bytes);
    return copy ? memcpy(copy, data, bytes) : NULL;
}

Launcher *launcher_create(const Arguments *arguments) {
    Launcher *launcher = calloc(1, sizeof *launcher);
    if (!launcher) return NULL;
    Word places = arguments->local_count + 2 * arguments->integer_count;
    launcher->fact_count = FACT_INTEGERS + arguments->integer_count;
    launcher->arguments = copy_of(arguments, sizeof *arguments + places * sizeof(Word));
    if (launcher->arguments) return launcher;
    free(launcher);
    return NULL;
}

bool launcher_add(Launcher *launcher, Code *code, const Plan *plan) {
    Form *form = calloc(1, sizeof *form + 2 * launcher->fact_count * sizeof(Word));
    if (!form) return false;
    form->code = code;
    form->plan = copy_of(plan, sizeof *plan + 2 * plan->assumed_count * sizeof(Word));
    if (!form->plan) {
        free(form);
        return false;
    }
    form->patience_ns = plan->payback_ns;
    form->is_benched = plan->is_rival;
    form->older = launcher->newest;
    while (!atomic_compare_exchange_weak(&launcher->newest, &form->older, form)) continue;
    if (plan->is_rival) launcher->rival = form;
    return true;
}

void launcher_destroy(Launcher *launcher) {
    if (!launcher) return;
    for (Form *form = launcher->newest, *older = NULL; form; form = older) {
        older = form->older;
        free(form->plan);
        free(form);
    }
    free(launcher->arguments);
    free(launcher);
}

bool launcher_is_brief(Launcher *launcher) { return atomic_load_explicit(&launcher->is_brief, memory_order_relaxed); }

static int by_start(const void *left, const void *right) {
    Word a = ((const Span *)left)->start, b = ((const Span *)right)->start;
    return (a > b) - (a < b);
}

static bool are_disjoint(Span *spans, Word count) {
    if (count > 1) qsort(spans, count, sizeof *spans, by_start);
    for (Word n = 1; n < count; n++) {
        if (spans[n].start - spans[n - 1].start < spans[n - 1].bytes) return false;
    }
    return true;
}

// Integers are extended by their sign.
static void argument_facts(Launch *launch) {
    const Arguments *arguments = launch->launcher->arguments;
    const Word *place = arguments->places + arguments->local_count;
    launch->disjoint = are_disjoint(launch->spans, launch->span_count);
    launch->facts[FACT_DISJOINT] = launch->disjoint;
    for (Word n = 0; n < arguments->integer_count; n++, place += 2) {
        Word bits = 0, sign = (Word)1 << (8 * place[1] - 1);
        memcpy(&bits, launch->block + place[0], place[1]);
        launch->facts[FACT_INTEGERS + n] = (bits ^ sign) - sign;
    }
}

static bool serves(const Plan *plan, const Word *facts) {
    for (Word n = 0; n < plan->assumed_count; n++) {
        if (facts[plan->assumed[2 * n]] != plan->assumed[2 * n + 1]) return false;
    }
    return true;
}

static Word rank(const Plan *plan) { return (Word)!plan->draft << 32 | plan->assumed_count; }

// The most specialised that is right for the launch; of equals, the oldest.
static Form *best_form(const Launch *launch) {
    Form *best = NULL;
    for (Form *form = launch->launcher->newest; form; form = form->older) {
        if (form->is_benched) continue;
        if ((!best || rank(form->plan) >= rank(best->plan)) && serves(form->plan, launch->facts)) best = form;
    }
    return best;
}

static bool are_interchangeable(const Plan *one, const Plan *other) {
    return rank(one) == rank(other) && !memcmp(one->assumed, other->assumed, 2 * one->assumed_count * sizeof(Word));
}

// The rival, if this launch is part of its contest. The winner must serve every launch that the loser did.
static Form *rival_of(Form *form, const Launch *launch) {
    Form *rival = atomic_load_explicit(&launch->launcher->rival, memory_order_acquire);
    if (!rival || !are_interchangeable(rival->plan, form->plan)) return NULL;
    if (!rival->holder) rival->holder = form;
    return rival->holder == form ? rival : NULL;
}

static void mark_all_known(Launch *launch) {
    for (Word n = 0, count = launch->launcher->fact_count; n < count; n++) launch->facts[count + n] = true;
}

bool launch_needs_first_form(Launch *launch) {
    if (atomic_load_explicit(&launch->launcher->newest, memory_order_relaxed)) return false;
    argument_facts(launch);
    mark_all_known(launch);
    for (Word part = 0; part < MAX_PARTS; part++) {
        if (range_facts(&launch->range, part, launch->facts)) return true;
    }
    return false;
}

// Every part gets its form before any runs, as a form that works in tiles covers the whole range by itself.
static LaunchStatus choose_forms(Launch *launch) {
    Word count = launch->launcher->fact_count, *facts = launch->facts;
    choose_local_size(&launch->range);
    argument_facts(launch);
    for (Word part = 0; part < MAX_PARTS; part++) {
        launch->forms[part] = NULL;
        if (!range_facts(&launch->range, part, facts)) continue;
        Form *form = best_form(launch);
        if (!form) {
            mark_all_known(launch);
            return LAUNCH_NO_FORM;
        }
        Form *rival = rival_of(form, launch);
        if (rival && is_rivals_turn(&rival->contest)) form = rival;
        // Only now is it certain that there is another launch to gain.
        if (!rival && form->spent_ns > form->patience_ns) {
            memcpy(facts, form->lately, 2 * count * sizeof(Word));
            // As at the top of a tree of merges, the smallest launches may be the longest.
            if (2 * form->few_ns > form->spent_ns) facts[FACT_FEW] = facts[count + FACT_FEW] = true;
            launch->shape = form->plan->shape;
            form->spent_ns = form->few_ns = 0;
            form->patience_ns *= 2; // so that compiling takes an ever smaller share
            return LAUNCH_RIPE;
        }
        if (!form->plan->grouped) memset((void *)launch->forms, 0, sizeof launch->forms);
        launch->forms[part] = form;
        if (!form->plan->grouped || facts[FACT_UNIFORM]) break;
    }
    launch->planned = true;
    return LAUNCH_NEXT_PART;
}

// Each local argument's size becomes its place. Returns where those end.
static Word place_locals(const Arguments *arguments, Word end, char *block) {
    for (Word n = 0; n < arguments->local_count; n++) {
        Word bytes = 0, start = align_up(end, arguments->local_alignment);
        memcpy(&bytes, block + arguments->places[n], sizeof bytes);
        memcpy(block + arguments->places[n], &start, sizeof start);
        end = start + bytes;
    }
    return end;
}

static bool open_part(Launch *launch) {
    Form *form = launch->forms[launch->part];
    const Arguments *arguments = launch->launcher->arguments;
    char *block = pool_block(arguments->bytes + sizeof(Record) + launch->extra_count * sizeof(Word));
    if (!block) return false;
    memcpy(block, launch->block, arguments->bytes);
    Word local_end = place_locals(arguments, form->plan->local_bytes, block);

    Record *record = (Record *)(void *)(block + arguments->bytes);
    range_facts(&launch->range, launch->part, launch->facts);
    memcpy(record->range, launch->facts, sizeof record->range);
    Word threads = launch->most_threads ? min_of(launch->most_threads, threads_in_pool()) : threads_in_pool();
    divide(form->plan, local_end, threads, record);
    record->program_data = launch->program_data;
    record->print_buffer = launch->print_buffer;
    if (launch->extra_count) memcpy(record + 1, launch->extra, launch->extra_count * sizeof(Word));

    Word units = record->units[0] * record->units[1] * record->units[2];
    bool patient = form->last_ns < BRIEF_NS && units <= form->last_units;
    form->last_units = units;
    return pool_open(
        &(Job){form->code, block, arguments->flushes, threads, units, form->plan->stack_bytes, record->scratch_bytes},
        patient);
}

static void judge(Launcher *launcher, const Form *form) {
    Form *rival = atomic_load_explicit(&launcher->rival, memory_order_acquire);
    if (!rival || form != (is_rivals_turn(&rival->contest) ? rival : rival->holder)) return;
    Verdict verdict = contest_note(&rival->contest, form->last_ns);
    if (verdict == RIVAL_WINS) {
        rival->is_benched = false;
        rival->holder->is_benched = true;
        rival->spent_ns += rival->patience_ns; // so that the compiler hears of it
    }
    if (verdict != UNDECIDED) atomic_compare_exchange_strong(&launcher->rival, &rival, NULL);
}

static void note(Launch *launch, Word nanoseconds) {
    Form *form = launch->forms[launch->part];
    Word count = launch->launcher->fact_count, *held = form->lately + count;
    for (Word n = 0; n < count; n++) {
        held[n] = !form->spent_ns || (held[n] && form->lately[n] == launch->facts[n]);
        form->lately[n] = launch->facts[n];
    }
    form->spent_ns += form->last_ns = nanoseconds;
    if (launch->facts[FACT_FEW]) form->few_ns += nanoseconds;
    judge(launch->launcher, form);
    launch->nanoseconds += nanoseconds;
    launch->latest = form->plan->number;
    atomic_store_explicit(&launch->launcher->is_brief, launch->nanoseconds < BRIEF_NS, memory_order_relaxed);
}

static bool find_next_part(Launch *launch) {
    while (launch->part < MAX_PARTS && !launch->forms[launch->part]) launch->part++;
    return launch->part < MAX_PARTS;
}

static LaunchStatus begin_part(Launch *launch) {
    LaunchStatus status = launch->planned ? LAUNCH_NEXT_PART : choose_forms(launch);
    if (status != LAUNCH_NEXT_PART) return status;
    if (!find_next_part(launch)) return LAUNCH_DONE;
    return open_part(launch) ? LAUNCH_RUNNING : LAUNCH_NO_MEMORY;
}

LaunchStatus launch_step(Launch *launch) {
    if (!launch->running) {
        pool_acquire();
        LaunchStatus status = begin_part(launch);
        if (status != LAUNCH_RUNNING) {
            pool_release();
            return status;
        }
        launch->running = true;
    }
    Word nanoseconds = pool_continue();
    if (!nanoseconds) return LAUNCH_RUNNING;
    note(launch, nanoseconds);
    pool_release();
    launch->running = false;
    launch->part++;
    return find_next_part(launch) ? LAUNCH_NEXT_PART : LAUNCH_DONE;
}

LaunchStatus launch_step_on(Launch *launch, const char *block) {
    launch->block = block;
    for (Word n = 0; n < launch->span_count && !launch->planned; n++) {
        launch->spans[n] = launch->spans[launch->span_count + n];
        memcpy(&launch->spans[n].start, block + launch->spans[n].start, sizeof(Word));
    }
    return launch_step(launch);
}
