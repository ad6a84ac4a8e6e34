/* The cheapest path down several rows of a grid. Groups overlap, as each row spoils one more cell at either end. */
kernel void pathfinder(global int *result, global const int *start, global const int *wall, int cols, int rows,
                       local int *previous) {
    int size = get_local_size(0), tx = get_local_id(0);
    int col = get_group_id(0) * (size - 2 * rows) - rows + tx;
    bool inside = col >= 0 && col < cols;
    int west = col > 0 && tx > 0 ? tx - 1 : tx;
    int east = col < cols - 1 && tx < size - 1 ? tx + 1 : tx;

    if (inside) previous[tx] = start[col];
    barrier(CLK_LOCAL_MEM_FENCE);

    int cost = 0;
    bool computed = false;
    for (int row = 0; row < rows; row++) {
        computed = inside && tx > row && tx < size - 1 - row;
        if (computed)
            cost = min(min(previous[west], previous[tx]), previous[east]) + wall[row * cols + col];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (computed) previous[tx] = cost;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (computed) result[col] = cost;
}
