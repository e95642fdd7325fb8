"""Gets Firefox's models from a registry, and keeps them in a folder.

Start with `selection.py`, which decides what a set of languages needs. Only an operator's settings
or command lead here; nothing that a caller sends does.
"""
