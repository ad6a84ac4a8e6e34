/* The tanh form of GELU, in a grid-stride loop. */
kernel void gelu(global float *out, global const float *in, int n) {
    for (int i = get_global_id(0); i < n; i += get_global_size(0)) {
        float x = in[i];
        out[i] = 0.5f * x * (1.0f + tanh(0.7978845608f * (x + 0.044715f * x * x * x)));
    }
}
