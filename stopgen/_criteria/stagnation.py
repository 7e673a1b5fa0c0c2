# SEAM: import these from where this file does, and delete it.
# ruff: noqa
from stopgen._criteria.own_rule import Stagnation, StopRule

__all__ = ["Stagnation", "StopRule"]
