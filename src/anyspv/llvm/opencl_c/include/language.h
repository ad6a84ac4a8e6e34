// The types and macros that the OpenCL C specification predefines. clang itself declares the built-in functions,
// and finds the types that they need here, by name. macros.py says which extensions and features the device has.

#pragma clang system_header

#if defined(__OPENCL_CPP_VERSION__) || __OPENCL_C_VERSION__ >= 200
#define __ANYSPV_C_2_0
#endif

// For the length of this header.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

// Scalars and vectors

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef __INTPTR_TYPE__ intptr_t;
typedef __UINTPTR_TYPE__ uintptr_t;

#define __ANYSPV_VECTOR(T, n) typedef T __attribute__((ext_vector_type(n))) T##n;
#define __ANYSPV_VECTORS(T) \
    __ANYSPV_VECTOR(T, 2) __ANYSPV_VECTOR(T, 3) __ANYSPV_VECTOR(T, 4) __ANYSPV_VECTOR(T, 8) __ANYSPV_VECTOR(T, 16)
__ANYSPV_VECTORS(char) __ANYSPV_VECTORS(uchar) __ANYSPV_VECTORS(short) __ANYSPV_VECTORS(ushort)
__ANYSPV_VECTORS(int) __ANYSPV_VECTORS(uint) __ANYSPV_VECTORS(long) __ANYSPV_VECTORS(ulong)
__ANYSPV_VECTORS(half) __ANYSPV_VECTORS(float)
#ifdef cl_khr_fp64
__ANYSPV_VECTORS(double)
#endif

#include "as_type.h"
#include "numbers.h"

// The specification has it from 2.0, and drivers always.
#ifdef __cplusplus
#define NULL nullptr
#else
#define NULL ((void *)0)
#endif

#if __OPENCL_C_VERSION__ == 100
#define __ROUNDING_MODE__ rte
#endif

#define __kernel_exec(X, typen) \
    __kernel __attribute__((work_group_size_hint(X, 1, 1))) __attribute__((vec_type_hint(typen)))
#define kernel_exec(X, typen) __kernel_exec(X, typen)

#if defined(__OPENCL_CPP_VERSION__) || __OPENCL_C_VERSION__ >= 120
#ifdef __cplusplus
extern "C"
#endif
int printf(__constant const char *__restrict, ...) __attribute__((__format__(__printf__, 1, 2)));
#endif

// Fences and atomics. The values are those that transforms/builtin_calls reads.

typedef uint cl_mem_fence_flags;
#define CLK_LOCAL_MEM_FENCE 1
#define CLK_GLOBAL_MEM_FENCE 2

#ifdef __ANYSPV_C_2_0
#define CLK_IMAGE_MEM_FENCE 4
#define ATOMIC_VAR_INIT(value) (value)
#define ATOMIC_FLAG_INIT 0
#endif

typedef enum memory_order {
    memory_order_relaxed = 0,
    memory_order_acquire = 2,
    memory_order_release = 3,
    memory_order_acq_rel = 4,
    memory_order_seq_cst = 5,
} memory_order;

typedef enum memory_scope {
    memory_scope_work_item = 0,
    memory_scope_work_group = 1,
    memory_scope_device = 2,
    memory_scope_all_svm_devices = 3,
    memory_scope_all_devices = 3,
    memory_scope_sub_group = 4,
} memory_scope;

// Samplers, in the bits that SPIR gives their literals

#define CLK_NORMALIZED_COORDS_FALSE 0
#define CLK_NORMALIZED_COORDS_TRUE 1
#define CLK_ADDRESS_NONE 0
#define CLK_ADDRESS_CLAMP_TO_EDGE 2
#define CLK_ADDRESS_CLAMP 4
#define CLK_ADDRESS_REPEAT 6
#define CLK_ADDRESS_MIRRORED_REPEAT 8
#define CLK_FILTER_NEAREST 0x10
#define CLK_FILTER_LINEAR 0x20

// The channels of images, numbered as in the host's API

