"""The cache of translated sentences, in this process and in Redis. Start with `sentences.py`."""
