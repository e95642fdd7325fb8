"""The command line. Each command imports only what it needs, so that `--help` is quick.

Start with `main.py`.
"""
