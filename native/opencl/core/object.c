// Objects are slots in chunks that are never freed, so a wrong or stale handle is told from a good one by its address.
#include "object.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_CHUNK_BYTES = 1024 * MAX_OBJECT_BYTES, // each is twice the last
    MAX_CHUNKS = 24,
    RESTING_SLOTS = 256, // a released handle stays invalid for at least so many releases
};

struct Destructor {
    Destructor *next;
    void (*call)(void *handle, void *data);
    void *data;
};

struct _cl_platform_id the_platform = {DISPATCH};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static char *chunks[MAX_CHUNKS];
static atomic_int chunk_count;
static size_t unused_bytes; // in the last chunk
static Object *oldest_free, *newest_free;
static size_t free_count;

void lock_objects(void) { pthread_mutex_lock(&mutex); }
void unlock_objects(void) { pthread_mutex_unlock(&mutex); }

__attribute__((constructor)) static void prepare_for_forks(void) {
    pthread_atfork(lock_objects, unlock_objects, unlock_objects);
}

static Object *take_slot(void) {
    if (free_count > RESTING_SLOTS) {
        Object *slot = oldest_free;
        oldest_free = slot->next_free;
        free_count--;
        return slot;
    }
    if (!unused_bytes) {
        size_t bytes = (size_t)FIRST_CHUNK_BYTES << chunk_count;
        char *chunk = chunk_count < MAX_CHUNKS ? calloc(1, bytes) : NULL;
        if (!chunk) return NULL;
        chunks[chunk_count] = chunk;
        chunk_count++;
        unused_bytes = bytes;
    }
    unused_bytes -= MAX_OBJECT_BYTES;
    return (Object *)(void *)(chunks[chunk_count - 1] + unused_bytes);
}

static void give_slot(Object *slot) {
    lock_objects();
    *(free_count++ ? &newest_free->next_free : &oldest_free) = slot;
    newest_free = slot;
    unlock_objects();
}

void *object_create(Kind kind, cl_context context, void (*destroy)(void *object)) {
    lock_objects();
    Object *object = take_slot();
    unlock_objects();
    if (!object) return NULL;
    memset(object + 1, 0, MAX_OBJECT_BYTES - sizeof *object);
    object->dispatch = DISPATCH;
    object->context = context ? hold(context) : NULL;
    object->destructors = NULL;
    object->destroy = destroy;
    atomic_store_explicit(&object->references, 1, memory_order_relaxed);
    atomic_store_explicit(&object->holds, 1, memory_order_relaxed);
    atomic_store_explicit(&object->kind, kind, memory_order_release);
    return object;
}

bool is_a(const void *handle, Kind kind) {
    for (int n = 0, count = chunk_count; n < count; n++) {
        uintptr_t offset = (uintptr_t)handle - (uintptr_t)chunks[n];
        if (offset < (size_t)FIRST_CHUNK_BYTES << n) {
            return offset % MAX_OBJECT_BYTES == 0 && ((const Object *)handle)->kind == kind;
        }
    }
    return false;
}

static cl_int refuse_handle(Kind kind) {
    switch (kind) {
        case DEVICE: return REFUSE(CL_INVALID_DEVICE, "it is no device of this platform, or has been released");
        case CONTEXT: return REFUSE(CL_INVALID_CONTEXT, "it is no context, or has been released");
        case QUEUE: return REFUSE(CL_INVALID_COMMAND_QUEUE, "it is no queue, or has been released");
        case MEMORY: return REFUSE(CL_INVALID_MEM_OBJECT, "it is no memory object, or has been released");
        case SAMPLER: return REFUSE(CL_INVALID_SAMPLER, "it is no sampler, or has been released");
        case PROGRAM: return REFUSE(CL_INVALID_PROGRAM, "it is no program, or has been released");
        case KERNEL: return REFUSE(CL_INVALID_KERNEL, "it is no kernel, or has been released");
        default: return REFUSE(CL_INVALID_EVENT, "it is no event, or has been released");
    }
}

cl_int check(const void *handle, Kind kind) { return is_a(handle, kind) ? CL_SUCCESS : refuse_handle(kind); }

void *hold(void *object) {
    atomic_fetch_add_explicit(&((Object *)object)->holds, 1, memory_order_relaxed);
    return object;
}

void drop(void *handle) {
    for (Object *object = handle; object && --object->holds == 0;) {
        for (Destructor *each = object->destructors, *next = NULL; each; each = next) {
            next = each->next;
            each->call(object, each->data);
            free(each);
        }
        atomic_store_explicit(&object->kind, NO_OBJECT, memory_order_release);
        if (object->destroy) object->destroy(object);
        Object *context = (Object *)object->context;
        give_slot(object);
        object = context;
    }
}

cl_int retain(void *handle, Kind kind) {
    TRY(check(handle, kind));
    ((Object *)hold(handle))->references++;
    return CL_SUCCESS;
}

cl_int release(void *handle, Kind kind) {
    TRY(check(handle, kind));
    atomic_uint *references = &((Object *)handle)->references;
    for (unsigned count = *references; count;) {
        if (atomic_compare_exchange_weak(references, &count, count - 1)) {
            drop(handle);
            return CL_SUCCESS;
        }
    }
    return refuse_handle(kind);
}

cl_int add_destructor(void *handle, Kind kind, void (*call)(void *handle, void *data), void *data) {
    TRY(check(handle, kind));
    REQUIRE(call, CL_INVALID_VALUE, "the callback is null");
    Destructor *added = malloc(sizeof *added);
    REQUIRE_MEMORY(added);
    lock_objects();
    *added = (Destructor){((Object *)handle)->destructors, call, data};
    ((Object *)handle)->destructors = added;
    unlock_objects();
    return CL_SUCCESS;
}
