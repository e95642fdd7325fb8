"""The implementations of `Ops`: int8 kernels for CPUs, graphs for CUDA, and plain torch.

Start with `torch_ops.py`, the plainest. `devices.py` chooses among them.
"""
