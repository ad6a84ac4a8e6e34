typedef struct {
    int first_edge;
    int edge_count;
} Node;

/* Expand one level of a breadth-first search. */
kernel void bfs(global int *cost, global const Node *nodes, global const int *edges, global const char *frontier,
                global const char *visited, global char *next_frontier, int count) {
    int node = get_global_id(0);
    if (node < count && frontier[node]) {
        for (int e = nodes[node].first_edge; e < nodes[node].first_edge + nodes[node].edge_count; e++) {
            int other = edges[e];
            if (!visited[other]) {
                cost[other] = cost[node] + 1;
                next_frontier[other] = 1;
            }
        }
    }
}
