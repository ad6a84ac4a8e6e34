/* y = a x, a work-item for each row. */
kernel void gemv(global float *y, global const float *a, global const float *x, int rows, int cols) {
    int row = get_global_id(0);
    if (row >= rows) return;
    float sum = 0.0f;
    for (int col = 0; col < cols; col++)
        sum += a[row * cols + col] * x[col];
    y[row] = sum;
}
