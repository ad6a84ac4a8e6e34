#include "transfer.h"

#include "journal.h"
#include "launch/arithmetic.h"
#include "launch/pool.h"
#include <string.h>

enum {
    BRIEF_BYTES = 256 << 10,
    SHARED_BYTES = 1 << 20, // from which more threads pay
    PIECE_BYTES = 128 << 10,
    CACHED_BYTES = 16 << 10,
    STACK_BYTES = 256 << 10,
};

typedef struct {
    Command command;
    Place to, from; // a fill comes from nowhere
    Extent extent;
    size_t pattern_bytes;
    char pattern[MAX_PATTERN_BYTES];
} Transfer;

static char *row_of(Place place, Extent extent, size_t row) {
    return place.start + row % extent.rows * place.row_pitch + row / extent.rows * place.slice_pitch;
}

// What is filled so far is the source, for as long as that stays in the cache.
static void fill_row(char *row, size_t bytes, const char *pattern, size_t size) {
    if (!memcmp(pattern, pattern + 1, size - 1)) {
        memset(row, *pattern, bytes);
        return;
    }
    memcpy(row, pattern, size);
    for (size_t done = size, step = 0; done < bytes; done += step) {
        step = min_of(min_of(done, CACHED_BYTES), bytes - done);
        memcpy(row + done, row, step);
    }
}

// Each row is cut into pieces, and these are numbered through all rows.
static void move_pieces(const void *block, void *scratch, Word first, Word end) {
    (void)scratch;
    const Transfer *transfer = block;
    Extent extent = transfer->extent;
    for (Word pieces = divide_up(extent.bytes, PIECE_BYTES), count = 0; first < end; first += count) {
        count = min_of(end - first, pieces - first % pieces);
        size_t start = first % pieces * PIECE_BYTES, bytes = min_of(count * PIECE_BYTES, extent.bytes - start);
        char *to = row_of(transfer->to, extent, first / pieces) + start;
        if (transfer->pattern_bytes) {
            fill_row(to, bytes, transfer->pattern, transfer->pattern_bytes);
        } else {
            memmove(to, row_of(transfer->from, extent, first / pieces) + start, bytes);
        }
    }
}

static const char *name_of(const Transfer *transfer) {
    if (transfer->pattern_bytes) return "fill";
    if (!transfer->to.owner == !transfer->from.owner) return "copy";
    return transfer->to.owner ? "write from the host" : "read to the host";
}

// It never waits for the pool, whose kernel may be waiting for the host.
static cl_int run_transfer(Command *command) {
    Extent extent = ((Transfer *)command)->extent;
    Word rows = extent.rows * extent.slices, pieces = rows * divide_up(extent.bytes, PIECE_BYTES);
    Word started = journal_now();
    bool is_shared = rows * extent.bytes >= SHARED_BYTES && pool_try_acquire();
    bool is_open =
        is_shared && pool_open(&(Job){move_pieces, command, false, threads_in_pool(), pieces, STACK_BYTES, 0}, false);
    while (is_open && !pool_continue()) continue;
    if (is_shared) pool_release();
    if (!is_open) move_pieces(command, NULL, 0, pieces);
    journal_add("transfer", name_of((Transfer *)command), started, rows * extent.bytes);
    return CL_SUCCESS;
}

void copy_now(Place to, Place from, Extent extent) {
    run_transfer(&(Transfer){.to = to, .from = from, .extent = extent}.command);
}

static Transfer *transfer_create(Place to, Place from, Extent extent) {
    Transfer *transfer = command_create(run_transfer, sizeof *transfer, 2);
    if (!transfer) return NULL;
    transfer->command.is_brief = extent.bytes * extent.rows * extent.slices <= BRIEF_BYTES;
    transfer->to = to;
    transfer->from = from;
    transfer->extent = extent;
    command_hold(&transfer->command, to.owner);
    command_hold(&transfer->command, from.owner);
    return transfer;
}

cl_int enqueue_copy(const Order *order, cl_command_type type, Place to, Place from, Extent extent, bool blocking) {
    Transfer *copy = transfer_create(to, from, extent);
    REQUIRE_MEMORY(copy);
    return enqueue(order, type, &copy->command, blocking);
}

cl_int enqueue_fill(const Order *order, cl_command_type type, Place to, const void *pattern, size_t size,
                    Extent extent) {
    Transfer *fill = transfer_create(to, (Place){0}, extent);
    REQUIRE_MEMORY(fill);
    memcpy(fill->pattern, pattern, fill->pattern_bytes = size);
    return enqueue(order, type, &fill->command, false);
}
