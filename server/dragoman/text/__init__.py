"""Text as callers send it, taken apart for translation and put back together.

Start with `layout.py`, which does so for plain text. `html_blocks.py` and `markdown.py` read their
formats into the tokens of `inline_runs.py`; `markup.py` makes blocks of plain text from those, and
`markup_output.py` puts the tags back.
"""
