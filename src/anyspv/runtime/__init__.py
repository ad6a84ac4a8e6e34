"""Devices, programs, kernels and arrays, written once for all adapters."""
