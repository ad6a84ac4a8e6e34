/* One instruction on a device with fused multiply-add, and a slow library call on any other. */
float product_error(float a, float b, float product) {
    return fma(a, b, -product);
}
