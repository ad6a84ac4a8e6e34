// Time the calls of the first platform. platform_calls.py runs this.
#include "common/registry.h"
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROUNDS = 15, CALLS = 2000 };

static cl_command_queue queue;
static cl_kernel kernel;
static cl_mem buffer;

static double now_us(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static cl_int enqueue(void) {
    return clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){64}, NULL, 0, NULL, NULL);
}
static cl_int enqueue_and_finish(void) { return enqueue() | clFinish(queue); }
static cl_int set_argument(void) { return clSetKernelArg(kernel, 0, sizeof buffer, &buffer); }
static cl_int read_back(void) { return clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 4, &(int){0}, 0, NULL, NULL); }

static int by_size(const void *a, const void *b) {
    return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

static void report(const char *what, cl_int (*call)(void)) {
    double times[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double start = now_us();
        cl_int status = CL_SUCCESS;
        for (int n = 0; n < CALLS; n++) status |= call();
        if (status | clFinish(queue)) exit(1);
        times[round] = (now_us() - start) / CALLS;
    }
    qsort(times, ROUNDS, sizeof *times, by_size);
    printf("%s\t%.3f\n", what, times[ROUNDS / 2]);
}

int main(void) {
    cl_platform_id platform = NULL;
    cl_device_id device = NULL;
    double start = now_us();
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return 1;
    printf("List the platform and its device\t%.0f\n", now_us() - start);
    const char *source = "kernel void k(global int *a) { a[get_global_id(0)] += 1; }";
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    if (clBuildProgram(program, 0, NULL, NULL, NULL, NULL)) return 1;
    queue = clCreateCommandQueue(context, device, 0, NULL);
    kernel = clCreateKernel(program, "k", NULL);
    buffer = clCreateBuffer(context, 0, 64 * sizeof(int), NULL, NULL);
    report("Set an argument", set_argument);
    report("Enqueue 64 work-items and finish", enqueue_and_finish);
    report("The same, finishing every 2,000", enqueue);
    report("Read 4 bytes, blocking", read_back);
    return 0;
}
