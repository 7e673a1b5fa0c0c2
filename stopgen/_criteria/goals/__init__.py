# SEAM: import these from where this file does, and delete it.
# ruff: noqa
from stopgen._criteria.criterion import goal_with, has_target
from stopgen._criteria.goal import Goal, goal_for

__all__ = ["goal_with", "has_target", "Goal", "goal_for"]
