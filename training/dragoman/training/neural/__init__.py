"""Trains the neural translators and the section classifier, with one loop."""
