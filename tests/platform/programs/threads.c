// Four threads enqueue so many commands in all. Prints by how many KiB the process grew after the first tenth.
#include "host.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { THREADS = 4, ITEMS = 4096, COMMANDS_A_ROUND = 5 };

static cl_command_queue unordered;
static cl_kernel common;
static pthread_barrier_t meeting;
static atomic_long called;
static long rounds, settled_kib;

static long resident_kib(void) {
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    EXPECT(fscanf(file, "%*d %ld", &pages), 1);
    fclose(file);
    return pages * 4;
}

static void note_call(cl_event event, cl_int status, void *data) { called += event && !status && !data; }

// The total goes up by one, by way of a new buffer and both queues.
static void play_round(cl_command_queue own, cl_kernel kernel, cl_mem total, long round) {
    cl_mem spare = new_buffer(ITEMS * sizeof(int), NULL);
    cl_event steps[4] = {MADE(clCreateUserEvent(context, &error))};
    OK(clEnqueueCopyBuffer(own, total, spare, 0, 0, ITEMS * sizeof(int), 1, steps, steps + 1));
    OK(clSetKernelArg(kernel, 0, sizeof spare, &spare));
    OK(clEnqueueNDRangeKernel(unordered, kernel, 1, NULL, &(size_t){ITEMS}, NULL, 1, steps + 1, steps + 2));
    OK(clEnqueueMarkerWithWaitList(unordered, 1, steps + 2, steps + 3));
    OK(clSetEventCallback(steps[3], CL_COMPLETE, note_call, NULL));
    OK(clEnqueueCopyBuffer(own, spare, total, 0, 0, ITEMS * sizeof(int), 1, steps + 3, NULL));
    OK(clReleaseMemObject(spare) | clSetUserEventStatus(steps[0], CL_COMPLETE));
    if (round % 8) {
        OK(clEnqueueBarrierWithWaitList(own, 0, NULL, NULL));
    } else {
        EXPECT(int_at(own, total, (size_t)round % ITEMS), round + 1);
    }
    for (int n = 0; n < 4; n++) OK(clReleaseEvent(steps[n]));
}

static void *work(void *first) {
    const char *source = "kernel void k(global int *a) { a[get_global_id(0)] += 1; }";
    cl_kernel kernel = first ? new_kernel(source) : MADE(clCloneKernel(common, &error));
    cl_command_queue own = new_queue(CL_QUEUE_PROFILING_ENABLE);
    cl_mem total = new_buffer(ITEMS * sizeof(int), (int[ITEMS]){0});
    for (long round = 0; round < rounds; round++) {
        play_round(own, kernel, total, round);
        if (round == rounds / 10 && pthread_barrier_wait(&meeting)) settled_kib = resident_kib();
    }
    EXPECT(int_at(own, total, ITEMS - 1), rounds);
    OK(clReleaseKernel(kernel) | clReleaseMemObject(total) | clReleaseCommandQueue(own));
    return NULL;
}

int main(int count, char **words) {
    rounds = atol(words[count - 1]) / THREADS / COMMANDS_A_ROUND;
    open_device();
    unordered = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    common = new_kernel("kernel void k(global int *a) { ++a[get_global_id(0)]; }");
    pthread_t threads[THREADS];
    pthread_barrier_init(&meeting, NULL, THREADS);
    for (int n = 0; n < THREADS; n++) EXPECT(pthread_create(&threads[n], NULL, work, n % 2 ? threads : NULL), 0);
    for (int n = 0; n < THREADS; n++) pthread_join(threads[n], NULL);
    while (called < THREADS * rounds) sched_yield();
    printf("%ld\n", resident_kib() - settled_kib);
    OK(clReleaseKernel(common) | clReleaseCommandQueue(unordered) | clReleaseContext(context));
    return 0;
}
