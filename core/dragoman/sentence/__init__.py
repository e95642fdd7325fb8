"""Algorithms on one sentence and its translation, which the gateway and the engines share.

Start with `edits.py`, which keeps offsets true while text changes. `words.py` holds the one rule
for what a word is, and `checks.py` looks for signs that a translation is wrong. The checks
of amounts rest on `notation.py` and `measures.py`, and those of language on `identification.py`.
"""
