"""What a release gave its users, and every later one must still give them.

`make_fixtures.py` saved pickles, tables and figures with the release itself. They are never
rewritten: if a test here fails, change the code. The tests use public names only.
"""
