#include "common.h"

#include "facts.inc"
#include "launch/arithmetic.h"
#include "opencl/core/checking.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FLOATS                                                                                                         \
    (CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST | CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF | CL_FP_FMA)
#define ATOMICS                                                                                                        \
    (CL_DEVICE_ATOMIC_ORDER_RELAXED | CL_DEVICE_ATOMIC_ORDER_ACQ_REL | CL_DEVICE_ATOMIC_ORDER_SEQ_CST |                \
     CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP | CL_DEVICE_ATOMIC_SCOPE_DEVICE | CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES)
#define FLOAT_ATOMICS                                                                                                  \
    (CL_DEVICE_GLOBAL_FP_ATOMIC_ADD_EXT | CL_DEVICE_GLOBAL_FP_ATOMIC_MIN_MAX_EXT | CL_DEVICE_LOCAL_FP_ATOMIC_ADD_EXT | \
     CL_DEVICE_LOCAL_FP_ATOMIC_MIN_MAX_EXT)
#define HALF_ATOMICS                                                                                                   \
    (FLOAT_ATOMICS | CL_DEVICE_GLOBAL_FP_ATOMIC_LOAD_STORE_EXT | CL_DEVICE_LOCAL_FP_ATOMIC_LOAD_STORE_EXT)
#define SHARING                                                                                                        \
    (CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL | CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL |                            \
     CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ACCESS_INTEL | CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ATOMIC_ACCESS_INTEL)

enum { LINE_BYTES = 256, CACHE_LINE_BYTES = 64, USUAL_CACHE_BYTES = 1 << 20, VENDOR_ID = 0x6173 };

// What the system says of the first processor, or nothing.
static const char *processor(const char *key, char *line) {
    FILE *file = fopen("/proc/cpuinfo", "re");
    const char *found = NULL;
    while (file && !found && fgets(line, LINE_BYTES, file) && *line != '\n') {
        line[strcspn(line, "\n")] = 0;
        found = strncmp(line, key, strlen(key)) == 0 ? strstr(line, ": ") : NULL;
    }
    if (file) (void)fclose(file);
    return found ? found + 2 : "";
}

static cl_int answer_name(QUERY) {
    char line[LINE_BYTES], name[LINE_BYTES + 8];
    const char *model = processor("model name", line);
    (void)snprintf(name, sizeof name, *model ? "cpu (%s)" : "cpu%s", model);
    return ANSWER_TEXT(name);
}

static cl_uint megahertz(void) {
    char line[LINE_BYTES];
    return (cl_uint)strtoul(processor("cpu MHz", line), NULL, 10);
}

static cl_ulong cache_bytes(void) {
#ifdef _SC_LEVEL2_CACHE_SIZE
    long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
    if (bytes > 0) return (cl_ulong)bytes;
#endif
    return USUAL_CACHE_BYTES;
}

static cl_int answer_identity(cl_device_info name, QUERY) {
    switch (name) {
        case CL_DEVICE_TYPE: return ANSWER(cl_device_type, CL_DEVICE_TYPE_CPU);
        case CL_DEVICE_PLATFORM: return ANSWER(cl_platform_id, &the_platform);
        case CL_DEVICE_NAME: return answer_name(room, value, size_ret);
        case CL_DEVICE_VENDOR: return ANSWER_TEXT("anyspv");
        case CL_DEVICE_VENDOR_ID: return ANSWER(cl_uint, VENDOR_ID);
        // Programs cache binaries by this, and those for checking are unoptimised.
        case CL_DRIVER_VERSION:
            return is_checking() ? ANSWER_TEXT(PACKAGE_VERSION " checked") : ANSWER_TEXT(PACKAGE_VERSION);
        case CL_DEVICE_PROFILE: return ANSWER_TEXT("FULL_PROFILE");
        case CL_DEVICE_VERSION: return ANSWER_TEXT("OpenCL 3.0 anyspv");
        case CL_DEVICE_NUMERIC_VERSION: return ANSWER(cl_version, VERSION(3, 0));
        case CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED: return ANSWER_TEXT("v0000-01-01-00"); // none
        case CL_DEVICE_MAX_CLOCK_FREQUENCY: return ANSWER(cl_uint, megahertz());
        case CL_DEVICE_EXTENSIONS: return ANSWER_TEXT(EXTENSIONS);
        case CL_DEVICE_EXTENSIONS_WITH_VERSION: return ANSWER(cl_name_version, VERSIONED_EXTENSIONS);
        case CL_DEVICE_OPENCL_C_VERSION: return ANSWER_TEXT("OpenCL C 1.2 anyspv"); // 2.0 would promise pipes
        case CL_DEVICE_OPENCL_C_ALL_VERSIONS:
            return ANSWER(cl_name_version, {VERSION(1, 0), "OpenCL C"}, {VERSION(1, 1), "OpenCL C"},
                          {VERSION(1, 2), "OpenCL C"}, {VERSION(3, 0), "OpenCL C"});
        case CL_DEVICE_OPENCL_C_FEATURES: return ANSWER(cl_name_version, VERSIONED_FEATURES);
        case CL_DEVICE_IL_VERSION: return ANSWER_TEXT(ILS);
        case CL_DEVICE_ILS_WITH_VERSION: return ANSWER(cl_name_version, VERSIONED_ILS);
        case CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS_KHR: return ANSWER(char *const, SPIRV_INSTRUCTION_SETS);
        case CL_DEVICE_SPIRV_EXTENSIONS_KHR: return ANSWER(char *const, SPIRV_EXTENSIONS);
        case CL_DEVICE_SPIRV_CAPABILITIES_KHR: return ANSWER(cl_uint, SPIRV_CAPABILITIES);
        case CL_DEVICE_BUILT_IN_KERNELS: return ANSWER_TEXT("");
        case CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION: return ANSWER_BYTES(NULL, 0);
        case CL_DEVICE_MAX_WORK_ITEM_SIZES:
            return ANSWER(size_t, MAX_WORK_GROUP_SIZE, MAX_WORK_GROUP_SIZE, MAX_WORK_GROUP_SIZE);
        case CL_DEVICE_SUB_GROUP_SIZES_INTEL: return ANSWER(size_t, SUBGROUP_SIZES);
        case CL_DEVICE_GLOBAL_MEM_SIZE: return ANSWER(cl_ulong, memory_size());
        case CL_DEVICE_MAX_MEM_ALLOC_SIZE: return ANSWER(cl_ulong, largest_allocation());
        case CL_DEVICE_GLOBAL_MEM_CACHE_SIZE: return ANSWER(cl_ulong, cache_bytes());
        case CL_DEVICE_IMAGE_MAX_BUFFER_SIZE:
            return ANSWER(size_t, min_of(MAX_IMAGE_BUFFER, largest_allocation() / 16));
        case CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT_KHR:
        case CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED_KHR:
            return ANSWER(cl_device_integer_dot_product_acceleration_properties_khr, {0});
        default: return UNKNOWN_QUERY;
    }
}

