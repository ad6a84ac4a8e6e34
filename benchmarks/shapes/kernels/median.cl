/* A 3 by 3 median filter, by insertion sort in a private array. */
kernel void median(global float *out, global const float *in, int width, int height) {
    int x = get_global_id(0), y = get_global_id(1);
    float window[9];
    int count = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            window[count++] = in[clamp(y + dy, 0, height - 1) * width + clamp(x + dx, 0, width - 1)];

    for (int i = 1; i < 9; i++) {
        float value = window[i];
        int j = i;
        while (j > 0 && window[j - 1] > value) {
            window[j] = window[j - 1];
            j--;
        }
        window[j] = value;
    }
    out[y * width + x] = window[4];
}
