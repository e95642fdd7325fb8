"""What the engines share to run compiled code: numba's decorators, and the keys of its cache.

Start with `compiling.py`.
"""
