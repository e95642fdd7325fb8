"""Turns texts, queries and sections into sentences, and their translations into results.

Start with `texts.py`; queries and sections build on it.
"""
