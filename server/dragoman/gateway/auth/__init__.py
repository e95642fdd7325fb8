"""Who may call, and how much: tokens, tenants, TLS and rate limits. Start with `tokens.py`."""
