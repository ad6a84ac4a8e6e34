#include "range.h"

#include "arithmetic.h"

enum {
    USUAL_GROUP_SIZE = 256, // GPU kernels seldom expect more
    VECTOR_ITEMS = 16,
    FEW_ITEMS = 8,
    TILE_ITEMS = 1024,
    SHARED_TILE_ITEMS = 16384,
    TILE_ROWS = 32,
    UNITS_A_THREAD = 64,
    SMALL_RANGE = 1 << 29,
    PAGE = 4096,
};

// The largest multiple of `step` up to `most` that divides `extent`, or 0.
static Word largest_divisor(Word extent, Word most, Word step) {
    Word n = min_of(most, extent) / step * step;
    while (n && extent % n) n -= step;
    return n;
}

// Sizes that divide the range, favouring whole vectors along the first dimension, then large groups.
void choose_local_size(Range *range) {
    if (range->local_size[0]) return;
    for (Word d = 0, room = USUAL_GROUP_SIZE; d < 3; room /= range->local_size[d++]) {
        Word whole_vectors = d == 0 ? largest_divisor(range->size[d], room, VECTOR_ITEMS) : 0;
        range->local_size[d] = whole_vectors ? whole_vectors : max_of(largest_divisor(range->size[d], room, 1), 1);
    }
}

static Word product(const Word *three) { return three[0] * three[1] * three[2]; }

// Along each dimension a part has all the whole work-groups or, if that bit of its number is set, the smaller last one.
bool range_facts(const Range *given, Word part, Word *facts) {
    Range range = *given;
    choose_local_size(&range);
    facts[FACT_DIMENSIONS] = range.dimensions;
    facts[FACT_SMALL] = facts[FACT_UNIFORM] = 1;
    for (int d = 0; d < 3; d++) {
        Word size = range.size[d], local = range.local_size[d], groups = size / local, rest = size % local;
        bool is_last = part >> d & 1;
        if (!(is_last ? rest : groups)) return false;
        facts[FACT_GLOBAL_SIZE + d] = size;
        facts[FACT_LOCAL_SIZE + d] = local;
        facts[FACT_OFFSET + d] = range.offset[d];
        facts[FACT_FIRST_GROUP + d] = is_last ? groups : 0;
        facts[FACT_GROUP_SIZE + d] = is_last ? rest : local;
        facts[FACT_SMALL] &= size + range.offset[d] <= SMALL_RANGE;
        facts[FACT_UNIFORM] &= !rest;
    }
    facts[FACT_FEW] = product(range.size) <= FEW_ITEMS;
    return true;
}

static void count_groups(Record *record) {
    for (int d = 0; d < 3; d++) {
        Word local = record->range[FACT_LOCAL_SIZE + d];
        record->tile[d] = 0;
        record->units[d] =
            record->range[FACT_GROUP_SIZE + d] == local ? record->range[FACT_GLOBAL_SIZE + d] / local : 1;
    }
}

// Grow the tile along one dimension, as far as leaves every thread plenty of them.
static void grow_tile(const Plan *plan, Word d, Word most, Word threads, Record *record) {
    Word size = record->range[FACT_GLOBAL_SIZE + d], *tile = record->tile;
    while (tile[d] < min_of(most, size) && product(tile) < TILE_ITEMS * plan->rows) {
        if (threads > 1 && product(record->units) < 2 * threads * UNITS_A_THREAD) return;
        tile[d] *= 2;
        record->units[d] = divide_up(size, tile[d]);
    }
}

// The packs of such a tile take turns at a loop, and gain from each other's loads. So it is as large as its saved
// values allow, and nearly square if rows share loads.
static void grow_shared_tile(const Plan *plan, Word threads, Record *record) {
    Word *tile = record->tile, lanes = plan->axes[0], rows = plan->axes[1];
    while (product(tile) < SHARED_TILE_ITEMS && product(record->units) >= 2 * threads * (plan->tall ? 4 : 1)) {
        bool is_wide = plan->tall && tile[lanes] >= 2 * tile[rows];
        Word d = record->units[rows] > 1 && (is_wide || record->units[lanes] == 1) ? rows : lanes;
        if (record->units[d] == 1) return;
        tile[d] *= 2;
        record->units[d] = divide_up(record->range[FACT_GLOBAL_SIZE + d], tile[d]);
    }
}

static void count_tiles(const Plan *plan, Word threads, Record *record) {
    const Word pack[3] = {plan->width, plan->rows, 1};
    for (int n = 0; n < 3; n++) {
        Word d = plan->axes[n];
        record->tile[d] = pack[n];
        record->units[d] = divide_up(record->range[FACT_GLOBAL_SIZE + d], pack[n]);
    }
    if (plan->regions > 1) {
        grow_shared_tile(plan, threads, record);
        return;
    }
    if (plan->tall) grow_tile(plan, plan->axes[1], TILE_ROWS, threads, record);
    for (int n = 0; n < 3; n++) grow_tile(plan, plan->axes[n], TILE_ITEMS, threads, record);
}

// How many work-items have storage at once.
static Word items_alive(const Plan *plan, const Word *group_size, const Word *tile) {
    if (plan->regions == 1) return plan->width * plan->rows;
    if (!plan->grouped) return product(tile);
    const Word flat[3] = {product(group_size), 1, 1}, *extents = plan->flat ? flat : group_size, *axes = plan->axes;
    return align_up(extents[axes[0]], plan->width) * align_up(extents[axes[1]], plan->rows) * extents[axes[2]];
}

void divide(const Plan *plan, Word local_end, Word threads, Record *record) {
    if (plan->grouped) {
        count_groups(record);
    } else {
        count_tiles(plan, threads, record);
    }
    record->items = items_alive(plan, record->range + FACT_GROUP_SIZE, record->tile);
    record->items_start = align_up(local_end, plan->alignment);
    Word end = record->items_start + record->items * plan->item_bytes;
    record->scratch_bytes = align_up(end, max_of(plan->alignment, PAGE));
}
