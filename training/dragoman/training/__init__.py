"""Offline work: from text to models."""
