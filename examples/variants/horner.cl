#pragma OPENCL FP_CONTRACT OFF

/* Exactly a * b - product, where product is a * b rounded. Each variant defines it in its own way. */
float product_error(float a, float b, float product);

/* A polynomial at each x, as accurate as if computed in twice the precision: the compensated Horner scheme. */
kernel void horner(global float *y, global const float *x, constant float *coefficients, int count) {
    size_t i = get_global_id(0);
    float at = x[i], value = 0.0f, correction = 0.0f;
    for (int k = 0; k < count; k++) {
        float product = value * at;
        float sum = product + coefficients[k];
        float part = sum - product;
        float sum_error = (product - (sum - part)) + (coefficients[k] - part);
        correction = correction * at + (product_error(value, at, product) + sum_error);
        value = sum;
    }
    y[i] = value + correction;
}
