"""Reading and writing users' files: lines, tables, JSON Lines and TOML, and atomic writes.

Start with `lines.py`, through which every text file is read.
"""
