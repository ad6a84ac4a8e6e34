// The colour of clEnqueueFillImage, by the rules for write_image.
#include "transfer.h"

#include <fenv.h>
#include <math.h>
#include <string.h>

enum {
    HALF_SIGN = 0x8000,
    HALF_INFINITY = 0x7C00,
    HALF_NAN = 0x7E00,
    HALF_FRACTION_BITS = 10,
    HALF_LEAST_EXPONENT = -14
};

static double clamped(double value, double low, double high) { return fmin(fmax(value, low), high); }

static cl_long half_of(float value) {
    cl_long sign = signbit(value) ? HALF_SIGN : 0;
    if (!isfinite(value)) return sign | (isnan(value) ? HALF_NAN : HALF_INFINITY);
    int exponent = value != 0 && ilogbf(value) > HALF_LEAST_EXPONENT ? ilogbf(value) : HALF_LEAST_EXPONENT;
    // The leading 1 adds one to the exponent's field, and so does a carry.
    cl_long bits = (cl_long)rint(ldexp(fabsf(value), HALF_FRACTION_BITS - exponent));
    bits += (cl_long)(exponent - HALF_LEAST_EXPONENT) << HALF_FRACTION_BITS;
    return sign | (bits < HALF_INFINITY ? bits : HALF_INFINITY);
}

static float srgb_of(float light) {
    return (float)(light < 0.0031308 ? 12.92 * light : 1.055 * pow(light, 1 / 2.4) - 0.055);
}

static cl_long channel_of(const Format *format, cl_uchar component, const char *given) {
    float real = 0;
    cl_int integer = 0;
    memcpy(&real, given, sizeof real);
    memcpy(&integer, given, sizeof integer);
    double values = ldexp(1, 8 * format->channel_bytes), highest = values / 2 - 1;
    float number = isnan(real) ? 0 : format->is_srgb && component < 3 ? srgb_of(real) : real;
    switch (format->format.image_channel_data_type) {
        case CL_UNORM_INT8:
        case CL_UNORM_INT16: return (cl_long)rint(clamped(number * (float)(values - 1), 0, values - 1));
        case CL_SNORM_INT8:
        case CL_SNORM_INT16: return (cl_long)rint(clamped(number * (float)highest, -highest - 1, highest));
        case CL_SIGNED_INT8:
        case CL_SIGNED_INT16: return (cl_long)clamped(integer, -highest - 1, highest);
        case CL_UNSIGNED_INT8:
        case CL_UNSIGNED_INT16: return (cl_long)clamped((cl_uint)integer, 0, values - 1);
        case CL_HALF_FLOAT: return half_of(real);
        default: return integer;
    }
}

void encode_texel(const Format *format, const void *colour, char *texel) {
    fenv_t hosts;
    fegetenv(&hosts);
    fesetenv(FE_DFL_ENV);
    for (size_t n = 0; n < format->channels; n++) {
        cl_uchar component = format->component[n];
        cl_long bits = channel_of(format, component, (const char *)colour + component * sizeof(float));
        memcpy(texel + n * format->channel_bytes, &bits, format->channel_bytes);
    }
    fesetenv(&hosts);
}
