#define TILE 16

/* One step of heat flow on a chip, from a tile of temperatures with a halo of one cell. */
kernel void hotspot(global float *result, global const float *temperature, global const float *power,
                    int rows, int cols, float step, float rx, float ry, float rz) {
    local float tile[TILE + 2][TILE + 2];
    int tx = get_local_id(0), ty = get_local_id(1);
    int col = get_group_id(0) * TILE + tx;
    int row = get_group_id(1) * TILE + ty;
    int index = row * cols + col;

    tile[ty + 1][tx + 1] = temperature[index];
    if (tx == 0) tile[ty + 1][0] = temperature[col > 0 ? index - 1 : index];
    if (tx == TILE - 1) tile[ty + 1][TILE + 1] = temperature[col < cols - 1 ? index + 1 : index];
    if (ty == 0) tile[0][tx + 1] = temperature[row > 0 ? index - cols : index];
    if (ty == TILE - 1) tile[TILE + 1][tx + 1] = temperature[row < rows - 1 ? index + cols : index];
    barrier(CLK_LOCAL_MEM_FENCE);

    float here = tile[ty + 1][tx + 1];
    float across = (tile[ty + 1][tx] + tile[ty + 1][tx + 2] - 2.0f * here) / rx;
    float down = (tile[ty][tx + 1] + tile[ty + 2][tx + 1] - 2.0f * here) / ry;
    result[index] = here + step * (power[index] + across + down + (80.0f - here) / rz);
}
