// with_kernels.py builds each of these alone.

#ifdef SOBEL
#define AT(dx, dy) in[clamp(y + dy, 0, height - 1) * width + clamp(x + dx, 0, width - 1)]
kernel void sobel(global uchar *out, global const uchar *in, int width, int height) {
    int x = get_global_id(0), y = get_global_id(1);
    int across = AT(1, -1) + 2 * AT(1, 0) + AT(1, 1) - AT(-1, -1) - 2 * AT(-1, 0) - AT(-1, 1);
    int down = AT(-1, 1) + 2 * AT(0, 1) + AT(1, 1) - AT(-1, -1) - 2 * AT(0, -1) - AT(1, -1);
    out[y * width + x] = convert_uchar_sat(abs(across) + abs(down));
}
#endif

#ifdef BLEND
kernel void blend(global uchar4 *out, global const uchar4 *top, global const uchar4 *bottom) {
    size_t i = get_global_id(0);
    float4 over = convert_float4(top[i]);
    out[i] = convert_uchar4_sat_rte(mix(convert_float4(bottom[i]), over, over.w * (1.0f / 255)));
}
#endif

#ifdef THRESHOLD
kernel void threshold(global uchar *out, global const uchar *in, uchar level) {
    size_t i = get_global_id(0);
    vstore16(as_uchar16(vload16(i, in) > level), i, out);
}
#endif

#ifdef LOCAL_HISTOGRAM
kernel void local_histogram(global uint *out, global const uchar4 *in, int count) {
    local uint bins[256];
    bins[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_global_id(0); i < count; i += get_global_size(0)) {
        uchar4 four = in[i];
        atomic_inc(bins + four.x), atomic_inc(bins + four.y), atomic_inc(bins + four.z), atomic_inc(bins + four.w);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(out + get_local_id(0), bins[get_local_id(0)]);
}
#endif

#ifdef PRIVATE_HISTOGRAM
kernel void private_histogram(global uint *out, global const uchar *in, int count) {
    uint bins[64] = {0};
    int row = get_global_id(0);
    for (int i = 0; i < count; i++) bins[in[row * count + i] & 63]++;
    for (int i = 0; i < 64; i++) out[row * 64 + i] = bins[i];
}
#endif

#ifdef FLOAT_SCATTER
kernel void float_scatter(volatile global uint *out, global const int *places, global const float *weights) {
    size_t i = get_global_id(0);
    uint seen = out[places[i]], expected;
    do {
        expected = seen;
        seen = atomic_cmpxchg(out + places[i], expected, as_uint(as_float(expected) + weights[i]));
    } while (seen != expected);
}
#endif

#ifdef TILED_BODIES
kernel void tiled_bodies(global float4 *out, global const float4 *bodies, local float4 *tile) {
    float4 own = bodies[get_global_id(0)], pull = 0;
    for (int group = 0; group < get_num_groups(0); group++) {
        tile[get_local_id(0)] = bodies[group * get_local_size(0) + get_local_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int j = 0; j < get_local_size(0); j++) {
            float3 apart = tile[j].xyz - own.xyz;
            float near = native_rsqrt(dot(apart, apart) + 0.01f);
            pull.xyz += apart * (tile[j].w * near * near * near);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[get_global_id(0)] = pull;
}
#endif

#ifdef TRANSFORM
kernel void transform(global float4 *out, global const float4 *points, constant float4 *rows) {
    float4 p = points[get_global_id(0)];
    out[get_global_id(0)] = normalize((float4)(dot(rows[0], p), dot(rows[1], p), dot(rows[2], p), dot(rows[3], p)));
}
#endif

#ifdef FOURIER
kernel void fourier(global float2 *out, global const float *samples, int count) {
    int k = get_global_id(0);
    float2 sum = 0;
    for (int n = 0; n < count; n++) {
        float angle = -2 * M_PI_F * k * n / count;
        sum += samples[n] * (float2)(cos(angle), sin(angle));
    }
    out[k] = sum;
}
#endif

#ifdef COLUMN_SUMS
kernel void column_sums(global float *out, global const float *matrix, global const float *vector, int n) {
    int i = get_global_id(0);
    out[i] = 0;
    for (int j = 0; j < n; j++) out[i] += matrix[j * n + i] * vector[j];
    for (int j = 0; j < n; j++) out[i] += matrix[i * n + j] * vector[j];
}
#endif

#ifdef CHUNK_COUNTS
kernel void chunk_counts(global uint *out, global const int *in, uint chunk, int limit) {
    uint count = 0, start = get_global_id(0) * chunk;
    for (uint i = start; i < start + chunk; i++) count += in[i] < limit;
    out[get_global_id(0)] = count;
}
#endif

#ifdef MERGES
kernel void merges(global int *out, global const int *in, uint run) {
    uint at = get_global_id(0) * 2 * run, left = at, middle = at + run, right = middle, end = middle + run;
    while (left < middle && right < end) out[at++] = in[right] < in[left] ? in[right++] : in[left++];
    while (left < middle) out[at++] = in[left++];
    while (right < end) out[at++] = in[right++];
}
#endif
