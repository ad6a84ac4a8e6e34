// A stand-in for NVIDIA's driver library. It ends the process at a call that the driver API's reference forbids, and
// logs each launch. Memory is the host's, and nothing executes PTX.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(rule) ((rule) ? (void)0 : (fprintf(stderr, "%s: not %s\n", __func__, #rule), abort()))

enum { OUT_OF_MEMORY = 2, NOT_FOUND = 500, LAUNCH_FAILED = 719, MOST_OBJECTS = 4096, SHARED_BYTES = 99 << 10 };
typedef enum { GONE, CONTEXT, STREAM, MODULE, EVENT, MEMORY } Kind;
typedef struct {
    Kind kind;
    char *bytes;  // of memory, or a module's PTX
    size_t size;  // of memory, or the dynamic shared memory that a function may have
    int recorded; // for an event
} Object;

static Object objects[MOST_OBJECTS];
static int count, started, pending, failed;
static _Thread_local int depth;

static Object *make(Kind kind) {
    REQUIRE(started && count < MOST_OBJECTS && (depth || kind == CONTEXT));
    objects[count].kind = kind;
    return &objects[count++];
}

static int is(const Object *object, Kind kind) {
    return depth && object >= objects && object < objects + count && object->kind == kind;
}

static Object *holder(const char *address, size_t size) {
    for (Object *each = objects; each < objects + count; each++)
        if (each->kind == MEMORY && address >= each->bytes && address + size <= each->bytes + each->size) return each;
    return NULL;
}

static int end(Object *object, Kind kind) {
    REQUIRE(is(object, kind) && (kind == EVENT || !pending));
    free(object->bytes);
    *object = (Object){GONE, NULL, 0, 0};
    return 0;
}

int cuDriverGetVersion(int *version) { return *version = 13000, 0; }
int cuInit(unsigned flags) { return REQUIRE(!flags), started = 1, 0; }
int cuDeviceGetCount(int *devices) { return REQUIRE(started), *devices = 1, 0; }
int cuDeviceGet(int *device, int ordinal) { return REQUIRE(started && !ordinal), *device = 0, 0; }
int cuDeviceGetName(char *name, int room, int device) { return REQUIRE(!device), snprintf(name, room, "Stand-in"), 0; }
int cuDevicePrimaryCtxRetain(Object **context, int device) { return REQUIRE(!device), *context = make(CONTEXT), 0; }
int cuCtxPushCurrent(Object *context) { return depth++, REQUIRE(is(context, CONTEXT)), 0; }
int cuCtxPopCurrent(Object **context) { return REQUIRE(depth-- > 0), *context = objects, 0; }
int cuStreamCreate(Object **stream, unsigned flags) { return REQUIRE(!flags), *stream = make(STREAM), 0; }
int cuStreamSynchronize(Object *stream) { return REQUIRE(is(stream, STREAM)), pending = 0, failed; }
int cuEventCreate(Object **event, unsigned flags) { return REQUIRE(!flags), *event = make(EVENT), 0; }
int cuEventSynchronize(Object *event) { return REQUIRE(is(event, EVENT) && event->recorded), pending = 0, failed; }
int cuEventDestroy(Object *event) { return end(event, EVENT); }
int cuModuleUnload(Object *module) { return end(module, MODULE); }
int cuMemFree(char *address) { return REQUIRE(holder(address, 1)->bytes == address), end(holder(address, 1), MEMORY); }

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    static const int known[] = {[75] = 8, [76] = 6, [97] = SHARED_BYTES}; // compute capability, and shared memory
    REQUIRE(!device && attribute <= 97 && known[attribute]);
    return *value = known[attribute], 0;
}

int cuEventRecord(Object *event, Object *stream) {
    REQUIRE(is(event, EVENT) && is(stream, STREAM));
    return event->recorded = 1, 0;
}

int cuEventElapsedTime(float *milliseconds, Object *first, Object *last) {
    REQUIRE(is(first, EVENT) && is(last, EVENT) && first->recorded && last->recorded && first != last && !pending);
    return *milliseconds = 250, 0;
}

int cuMemAlloc(char **address, size_t size) {
    REQUIRE(size);
    if (size > 1 << 30) return OUT_OF_MEMORY;
    Object *memory = make(MEMORY);
    memory->size = size;
    return *address = memory->bytes = aligned_alloc(256, (size + 255) / 256 * 256), 0;
}

int cuMemcpyHtoDAsync(char *to, const void *from, size_t size, Object *stream) {
    REQUIRE(is(stream, STREAM) && holder(to, size));
    return memcpy(to, from, size), 0;
}

int cuMemcpyDtoHAsync(void *to, const char *from, size_t size, Object *stream) {
    REQUIRE(is(stream, STREAM) && holder(from, size));
    return memcpy(to, from, size), 0;
}

int cuModuleLoadDataEx(Object **module, const char *ptx, unsigned options, const int *names, void **values) {
    REQUIRE(strstr(ptx, ".target sm_86") && options == 2 && names[0] == 5 && names[1] == 6); // the error log
    memset(values[0], 0, (size_t)values[1]);
    *module = make(MODULE);
    (*module)->bytes = strdup(ptx);
    (*module)->size = 48 << 10;
    return 0;
}

int cuModuleGetFunction(Object **function, Object *module, const char *name) {
    char entry[256];
    REQUIRE(is(module, MODULE));
    snprintf(entry, sizeof entry, ".entry %s(", name);
    return *function = module, strstr(module->bytes, entry) ? 0 : NOT_FOUND;
}

int cuFuncGetAttribute(int *value, int attribute, Object *function) {
    REQUIRE(is(function, MODULE) && attribute <= 4);
    return *value = attribute ? 0 : 1024, 0; // threads in a block
}

int cuFuncSetAttribute(Object *function, int attribute, int value) {
    REQUIRE(is(function, MODULE) && attribute == 8 && value <= SHARED_BYTES);
    return function->size = value, 0;
}

// The test's kernels take a buffer and then an int. One of -1 faults.
int cuLaunchKernel(Object *function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z, unsigned x, unsigned y,
                   unsigned z, unsigned shared, Object *stream, void **parameters, void **extra) {
    REQUIRE(is(function, MODULE) && is(stream, STREAM) && !extra && shared <= function->size);
    REQUIRE(blocks_x && blocks_x <= INT32_MAX && blocks_y && blocks_y <= 65535 && blocks_z && blocks_z <= 65535);
    REQUIRE(x && y && z && x * y * z <= 1024 && z <= 64 && holder(*(char **)parameters[0], 4));
    int first = **(int **)parameters[0], number = *(int *)parameters[1];
    printf("%ux%ux%u blocks of %ux%ux%u, %u shared, given %d and %d\n", blocks_x, blocks_y, blocks_z, x, y, z, shared,
           first, number);
    fflush(stdout);
    **(int **)parameters[0] = number;
    failed = number == -1 ? LAUNCH_FAILED : failed;
    return pending = 1, 0;
}

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *status) {
    (void)version, (void)flags;
    *function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
    if (status) *status = !*function;
    return 0;
}
