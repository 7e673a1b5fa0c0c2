# SEAM: import these from where this file does, and delete it.
# ruff: noqa
from stopgen._criteria.criterion import (
    GOAL_NAMES,
    METHODS,
    GoalName,
    Method,
    StoppingCriterion as Terms,
    unit_of,
)

__all__ = ["GOAL_NAMES", "METHODS", "GoalName", "Method", "Terms", "unit_of"]
