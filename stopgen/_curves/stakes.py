# SEAM: import these from where this file does, and delete it.
# ruff: noqa
from stopgen._curves.wanted import top_count

__all__ = ["top_count"]
