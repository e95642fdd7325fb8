"""The gRPC and HTTP ports, and what every call passes through on either of them.

Start with `service.py`, which has a method for each RPC.
"""
