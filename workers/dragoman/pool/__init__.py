"""The worker pool: the job protocol, its queues, the worker loop and the Engine interface."""
