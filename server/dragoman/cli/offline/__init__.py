"""The commands that work on files with no service: training, decoding and making dictionaries.

Each is a thin wrapper around `dragoman.training` or `dragoman.phrase`.
"""
