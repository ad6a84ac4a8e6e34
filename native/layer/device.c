// What a device says to the layer, and what it says through it.
#include "layer.h"

#include "facts.inc"
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define QUERIES_EXTENSION "cl_khr_spirv_queries"

enum { NAME_BYTES = 256, LISTS = 3 };

// The answers of cl_khr_spirv_queries. They point to text, which must last, so these are never freed.
typedef struct Described {
    struct Described *next;
    cl_device_id device;
    Message reply;
    Bytes answers[LISTS];
} Described;

static Described *_Atomic described;

// Null if the driver does not know the query. There is a NUL after it, and room for `more`.
static char *raw(cl_device_id device, cl_device_info name, size_t more, size_t *size) {
    char *data = next.clGetDeviceInfo(device, name, 0, NULL, size) ? NULL : calloc(*size + more + 1, 1);
    if (data && (!*size || !next.clGetDeviceInfo(device, name, *size, data, NULL))) return data;
    free(data);
    *size = 0;
    return NULL;
}

Devices devices_of(cl_context context) {
    size_t size = 0;
    cl_device_id *items =
        next.clGetContextInfo(context, CL_CONTEXT_DEVICES, 0, NULL, &size) ? NULL : (cl_device_id *)malloc(size);
    bool is_listed = items && !next.clGetContextInfo(context, CL_CONTEXT_DEVICES, size, (void *)items, NULL);
    return (Devices){items, is_listed ? (cl_uint)(size / sizeof(cl_device_id)) : 0};
}

cl_platform_id platform_of(cl_device_id device) {
    cl_platform_id platform = NULL;
    next.clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), (void *)&platform, NULL);
    return platform;
}

static const char *platform_name(cl_device_id device, char *name) {
    return next.clGetPlatformInfo(platform_of(device), CL_PLATFORM_NAME, NAME_BYTES, name, NULL) ? "" : name;
}

bool is_served(cl_device_id device) {
    size_t size = 0;
    char name[NAME_BYTES], *versions = raw(device, CL_DEVICE_IL_VERSION, 0, &size);
    bool takes_spirv = versions && strstr(versions, "SPIR-V");
    free(versions);
    return takes_spirv && strcmp(platform_name(device, name), "anyspv") != 0;
}

static bool is_list_of_text(cl_device_info name) {
    return name == CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS_KHR || name == CL_DEVICE_SPIRV_EXTENSIONS_KHR;
}

void put_device(Message *message, cl_device_id device) {
    static const cl_device_info ASKED[] = {DRIVER_QUERIES};
    char name[NAME_BYTES];
    put_text(message, platform_name(device, name));
    for (size_t n = 0, size = 0; n < COUNT(ASKED); n++) {
        char *data = raw(device, ASKED[n], 0, &size);
        size_t count = is_list_of_text(ASKED[n]) ? size / sizeof(char *) : 0;
        put_word(message, count);
        for (size_t at = 0; at < count; at++) put_text(message, ((char **)(void *)data)[at]);
        put_bytes(message, data, count ? 0 : size);
        free(data);
    }
}

static Bytes get_texts(Message *reply) {
    Word count = get_word(reply);
    const char **texts = (const char **)calloc(count + 1, sizeof *texts);
    for (Word n = 0; texts && n < count; n++) texts[n] = get_bytes(reply).data;
    return (Bytes){(const char *)texts, texts ? count * sizeof *texts : 0};
}

static const Described *description_of(cl_device_id device) {
    for (const Described *each = described; each; each = each->next) {
        if (each->device == device) return each;
    }
    Message reply = request(DESCRIBE_DRIVER);
    put_device(&reply, device);
    const char *log = NULL;
    Described *made = ask(&reply, &log) == DONE ? malloc(sizeof *made) : NULL;
    if (!made) {
        explain("the compiler says", log);
        free(reply.data);
        return NULL;
    }
    *made = (Described){described, device, reply, {{0}}};
    for (int n = 0; n < LISTS; n++) made->answers[n] = n < LISTS - 1 ? get_texts(&reply) : get_bytes(&reply);
    while (!atomic_compare_exchange_weak(&described, &made->next, made)) continue;
    return made;
}

static cl_int answer_listed(cl_device_id device, cl_device_info name, QUERY) {
    const Described *found = description_of(device);
    REQUIRE(found, CL_OUT_OF_RESOURCES, "anyspv's compiler failed");
    Bytes list = found->answers[name - CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS_KHR];
    return ANSWER_BYTES(list.data, list.size);
}

static cl_int answer_extensions(cl_device_id device, cl_device_info name, QUERY) {
    static const cl_name_version ADDED = {VERSION(1, 0), QUERIES_EXTENSION};
    size_t size = 0;
    char *list = raw(device, name, sizeof ADDED, &size);
    if (!list) return next.clGetDeviceInfo(device, name, room, value, size_ret);
    if (!memmem(list, size, QUERIES_EXTENSION, strlen(QUERIES_EXTENSION))) {
        char *end = name == CL_DEVICE_EXTENSIONS ? stpcpy(list + strlen(list), " " QUERIES_EXTENSION) + 1
                                                 : mempcpy(list + size, &ADDED, sizeof ADDED);
        size = (size_t)(end - list);
    }
    cl_int status = ANSWER_BYTES(list, size);
    free(list);
    return status;
}

static cl_int answer_versions(cl_device_id device, cl_device_info name, QUERY) {
    (void)device;
    return name == CL_DEVICE_IL_VERSION ? ANSWER_TEXT(ILS) : ANSWER(cl_name_version, VERSIONED_ILS);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, QUERY) {
    __typeof__(clGetDeviceInfo) *own = NULL;
    switch (name) {
        case CL_DEVICE_IL_VERSION:
        case CL_DEVICE_ILS_WITH_VERSION: own = answer_versions; break;
        case CL_DEVICE_EXTENSIONS:
        case CL_DEVICE_EXTENSIONS_WITH_VERSION: own = answer_extensions; break;
        case CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS_KHR:
        case CL_DEVICE_SPIRV_EXTENSIONS_KHR:
        case CL_DEVICE_SPIRV_CAPABILITIES_KHR: own = answer_listed; break;
        default: break;
    }
    return (own && is_served(device) ? own : next.clGetDeviceInfo)(device, name, room, value, size_ret);
}
