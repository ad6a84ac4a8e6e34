/* A convolution layer with zero padding. One flat index gives the channel, row and column. */
kernel void conv2d(global float *out, global const float *in, global const float *weights, global const float *bias,
                   int channels_in, int channels_out, int height, int width, int size) {
    int index = get_global_id(0);
    if (index >= channels_out * height * width) return;
    int x = index % width;
    int y = index / width % height;
    int channel = index / (width * height);

    float sum = bias[channel];
    for (int c = 0; c < channels_in; c++)
        for (int ky = 0; ky < size; ky++)
            for (int kx = 0; kx < size; kx++) {
                int sy = y + ky - size / 2, sx = x + kx - size / 2;
                if (sy >= 0 && sy < height && sx >= 0 && sx < width)
                    sum += in[(c * height + sy) * width + sx] * weights[((channel * channels_in + c) * size + ky) * size + kx];
            }
    out[index] = fmax(sum, 0.0f);
}
