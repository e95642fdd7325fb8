"""Beam search with continuous batching over a KV cache.

Start with `scheduler.py`, whose step is a prefill of new sentences and one decoding pass.
"""
