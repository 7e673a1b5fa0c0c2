# SEAM: import these from where this file does, and delete it.
# ruff: noqa
from stopgen._criteria.policy import Orders

__all__ = ["Orders"]
