"""The gateway, which callers talk to.

A call passes through `api`, `translate`, `routing`, `cache` and `dispatch`, in that order. Start
with `app.py`, which builds each part and hands it the others that it needs.
"""
