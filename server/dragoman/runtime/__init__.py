"""Puts gateways and workers together and runs them, as processes or inside another program.

Start with `processes.py`. `engines.py` is the registry of engines, and the only place where the
service learns which kinds there are.
"""
