# SEAM: import these from where this file does, and delete it.
# ruff: noqa
from stopgen._curves.recorder import marks

__all__ = ["marks"]
