"""The Python half of the OpenCL platform: a process that compiles for native/opencl, and what the platform claims."""
