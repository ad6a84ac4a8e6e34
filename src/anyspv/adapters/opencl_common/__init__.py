"""What the two adapters that reach OpenCL drivers, `opencl` and `ur`, have in common."""
