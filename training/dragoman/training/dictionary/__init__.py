"""Dictionaries of words and phrases from monolingual text, by the method of DynaDict."""
