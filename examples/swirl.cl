// Twist a picture around its centre, most strongly there. The sampler says what lies between and beyond its texels.
kernel void swirl(write_only image2d_t out, read_only image2d_t in, sampler_t sampler, float turns) {
  int2 at = (int2)(get_global_id(0), get_global_id(1));
  float2 from = (convert_float2(at) + 0.5f) / convert_float2(get_image_dim(out)) - 0.5f;
  float angle = 2 * M_PI_F * turns * exp(-12 * dot(from, from));
  float2 turned = cos(angle) * from + sin(angle) * (float2)(-from.y, from.x);
  write_imagef(out, at, read_imagef(in, sampler, turned + 0.5f));
}
