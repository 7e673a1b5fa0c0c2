"""The goals, one class and one file each."""

from stopgen._criteria.goals.base import Goal
from stopgen._criteria.goals.best import Best
from stopgen._criteria.goals.keep import Keep
from stopgen._criteria.goals.keep_by_curves import KeepByCurves
from stopgen._criteria.goals.own_rule import OwnRule
from stopgen._criteria.goals.restart import Restart
from stopgen._criteria.goals.restart_by_curves import RestartByCurves
from stopgen._criteria.stagnation import StopRule
from stopgen._criteria.terms import GoalName, Method, Terms

__all__ = ["Goal", "goal_for", "goal_with", "has_target", "method_for"]

_BY_CAP: dict[GoalName, type[Goal]] = {"keep": Keep, "restart": Restart}
_BY_CURVES: dict[GoalName, type[Goal]] = {
    "keep": KeepByCurves,
    "restart": RestartByCurves,
    "best": Best,
}


def has_target(goal: GoalName) -> bool:
    """Whether the goal is about successes. If not, it is about the runs' final fitness."""
    return _BY_CURVES[goal].has_target


def goal_with(target: bool) -> GoalName:
    """The default goal for runs with a target, or for those without one."""
    return next(goal for goal in _BY_CURVES if has_target(goal) == target)


def method_for(goal: GoalName, method: Method) -> Method:
    """The method given. A goal that no cap can serve takes "curves" in place of the default."""
    if goal in _BY_CAP:
        return method
    if method not in (Terms.method, "curves"):
        raise ValueError(f"goal={goal!r} stops runs by their curves: leave out method={method!r}")
    return "curves"


def goal_for(terms: Terms, rule_name: str | None = None, rule: StopRule | None = None) -> Goal:
    """The goal that these terms ask for, unless the user has a rule of their own."""
    if rule_name is not None:
        return OwnRule(terms, rule_name, rule)
    return (_BY_CURVES if terms.method == "curves" else _BY_CAP)[terms.goal](terms)
