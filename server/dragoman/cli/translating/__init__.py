"""The commands that send text to the service, and the files that they read and write.

Start with `commands.py`.
"""
