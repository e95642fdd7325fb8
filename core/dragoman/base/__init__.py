"""The basics that every other package uses: errors, languages, request ids and the like.

Start with `languages.py`, which holds the one rule for when two codes are the same language.
"""
