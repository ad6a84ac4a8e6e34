// Make, use and release every kind of object, rightly and wrongly.
#include "host.h"

static cl_command_queue queue;

static void count_call(cl_mem memory, void *count) { *(int *)count += memory != NULL; }

static void buffers(void) {
    int numbers[256], corner[4] = {0}, destroyed = 0;
    for (int n = 0; n < 256; n++) numbers[n] = n;
    cl_mem whole = new_buffer(sizeof numbers, numbers);
    cl_buffer_region region = {512, 512};
    cl_mem half = MADE(clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &error));
    OK(clSetMemObjectDestructorCallback(whole, count_call, &destroyed));
    OK(clEnqueueFillBuffer(queue, half, &(int){-1}, sizeof(int), 4, 8, 0, NULL, NULL));
    OK(clEnqueueReadBufferRect(queue, whole, CL_TRUE, (size_t[]){0, 7, 0}, (size_t[3]){0}, (size_t[]){8, 2, 1}, 64, 0,
                               0, 0, corner, 0, NULL, NULL));
    EXPECT(memcmp(corner, (int[]){112, 113, 128, -1}, sizeof corner), 0);
    EXPECT(clEnqueueReadBuffer(queue, half, CL_TRUE, SIZE_MAX, 2, corner, 0, NULL, NULL), CL_INVALID_VALUE);
    EXPECT(clEnqueueCopyBuffer(queue, whole, half, 508, 0, 8, 0, NULL, NULL), CL_MEM_COPY_OVERLAP);
    EXPECT(clCreateBuffer(context, 0, SIZE_MAX, NULL, &error) ? 0 : error, CL_INVALID_BUFFER_SIZE);

    OK(clReleaseMemObject(whole));
    int *mapped = MADE(clEnqueueMapBuffer(queue, half, CL_TRUE, CL_MAP_READ, 12, 4, 0, NULL, NULL, &error));
    EXPECT(*mapped, 131);
    OK(clEnqueueUnmapMemObject(queue, half, mapped, 0, NULL, NULL));
    EXPECT(clEnqueueUnmapMemObject(queue, half, mapped, 0, NULL, NULL), CL_INVALID_VALUE);
    OK(clFinish(queue));
    EXPECT(destroyed, 0);
    OK(clReleaseMemObject(half));
    EXPECT(destroyed, 1);
}

// Threads share these, in pieces.
static void large_transfers(void) {
    enum { WIDTH = 100003, ROWS = 9 };
    static int numbers[ROWS][WIDTH];
    cl_mem buffer = new_buffer(sizeof numbers, numbers);
    OK(clEnqueueFillBuffer(queue, buffer, (int[]){1, 2}, 8, 8, sizeof numbers - 12, 0, NULL, NULL));
    OK(clEnqueueReadBufferRect(queue, buffer, CL_TRUE, (size_t[3]){4}, (size_t[3]){4},
                               (size_t[]){sizeof *numbers - 4, 3, 3}, sizeof *numbers, 0, sizeof *numbers, 0, numbers,
                               0, NULL, NULL));
    for (int n = 0; n < ROWS * WIDTH; n++) {
        EXPECT(numbers[n / WIDTH][n % WIDTH], n < 2 || n == ROWS * WIDTH - 1 || n % WIDTH == 0 ? 0 : 1 + n % 2);
    }
    OK(clReleaseMemObject(buffer));
}

static void images(void) {
    cl_kernel kernel = new_kernel("kernel void k(global int *out, image2d_t image, sampler_t sampler) {"
                                  "    *out = 100 * read_imagef(image, sampler, (float2)(2, 0.5f)).y; }");
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 4, .image_height = 3};
    cl_mem image = MADE(clCreateImage(context, 0, &(cl_image_format){CL_RGBA, CL_FLOAT}, &shape, NULL, &error));
    cl_sampler sampler = MADE(clCreateSampler(context, CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_LINEAR, &error));
    cl_mem out = new_buffer(sizeof(int), NULL);
    const size_t half[] = {2, 3, 1};
    OK(clEnqueueFillImage(queue, image, (float[]){0, 1, 0, 0}, (size_t[3]){0}, half, 0, NULL, NULL));
    OK(clEnqueueFillImage(queue, image, (float[]){0, 2, 0, 0}, (size_t[3]){2}, half, 0, NULL, NULL));
    EXPECT(clEnqueueFillImage(queue, image, (float[4]){0}, (size_t[3]){3}, half, 0, NULL, NULL), CL_INVALID_VALUE);
    EXPECT(clSetKernelArg(kernel, 1, sizeof out, &out), CL_INVALID_MEM_OBJECT);
    OK(clSetKernelArg(kernel, 1, sizeof image, &image));
    OK(clSetKernelArg(kernel, 2, sizeof sampler, &sampler));
    launch(queue, kernel, out, 1);
    OK(clReleaseKernel(kernel) | clReleaseMemObject(image) | clReleaseSampler(sampler));
    EXPECT(int_at(queue, out, 0), 150);
    OK(clReleaseMemObject(out));
}

