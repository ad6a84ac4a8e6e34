#include "host.h"

#include "arithmetic.h"
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { THREAD_STACK_BYTES = 8 << 20 };
static const char BLANKS[] = " \t\r\n";

Word now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (Word)time.tv_sec * 1000000000 + (Word)time.tv_nsec;
}

bool start_thread(void *(*body)(void *), void *argument) {
    sigset_t blocked, own;
    sigfillset(&blocked);
    const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP}; // the host's handlers may report these
    for (size_t n = 0; n < sizeof faults / sizeof *faults; n++) sigdelset(&blocked, faults[n]);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    pthread_t thread;
    pthread_sigmask(SIG_SETMASK, &blocked, &own);
    bool started = pthread_create(&thread, &attributes, body, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &own, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

static Word usable_cores(void) {
#ifdef __linux__
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0) return (Word)CPU_COUNT(&cores);
#endif
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (Word)online : 1;
}

// The first numbers on a file's first line. Any that is missing, negative or "max" reads as 0.
static void read_numbers(const char *folder, const char *name, Word *numbers, int count) {
    char path[PATH_MAX], line[64] = "", *rest = line;
    FILE *file = snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
    if (file && !fgets(line, sizeof line, file)) *line = 0;
    if (file) (void)fclose(file);
    for (int n = 0; n < count; n++) numbers[n] = *rest == '-' ? 0 : strtoull(rest, &rest, 10);
}

// Of version 2 of Linux's control groups, or else version 1.
static Word cores_of_group(const char *folder) {
    Word quota[2];
    read_numbers(folder, "cpu.max", quota, 2);
    if (!quota[0]) {
        read_numbers(folder, "cpu/cpu.cfs_quota_us", quota, 1);
        read_numbers(folder, "cpu/cpu.cfs_period_us", quota + 1, 1);
    }
    return quota[0] && quota[1] ? divide_up(quota[0], quota[1]) : MAX_THREADS;
}

Word cores_in_quota(const char *root, const char *memberships) {
    char folder[PATH_MAX], line[PATH_MAX], own[PATH_MAX] = "";
    FILE *file = fopen(memberships, "re");
    while (file && fgets(line, sizeof line, file)) {
        if (!strncmp(line, "0::", 3)) (void)snprintf(own, sizeof own, "%.*s", (int)strcspn(line + 3, "\n"), line + 3);
    }
    if (file) (void)fclose(file);
    Word cores = MAX_THREADS;
    for (char *end = own + strlen(own); end; end = strrchr(own, '/')) {
        *end = 0;
        if (snprintf(folder, sizeof folder, "%s%s", root, own) < PATH_MAX)
            cores = min_of(cores, cores_of_group(folder));
    }
    return cores;
}

Word threads_wanted(void) {
    const char *asked = getenv("ANYSPV_THREADS");
    if (!asked || !asked[strspn(asked, BLANKS)]) {
        return min_of(usable_cores(), cores_in_quota("/sys/fs/cgroup", "/proc/self/cgroup"));
    }
    char *rest = NULL;
    Word count = strtoull(asked, &rest, 10);
    return rest[strspn(rest, BLANKS)] || count > MAX_THREADS ? 0 : count;
}

#ifdef __APPLE__
#define BEGIN_FUNCTION                                                                                                 \
    ".text\n.p2align 4\n.globl _call_on_scratch\n.private_extern _call_on_scratch\n_call_on_scratch:\n"
#define END_FUNCTION ""
#else
#define BEGIN_FUNCTION                                                                                                 \
    ".pushsection .text\n.p2align 4\n.globl call_on_scratch\n.hidden call_on_scratch\ncall_on_scratch:\n"
#define END_FUNCTION ".popsection\n"
#endif

// clang-format off
#if defined(__x86_64__)
__asm__(BEGIN_FUNCTION
        ".cfi_startproc\n"
        "push %rbp\n"
        ".cfi_def_cfa_offset 16\n.cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp\n"
        ".cfi_def_cfa_register %rbp\n"
        "push %r9\n"
        "stmxcsr -4(%rbp)\n"
        "ldmxcsr -8(%rbp)\n"
        "mov %rdi, %rax\n"
        "mov %rsi, %rdi\n"
        "mov %rdx, %rsi\n"
        "mov %rcx, %rdx\n"
        "mov %r8, %rcx\n"
        "mov %rsi, %rsp\n"
        "call *%rax\n"
        "lea -8(%rbp), %rsp\n"
        "ldmxcsr -4(%rbp)\n"
        "leave\n"
        ".cfi_def_cfa %rsp, 8\n"
        "ret\n"
        ".cfi_endproc\n"
        END_FUNCTION);
#elif defined(__aarch64__)
__asm__(BEGIN_FUNCTION
        ".cfi_startproc\n"
        "sub sp, sp, #32\n"
        "stp x29, x30, [sp, #16]\n"
        "add x29, sp, #16\n"
        ".cfi_def_cfa w29, 16\n.cfi_offset w30, -8\n.cfi_offset w29, -16\n"
        "mrs x9, fpcr\n"
        "mrs x10, fpsr\n"
        "stp x9, x10, [sp]\n"
        "msr fpcr, x5\n"
        "mov x9, x0\n"
        "mov x0, x1\n"
        "mov x1, x2\n"
        "mov x2, x3\n"
        "mov x3, x4\n"
        "mov sp, x1\n"
        "blr x9\n"
        "sub sp, x29, #16\n"
        "ldp x9, x10, [sp]\n"
        "msr fpcr, x9\n"
        "msr fpsr, x10\n"
        "ldp x29, x30, [sp, #16]\n"
        "add sp, sp, #32\n"
        "ret\n"
        ".cfi_endproc\n"
        END_FUNCTION);
#else
#error "the built-in device runs on x86-64 and AArch64"
#endif
// clang-format on
