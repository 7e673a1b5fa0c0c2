# SEAM: import these from where this file does, and delete it.
# ruff: noqa
from stopgen._criteria.policy import RECENT_RUNS, Account, Evidence

__all__ = ["RECENT_RUNS", "Account", "Evidence"]
