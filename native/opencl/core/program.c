#include "program.h"

#include "journal.h"
#include <assert.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static_assert(sizeof(struct _cl_program) <= MAX_OBJECT_BYTES, "");

static Outcome ask_to_build(Message *message, const char **log) {
    Word started = journal_now();
    Outcome outcome = ask(message, log);
    journal_add("build", "", started, 0);
    return outcome;
}

static void free_bytes(Bytes bytes) { free((void *)bytes.data); }
static Bytes own_copy(Bytes bytes) { return (Bytes){copy_bytes(bytes.data, bytes.size), bytes.size}; }

static void free_built(Built *built) {
    executable_drop(built->executable);
    free_bytes(built->binary);
    free(built->options);
    free(built->log);
}

static void destroy_program(void *object) {
    cl_program program = object;
    free_built(&program->built);
    devices_drop(program->devices);
    free_bytes(program->source);
    free_bytes(program->spirv);
    free(program->constants.items);
}

cl_program program_create(cl_context context, Devices devices) {
    cl_program program = object_create(PROGRAM, context, destroy_program);
    if (!program) return NULL;
    program->built.status = CL_BUILD_NONE;
    if (devices_hold(devices.count ? devices : context->devices, &program->devices)) return program;
    drop(program);
    return NULL;
}

static bool inspect(Request kind, Bytes bytes, Message *message) {
    *message = request(kind);
    put_bytes(message, bytes.data, bytes.size);
    const char *log = NULL;
    if (ask_to_build(message, &log) == DONE) return true;
    explain("the compiler says", log);
    return false;
}

bool program_take_spirv(cl_program program, Bytes spirv) {
    Message message;
    if (inspect(INSPECT_SPIRV, spirv, &message) && get_constants(&message, &program->constants))
        program->spirv = own_copy(spirv);
    free(message.data);
    return program->spirv.data;
}

bool program_take_binary(cl_program program, Bytes binary) {
    Message message;
    if (inspect(INSPECT_BINARY, binary, &message)) {
        program->built.type = (cl_program_binary_type)get_word(&message);
        program->built.binary = own_copy(binary);
    }
    free(message.data);
    return program->built.binary.data;
}

bool program_begin_build(cl_program program) {
    lock_objects();
    bool is_free = !program->users && program->built.status != CL_BUILD_IN_PROGRESS;
    if (is_free) program->built.status = CL_BUILD_IN_PROGRESS;
    unlock_objects();
    return is_free;
}

void program_end_build(cl_program program, Built *built, Outcome outcome, const char *options) {
    built->status = outcome == DONE ? CL_BUILD_SUCCESS : CL_BUILD_ERROR;
    built->options = options ? copy_bytes(options, strlen(options)) : NULL;
    if (outcome != DONE) { // a program that was made from a binary keeps it
        bool has_origin = program->source.data || program->spirv.data || program->is_linked;
        free_bytes(built->binary);
        built->binary = has_origin ? (Bytes){0} : own_copy(program->built.binary);
        built->type = built->binary.data ? program->built.type : CL_PROGRAM_BINARY_TYPE_NONE;
    }
    lock_objects();
    Built old = program->built;
    program->built = *built;
    unlock_objects();
    free_built(&old);
}

static Outcome ask_with_log(Built *built, Message *message) {
    const char *log = NULL;
    Outcome outcome = ask_to_build(message, &log);
    size_t old = built->log ? strlen(built->log) : 0, added = strlen(log);
    char *longer = added ? realloc(built->log, old + added + 1) : NULL;
    if (longer) memcpy((built->log = longer) + old, log, added + 1);
    if (outcome != DONE) explain("the compiler says", log);
    return outcome;
}

static Outcome ask_for_binary(Built *built, Message *message) {
    Outcome outcome = ask_with_log(built, message);
    if (outcome == DONE) {
        built->type = (cl_program_binary_type)get_word(message);
        free_bytes(built->binary);
        built->binary = own_copy(get_bytes(message));
    }
    free(message->data);
    return outcome == DONE && !built->binary.data ? FAILED : outcome;
}

static Message source_request(cl_program program, const char *options, Headers headers) {
    Message message = request(COMPILE_SOURCE);
    char folder[PATH_MAX];
    put_text(&message, getcwd(folder, sizeof folder));
    // Programs count on drivers that tell of arguments when options are null, though the specification does not.
    put_text(&message, options ? options : "-cl-kernel-arg-info");
    put_bytes(&message, program->source.data, program->source.size);
    put_word(&message, headers.count);
    for (cl_uint n = 0; n < headers.count; n++) {
        put_text(&message, headers.names[n]);
        put_bytes(&message, headers.programs[n]->source.data, headers.programs[n]->source.size);
    }
    return message;
}

static Message spirv_request(cl_program program, const char *options) {
    Message message = request(COMPILE_SPIRV);
    put_text(&message, options);
    put_bytes(&message, program->spirv.data, program->spirv.size);
    lock_objects();
    put_constants(&message, program->constants);
    unlock_objects();
    return message;
}

Outcome build_compile(Built *built, cl_program program, const char *options, Headers headers) {
    Message message =
        program->source.data ? source_request(program, options, headers) : spirv_request(program, options);
    return ask_for_binary(built, &message);
}

static Outcome describe(Built *built) {
    Message message = request(DESCRIBE);
    put_bytes(&message, built->binary.data, built->binary.size);
    if (ask_with_log(built, &message) != DONE) {
        free(message.data);
        return FAILED;
    }
    built->executable = executable_create(message);
    return built->executable ? DONE : FAILED;
}

Outcome build_link(Built *built, const char *options, cl_uint count, const Bytes *binaries) {
    Message message = request(LINK);
    put_text(&message, options);
    put_word(&message, count);
    for (cl_uint n = 0; n < count; n++) put_bytes(&message, binaries[n].data, binaries[n].size);
    Outcome outcome = ask_for_binary(built, &message);
    return outcome == DONE && built->type == CL_PROGRAM_BINARY_TYPE_EXECUTABLE ? describe(built) : outcome;
}

bool program_use(cl_program program, cl_program_binary_type types) {
    lock_objects();
    const Built *built = &program->built;
    bool fits = built->status != CL_BUILD_IN_PROGRESS && built->type & types;
    fits = fits && (built->executable || built->type != CL_PROGRAM_BINARY_TYPE_EXECUTABLE);
    program->users += fits;
    unlock_objects();
    if (fits) hold(program);
    return fits;
}

void program_unuse(cl_program program) {
    lock_objects();
    program->users--;
    unlock_objects();
    drop(program);
}
