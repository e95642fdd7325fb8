"""Decides which model translates a request.

`live_models.py` knows what the workers announce, `router.py` finds the models for a language pair,
and `plan.py` adds the request's options. Start with `plan.py`.
"""
