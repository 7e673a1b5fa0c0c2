# SEAM: import these from where this file does, and delete it.
# ruff: noqa
from stopgen._runs.recasting import amounts_of, can_recount, recount

__all__ = ["amounts_of", "can_recount", "recount"]
