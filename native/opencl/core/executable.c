#include "executable.h"

#include "journal.h"
#include "launch/host.h"
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CLOSE_ON_EXEC = 1, NAME_BITS = 48 };

struct Loaded {
    Loaded *next;
    void *library;
    Plan *plan;
};

static const Word *get_words(Message *message, Word count) {
    const Word *words = (const void *)(message->data + message->read);
    for (Word n = 0; n < count && !message->is_broken; n++) get_word(message);
    return words;
}

static void read_parameter(Message *message, Parameter *parameter) {
    Word *const fields[] = {
        &parameter->kind,       &parameter->offset,   &parameter->size,       &parameter->descriptor_offset,
        &parameter->dimensions, &parameter->is_array, &parameter->is_buffer,  &parameter->is_depth,
        &parameter->space,      &parameter->access,   &parameter->qualifiers,
    };
    for (size_t n = 0; n < COUNT(fields); n++) *fields[n] = get_word(message);
    parameter->type_name = get_bytes(message).data;
    parameter->name = get_bytes(message).data;
}

static bool read_kernel(Message *message, Kernel *kernel) {
    kernel->name = get_bytes(message).data;
    kernel->attributes = get_bytes(message).data;
    kernel->formats = get_bytes(message).data;
    kernel->needs_uniform = get_word(message);
    for (int d = 0; d < 3; d++) kernel->required_size[d] = get_word(message);
    kernel->required_subgroup_size = get_word(message);
    kernel->local_bytes = get_word(message);
    kernel->arguments = (const void *)get_bytes(message).data;
    kernel->pointer_count = get_word(message);
    kernel->pointers = get_words(message, kernel->pointer_count);
    kernel->parameter_count = get_word(message);
    kernel->parameters = calloc(kernel->parameter_count + 1, sizeof(Parameter));
    if (!kernel->parameters || message->is_broken) return false;
    for (Word n = 0; n < kernel->parameter_count; n++) read_parameter(message, &kernel->parameters[n]);
    kernel->launcher = launcher_create(kernel->arguments);
    return kernel->launcher;
}

// Each relocation is the place of a word that holds an offset, and is to hold an address.
static bool place_variables(Message *message, Executable *executable) {
    Bytes image = get_bytes(message);
    Word alignment = get_word(message), count = get_word(message);
    executable->variable_bytes = image.size;
    executable->variables = block_allocate(image.size, alignment);
    char *start = executable->variables.start;
    if (!start) return false;
    memcpy(start, image.data, image.size);
    for (Word n = 0; n < count; n++) {
        Word at = get_word(message), address = 0;
        memcpy(&address, start + at, sizeof address);
        address += (uintptr_t)start;
        memcpy(start + at, &address, sizeof address);
    }
    return true;
}

static bool read_executable(Executable *executable) {
    Message *message = &executable->description;
    if (!place_variables(message, executable)) return false;
    Word count = get_word(message);
    executable->kernels = calloc(count + 1, sizeof(Kernel));
    while (executable->kernels && executable->kernel_count < count) {
        if (!read_kernel(message, &executable->kernels[executable->kernel_count++])) return false;
    }
    return executable->kernels && !message->is_broken;
}

Executable *executable_create(Message description) {
    Executable *executable = calloc(1, sizeof *executable);
    if (!executable) {
        free(description.data);
        return NULL;
    }
    executable->holds = 1;
    executable->description = description;
    if (read_executable(executable)) return executable;
    executable_drop(executable);
    return NULL;
}

static void unload(Loaded *loaded) {
    for (Loaded *next = NULL; loaded; loaded = next) {
        next = loaded->next;
        if (loaded->library) dlclose(loaded->library);
        free(loaded->plan);
        free(loaded);
    }
}

void executable_drop(Executable *executable) {
    if (!executable || --executable->holds) return;
    for (Word n = 0; n < executable->kernel_count; n++) {
        launcher_destroy(executable->kernels[n].launcher);
        unload(executable->kernels[n].loaded);
        free(executable->kernels[n].parameters);
        free(executable->kernels[n].inspected);
    }
    free(executable->kernels);
    block_free(executable->variables);
    free(executable->description.data);
    free(executable);
}

