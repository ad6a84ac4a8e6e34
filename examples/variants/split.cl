#pragma OPENCL FP_CONTRACT OFF

/* The top 12 bits of x, so that the product of two such halves is exact. */
static float top_half(float x) {
    float scaled = 4097.0f * x;
    return scaled - (scaled - x);
}

/* Dekker's method, which needs only ordinary arithmetic. */
float product_error(float a, float b, float product) {
    float a_top = top_half(a), a_rest = a - a_top;
    float b_top = top_half(b), b_rest = b - b_top;
    return ((a_top * b_top - product) + a_top * b_rest + a_rest * b_top) + a_rest * b_rest;
}
