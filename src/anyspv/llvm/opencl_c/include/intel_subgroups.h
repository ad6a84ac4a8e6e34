// The functions of cl_intel_subgroups and its _char, _short and _long extensions, which clang does not declare.

#define __ANYSPV_COLLECTIVE __attribute__((overloadable, convergent))

#define __ANYSPV_SHUFFLES(T)                                        \
    T __ANYSPV_COLLECTIVE intel_sub_group_shuffle(T, uint);         \
    T __ANYSPV_COLLECTIVE intel_sub_group_shuffle_xor(T, uint);     \
    T __ANYSPV_COLLECTIVE intel_sub_group_shuffle_down(T, T, uint); \
    T __ANYSPV_COLLECTIVE intel_sub_group_shuffle_up(T, T, uint);
#define __ANYSPV_VECTOR_SHUFFLES(T)                                      \
    __ANYSPV_SHUFFLES(T) __ANYSPV_SHUFFLES(T##2) __ANYSPV_SHUFFLES(T##3) \
    __ANYSPV_SHUFFLES(T##4) __ANYSPV_SHUFFLES(T##8) __ANYSPV_SHUFFLES(T##16)

#ifdef __anyspv_image_block_io
#define __ANYSPV_IMAGE_READ(V, name, access) V __ANYSPV_COLLECTIVE intel_sub_group_block_##name(access image2d_t, int2);
#define __ANYSPV_IMAGE_WRITE(V, name, access) \
    void __ANYSPV_COLLECTIVE intel_sub_group_block_##name(access image2d_t, int2, V);
#else
#define __ANYSPV_IMAGE_READ(V, name, access)
#define __ANYSPV_IMAGE_WRITE(V, name, access)
#endif
#ifdef __opencl_c_read_write_images
#define __ANYSPV_IF_READ_WRITE(declaration) declaration
#else
#define __ANYSPV_IF_READ_WRITE(declaration)
#endif

// V is a vector of T, and `suffix` ends the functions' names.
#define __ANYSPV_BLOCK(T, V, suffix)                                               \
    V __ANYSPV_COLLECTIVE intel_sub_group_block_read##suffix(const __global T *);  \
    void __ANYSPV_COLLECTIVE intel_sub_group_block_write##suffix(__global T *, V); \
    __ANYSPV_IMAGE_READ(V, read##suffix, __read_only)                              \
    __ANYSPV_IMAGE_WRITE(V, write##suffix, __write_only)                           \
    __ANYSPV_IF_READ_WRITE(__ANYSPV_IMAGE_READ(V, read##suffix, __read_write))     \
    __ANYSPV_IF_READ_WRITE(__ANYSPV_IMAGE_WRITE(V, write##suffix, __read_write))
#define __ANYSPV_BLOCKS(T, suffix)                                  \
    __ANYSPV_BLOCK(T, T, suffix) __ANYSPV_BLOCK(T, T##2, suffix##2) \
    __ANYSPV_BLOCK(T, T##4, suffix##4) __ANYSPV_BLOCK(T, T##8, suffix##8)

// These are Khronos's functions under other names. `length` is that of Khronos's name, and `code` is T's, as mangled.
#define __ANYSPV_ALIAS(T, code, length, name) \
    T __ANYSPV_COLLECTIVE intel_##name(T) __asm__("_Z" #length #name code);
#define __ANYSPV_ALIASES(T, code, length, mode)                                             \
    __ANYSPV_ALIAS(T, code, length, mode##_add) __ANYSPV_ALIAS(T, code, length, mode##_min) \
    __ANYSPV_ALIAS(T, code, length, mode##_max)
#define __ANYSPV_NARROW(T, code)                                                                           \
    T __ANYSPV_COLLECTIVE intel_sub_group_broadcast(T, uint) __asm__("_Z19sub_group_broadcast" code "j");  \
    __ANYSPV_ALIASES(T, code, 20, sub_group_reduce)                                                        \
    __ANYSPV_ALIASES(T, code, 28, sub_group_scan_inclusive)                                                \
    __ANYSPV_ALIASES(T, code, 28, sub_group_scan_exclusive)

__ANYSPV_VECTOR_SHUFFLES(int) __ANYSPV_VECTOR_SHUFFLES(uint) __ANYSPV_VECTOR_SHUFFLES(float)
__ANYSPV_SHUFFLES(long) __ANYSPV_SHUFFLES(ulong) __ANYSPV_SHUFFLES(half)
#ifdef cl_khr_fp64
__ANYSPV_SHUFFLES(double)
#endif
__ANYSPV_BLOCKS(uint, ) __ANYSPV_BLOCKS(uint, _ui)

#ifdef cl_intel_subgroups_char
__ANYSPV_VECTOR_SHUFFLES(char) __ANYSPV_VECTOR_SHUFFLES(uchar)
__ANYSPV_BLOCKS(uchar, _uc) __ANYSPV_BLOCK(uchar, uchar16, _uc16)
__ANYSPV_NARROW(char, "c") __ANYSPV_NARROW(uchar, "h")
#endif

#ifdef cl_intel_subgroups_short
__ANYSPV_VECTOR_SHUFFLES(short) __ANYSPV_VECTOR_SHUFFLES(ushort)
__ANYSPV_BLOCKS(ushort, _us) __ANYSPV_BLOCK(ushort, ushort16, _us16)
__ANYSPV_NARROW(short, "s") __ANYSPV_NARROW(ushort, "t")
#endif

#ifdef cl_intel_subgroups_long
__ANYSPV_BLOCKS(ulong, _ul)
#endif
