"""What the engines share to run compiled code: numba's decorators, and the folder of its cache.

Start with `compiling.py`.
"""
