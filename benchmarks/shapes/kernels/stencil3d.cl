#define AT(x, y, z) ((x) + nx * ((y) + ny * (z)))

/* One Jacobi step of a 7-point stencil. The boundary is left as it is. */
kernel void stencil3d(global float *next, global const float *now, float centre, float side, int nx, int ny, int nz) {
    int x = get_global_id(0) + 1;
    int y = get_global_id(1) + 1;
    int z = get_global_id(2) + 1;
    if (x < nx - 1 && y < ny - 1 && z < nz - 1) {
        float around = now[AT(x - 1, y, z)] + now[AT(x + 1, y, z)] + now[AT(x, y - 1, z)] + now[AT(x, y + 1, z)]
                     + now[AT(x, y, z - 1)] + now[AT(x, y, z + 1)];
        next[AT(x, y, z)] = centre * now[AT(x, y, z)] + side * around;
    }
}
