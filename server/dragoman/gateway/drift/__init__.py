"""Three signals that quality has changed: canaries, people's feedback, and agreement of models.

Start with `canary.py`, the only one that needs no traffic.
"""
