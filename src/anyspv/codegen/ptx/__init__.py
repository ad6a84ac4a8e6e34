"""Kernels as PTX for NVIDIA GPUs, by way of LLVM's NVPTX back end."""
