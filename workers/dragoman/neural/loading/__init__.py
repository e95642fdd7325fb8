"""Finds a model's files, and reads them into layers, a tokenizer and prompts.

Start with `families/family.py`, which says what every kind of checkpoint must provide.
"""
