"""The int8 back end for CPUs: numba kernels, recorded once and replayed without the GIL."""
