// Runs "kernel.cl" as plain C. Each work-item is a coroutine, which gives way at a barrier.

#define REFERENCE
#define cl_khr_fp64
#include <stddef.h>
#include <ucontext.h>

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong;

#define VECTOR_TYPE(type, lanes) typedef type type##lanes __attribute__((ext_vector_type(lanes)));
#define VECTOR_TYPES(type) VECTOR_TYPE(type, 2) VECTOR_TYPE(type, 3) VECTOR_TYPE(type, 4) VECTOR_TYPE(type, 8)
VECTOR_TYPES(uchar) VECTOR_TYPES(ushort) VECTOR_TYPES(uint) VECTOR_TYPES(ulong)

#define kernel static
#define global
#define local
#define LOCAL static
#define VECTOR(type, ...) ((type){__VA_ARGS__})
#define CONVERT(type, value) __builtin_convertvector(value, type)
#define OVERLOAD __attribute__((overloadable)) static

// Work-items

enum { MAX_GROUP = 512, STACK_BYTES = 1 << 17 };
enum State { READY, WAITS_FOR_SUBGROUP, WAITS_FOR_GROUP, FINISHED };

static long global_size[3], enqueued_size[3], offset[3], group[3], local_size[3], group_items, subgroup_items, me;
static ucontext_t scheduler, contexts[MAX_GROUP];
static enum State states[MAX_GROUP];
static char stacks[MAX_GROUP][STACK_BYTES];

static void wait_for(enum State others) {
    states[me] = others;
    swapcontext(&contexts[me], &scheduler);
}

static long subgroup_end(long item) {
    long end = item - item % subgroup_items + subgroup_items;
    return end < group_items ? end : group_items;
}

static size_t get_local_id(int d) {
    return d == 0 ? me % local_size[0] : d == 1 ? me / local_size[0] % local_size[1] : me / local_size[0] / local_size[1];
}

#define get_global_id(d) ((size_t)(offset[d] + group[d] * enqueued_size[d] + get_local_id(d)))
#define get_global_size(d) ((size_t)global_size[d])
#define get_global_offset(d) ((size_t)offset[d])
#define get_local_size(d) ((size_t)local_size[d])
#define get_group_id(d) ((size_t)group[d])
#define get_sub_group_id() ((uint)(me / subgroup_items))
#define get_sub_group_local_id() ((uint)(me % subgroup_items))
#define SUBGROUP_START (me - me % subgroup_items)
#define get_sub_group_size() ((uint)(subgroup_end(me) - SUBGROUP_START))
#define barrier(flags) wait_for(WAITS_FOR_GROUP)

// Arithmetic

#define CLAMPED(value, low, high) ((value) < (low) ? (low) : (value) > (high) ? (high) : (value))
#define INTEGER_FUNCTIONS(t, u, low, high)                                                                  \
    OVERLOAD t min(t x, t y) { return x < y ? x : y; }                                                      \
    OVERLOAD t max(t x, t y) { return x > y ? x : y; }                                                      \
    OVERLOAD u abs(t x) { return x < 0 ? -(ulong)x : (ulong)x; }                                            \
    OVERLOAD t add_sat(t x, t y) { return CLAMPED((__int128)x + y, low, high); }                            \
    OVERLOAD t sub_sat(t x, t y) { return CLAMPED((__int128)x - y, low, high); }                            \
    OVERLOAD t hadd(t x, t y) { return ((__int128)x + y) >> 1; }                                            \
    OVERLOAD t mul_hi(t x, t y) { return ((unsigned __int128)x * (unsigned __int128)y) >> 8 * sizeof x; }   \
    OVERLOAD t popcount(t x) { return __builtin_popcountl((u)x); }                                          \
    OVERLOAD t clz(t x) { return x ? __builtin_clzl((u)x) - 64 + 8 * sizeof x : 8 * sizeof x; }             \
    OVERLOAD t rotate(t x, t y) {                                                                           \
        int bits = 8 * sizeof x, by = y & (bits - 1);                                                       \
        return by ? (ulong)(u)x << by | (u)x >> (bits - by) : x;                                            \
    }
#define BOTH_SIGNS(t, high) INTEGER_FUNCTIONS(t, u##t, -high - 1, high) INTEGER_FUNCTIONS(u##t, u##t, 0, 2 * (__int128)high + 1)
BOTH_SIGNS(char, 127) BOTH_SIGNS(short, 32767) BOTH_SIGNS(int, 2147483647) BOTH_SIGNS(long, 9223372036854775807)

