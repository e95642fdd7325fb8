"""How gateways hand sentences to workers: the job protocol, and the queues that carry it.

Start with `queue.py`, the interface that the in-process queue and the Redis one both implement.
"""
