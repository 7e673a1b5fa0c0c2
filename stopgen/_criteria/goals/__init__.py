"""The goals, one class and one file each."""

from stopgen._criteria.goals.base import Goal
from stopgen._criteria.goals.keep import Keep
from stopgen._criteria.goals.restart import Restart
from stopgen._criteria.terms import GoalName, Terms

__all__ = ["Goal", "goal_for"]

_GOALS: dict[GoalName, type[Goal]] = {"keep": Keep, "restart": Restart}


def goal_for(terms: Terms) -> Goal:
    return _GOALS[terms.goal](terms)
