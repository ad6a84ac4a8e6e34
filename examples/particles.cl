// A struct by value, with padding, a vector and pointers among its members.
typedef struct {
  float dt;
  float2 gravity;
  global float2* position;
  global float2* velocity;
} World;

kernel void advance(World world) {
  size_t i = get_global_id(0);
  world.velocity[i] += world.dt * world.gravity;
  world.position[i] += world.dt * world.velocity[i];
}