// From memory, as a cache folder may forbid running code. The system's loader takes two libraries with one path for
// the same, and files' numbers recur. So each path also spells a new number, in steps that lead nowhere.
static void *open_library(Bytes image) {
    static _Atomic Word opened;
    int file = (int)syscall(SYS_memfd_create, "anyspv-kernel", CLOSE_ON_EXEC);
    if (file < 0) return NULL;
    char path[2 * NAME_BITS + 32] = "/proc/self/fd/", *end = path + strlen(path);
    for (Word number = ++opened, n = 0; number && n < NAME_BITS; number >>= 1, n++)
        end = stpcpy(end, number & 1 ? "./" : "/");
    (void)snprintf(end, 16, "%d", file);
    size_t written = 0;
    for (ssize_t step = 1; step > 0 && written < image.size; written += step > 0 ? (size_t)step : 0) {
        step = write(file, image.data + written, image.size - written);
    }
    void *library = written == image.size ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    close(file);
    return library;
}

static bool has_form(Kernel *kernel, const Plan *plan, size_t bytes) {
    bool found = false;
    lock_objects();
    for (const Loaded *each = kernel->loaded; each && !found; each = each->next) {
        found = each->plan->assumed_count == plan->assumed_count && !memcmp(each->plan, plan, bytes);
    }
    unlock_objects();
    return found;
}

// Gives what went wrong, or null.
static const char *load_form(Kernel *kernel, Bytes plan, Bytes image) {
    if (!plan.size || has_form(kernel, (const void *)plan.data, plan.size)) return NULL;
    Loaded *loaded = calloc(1, sizeof *loaded);
    if (!loaded) return "there is not enough memory";
    loaded->plan = copy_bytes(plan.data, plan.size);
    loaded->library = open_library(image);
    Code *code = loaded->library ? (Code *)dlsym(loaded->library, "anyspv_run") : NULL;
    if (!code || !loaded->plan || !launcher_add(kernel->launcher, code, loaded->plan)) {
        unload(loaded);
        return "a kernel's machine code could not be loaded\n  remedy: allow the program to map code, and mount /proc";
    }
    lock_objects();
    loaded->next = kernel->loaded;
    kernel->loaded = loaded;
    unlock_objects();
    return NULL;
}

static Message form_request(const Kernel *kernel, Bytes binary, const Launch *launch, bool is_ripe) {
    Message message = request(COMPILE_FORM);
    put_bytes(&message, binary.data, binary.size);
    put_text(&message, kernel->name);
    put_word(&message, is_ripe);
    put_bytes(&message, launch->facts, 2 * (FACT_INTEGERS + kernel->arguments->integer_count) * sizeof(Word));
    return message;
}

static const char *ask_for_form(Kernel *kernel, Message *message) {
    const char *log = NULL;
    Word started = journal_now();
    if (ask(message, &log) != DONE) return log;
    Bytes plan = get_bytes(message);
    const char *fault = load_form(kernel, plan, get_bytes(message));
    Bytes checks = get_bytes(message);
    Inspected *none = NULL, *inspected = checks.size && !fault ? copy_bytes(checks.data, checks.size) : NULL;
    if (inspected && !atomic_compare_exchange_strong(&kernel->inspected, &none, inspected)) free(inspected);
    journal_add("compile", kernel->name, started, 0);
    return fault;
}

cl_int kernel_add_form(Kernel *kernel, Bytes binary, const Launch *launch, cl_context context) {
    Message message = form_request(kernel, binary, launch, false);
    const char *fault = ask_for_form(kernel, &message);
    cl_int status = fault ? fail_late(context, fault) : CL_SUCCESS;
    free(message.data);
    return status;
}

typedef struct {
    Executable *executable;
    Kernel *kernel;
    Message message;
} Improvement;

static void end_improvement(Improvement *improvement) {
    improvement->kernel->is_improving = false;
    executable_drop(improvement->executable);
    free(improvement->message.data);
    free(improvement);
}

static void *improve(void *given) {
    Improvement *improvement = given;
    if (improvement->executable->holds > 1) ask_for_form(improvement->kernel, &improvement->message);
    end_improvement(improvement);
    return NULL;
}

void kernel_improve(Executable *executable, Kernel *kernel, Bytes binary, const Launch *launch) {
    Improvement *improvement = malloc(sizeof *improvement);
    if (!improvement || atomic_exchange(&kernel->is_improving, true)) {
        free(improvement);
        return;
    }
    executable->holds++;
    *improvement = (Improvement){executable, kernel, form_request(kernel, binary, launch, true)};
    if (!start_thread(improve, improvement)) end_improvement(improvement);
}
