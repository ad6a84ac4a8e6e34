// Each access to one type of image. IMAGE names the type, and AT picks its coordinate from a vector of four.
#ifdef DEPTH
#define TEXEL(v) v.x
#define EACH(kernels) kernels(f, float4)
#else
#define TEXEL(v) v
#define EACH(kernels) kernels(f, float4) kernels(i, int4) kernels(ui, uint4)
#endif
#define ITEM get_global_id(0)

#define SAMPLED(suffix, T)                                                                              \
  kernel void sample_##suffix(global T* out, read_only IMAGE image, sampler_t sampler, global float4* at) { \
    out[ITEM] = read_image##suffix(image, sampler, at[ITEM].AT);                                        \
  }                                                                                                     \
  kernel void index_##suffix(global T* out, read_only IMAGE image, sampler_t sampler, global int4* at) { \
    out[ITEM] = read_image##suffix(image, sampler, at[ITEM].AT);                                        \
  }

#define UNSAMPLED(suffix, T)                                                        \
  kernel void read_##suffix(global T* out, read_only IMAGE image, global int4* at) { \
    out[ITEM] = read_image##suffix(image, at[ITEM].AT);                             \
  }                                                                                 \
  kernel void write_##suffix(write_only IMAGE image, global int4* at, global T* in) { \
    write_image##suffix(image, at[ITEM].AT, TEXEL(in[ITEM]));                       \
  }

#ifndef BUFFER
EACH(SAMPLED)
#endif
EACH(UNSAMPLED)

kernel void query(global int* out, read_only IMAGE image) {
  out[0] = get_image_channel_order(image);
  out[1] = get_image_channel_data_type(image);
  out[2] = get_image_width(image);
#if DIMENSIONS > 1
  out[3] = get_image_height(image) == get_image_dim(image).y ? get_image_height(image) : -1;
#endif
#if DIMENSIONS > 2
  out[4] = get_image_depth(image) == get_image_dim(image).z ? get_image_depth(image) : -1;
#endif
#ifdef ARRAYED
  out[2 + DIMENSIONS] = get_image_array_size(image);
#endif
}