static void shared_memory(void) {
    cl_kernel kernel = new_kernel("kernel void k(global int *global *list, local int *own) {"
                                  "    own[get_local_id(0)] = get_global_id(0); barrier(CLK_LOCAL_MEM_FENCE);"
                                  "    (*list)[get_global_id(0)] = own[get_local_size(0) - 1]; }");
    int **list = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, sizeof *list, 0), ours[10000];
    *list = ours;
    EXPECT(clEnqueueTask(queue, kernel, 0, NULL, NULL), CL_INVALID_KERNEL_ARGS);
    OK(clSetKernelArgSVMPointer(kernel, 0, list));
    OK(clSetKernelArg(kernel, 1, 8192 * sizeof(int), NULL));
    cl_kernel clone = MADE(clCloneKernel(kernel, &error));
    OK(clReleaseKernel(kernel));
    OK(clEnqueueNDRangeKernel(queue, clone, 1, NULL, &(size_t){10000}, &(size_t){8192}, 0, NULL, NULL));
    OK(clEnqueueSVMFree(queue, 1, (void *[]){list}, NULL, NULL, 0, NULL, NULL));
    OK(clFinish(queue) | clReleaseKernel(clone));
    EXPECT(ours[0], 8191);
    EXPECT(ours[8192], 9999);
}

static cl_program compiled(const char *source) {
    const char *text = "#define SEVEN 7\n", *name = "numbers/seven.h";
    cl_program header = MADE(clCreateProgramWithSource(context, 1, &text, NULL, &error));
    cl_program program = MADE(clCreateProgramWithSource(context, 1, &source, NULL, &error));
    OK(clCompileProgram(program, 0, NULL, NULL, 1, &header, &name, NULL, NULL));
    OK(clReleaseProgram(header));
    return program;
}

