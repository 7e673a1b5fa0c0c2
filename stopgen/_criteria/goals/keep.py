# SEAM: import these from where this file does, and delete it.
# ruff: noqa
from stopgen._criteria.criterion import stated_epsilon

__all__ = ["stated_epsilon"]
