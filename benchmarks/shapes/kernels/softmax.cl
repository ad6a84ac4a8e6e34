/* A work-group for each row, reducing through local memory. */
kernel void softmax(global float *out, global const float *in, int cols, local float *partial) {
    int lid = get_local_id(0), size = get_local_size(0);
    global const float *row = in + get_group_id(0) * cols;
    global float *result = out + get_group_id(0) * cols;

    float most = -INFINITY;
    for (int i = lid; i < cols; i += size) most = fmax(most, row[i]);
    partial[lid] = most;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int stride = size / 2; stride > 0; stride >>= 1) {
        if (lid < stride) partial[lid] = fmax(partial[lid], partial[lid + stride]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    most = partial[0];
    barrier(CLK_LOCAL_MEM_FENCE);

    float sum = 0.0f;
    for (int i = lid; i < cols; i += size) {
        result[i] = exp(row[i] - most);
        sum += result[i];
    }
    partial[lid] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int stride = size / 2; stride > 0; stride >>= 1) {
        if (lid < stride) partial[lid] += partial[lid + stride];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int i = lid; i < cols; i += size) result[i] /= partial[0];
}
