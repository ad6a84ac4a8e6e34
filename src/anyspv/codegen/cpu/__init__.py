"""Machine code for the host, with a work-item in each SIMD lane."""
