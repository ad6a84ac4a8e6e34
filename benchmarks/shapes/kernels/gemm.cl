/* c = alpha a b + beta c, accumulating in global memory. */
kernel void gemm(global float *c, global const float *a, global const float *b, float alpha, float beta,
                 int m, int n, int depth) {
    int j = get_global_id(0);
    int i = get_global_id(1);
    if (i < m && j < n) {
        c[i * n + j] *= beta;
        for (int k = 0; k < depth; k++)
            c[i * n + j] += alpha * a[i * depth + k] * b[k * n + j];
    }
}
