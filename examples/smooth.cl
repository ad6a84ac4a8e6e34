// The mean of each pixel's 3x3 neighbourhood. At the image's edge the nearest pixel stands in.
kernel void smooth(global float* out, global const float* image) {
  int column = get_global_id(0), row = get_global_id(1);
  int width = get_global_size(0), height = get_global_size(1);
  float sum = 0;
  for (int dy = -1; dy <= 1; dy++)
    for (int dx = -1; dx <= 1; dx++)
      sum += image[clamp(row + dy, 0, height - 1) * width + clamp(column + dx, 0, width - 1)];
  out[row * width + column] = sum / 9;
}
