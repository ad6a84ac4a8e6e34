/* c += alpha a a', accumulating in global memory. Neighbouring work-items read different rows of a. */
kernel void syrk(global float *c, global const float *a, float alpha, int n, int depth) {
    int j = get_global_id(0);
    int i = get_global_id(1);
    if (i < n && j < n)
        for (int k = 0; k < depth; k++)
            c[i * n + j] += alpha * a[i * depth + k] * a[j * depth + k];
}