#define REAL_FUNCTION(name, parameters, ...)                                           \
    OVERLOAD float name parameters(float) { return __builtin_##name##f(__VA_ARGS__); } \
    OVERLOAD double name parameters(double) { return __builtin_##name(__VA_ARGS__); }
#define ONE(t) (t x)
#define TWO(t) (t x, t y)
#define THREE(t) (t x, t y, t z)
REAL_FUNCTION(fabs, ONE, x) REAL_FUNCTION(floor, ONE, x) REAL_FUNCTION(ceil, ONE, x) REAL_FUNCTION(trunc, ONE, x)
REAL_FUNCTION(rint, ONE, x) REAL_FUNCTION(round, ONE, x) REAL_FUNCTION(sqrt, ONE, x)
REAL_FUNCTION(fmin, TWO, x, y) REAL_FUNCTION(fmax, TWO, x, y) REAL_FUNCTION(fma, THREE, x, y, z)

#define ATOMIC(name, result) static void atomic_##name(uint *p, uint v) { *p = result; }
ATOMIC(add, *p + v) ATOMIC(sub, *p - v) ATOMIC(xor, *p ^ v) ATOMIC(or, *p | v) ATOMIC(and, *p & v)
ATOMIC(min, min(*p, v)) ATOMIC(max, max(*p, v))

// Collectives. In all of them 0 changes nothing, so a work-item that takes no part gives that.

static uint given[MAX_GROUP];

#define COLLECTIVE(name, others, start, end, step)     \
    static uint name(uint value) {                     \
        uint total = 0;                                \
        given[me] = value;                             \
        wait_for(others);                              \
        for (long i = start; i < end; i++) total = step; \
        wait_for(others);                              \
        return total;                                  \
    }
#define COLLECTIVES(prefix, others, start, end)                                  \
    COLLECTIVE(prefix##reduce_add, others, start, end, total + given[i])         \
    COLLECTIVE(prefix##reduce_max, others, start, end, max(total, given[i]))     \
    COLLECTIVE(prefix##scan_inclusive_add, others, start, me + 1, total + given[i]) \
    COLLECTIVE(prefix##scan_exclusive_add, others, start, me, total + given[i])
COLLECTIVES(work_group_, WAITS_FOR_GROUP, 0, group_items)
COLLECTIVES(sub_group_, WAITS_FOR_SUBGROUP, SUBGROUP_START, subgroup_end(me))
COLLECTIVES(sub_group_non_uniform_, WAITS_FOR_SUBGROUP, SUBGROUP_START, subgroup_end(me))
COLLECTIVE(ballot_hash, WAITS_FOR_SUBGROUP, SUBGROUP_START, subgroup_end(me),
           total + ((given[i] & 1) << i % subgroup_items % 32) * (i % subgroup_items < 32 ? 1 : 3))

static uint sub_group_shuffle(uint value, uint lane) {
    given[me] = value;
    wait_for(WAITS_FOR_SUBGROUP);
    value = given[SUBGROUP_START + lane];
    wait_for(WAITS_FOR_SUBGROUP);
    return value;
}

#define sub_group_broadcast sub_group_shuffle
#define sub_group_any(vote) sub_group_reduce_max(vote)
#define sub_group_all(vote) !sub_group_reduce_max(!(vote))
#define WHERE(condition, target, operation, value)      \
    {                                                   \
        int active = condition;                         \
        uint result = operation(active ? value : 0);    \
        if (active) target ^= result;                   \
    }

#include "kernel.cl"

// Launches

static void **buffers;
static const long *scalars;

static void work_item(void) {
    void **b = buffers;
    k(b[0], b[1], b[2], b[3], b[4], b[5], b[6], b[7], b[8], b[9], b[10], scalars[0], scalars[1], scalars[2]);
    states[me] = FINISHED;
}

static int all_are(enum State state, long start, long end) {
    while (start < end && states[start] == state) start++;
    return start == end;
}

static int release(enum State waiting, long start, long end) {
    if (!all_are(waiting, start, end)) return 0;
    while (start < end) states[start++] = READY;
    return 1;
}

// Gives 0 if the work-items wait for one another in vain.
static int run_group(int backwards) {
    for (long item = 0; item < group_items; item++) {
        getcontext(&contexts[item]);
        contexts[item].uc_link = &scheduler;
        contexts[item].uc_stack = (stack_t){.ss_sp = stacks[item], .ss_size = STACK_BYTES};
        makecontext(&contexts[item], work_item, 0);
        states[item] = READY;
    }
    for (int released = 1; released;) {
        for (long n = 0; n < group_items; n++) {
            me = backwards ? group_items - 1 - n : n;
            if (states[me] == READY) swapcontext(&scheduler, &contexts[me]);
        }
        released = release(WAITS_FOR_GROUP, 0, group_items);
        for (long start = 0; start < group_items; start += subgroup_items)
            released |= release(WAITS_FOR_SUBGROUP, start, subgroup_end(start));
    }
    return all_are(FINISHED, 0, group_items);
}

// `numbers` has three each of the global size, the local size, the offset and the scalars. Gives 1 if stuck.
int run(void **addresses, const long *numbers, int subgroup_size, int backwards) {
    buffers = addresses, scalars = numbers + 9, subgroup_items = subgroup_size;
    for (int d = 0; d < 3; d++) global_size[d] = numbers[d], enqueued_size[d] = numbers[3 + d], offset[d] = numbers[6 + d];
#define EACH_GROUP(d) for (group[d] = 0; group[d] * enqueued_size[d] < global_size[d]; group[d]++)
    EACH_GROUP(2) EACH_GROUP(1) EACH_GROUP(0) {
        for (int d = 0; d < 3; d++) local_size[d] = min(enqueued_size[d], global_size[d] - group[d] * enqueued_size[d]);
        group_items = local_size[0] * local_size[1] * local_size[2];
        if (!run_group(backwards)) return 1;
    }
    return 0;
}
