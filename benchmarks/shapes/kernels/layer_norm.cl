/* A work-group for each row, reducing with the built-in collectives. */
kernel void layer_norm(global float *out, global const float *in, global const float *gain, global const float *bias,
                       int cols, float epsilon) {
    int lid = get_local_id(0), size = get_local_size(0);
    int start = get_group_id(0) * cols;

    float sum = 0.0f;
    for (int i = lid; i < cols; i += size) sum += in[start + i];
    float mean = work_group_reduce_add(sum) / cols;

    float squares = 0.0f;
    for (int i = lid; i < cols; i += size) {
        float gap = in[start + i] - mean;
        squares += gap * gap;
    }
    float scale = rsqrt(work_group_reduce_add(squares) / cols + epsilon);

    for (int i = lid; i < cols; i += size)
        out[start + i] = (in[start + i] - mean) * scale * gain[i] + bias[i];
}
