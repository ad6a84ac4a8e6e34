#include "forms.h"

#include "journal.h"
#include "launch/host.h"
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CLOSE_ON_EXEC = 1, NAME_BITS = 48, MAX_ERRANDS = 64 };

struct Loaded {
    Loaded *next;
    void *library;
    char *history; // what any server needs to know of it, to choose the next
};

// A request that a thread of its own waits for.
typedef struct {
    Executable *executable;
    Kernel *kernel;
    bool is_ripe;
    Message message;
} Errand;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; // for each kernel's `loaded` and `guessing_in`
static pthread_cond_t guessed = PTHREAD_COND_INITIALIZER;
static atomic_int errands;

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }

static void after_fork(void) {
    guessed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    errands = 0;
    unlock();
}

__attribute__((constructor)) static void prepare_for_forks(void) { pthread_atfork(lock, unlock, after_fork); }

void forms_unload(Loaded *loaded) {
    for (Loaded *next = NULL; loaded; loaded = next) {
        next = loaded->next;
        if (loaded->library) dlclose(loaded->library);
        free(loaded->history);
        free(loaded);
    }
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

// Gives what went wrong, or null.
static const char *load(Kernel *kernel, Bytes plan, Bytes image, Bytes history) {
    Loaded *loaded = calloc(1, sizeof *loaded);
    if (!loaded) return "there is not enough memory";
    loaded->history = copy_bytes(history.data, history.size + 1);
    loaded->library = open_library(image);
    Code *code = loaded->library ? (Code *)dlsym(loaded->library, "anyspv_run") : NULL;
    if (!code || !loaded->history || !launcher_add(kernel->launcher, code, (const void *)plan.data)) {
        forms_unload(loaded);
        return "a kernel's machine code could not be loaded\n  remedy: allow the program to map code, and mount /proc";
    }
    lock();
    loaded->next = kernel->loaded;
    kernel->loaded = loaded;
    unlock();
    return NULL;
}

static Message form_request(cl_program program, const Kernel *kernel, const Launch *launch, bool is_ripe) {
    Message message = request(COMPILE_FORM);
    put_bytes(&message, program->built.binary.data, program->built.binary.size);
    put_text(&message, kernel->name);
    put_word(&message, is_ripe);
    put_word(&message, is_ripe ? launch->shape : 0);
    put_bytes(&message, launch->facts, 2 * (FACT_INTEGERS + kernel->arguments->integer_count) * sizeof(Word));
    lock();
    for (const Loaded *each = kernel->loaded; each; each = each->next) put_text(&message, each->history);
    unlock();
    put_text(&message, "");
    return message;
}

static const char *ask_for_form(Kernel *kernel, Message *message) {
    const char *log = NULL;
    Word started = journal_now();
    if (ask(message, &log) != DONE) return log;
    Bytes plan = get_bytes(message), image = get_bytes(message), history = get_bytes(message);
    Bytes checks = get_bytes(message);
    const char *fault = plan.size ? load(kernel, plan, image, history) : NULL;
    Inspected *none = NULL, *inspected = checks.size && !fault ? copy_bytes(checks.data, checks.size) : NULL;
    if (checks.size && !fault && !inspected) return "there is not enough memory";
    if (inspected && !atomic_compare_exchange_strong(&kernel->inspected, &none, inspected)) free(inspected);
    journal_add("compile", kernel->name, started, 0);
    return fault;
}

// One at a time, since each guess learns from the last. A forked child has no thread that would end its parent's.
static bool begin_guess(Kernel *kernel) {
    lock();
    bool is_free = kernel->guessing_in != getpid();
    kernel->guessing_in = getpid();
    unlock();
    return is_free;
}

static void await_guess(const Kernel *kernel) {
    lock();
    while (kernel->guessing_in == getpid()) pthread_cond_wait(&guessed, &mutex);
    unlock();
}

static void end_guess(Kernel *kernel) {
    lock();
    kernel->guessing_in = 0;
    pthread_cond_broadcast(&guessed);
    unlock();
}

cl_int forms_add(cl_program program, Kernel *kernel, const Launch *launch) {
    if (!begin_guess(kernel)) {
        await_guess(kernel);
        return CL_SUCCESS;
    }
    Message message = form_request(program, kernel, launch, false);
    const char *fault = ask_for_form(kernel, &message);
    end_guess(kernel);
    cl_int status = fault ? fail_late(program->object.context, fault) : CL_SUCCESS;
    free(message.data);
    return status;
}

static void end_errand(Errand *errand) {
    if (errand->is_ripe) {
        errand->kernel->is_improving = false;
    } else {
        end_guess(errand->kernel);
    }
    executable_drop(errand->executable);
    free(errand->message.data);
    free(errand);
    errands--;
}

static void *run_errand(void *given) {
    Errand *errand = given;
    if (errand->executable->holds > 1) ask_for_form(errand->kernel, &errand->message);
    end_errand(errand);
    return NULL;
}

static void start_errand(cl_program program, Kernel *kernel, const Launch *launch, bool is_ripe) {
    Errand *errand = errands < MAX_ERRANDS ? malloc(sizeof *errand) : NULL;
    if (!errand || (is_ripe ? atomic_exchange(&kernel->is_improving, true) : !begin_guess(kernel))) {
        free(errand);
        return;
    }
    errands++;
    program->built.executable->holds++;
    *errand = (Errand){program->built.executable, kernel, is_ripe, form_request(program, kernel, launch, is_ripe)};
    if (!start_thread(run_errand, errand)) end_errand(errand);
}

void forms_prepare(cl_program program, Kernel *kernel, Launch *launch) {
    if (launch_needs_first_form(launch)) start_errand(program, kernel, launch, false);
}

void forms_improve(cl_program program, Kernel *kernel, const Launch *launch) {
    start_errand(program, kernel, launch, true);
}