static void programs(void) {
    cl_program parts[] = {
        compiled("#include <numbers/seven.h>\nkernel void other(global int *a) { *a = SEVEN; }"),
        compiled("kernel void other(global int *); kernel void k(global int *a) { other(a); printf(\"%d\\n\", *a); }"),
    };
    cl_program linked = clLinkProgram(context, 0, NULL, NULL, 1, parts + 1, NULL, NULL, &error);
    EXPECT(error, CL_LINK_PROGRAM_FAILURE);
    OK(clReleaseProgram(linked));
    linked = MADE(clLinkProgram(context, 0, NULL, NULL, 2, parts, NULL, NULL, &error));
    size_t size = 0;
    OK(clGetProgramInfo(linked, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    const unsigned char *binary = malloc(size);
    OK(clGetProgramInfo(linked, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    EXPECT(clCreateProgramWithBinary(context, 1, &device, &(size_t){size - 1}, &binary, NULL, &error) ? 0 : error,
           CL_INVALID_BINARY);
    cl_program loaded = MADE(clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, &error));
    free((void *)binary);
    OK(clBuildProgram(loaded, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = MADE(clCreateKernel(loaded, "k", &error));
    EXPECT(clBuildProgram(loaded, 0, NULL, NULL, NULL, NULL), CL_INVALID_OPERATION);
    cl_mem out = new_buffer(sizeof(int), NULL);
    launch(queue, kernel, out, 1);
    OK(clReleaseProgram(parts[0]) | clReleaseProgram(parts[1]) | clReleaseProgram(linked) | clReleaseProgram(loaded));
    OK(clReleaseKernel(kernel) | clFinish(queue) | clReleaseMemObject(out));
}

static void events(void) {
    cl_mem buffer = new_buffer(sizeof(int), &(int){1});
    cl_event gate = MADE(clCreateUserEvent(context, &error)), write = NULL;
    OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof(int), &(int){2}, 1, &gate, &write));
    OK(clSetUserEventStatus(gate, -1));
    EXPECT(clWaitForEvents(1, &write), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    EXPECT(int_at(queue, buffer, 0), 1);
    OK(clReleaseEvent(gate) | clReleaseEvent(write) | clReleaseMemObject(buffer));
}

static void sub_devices(void) {
    cl_device_id parts[2], found = NULL;
    cl_uint units = 0;
    OK(clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL));
    cl_device_partition_property equally[] = {CL_DEVICE_PARTITION_EQUALLY, units, 0};
    EXPECT(clCreateSubDevices(device, equally, 2, parts, NULL), CL_DEVICE_PARTITION_FAILED);
    equally[1]++;
    EXPECT(clCreateSubDevices(device, equally, 2, parts, NULL), CL_INVALID_DEVICE_PARTITION_COUNT);
    const cl_device_partition_property counts[] = {CL_DEVICE_PARTITION_BY_COUNTS, 1, units - 1, 0, 0};
    OK(clCreateSubDevices(device, counts, 2, parts, NULL));
    EXPECT(clCreateCommandQueue(context, parts[0], 0, &error) ? 0 : error, CL_INVALID_DEVICE);
    cl_context whole = context;
    context = MADE(clCreateContext(NULL, 2, parts, NULL, NULL, &error));
    cl_command_queue own = MADE(clCreateCommandQueue(context, parts[0], 0, &error));
    OK(clReleaseDevice(parts[0]) | clReleaseDevice(parts[1]));
    OK(clGetCommandQueueInfo(own, CL_QUEUE_DEVICE, sizeof found, &found, NULL));
    OK(clGetDeviceInfo(found, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL));
    EXPECT(units, 1);
    // One thread loses no update.
    cl_kernel kernel =
        new_kernel("kernel void k(volatile global int *a) { if (!get_local_id(0)) *a += get_local_size(0); }");
    cl_mem count = new_buffer(sizeof(int), &(int){0});
    launch(own, kernel, count, 1 << 26);
    EXPECT(int_at(own, count, 0), 1 << 26);
    OK(clReleaseKernel(kernel) | clReleaseMemObject(count) | clReleaseCommandQueue(own) | clReleaseContext(context));
    context = whole;
}

static void wrong_handles(void) {
    cl_kernel kernel = new_kernel("kernel void k(global int *a) { *a = 1; }");
    cl_mem gone = new_buffer(4, NULL);
    OK(clSetKernelArg(kernel, 0, sizeof gone, &gone) | clReleaseMemObject(gone));
    EXPECT(clEnqueueTask(queue, kernel, 0, NULL, NULL), CL_INVALID_MEM_OBJECT);
    EXPECT(clReleaseMemObject(gone), CL_INVALID_MEM_OBJECT);
    EXPECT(clFinish((cl_command_queue)kernel), CL_INVALID_COMMAND_QUEUE);
    void *const wrong[] = {gone, queue, device, (char *)kernel + 8, (void *)24, &kernel};
    for (size_t n = 0; n < sizeof wrong / sizeof *wrong; n++) {
        EXPECT(clSetKernelArg(kernel, 0, sizeof gone, &wrong[n]), CL_INVALID_MEM_OBJECT);
        EXPECT(clEnqueueTask(queue, wrong[n], 0, NULL, NULL), CL_INVALID_KERNEL);
        EXPECT(clEnqueueBarrierWithWaitList(queue, 1, (cl_event *)&wrong[n], NULL), CL_INVALID_EVENT_WAIT_LIST);
    }
    OK(clReleaseKernel(kernel));
}

int main(void) {
    open_device();
    queue = new_queue(0);
    buffers();
    large_transfers();
    images();
    shared_memory();
    programs();
    events();
    sub_devices();
    wrong_handles();
    OK(clReleaseCommandQueue(queue) | clReleaseContext(context));
    EXPECT(clRetainContext(context), CL_INVALID_CONTEXT);
    return 0;
}
