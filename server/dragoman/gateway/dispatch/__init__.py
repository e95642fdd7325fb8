"""Gets sentences translated, from the cache or else by a worker.

Start with `resolver.py`. It uses `dispatcher.py` for single flight and the queues, `hedging.py`
when a fallback model may answer, and `backfill.py` to repair the cache afterwards. Callers share
the workers by `fair_queue.py`, and the event loop by `turns.py`.
"""
