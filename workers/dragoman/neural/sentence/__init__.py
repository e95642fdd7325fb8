"""One sentence's way from text to checked translation: prompts, retries and alignment.

Start with `translation.py`. `focus.py` tells invented text by the attention that it paid.
"""
