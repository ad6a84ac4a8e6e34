// The platform leaves its host's state alone, and lives through the host's fork and exit.
#include "host.h"

#include <errno.h>
#include <fenv.h>
#include <locale.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ITEMS = 1 << 20 };

// Rounded upward, the sum would be 2**24 + 2.
static const char SOURCE[] = "kernel void k(global int *a) {"
                             "    float zero = a[get_global_id(0)] >> 30;"
                             "    a[get_global_id(0)] += 1 + (int)(0x1p24f + (zero + 0.5f)) % 8 + isnan(1 / zero); }";

static void expect_default_signals(void) {
    sigset_t blocked;
    sigprocmask(SIG_SETMASK, NULL, &blocked);
    EXPECT(sigisemptyset(&blocked), 1);
    for (int number = 1; number <= SIGTERM; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        EXPECT(action.sa_handler == SIG_DFL, 1);
    }
}

int main(void) {
    close(STDIN_FILENO);
    fesetround(FE_UPWARD);
    feenableexcept(FE_DIVBYZERO);
    open_device();
    cl_command_queue queue = new_queue(0);
    cl_kernel kernel = new_kernel(SOURCE);
    cl_mem buffer = new_buffer(ITEMS * sizeof(int), calloc(ITEMS, sizeof(int)));
    launch(queue, kernel, buffer, ITEMS);
    EXPECT(int_at(queue, buffer, 0) + int_at(queue, buffer, ITEMS - 1), 2);

    EXPECT(fegetround(), FE_UPWARD);
    EXPECT(strcmp(setlocale(LC_ALL, NULL), "C"), 0);
    EXPECT(dup(STDERR_FILENO), STDIN_FILENO);
    EXPECT(wait(NULL) < 0 ? errno : 0, ECHILD);
    expect_default_signals();

    pid_t child = fork();
    if (!child) kernel = new_kernel("kernel void k(global int *a) { a[get_global_id(0)] += 10; }");
    for (int number = 3; child && number < 100; number++) close(number); // as a daemon does
    launch(queue, child ? new_kernel(SOURCE) : kernel, buffer, ITEMS);
    EXPECT(int_at(queue, buffer, ITEMS - 1), child ? 2 : 11);
    int status = 0;
    if (child) waitpid(child, &status, 0);
    EXPECT(status, 0);

    for (int n = 0; n < 100; n++) launch(queue, kernel, buffer, ITEMS); // still at work when the host ends
    return 0;
}
