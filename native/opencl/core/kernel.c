#include "kernel.h"

#include "checking.h"
#include "facts.inc"
#include "forms.h"
#include "journal.h"
#include "launch/arithmetic.h"
#include "launch/host.h"
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// As spirv/images.py lays them out.
typedef struct {
    uint32_t extent[3];
    uint16_t order, type;
    uint64_t row_pitch, slice_pitch;
} Descriptor;

enum { NORMALIZED_BIT = 1, ADDRESSING_SHIFT = 1, NEAREST_BIT = 0x10, LINEAR_BIT = 0x20 };

// Its spans, its facts and its argument block follow.
typedef struct {
    Command command;
    cl_kernel kernel;
    Launch launch;
} Run;

static void destroy_kernel(void *object) {
    cl_kernel kernel = object;
    free(kernel->arguments);
    free(kernel->block);
    program_unuse(kernel->program);
}

cl_kernel kernel_create(cl_program program, Kernel *code) {
    cl_kernel kernel = object_create(KERNEL, program->object.context, destroy_kernel);
    if (!kernel) return NULL;
    program_use(program, CL_PROGRAM_BINARY_TYPE_EXECUTABLE);
    kernel->program = program;
    kernel->code = code;
    kernel->arguments = calloc(code->parameter_count + 1, sizeof(Argument));
    kernel->block = calloc(code->arguments->bytes + 1, 1);
    if (kernel->arguments && kernel->block) return kernel;
    drop(kernel);
    return NULL;
}

cl_kernel kernel_clone(cl_kernel original) {
    cl_kernel kernel = kernel_create(original->program, original->code);
    if (!kernel) return NULL;
    memcpy(kernel->arguments, original->arguments, kernel->code->parameter_count * sizeof(Argument));
    memcpy(kernel->block, original->block, kernel->code->arguments->bytes);
    return kernel;
}

void kernel_set(cl_kernel kernel, cl_uint index, const void *value, cl_mem memory) {
    const Parameter *parameter = &kernel->code->parameters[index];
    memcpy(kernel->block + parameter->offset, value, parameter->size);
    kernel->arguments[index] = (Argument){true, memory};
}

void kernel_set_image(cl_kernel kernel, cl_uint index, cl_mem image) {
    const Descriptor descriptor = {
        {(uint32_t)image->extent[0], (uint32_t)image->extent[1], (uint32_t)image->extent[2]},
        (uint16_t)(image->format->format.image_channel_order - CL_R),
        (uint16_t)(image->format->format.image_channel_data_type - CL_SNORM_INT8),
        image->pitch[1],
        image->pitch[2],
    };
    memcpy(kernel->block + kernel->code->parameters[index].descriptor_offset, &descriptor, sizeof descriptor);
    kernel_set(kernel, index, (const void *)&image->data, image);
}

void kernel_set_sampler(cl_kernel kernel, cl_uint index, cl_sampler sampler) {
    Word bits = (Word)(sampler->addressing - CL_ADDRESS_NONE) << ADDRESSING_SHIFT;
    bits |=
        (sampler->normalized ? NORMALIZED_BIT : 0) | (sampler->filter == CL_FILTER_LINEAR ? LINEAR_BIT : NEAREST_BIT);
    kernel_set(kernel, index, &bits, NULL);
}

static Word word_at(const char *block, Word offset) {
    Word word = 0;
    memcpy(&word, block + offset, sizeof word);
    return word;
}

size_t kernel_local_bytes(cl_kernel kernel) {
    const Arguments *arguments = kernel->code->arguments;
    Word bytes = kernel->code->local_bytes;
    for (Word n = 0; n < arguments->local_count; n++) {
        if (__builtin_add_overflow(bytes, word_at(kernel->block, arguments->places[n]), &bytes)) return SIZE_MAX;
    }
    return bytes;
}

static cl_int run_to_end(Run *run) {
    cl_kernel kernel = run->kernel;
    for (;;) {
        LaunchStatus status = launch_step(&run->launch);
        if (status == LAUNCH_DONE) {
            journal_add("kernel", kernel->code->name, journal_now() - run->launch.nanoseconds, 0);
            return CL_SUCCESS;
        }
        if (status == LAUNCH_NO_MEMORY) {
            return fail_late(kernel->object.context, "there is not enough memory for private and local variables");
        }
        if (status == LAUNCH_NO_FORM) {
            Word asked = now_ns();
            TRY(forms_add(kernel->program, kernel->code, &run->launch));
            run->command.compiling_ns += now_ns() - asked;
        }
        if (status == LAUNCH_RIPE) forms_improve(kernel->program, kernel->code, &run->launch);
    }
}

