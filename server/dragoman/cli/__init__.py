"""The command line, which puts the parts together. Each command imports only what it needs."""
