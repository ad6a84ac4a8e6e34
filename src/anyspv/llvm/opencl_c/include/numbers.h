// The limits of each type of number, and the mathematical constants.

#define CHAR_BIT 8
#define SCHAR_MIN (-127 - 1)
#define SCHAR_MAX 127
#define CHAR_MIN SCHAR_MIN
#define CHAR_MAX SCHAR_MAX
#define UCHAR_MAX 255
#define SHRT_MIN (-32767 - 1)
#define SHRT_MAX 32767
#define USHRT_MAX 65535
#define INT_MIN (-2147483647 - 1)
#define INT_MAX 2147483647
#define UINT_MAX 0xffffffff
#define LONG_MIN (-0x7fffffffffffffffL - 1)
#define LONG_MAX 0x7fffffffffffffffL
#define ULONG_MAX 0xffffffffffffffffUL

// Of the choices that the specification gives, those that our ilogb returns.
#define FP_ILOGB0 INT_MIN
#define FP_ILOGBNAN INT_MAX

#define FLT_RADIX 2
#define FLT_DIG 6
#define FLT_MANT_DIG 24
#define FLT_MIN_10_EXP -37
#define FLT_MAX_10_EXP +38
#define FLT_MIN_EXP -125
#define FLT_MAX_EXP +128
#define FLT_MIN 0x1.0p-126f
#define FLT_MAX 0x1.fffffep127f
#define FLT_EPSILON 0x1.0p-23f
#define MAXFLOAT FLT_MAX
#define INFINITY __builtin_inff()
#define HUGE_VALF __builtin_huge_valf()
#define NAN __builtin_nanf("0x3fffff")
#define M_E_F 2.718281828459f
#define M_LOG2E_F 1.442695040889f
#define M_LOG10E_F 0.4342944819033f
#define M_LN2_F 0.6931471805599f
#define M_LN10_F 2.302585092994f
#define M_PI_F 3.141592653590f
#define M_PI_2_F 1.570796326795f
#define M_PI_4_F 0.7853981633974f
#define M_1_PI_F 0.3183098861838f
#define M_2_PI_F 0.6366197723676f
#define M_2_SQRTPI_F 1.128379167096f
#define M_SQRT2_F 1.414213562373f
#define M_SQRT1_2_F 0.7071067811865f

#define HALF_RADIX 2
#define HALF_DIG 3
#define HALF_MANT_DIG 11
#define HALF_MIN_10_EXP -4
#define HALF_MAX_10_EXP +4
#define HALF_MIN_EXP -13
#define HALF_MAX_EXP +16
#define HALF_MIN 0x1.0p-14h
#define HALF_MAX 0x1.ffcp15h
#define HALF_EPSILON 0x1.0p-10h
#define M_E_H 2.7182818h
#define M_LOG2E_H 1.4426950h
#define M_LOG10E_H 0.43429448h
#define M_LN2_H 0.69314718h
#define M_LN10_H 2.3025851h
#define M_PI_H 3.1415927h
#define M_PI_2_H 1.5707963h
#define M_PI_4_H 0.78539816h
#define M_1_PI_H 0.31830989h
#define M_2_PI_H 0.63661977h
#define M_2_SQRTPI_H 1.1283792h
#define M_SQRT2_H 1.4142136h
#define M_SQRT1_2_H 0.70710678h

// Without double precision these are floats, as any constant is, and much code counts on having M_PI.
#define HUGE_VAL __builtin_huge_val()
#define M_E 2.71828182845904523536
#define M_LOG2E 1.44269504088896340736
#define M_LOG10E 0.434294481903251827651
#define M_LN2 0.693147180559945309417
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.785398163397448309616
#define M_1_PI 0.318309886183790671538
#define M_2_PI 0.636619772367581343076
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.707106781186547524401

#ifdef cl_khr_fp64
#define DBL_DIG 15
#define DBL_MANT_DIG 53
#define DBL_MIN_10_EXP -307
#define DBL_MAX_10_EXP +308
#define DBL_MIN_EXP -1021
#define DBL_MAX_EXP +1024
#define DBL_MIN 0x1.0p-1022
#define DBL_RADIX 2
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_EPSILON 0x1.0p-52
#endif
