#include "transfer.h"

#include "launch/arithmetic.h"
#include <string.h>

enum { BRIEF_BYTES = 256 << 10, CACHED_BYTES = 16 << 10 };

typedef struct {
    Command command;
    Place to, from;
    Extent extent;
    size_t pattern_bytes;
    char pattern[MAX_PATTERN_BYTES];
} Transfer;

static char *row_of(Place place, size_t row, size_t slice) {
    return place.start + row * place.row_pitch + slice * place.slice_pitch;
}

void copy_now(Place to, Place from, Extent extent) {
    for (size_t slice = 0; slice < extent.slices && extent.bytes; slice++) {
        for (size_t row = 0; row < extent.rows; row++) {
            memmove(row_of(to, row, slice), row_of(from, row, slice), extent.bytes);
        }
    }
}

static cl_int run_copy(Command *command) {
    const Transfer *copy = (Transfer *)command;
    copy_now(copy->to, copy->from, copy->extent);
    return CL_SUCCESS;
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

static cl_int run_fill(Command *command) {
    const Transfer *fill = (Transfer *)command;
    for (size_t slice = 0; slice < fill->extent.slices && fill->extent.bytes; slice++) {
        for (size_t row = 0; row < fill->extent.rows; row++) {
            fill_row(row_of(fill->to, row, slice), fill->extent.bytes, fill->pattern, fill->pattern_bytes);
        }
    }
    return CL_SUCCESS;
}

static Transfer *transfer_create(cl_int (*run)(Command *), Place to, Place from, Extent extent) {
    Transfer *transfer = command_create(run, sizeof *transfer, 2);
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
    Transfer *copy = transfer_create(run_copy, to, from, extent);
    REQUIRE_MEMORY(copy);
    return enqueue(order, type, &copy->command, blocking);
}

cl_int enqueue_fill(const Order *order, cl_command_type type, Place to, const void *pattern, size_t size,
                    Extent extent) {
    Transfer *fill = transfer_create(run_fill, to, (Place){0}, extent);
    REQUIRE_MEMORY(fill);
    memcpy(fill->pattern, pattern, fill->pattern_bytes = size);
    return enqueue(order, type, &fill->command, false);
}
