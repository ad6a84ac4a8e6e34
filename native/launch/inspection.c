#include "inspection.h"

#include "arithmetic.h"
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { STOP, FAULTS, GROUPS_STARTED = 4, HEADER_WORDS = 7, LOGGED_GROUPS = 1 << 22, CLOCK_SHIFT = 32 };
enum { LOCAL_ALIGNMENT = 128, READ_ONLY_BIT = 1 };
static const uint32_t UNWRITTEN_WORD = 0xFFA5C396;
static const Word LARGEST_OBJECT = (Word)1 << 44; // a larger one stands for all memory

typedef struct {
    Word owner, base, size, cells;
} Entry;

typedef struct {
    Word before_stamp[10], stamp, other_group;
} Fault;

typedef struct {
    Word report, table, table_end, log, group_state, local_twin, local_cells, local_end, goes_on;
    Entry entries[]; // those of the pointer arguments are the last of the launch's extra words
} Extras;

// Each entry's `cells` says for now whether it is written. Returns where local memory ends.
static Word list_objects(const Inspected *kernel, const char *block, Word program_data, const Span *spans, Word count,
                         Entry *entries) {
    Word local_end = kernel->local_bytes;
    for (Word n = 0; n < count; n++) {
        const Subject other = {kernel->other_owner, 0, 0, kernel->writes_anywhere ? WRITTEN : ONLY_READ};
        const Subject *subject = n < kernel->subject_count ? &kernel->subjects[n] : &other;
        Span span = {program_data + subject->offset, subject->size};
        if (subject->use == IN_LOCAL_MEMORY) {
            span.start = 0;
            memcpy(&span.bytes, block + subject->offset, sizeof(Word));
            local_end = align_up(local_end, LOCAL_ALIGNMENT) + span.bytes;
        } else if (n < kernel->pointer_count || subject == &other) {
            span = *spans++;
        }
        entries[n] = (Entry){subject->owner, span.start, min_of(span.bytes, UINT64_MAX - 1), subject->use == WRITTEN};
    }
    return local_end;
}

static int by_base(const void *left, const void *right) {
    Word a = (*(Entry *const *)left)->base, b = (*(Entry *const *)right)->base;
    return (a > b) - (a < b);
}

// Objects that overlap or adjoin share their cells, which start at `place`, unless that is 0. Returns their bytes.
static Word give_cells(const Inspected *kernel, Entry **sorted, Word count, Word place) {
    Word bytes = 0;
    for (Word first = 0, next = 0; first < count; first = next) {
        Word start = sorted[first]->base, end = start, is_written = 0;
        for (; next < count && sorted[next]->base <= end; next++) {
            end = max_of(end, sorted[next]->base + sorted[next]->size);
            is_written |= sorted[next]->cells;
        }
        Word cells = place + bytes - start / kernel->grain * kernel->cell_bytes;
        for (Word n = first; place && n < next; n++) sorted[n]->cells = is_written ? cells : 0;
        if (is_written) bytes += ((end - start) / kernel->grain + 2) * kernel->cell_bytes;
    }
    return bytes;
}

// The last that holds an address names it. So memory is read-only only if every way to it is, and arguments come last.
static Entry *fill_table(const Entry *entries, Word count, Entry *table) {
    for (Word is_read_only = READ_ONLY_BIT + 1; is_read_only--;) {
        for (Word n = count; n--;) {
            if (entries[n].base && (entries[n].owner & READ_ONLY_BIT) == is_read_only) *table++ = entries[n];
        }
    }
    return table;
}

// Most of it is never touched.
static bool map_shadows(const Inspected *kernel, Inspection *inspection, Entry **sorted, Word count) {
    Extras *extras = (Extras *)inspection->extra;
    Word local_bytes = align_up(extras->local_end, LOCAL_ALIGNMENT), state = LOGGED_GROUPS * sizeof(Word);
    Word twin = state + kernel->group_bytes, local_cells = twin + local_bytes;
    Word global_cells = local_cells + local_bytes / kernel->grain * kernel->cell_bytes;
    inspection->mapping_bytes = global_cells + give_cells(kernel, sorted, count, 0);
    char *start =
        mmap(NULL, inspection->mapping_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) return false;
    inspection->mapping = start;
    extras->log = (uintptr_t)start;
    extras->group_state = extras->log + state;
    extras->local_twin = extras->log + twin;
    extras->local_cells = extras->log + local_cells;
    give_cells(kernel, sorted, count, extras->log + global_cells);
    return true;
}

Inspection *inspection_open(const Inspected *kernel, const char *block, Word program_data, const Span *spans,
                            Word span_count, bool goes_on) {
    Word count = kernel->subject_count + span_count, tracked = 0;
    for (Word n = 0; n < kernel->pointer_count; n++) count -= kernel->subjects[n].use != IN_LOCAL_MEMORY;
    Word report_words = HEADER_WORDS + kernel->sites * sizeof(Fault) / sizeof(Word);
    Word list_bytes = count * (2 * sizeof(Entry) + sizeof(Entry *));
    Inspection *inspection = calloc(1, sizeof *inspection + sizeof(Extras) + list_bytes + report_words * sizeof(Word));
    if (!inspection) return NULL;
    Extras *extras = (Extras *)inspection->extra;
    Entry *entries = extras->entries, *table = entries + count, **sorted = (Entry **)(table + count);
    extras->local_end = list_objects(kernel, block, program_data, spans, count, entries);
    for (Word n = 0; n < count; n++) {
        bool is_real = entries[n].base && entries[n].size < LARGEST_OBJECT;
        if (is_real) sorted[tracked++] = &entries[n];
        entries[n].cells &= is_real;
    }
    qsort((void *)sorted, tracked, sizeof *sorted, by_base);
    if (!map_shadows(kernel, inspection, sorted, tracked)) {
        free(inspection);
        return NULL;
    }
    inspection->extra_count = (sizeof(Extras) + kernel->pointer_count * sizeof(Entry)) / sizeof(Word);
    inspection->report = (Word *)(sorted + count);
    inspection->report_words = report_words;
    inspection->report[STOP] = UINT64_MAX;
    extras->report = (uintptr_t)inspection->report;
    extras->table = (uintptr_t)table;
    extras->table_end = (uintptr_t)fill_table(entries, count, table);
    extras->goes_on = goes_on;
    return inspection;
}

bool inspection_conclude(Inspection *inspection) {
    const Word *log = (const void *)inspection->mapping, low_bits = ((Word)1 << CLOCK_SHIFT) - 1;
    Word *report = inspection->report, logged = min_of(report[GROUPS_STARTED], LOGGED_GROUPS);
    Fault *end = (Fault *)(report + inspection->report_words);
    for (Fault *fault = (Fault *)(report + HEADER_WORDS); report[FAULTS] && fault < end; fault++) {
        Word latest = 0;
        for (Word n = 0; fault->stamp && n < logged; n++) {
            if (log[n] <= (fault->stamp | low_bits)) latest = max_of(latest, log[n]);
        }
        fault->other_group = latest ? (latest & low_bits) + 1 : 0;
    }
    return report[FAULTS];
}

void inspection_close(Inspection *inspection) {
    munmap(inspection->mapping, inspection->mapping_bytes);
    free(inspection);
}

void fill_as_unwritten(char *start, Word bytes) {
    for (Word at = 0; at + sizeof UNWRITTEN_WORD <= bytes; at += sizeof UNWRITTEN_WORD) {
        memcpy(start + at, &UNWRITTEN_WORD, sizeof UNWRITTEN_WORD);
    }
}
