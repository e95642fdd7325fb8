"""Gives freed memory back to the system."""

import ctypes


def return_freed_memory() -> None:
    """glibc keeps small freed blocks until it is told, and they count as the process's memory."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
