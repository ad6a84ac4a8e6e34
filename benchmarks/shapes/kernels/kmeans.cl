/* Give each point its nearest centre. Points are stored one feature after another. */
kernel void kmeans(global int *membership, global const float *points, global const float *centres,
                   int count, int clusters, int features) {
    unsigned point = get_global_id(0);
    if (point >= count) return;
    int nearest = 0;
    float least = FLT_MAX;
    for (int c = 0; c < clusters; c++) {
        float distance = 0.0f;
        for (int f = 0; f < features; f++) {
            float gap = points[f * count + point] - centres[c * features + f];
            distance += gap * gap;
        }
        if (distance < least) {
            least = distance;
            nearest = c;
        }
    }
    membership[point] = nearest;
}
