#include "host.h"

#include "arithmetic.h"
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MAX_THREADS = 1024, THREAD_STACK_BYTES = 8 << 20 };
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

static Word cores_in_quota(void) {
    char line[64] = "", *rest = NULL;
    FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re");
    if (!file) return MAX_THREADS;
    Word quota = fgets(line, sizeof line, file) ? strtoull(line, &rest, 10) : 0; // "max" reads as 0
    Word period = quota ? strtoull(rest, NULL, 10) : 0;
    (void)fclose(file);
    return period ? divide_up(quota, period) : MAX_THREADS;
}

Word threads_wanted(void) {
    const char *asked = getenv("ANYSPV_THREADS");
    if (!asked || !asked[strspn(asked, BLANKS)]) return min_of(min_of(usable_cores(), cores_in_quota()), MAX_THREADS);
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
