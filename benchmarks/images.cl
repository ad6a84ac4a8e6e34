// Built for each format: CHANNELS is 1 or 4, and BYTES is defined if a channel is a normalised byte.
#if CHANNELS == 1
typedef float pixel;
#define COLOUR(texel) (texel).x
#else
typedef float4 pixel;
#define COLOUR(texel) (texel)
#endif

#ifdef BYTES
typedef uchar4 stored;
#define LOAD(value) (convert_float4(value) * (1.0f / 255))
#define STORE(value) convert_uchar4_sat_rte((value) * 255)
#else
typedef pixel stored;
#define LOAD(value) (value)
#define STORE(value) (value)
#endif

constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
constant sampler_t linear = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_LINEAR;

#define WEIGHT(dx, dy) ((2 - abs(dx)) * (2 - abs(dy)) / 16.0f)

kernel void filter(write_only image2d_t out, read_only image2d_t in) {
  int x = get_global_id(0), y = get_global_id(1);
  pixel sum = 0;
  for (int dy = -1; dy <= 1; dy++)
    for (int dx = -1; dx <= 1; dx++)
      sum += WEIGHT(dx, dy) * COLOUR(read_imagef(in, nearest, (int2)(x + dx, y + dy)));
  write_imagef(out, (int2)(x, y), (float4)(sum));
}

kernel void filter_buffers(global stored* out, global const stored* in) {
  int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0), height = get_global_size(1);
  pixel sum = 0;
  for (int dy = -1; dy <= 1; dy++)
    for (int dx = -1; dx <= 1; dx++)
      sum += WEIGHT(dx, dy) * LOAD(in[clamp(y + dy, 0, height - 1) * width + clamp(x + dx, 0, width - 1)]);
  out[y * width + x] = STORE(sum);
}

kernel void rotate_image(write_only image2d_t out, read_only image2d_t in, float cosine, float sine) {
  int2 at = (int2)(get_global_id(0), get_global_id(1));
  float2 centre = 0.5f * convert_float2(get_image_dim(in)), from = convert_float2(at) + 0.5f - centre;
  float2 turned = (float2)(cosine * from.x - sine * from.y, sine * from.x + cosine * from.y);
  write_imagef(out, at, read_imagef(in, linear, turned + centre));
}