#define U32(name, number) {name, sizeof(cl_uint), number}
#define U64(name, number) {name, sizeof(cl_ulong), number}
// Lanes are work-items, so a kernel gains nothing from vectors of its own.
#define WIDTHS(type) U32(CL_DEVICE_PREFERRED_VECTOR_WIDTH_##type, 1), U32(CL_DEVICE_NATIVE_VECTOR_WIDTH_##type, 1)

static const struct {
    cl_device_info name;
    cl_uint size;
    cl_ulong number;
} NUMBERS[] = {
    U32(CL_DEVICE_AVAILABLE, CL_TRUE),
    U32(CL_DEVICE_COMPILER_AVAILABLE, CL_TRUE),
    U32(CL_DEVICE_LINKER_AVAILABLE, CL_TRUE),
    U32(CL_DEVICE_ADDRESS_BITS, 64),
    U32(CL_DEVICE_ENDIAN_LITTLE, CL_TRUE),
    U32(CL_DEVICE_ERROR_CORRECTION_SUPPORT, CL_FALSE),
    U32(CL_DEVICE_PREFERRED_INTEROP_USER_SYNC, CL_TRUE),
    U64(CL_DEVICE_PROFILING_TIMER_RESOLUTION, 1),
    U64(CL_DEVICE_EXECUTION_CAPABILITIES, CL_EXEC_KERNEL | CL_EXEC_NATIVE_KERNEL),
    U64(CL_DEVICE_QUEUE_ON_HOST_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE),

    U32(CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS, 3),
    U64(CL_DEVICE_MAX_WORK_GROUP_SIZE, MAX_WORK_GROUP_SIZE),
    U64(CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, SUBGROUP_SIZE),
    U32(CL_DEVICE_MAX_NUM_SUB_GROUPS, MAX_WORK_GROUP_SIZE),
    U32(CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS, CL_FALSE),
    U32(CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT, CL_TRUE),
    U32(CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT, CL_TRUE),
    U32(CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT, CL_TRUE),
    U64(CL_DEVICE_MAX_PARAMETER_SIZE, 4096),
    U64(CL_DEVICE_PRINTF_BUFFER_SIZE, PRINT_CAPACITY),

    WIDTHS(CHAR),
    WIDTHS(SHORT),
    WIDTHS(INT),
    WIDTHS(LONG),
    WIDTHS(HALF),
    WIDTHS(FLOAT),
    WIDTHS(DOUBLE),
    U64(CL_DEVICE_HALF_FP_CONFIG, FLOATS),
    U64(CL_DEVICE_SINGLE_FP_CONFIG, FLOATS | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT),
    U64(CL_DEVICE_DOUBLE_FP_CONFIG, FLOATS),
    U64(CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES_KHR,
        CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_KHR | CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED_KHR),

    U64(CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES, ATOMICS),
    U64(CL_DEVICE_ATOMIC_FENCE_CAPABILITIES, ATOMICS | CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM),
    U64(CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT, HALF_ATOMICS),
    U64(CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT, FLOAT_ATOMICS),
    U64(CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT, FLOAT_ATOMICS),
    U32(CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT, CACHE_LINE_BYTES),
    U32(CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT, CACHE_LINE_BYTES),
    U32(CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT, 0),

    U32(CL_DEVICE_HOST_UNIFIED_MEMORY, CL_TRUE),
    U32(CL_DEVICE_MEM_BASE_ADDR_ALIGN, 8UL * MEMORY_ALIGNMENT),
    U32(CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE, MEMORY_ALIGNMENT),
    U32(CL_DEVICE_GLOBAL_MEM_CACHE_TYPE, CL_READ_WRITE_CACHE),
    U32(CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE, CACHE_LINE_BYTES),
    U32(CL_DEVICE_LOCAL_MEM_TYPE, CL_GLOBAL),
    U64(CL_DEVICE_LOCAL_MEM_SIZE, 256 << 10), // programs size their tiles by this, and it fits a core's cache
    U64(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE, 2 << 20),
    U32(CL_DEVICE_MAX_CONSTANT_ARGS, 256),
    U64(CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE, MAX_VARIABLE_BYTES),
    U64(CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE, MAX_VARIABLE_BYTES),
    U64(CL_DEVICE_SVM_CAPABILITIES, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER | CL_DEVICE_SVM_FINE_GRAIN_BUFFER |
                                        CL_DEVICE_SVM_FINE_GRAIN_SYSTEM | CL_DEVICE_SVM_ATOMICS),
    U64(CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL, SHARING),
    U64(CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL, SHARING),
    U64(CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL, SHARING),
    U64(CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL, SHARING),
    U64(CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL, SHARING),

    U32(CL_DEVICE_IMAGE_SUPPORT, CL_TRUE),
    U32(CL_DEVICE_MAX_READ_IMAGE_ARGS, 128),
    U32(CL_DEVICE_MAX_WRITE_IMAGE_ARGS, 128),
    U32(CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS, 128),
    U32(CL_DEVICE_MAX_SAMPLERS, 128),
    U64(CL_DEVICE_IMAGE2D_MAX_WIDTH, MAX_IMAGE_2D),
    U64(CL_DEVICE_IMAGE2D_MAX_HEIGHT, MAX_IMAGE_2D),
    U64(CL_DEVICE_IMAGE3D_MAX_WIDTH, MAX_IMAGE_3D),
    U64(CL_DEVICE_IMAGE3D_MAX_HEIGHT, MAX_IMAGE_3D),
    U64(CL_DEVICE_IMAGE3D_MAX_DEPTH, MAX_IMAGE_3D),
    U64(CL_DEVICE_IMAGE_MAX_ARRAY_SIZE, MAX_IMAGE_LAYERS),
    U32(CL_DEVICE_IMAGE_PITCH_ALIGNMENT, 1),
    U32(CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT, 1),

    // It has no affinity domains, no pipes and no queues of its own.
    U64(CL_DEVICE_PARTITION_AFFINITY_DOMAIN, 0),
    U32(CL_DEVICE_PIPE_SUPPORT, CL_FALSE),
    U32(CL_DEVICE_MAX_PIPE_ARGS, 0),
    U32(CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS, 0),
    U32(CL_DEVICE_PIPE_MAX_PACKET_SIZE, 0),
    U64(CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES, 0),
    U64(CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES, 0),
    U32(CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE, 0),
    U32(CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE, 0),
    U32(CL_DEVICE_MAX_ON_DEVICE_QUEUES, 0),
    U32(CL_DEVICE_MAX_ON_DEVICE_EVENTS, 0),
};

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, QUERY) {
    TRY(check_device(device));
    for (size_t n = 0; n < COUNT(NUMBERS); n++) {
        if (NUMBERS[n].name == name) return ANSWER_BYTES(&NUMBERS[n].number, NUMBERS[n].size); // little-endian
    }
    cl_uint units = device_units(device);
    switch (name) {
        case CL_DEVICE_REFERENCE_COUNT: return ANSWER(cl_uint, device->parent ? device->object.references : 1);
        case CL_DEVICE_PARENT_DEVICE: return ANSWER(cl_device_id, device->parent);
        case CL_DEVICE_MAX_COMPUTE_UNITS: return ANSWER(cl_uint, units);
        case CL_DEVICE_PARTITION_MAX_SUB_DEVICES: return ANSWER(cl_uint, units > 1 ? units : 0);
        case CL_DEVICE_PARTITION_TYPE: return ANSWER_BYTES(device->partition, device->partition_bytes);
        case CL_DEVICE_PARTITION_PROPERTIES:
            return units > 1 ? ANSWER(cl_device_partition_property, CL_DEVICE_PARTITION_EQUALLY,
                                      CL_DEVICE_PARTITION_BY_COUNTS)
                             : ANSWER(cl_device_partition_property, 0);
        default: return answer_identity(name, room, value, size_ret);
    }
}
