# SEAM: import these from where this file does, and delete it.
# ruff: noqa
from stopgen._criteria.policy import Decision, frozen_at, no_cap

__all__ = ["Decision", "frozen_at", "no_cap"]
