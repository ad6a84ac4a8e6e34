/* One compare-and-swap step of a bitonic sort. */
kernel void bitonic(global uint *keys, uint distance, uint run) {
    uint i = get_global_id(0);
    uint partner = i ^ distance;
    if (partner > i) {
        uint mine = keys[i], theirs = keys[partner];
        bool ascending = (i & run) == 0;
        if ((mine > theirs) == ascending) {
            keys[i] = theirs;
            keys[partner] = mine;
        }
    }
}
