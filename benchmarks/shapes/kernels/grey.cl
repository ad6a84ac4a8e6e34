/* Interleaved RGB bytes to luma. */
kernel void grey(global uchar *out, global const uchar *rgb, int width, int height) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height) return;
    int pixel = y * width + x;
    uchar r = rgb[3 * pixel], g = rgb[3 * pixel + 1], b = rgb[3 * pixel + 2];
    out[pixel] = (77 * r + 150 * g + 29 * b + 128) >> 8;
}
