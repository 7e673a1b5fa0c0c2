# SEAM: import these from where this file does, and delete it.
# ruff: noqa
from stopgen._criteria.goal import goal_for as Best

__all__ = ["Best"]
