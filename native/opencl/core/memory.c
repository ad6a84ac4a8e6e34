#include "memory.h"

#include "checking.h"
#include "launch/arithmetic.h"
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static_assert(sizeof(struct _cl_mem) <= MAX_OBJECT_BYTES, "");

enum {
    HUGE_PAGE = 2 << 20,
    // Arrays that all began on a huge page would compete for the same few cache sets.
    STAGGER = 4096 + 512,
    STAGGERS = 8,
    // Programs make and release large temporaries, and fresh pages cost more than most kernels.
    MAX_SPARES = 16,
    MAX_SPARE_BYTES = 512 << 20,
    // GPUs hand out zeros, and programs count on that for their counters and flags.
    MAX_CLEARED_BYTES = 64 << 10,
};

static Block spares[MAX_SPARES]; // the oldest first
static size_t spare_count, spare_bytes;
static Shared *shared; // by address
static size_t shared_count, shared_room;

size_t memory_size(void) {
    static atomic_size_t known;
    if (known) return known;
    size_t bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    char line[32] = "";
    FILE *file = fopen("/sys/fs/cgroup/memory.max", "re");
    size_t limit = file && fgets(line, sizeof line, file) ? strtoull(line, NULL, 10) : 0; // "max" reads as 0
    if (file) (void)fclose(file);
    return known = limit ? min_of(bytes, limit) : bytes;
}

size_t largest_allocation(void) { return memory_size() / 2 / HUGE_PAGE * HUGE_PAGE; }

static Block remove_spare(size_t n) {
    Block block = spares[n];
    memmove(spares + n, spares + n + 1, (--spare_count - n) * sizeof *spares);
    spare_bytes -= block.room;
    return block;
}

static void *mapping_of(size_t room) {
    void *base = NULL;
    lock_objects();
    for (size_t n = spare_count; n-- && !base;) base = spares[n].room == room ? remove_spare(n).base : NULL;
    unlock_objects();
    if (base) return base;
    base = mmap(NULL, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (base == MAP_FAILED) return NULL;
    madvise(base, room, MADV_HUGEPAGE); // only some kernels have them
    return base;
}

Block block_allocate(size_t bytes, size_t alignment) {
    static atomic_size_t turn;
    alignment = max_of(alignment, MEMORY_ALIGNMENT);
    Block block = {0};
    if (bytes < HUGE_PAGE) {
        if (!posix_memalign(&block.base, alignment, align_up(bytes + 1, MEMORY_ALIGNMENT))) block.start = block.base;
        if (block.start && bytes <= MAX_CLEARED_BYTES) memset(block.start, 0, bytes);
        return block;
    }
    block.room = align_up(bytes + align_up((size_t)STAGGER * STAGGERS, alignment), HUGE_PAGE) + HUGE_PAGE;
    block.base = mapping_of(block.room);
    size_t stagger = align_up(turn++ % STAGGERS * STAGGER, alignment);
    if (block.base) block.start = (char *)block.base + (-(uintptr_t)block.base & (HUGE_PAGE - 1)) + stagger;
    return block;
}

void block_free(Block block) {
    if (!block.room) {
        free(block.base);
        return;
    }
    size_t most = min_of(MAX_SPARE_BYTES, memory_size() / 16);
    while (block.base) {
        Block gone = block;
        lock_objects();
        if (block.room <= most && (spare_count == MAX_SPARES || spare_bytes + block.room > most)) {
            gone = remove_spare(0);
        } else if (block.room <= most) {
            spares[spare_count++] = block;
            spare_bytes += block.room;
            gone.base = block.base = NULL;
        } else {
            block.base = NULL;
        }
        unlock_objects();
        if (gone.base) munmap(gone.base, gone.room);
    }
}

static void destroy_memory(void *object) {
    cl_mem memory = object;
    while (memory->mappings) memory_unmap(memory, memory->mappings->address);
    block_free(memory->block);
    drop(memory->parent);
}

cl_mem memory_create(cl_context context, cl_mem_object_type type, cl_mem_flags flags, size_t size, char *data) {
    Block block = data ? (Block){0} : block_allocate(size, 0);
    cl_mem memory = data || block.start ? object_create(MEMORY, context, destroy_memory) : NULL;
    if (!memory) {
        block_free(block);
        return NULL;
    }
    memory->type = type;
    memory->flags = flags;
    memory->size = size;
    memory->block = block;
    memory->data = data ? data : block.start;
    if (!data && is_checking()) fill_as_unwritten(block.start, size);
    return memory;
}

bool memory_map(cl_mem memory, const void *address) {
    Mapping *mapping = malloc(sizeof *mapping);
    if (!mapping) return false;
    lock_objects();
    *mapping = (Mapping){memory->mappings, address};
    memory->mappings = mapping;
    unlock_objects();
    return true;
}

bool memory_unmap(cl_mem memory, const void *address) {
    lock_objects();
    Mapping **link = &memory->mappings;
    while (*link && (*link)->address != address) link = &(*link)->next;
    Mapping *found = *link;
    if (found) *link = found->next;
    unlock_objects();
    bool was_mapped = found;
    free(found);
    return was_mapped;
}

cl_uint memory_map_count(cl_mem memory) {
    cl_uint count = 0;
    lock_objects();
    for (const Mapping *each = memory->mappings; each; each = each->next) count++;
    unlock_objects();
    return count;
}

// How many allocations start at or before the address.
static size_t shared_before(const void *address) {
    size_t low = 0, high = shared_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (shared[middle].span.start <= (uintptr_t)address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static bool list_shared(const Shared *added) {
    if (shared_count == shared_room) {
        Shared *larger = realloc(shared, (2 * shared_room + 16) * sizeof *shared);
        if (!larger) return false;
        shared = larger;
        shared_room = 2 * shared_room + 16;
    }
    size_t at = shared_before(added->block.start);
    memmove(shared + at + 1, shared + at, (shared_count++ - at) * sizeof *shared);
    shared[at] = *added;
    return true;
}

void *shared_allocate(Shared wanted, size_t alignment) {
    wanted.block = block_allocate(wanted.span.bytes, alignment);
    wanted.span.start = (uintptr_t)wanted.block.start;
    if (wanted.block.start && is_checking()) fill_as_unwritten(wanted.block.start, wanted.span.bytes);
    lock_objects();
    bool is_listed = wanted.block.start && list_shared(&wanted);
    unlock_objects();
    if (is_listed) return wanted.block.start;
    block_free(wanted.block);
    return NULL;
}

bool shared_find(const void *address, Shared *found) {
    lock_objects();
    size_t count = shared_before(address);
    bool holds = count && (uintptr_t)address - shared[count - 1].span.start < shared[count - 1].span.bytes;
    if (holds) *found = shared[count - 1];
    unlock_objects();
    return holds;
}

Span *shared_after(const Span *spans, size_t *count) {
    lock_objects();
    Span *all = calloc(*count + shared_count + 1, sizeof *all);
    if (all) memcpy(all, spans, *count * sizeof *all);
    for (size_t n = 0; all && n < shared_count; n++) all[(*count)++] = shared[n].span;
    unlock_objects();
    return all;
}

bool shared_free(cl_context context, void *start) {
    Block block = {0};
    lock_objects();
    size_t count = shared_before(start);
    if (count && shared[count - 1].block.start == start && shared[count - 1].context == context) {
        block = shared[count - 1].block;
        memmove(shared + count - 1, shared + count, (shared_count-- - count) * sizeof *shared);
    }
    unlock_objects();
    bool was_listed = block.start;
    block_free(block);
    return was_listed;
}
