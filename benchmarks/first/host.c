// Build a kernel from source, launch it once, and write its first argument. compare.py gives the command line.
#include "common/registry.h"
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SOURCE = 1, NAME, GLOBAL_SIZE, LOCAL_SIZE, ARGUMENTS };

static void *contents(const char *path, size_t *size) {
    struct stat status;
    int file = open(path, O_RDONLY);
    if (file < 0 || fstat(file, &status)) exit(1);
    *size = (size_t)status.st_size;
    return mmap(NULL, *size, PROT_READ, MAP_PRIVATE, file, 0);
}

static cl_uint read_sizes(char *text, size_t *sizes) {
    cl_uint count = 0;
    while (*text) sizes[count++] = strtoul(text + (*text == ','), &text, 10);
    return count;
}

int main(int count, char **words) {
    cl_platform_id platform = NULL;
    cl_device_id device = NULL;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    size_t size = 0, result_size = 0, global[3], local[3];
    const char *source = contents(words[SOURCE], &size);
    cl_program program = clCreateProgramWithSource(context, 1, &source, &size, NULL);
    cl_int status = clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, words[NAME], NULL);
    cl_mem result = NULL;
    for (int n = 0; n < count - ARGUMENTS; n++) {
        char kind = words[ARGUMENTS + n][0], *rest = words[ARGUMENTS + n] + 1;
        void *data = kind == 'L' ? NULL : contents(rest, &size);
        cl_mem buffer = kind == 'B' ? clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, data, NULL) : NULL;
        if (!n) result = buffer, result_size = size;
        status |= buffer ? clSetKernelArg(kernel, n, sizeof buffer, &buffer)
                         : clSetKernelArg(kernel, n, data ? size : strtoul(rest, NULL, 10), data);
    }
    read_sizes(words[LOCAL_SIZE], local);
    cl_uint dimensions = read_sizes(words[GLOBAL_SIZE], global);
    status |= clEnqueueNDRangeKernel(queue, kernel, dimensions, NULL, global, local, 0, NULL, NULL);
    void *data = clEnqueueMapBuffer(queue, result, CL_TRUE, CL_MAP_READ, 0, result_size, 0, NULL, NULL, NULL);
    return status || !data || fwrite(data, result_size, 1, stdout) != 1;
}
