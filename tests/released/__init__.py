"""What each release gave its users, and every later one must still give them.

`fixtures/` holds a folder for each release, with what that release itself saved. They are never
rewritten: if a test here fails, change the code. No test compares wording.
"""