static cl_int run_as_asked(Run *run) {
    if (!is_checking()) return run_to_end(run);
    cl_kernel kernel = run->kernel;
    Inspection *inspection = NULL;
    TRY(checking_begin(kernel->program, kernel->code, &run->launch, &inspection));
    cl_int status = run_to_end(run), reported = checking_end(kernel->program, kernel->code, &run->launch, inspection);
    return status ? status : reported;
}

// Through the host's own stream, so that it comes in order with what the host prints.
static cl_int show_printed(cl_kernel kernel, const char *buffer, uint32_t claimed) {
    Message message = request(RENDER_PRINTED);
    put_text(&message, kernel->code->formats);
    put_bytes(&message, buffer, min_of(PRINT_HEADER_BYTES + (Word)claimed, PRINT_TRAP_START));
    const char *log = NULL;
    cl_int status = ask(&message, &log) == DONE ? CL_SUCCESS : fail_late(kernel->object.context, log);
    Bytes text = status ? (Bytes){"", 0} : get_bytes(&message);
    (void)fwrite(text.data, 1, text.size, stdout);
    (void)fflush(stdout);
    free(message.data);
    return status;
}

static cl_int report_trap(cl_kernel kernel, const char *ids) {
    char why[512];
    (void)snprintf(why, sizeof why,
                   "kernel %.200s, work-item (%" PRIu64 ", %" PRIu64 ", %" PRIu64 ")\n"
                   "  cause: it reached a trap, as a failed bounds check or assertion does\n"
                   "  remedy: check the range and the arguments against what the kernel tests",
                   kernel->code->name, word_at(ids, 0), word_at(ids, sizeof(Word)), word_at(ids, 2 * sizeof(Word)));
    return fail_late(kernel->object.context, why);
}

static cl_int run_launch(Command *command) {
    Run *run = (Run *)command;
    if (!*run->kernel->code->formats) return run_as_asked(run);
    Block printed = block_allocate(PRINT_BUFFER_BYTES, 0);
    REQUIRE_MEMORY(printed.start);
    uint32_t header[2] = {0}; // the bytes claimed, and flags
    memcpy(printed.start, header, sizeof header);
    run->launch.print_buffer = (uintptr_t)printed.start;
    cl_int status = run_as_asked(run);
    memcpy(header, printed.start, sizeof header);
    if (!status && header[0]) status = show_printed(run->kernel, printed.start, header[0]);
    if (!status && header[1] & PRINT_TRAPPED) status = report_trap(run->kernel, printed.start + PRINT_TRAP_START);
    block_free(printed);
    return status;
}

// A pointer that is into no memory of ours may lead anywhere.
static Span span_behind(const char *block, Word offset) {
    const void *address = NULL;
    Shared found;
    memcpy((void *)&address, block + offset, sizeof address);
    return !address ? (Span){0, 0} : shared_find(address, &found) ? found.span : (Span){1, UINT64_MAX};
}

static void gather_memory(Run *run) {
    cl_kernel kernel = run->kernel;
    const Kernel *code = kernel->code;
    for (Word n = 0, index = 0; n < code->pointer_count; n++) {
        Word offset = code->pointers[n];
        while (index + 1 < code->parameter_count && code->parameters[index + 1].offset <= offset) index++;
        cl_mem memory = kernel->arguments[index].memory;
        command_hold(&run->command, memory);
        run->launch.spans[n] =
            memory ? (Span){(uintptr_t)memory->data, memory->size} : span_behind(kernel->block, offset);
    }
}

cl_int enqueue_launch(const Order *order, cl_command_type type, cl_kernel kernel, const Range *range) {
    const Kernel *code = kernel->code;
    size_t span_bytes = code->pointer_count * sizeof(Span);
    size_t fact_bytes = 2 * (FACT_INTEGERS + code->arguments->integer_count) * sizeof(Word);
    size_t bytes = sizeof(Run) + span_bytes + fact_bytes + code->arguments->bytes;
    Run *run = command_create(run_launch, bytes, code->pointer_count + 1);
    REQUIRE_MEMORY(run);
    char *rest = (char *)(run + 1);
    run->kernel = kernel;
    run->launch.launcher = code->launcher;
    run->launch.range = *range;
    run->launch.most_threads = order->queue->device->units;
    run->launch.spans = (void *)rest;
    run->launch.span_count = code->pointer_count;
    run->launch.facts = (void *)(rest + span_bytes);
    run->launch.block = memcpy(rest + span_bytes + fact_bytes, kernel->block, code->arguments->bytes);
    run->launch.program_data = (uintptr_t)kernel->program->built.executable->variables.start;
    run->command.is_brief = launcher_is_brief(code->launcher);
    command_hold(&run->command, kernel);
    gather_memory(run);
    if (!is_checking()) forms_prepare(kernel->program, kernel->code, &run->launch);
    return enqueue(order, type, &run->command, false);
}
