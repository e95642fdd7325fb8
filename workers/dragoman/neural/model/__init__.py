"""The network, apart from any checkpoint or device.

`layers.py` describes it, `ops.py` lists what a back end must supply, and `transformer.py` is the
forward pass. Start with `transformer.py`.
"""
