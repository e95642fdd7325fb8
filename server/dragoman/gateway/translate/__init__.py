"""Turns texts, queries and sections into sentences, and their translations into results.

Start with `texts.py`; queries and sections build on it. `large_requests.py` feeds it a large
request in pieces, once `budget.py` has found room for it.
"""
