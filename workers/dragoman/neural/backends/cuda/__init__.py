"""The back end for CUDA cards: Triton kernels, replayed as graphs."""
