"""Neural translation, with Dragoman's own inference code.

Start with `engine.py`. A model is read by `loading`, described and run by `model` on one of the
`backends`, searched by `search`, and asked for one sentence at a time by `sentence`.
"""
