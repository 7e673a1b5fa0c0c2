"""Runs of other programs, which stopgen starts, reads and stops."""