#define CLK_R 0x10B0
#define CLK_A 0x10B1
#define CLK_RG 0x10B2
#define CLK_RA 0x10B3
#define CLK_RGB 0x10B4
#define CLK_RGBA 0x10B5
#define CLK_BGRA 0x10B6
#define CLK_ARGB 0x10B7
#define CLK_INTENSITY 0x10B8
#define CLK_LUMINANCE 0x10B9
#define CLK_Rx 0x10BA
#define CLK_RGx 0x10BB
#define CLK_RGBx 0x10BC
#define CLK_DEPTH 0x10BD
#define CLK_DEPTH_STENCIL 0x10BE
#define CLK_sRGB 0x10BF
#define CLK_sRGBx 0x10C0
#define CLK_sRGBA 0x10C1
#define CLK_sBGRA 0x10C2
#define CLK_ABGR 0x10C3

#define CLK_SNORM_INT8 0x10D0
#define CLK_SNORM_INT16 0x10D1
#define CLK_UNORM_INT8 0x10D2
#define CLK_UNORM_INT16 0x10D3
#define CLK_UNORM_SHORT_565 0x10D4
#define CLK_UNORM_SHORT_555 0x10D5
#define CLK_UNORM_INT_101010 0x10D6
#define CLK_SIGNED_INT8 0x10D7
#define CLK_SIGNED_INT16 0x10D8
#define CLK_SIGNED_INT32 0x10D9
#define CLK_UNSIGNED_INT8 0x10DA
#define CLK_UNSIGNED_INT16 0x10DB
#define CLK_UNSIGNED_INT32 0x10DC
#define CLK_HALF_FLOAT 0x10DD
#define CLK_FLOAT 0x10DE
#define CLK_UNORM_INT24 0x10DF
#define CLK_UNORM_INT_101010_2 0x10E0
#ifdef __opencl_c_ext_image_raw10_raw12
#define CLK_UNSIGNED_INT_RAW10_EXT 0x10E3
#define CLK_UNSIGNED_INT_RAW12_EXT 0x10E4
#endif
#ifdef __opencl_c_ext_image_unorm_int_2_101010
#define CLK_UNORM_INT_2_101010_EXT 0x10E5
#endif
#ifdef __opencl_c_ext_image_unsigned_10x6_12x4_14x2
#define CLK_UNSIGNED_INT10X6_EXT 0x10E6
#define CLK_UNSIGNED_INT12X4_EXT 0x10E7
#define CLK_UNSIGNED_INT14X2_EXT 0x10E8
#define CLK_UNORM_INT10X6_EXT 0x10E1
#define CLK_UNORM_INT12X4_EXT 0x10E9
#define CLK_UNORM_INT14X2_EXT 0x10EA
#endif

// Pipes, and enqueuing kernels. The specification leaves most values open; these are the ones that drivers expect.

#ifdef __ANYSPV_C_2_0
#define CLK_NULL_RESERVE_ID (__builtin_astype((void *)__SIZE_MAX__, reserve_id_t))
#define CLK_NULL_EVENT (__builtin_astype((void *)__SIZE_MAX__, clk_event_t))
#define CLK_NULL_QUEUE 0

// The members are those of the result of OpBuildNDRange.
typedef struct {
    uint __dimensions;
    size_t __offset[3], __global_size[3], __local_size[3];
} ndrange_t;

typedef int kernel_enqueue_flags_t;
#define CLK_ENQUEUE_FLAGS_NO_WAIT 0
#define CLK_ENQUEUE_FLAGS_WAIT_KERNEL 1
#define CLK_ENQUEUE_FLAGS_WAIT_WORK_GROUP 2

typedef int clk_profiling_info;
#define CLK_PROFILING_COMMAND_EXEC_TIME 1

#define CL_COMPLETE 0
#define CL_RUNNING 1
#define CL_SUBMITTED 2
#define CL_QUEUED 3

#define CLK_SUCCESS 0
#define CLK_OUT_OF_RESOURCES (-5)
#define CLK_INVALID_ARG_SIZE (-51)
#define CLK_INVALID_EVENT_WAIT_LIST (-57)
#define CLK_EVENT_ALLOCATION_FAILURE (-100)
#define CLK_ENQUEUE_FAILURE (-101)
#define CLK_INVALID_QUEUE (-102)
#define CLK_INVALID_NDRANGE (-160)
#define CLK_DEVICE_QUEUE_FULL (-161)
#endif

#ifdef cl_intel_subgroups
#include "intel_subgroups.h"
#endif

#pragma OPENCL EXTENSION all : disable
