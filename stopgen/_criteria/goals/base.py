# SEAM: import these from where this file does, and delete it.
# ruff: noqa
from stopgen._criteria.goal import Calibration as Standing

__all__ = ["Standing"]
