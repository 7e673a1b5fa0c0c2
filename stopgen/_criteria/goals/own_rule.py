# SEAM: import these from where this file does, and delete it.
# ruff: noqa
from stopgen._criteria.own_rule import OwnRule as Applied, name_of

__all__ = ["Applied", "name_of"]
