"""What users store in the service, such as glossaries.

`record_store.py` keeps bytes in Redis or in files, and `replica.py` keeps each gateway's parsed
copy of them. Start with `replica.py`.
"""
