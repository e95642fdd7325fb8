"""The worker: it takes jobs from the queues and steps them through an engine.

Start with `engine.py`, the interface that every engine implements, and then read `loop.py`.
"""
