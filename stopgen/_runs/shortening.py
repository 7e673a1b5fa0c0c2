# SEAM: import these from where this file does, and delete it.
# ruff: noqa
from stopgen._runs.recasting import at_their_ends

__all__ = ["at_their_ends"]
