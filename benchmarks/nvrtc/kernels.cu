// The kernels of ../yardstick/kernels in CUDA C, line for line. A local argument is dynamic shared memory.
#define KERNEL extern "C" __global__ void
#define ID(axis) (blockIdx.axis * blockDim.axis + threadIdx.axis)
#define WIDE_ID ((size_t)blockIdx.x * blockDim.x + threadIdx.x)

__device__ int clamp(int x, int low, int high) { return min(max(x, low), high); }
__device__ float normal_cdf(float d) { return 0.5f * erfcf(-d * 0.70710678f); }

KERNEL blur(float *out, const float *in, const float *weights, int width, int height, int radius) {
    int x = ID(x), y = ID(y), w = 0;
    float sum = 0.0f;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++)
            sum += weights[w++] * in[clamp(y + dy, 0, height - 1) * width + clamp(x + dx, 0, width - 1)];
    out[y * width + x] = sum;
}

KERNEL histogram(unsigned *bins, const unsigned char *data, unsigned n) {
    __shared__ unsigned counts[256];
    size_t lid = threadIdx.x;
    counts[lid] = 0;
    __syncthreads();
    for (unsigned i = ID(x); i < n; i += gridDim.x * blockDim.x) atomicAdd(&counts[data[i]], 1);
    __syncthreads();
    atomicAdd(&bins[lid], counts[lid]);
}

// These intrinsics are never fused, as with FP_CONTRACT OFF.
KERNEL mandelbrot(int *out, int width, float step, int limit) {
    int px = ID(x), py = ID(y);
    float cr = __fmul_rn(px, step) - 2.0f, ci = __fmul_rn(py, step) - 1.25f, r = 0.0f, i = 0.0f;
    int n = 0;
    while (n < limit && __fmul_rn(r, r) + __fmul_rn(i, i) < 4.0f) {
        float next = __fmul_rn(r, r) - __fmul_rn(i, i) + cr;
        i = __fmul_rn(2.0f * r, i) + ci;
        r = next;
        n++;
    }
    out[py * width + px] = n;
}

KERNEL matmul(float *c, const float *a, const float *b, int n) {
    int col = ID(x), row = ID(y);
    float sum = 0.0f;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + col];
    c[row * n + col] = sum;
}

#define TILE 16
KERNEL matmul_tiled(float *c, const float *a, const float *b, int n) {
    __shared__ float ta[TILE][TILE], tb[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int col = ID(x), row = ID(y);
    float sum = 0.0f;
    for (int t = 0; t < n; t += TILE) {
        ta[y][x] = a[row * n + t + x];
        tb[y][x] = b[(t + y) * n + col];
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += ta[y][k] * tb[k][x];
        __syncthreads();
    }
    c[row * n + col] = sum;
}

KERNEL mix_hash(unsigned *out, unsigned seed, int rounds) {
    unsigned a = ID(x), b = seed;
    for (int r = 0; r < rounds; r++) {
        unsigned high = __umulhi(a, 0x9E3779B1u), mixed = a * 0x9E3779B1u ^ b;
        a = __funnelshift_l(mixed, mixed, 13) + r;
        b = high ^ (b >> 3);
    }
    out[WIDE_ID] = a ^ b;
}

KERNEL nbody(float4 *accel, const float4 *body, int n, float softening) {
    size_t i = WIDE_ID;
    float4 p = body[i], a = {0.0f, 0.0f, 0.0f, 0.0f};
    for (int j = 0; j < n; j++) {
        float4 other = body[j];
        float dx = other.x - p.x, dy = other.y - p.y, dz = other.z - p.z;
        float inv = rsqrtf(dx * dx + dy * dy + dz * dz + softening), pull = other.w * inv * inv * inv;
        a.x += dx * pull, a.y += dy * pull, a.z += dz * pull;
    }
    accel[i] = a;
}

KERNEL option_price(float *call, const float *spot, const float *strike, const float *years, float rate, float vol) {
    size_t i = WIDE_ID;
    float s = spot[i], k = strike[i], t = years[i];
    float spread = vol * sqrtf(t);
    float d1 = (logf(s / k) + (rate + 0.5f * vol * vol) * t) / spread;
    call[i] = s * normal_cdf(d1) - k * expf(-rate * t) * normal_cdf(d1 - spread);
}

KERNEL reduce(float *sums, const float *x) {
    extern __shared__ float partial[];
    size_t lid = threadIdx.x;
    partial[lid] = x[WIDE_ID];
    __syncthreads();
    for (size_t step = blockDim.x / 2; step > 0; step /= 2) {
        if (lid < step) partial[lid] += partial[lid + step];
        __syncthreads();
    }
    if (lid == 0) sums[blockIdx.x] = partial[0];
}

KERNEL saxpy(float *y, const float *x, float a, int n) {
    int i = ID(x);
    if (i < n) y[i] = a * x[i] + y[i];
}

KERNEL scan(int *out, const int *in) {
    extern __shared__ int scratch[];
    int lid = threadIdx.x, size = blockDim.x;
    scratch[lid] = in[WIDE_ID];
    __syncthreads();
    for (int offset = 1; offset < size; offset *= 2) {
        int left = lid >= offset ? scratch[lid - offset] : 0;
        __syncthreads();
        scratch[lid] += left;
        __syncthreads();
    }
    out[WIDE_ID] = scratch[lid];
}

KERNEL spmv(double *y, const int *starts, const int *cols, const double *values, const double *x) {
    size_t row = WIDE_ID;
    double sum = 0.0;
    for (int j = starts[row]; j < starts[row + 1]; j++) sum += values[j] * x[cols[j]];
    y[row] = sum;
}
