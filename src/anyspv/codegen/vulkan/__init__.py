"""Write a kernel as a Vulkan compute shader. `shader.compile_shader` is the way in."""
