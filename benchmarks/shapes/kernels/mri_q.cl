typedef struct {
    float kx, ky, kz, magnitude;
} Sample;

/* The Q matrix of MRI reconstruction: a Fourier sum over scattered samples, for each voxel. */
kernel void mri_q(global float2 *q, global const float *x, global const float *y, global const float *z,
                  constant Sample *samples, int count) {
    int voxel = get_global_id(0);
    float px = x[voxel], py = y[voxel], pz = z[voxel];
    float real = 0.0f, imaginary = 0.0f;
    for (int s = 0; s < count; s++) {
        float phase = 2.0f * M_PI_F * (samples[s].kx * px + samples[s].ky * py + samples[s].kz * pz);
        real += samples[s].magnitude * cos(phase);
        imaginary += samples[s].magnitude * sin(phase);
    }
    q[voxel] = (float2)(real, imaginary);
}
