"""The user's own rule: applied as it is, and audited."""

from dataclasses import dataclass, is_dataclass
from typing import Any

import numpy as np

from stopgen import _checks
from stopgen._criteria.decision import Decision
from stopgen._criteria.evidence import Account, Evidence
from stopgen._criteria.goals.base import Policy, coin
from stopgen._criteria.goals.keep import Keep
from stopgen._criteria.orders import Lookout, Orders, Rule
from stopgen._criteria.stagnation import Stagnation, StopRule
from stopgen._criteria.terms import Terms
from stopgen._curves.curve import Curve, Direction
from stopgen._units import Unit

# Only audit runs can tell what this rule loses, so many early runs are audit runs: the chance
# starts at 1, is a half after this many runs, and falls no lower than the least rate.
_HALVING_RUNS, _LEAST_AUDIT_RATE = 4, 0.1


class OwnRule(Keep):
    """Stops runs where the user's rule says, and lets some go on to measure what that loses.

    `rule` is None for whoever only looks at a store, which holds the rule's name alone.
    """

    reads_curves = True

    def __init__(self, terms: Terms, name: str, rule: StopRule | None) -> None:
        super().__init__(terms)
        self._name, self._rule = name, None if rule is None else Applied(rule)

    def aim(self) -> str:
        return f"your rule {self._name}"

    def policy(self, evidence: Evidence, account: Account, planned_runs: int | None) -> Policy:
        reason = f"by your rule {self._name}, which promises no ε"
        decision = Decision(self.terms.horizon, None, reason)

        def orders(account: Account, phase: float) -> Orders:
            rate = max(_HALVING_RUNS / (_HALVING_RUNS + account.runs), _LEAST_AUDIT_RATE)
            audit = coin(account, phase) < rate
            return Orders(decision.cap, reason, self._rule, audit, rate, stop_rule=self._name)

        return Policy(decision, orders)

    def restored_rule(self, stored: Any) -> Rule | None:
        return self._rule if stored == self._name else None


@dataclass(frozen=True)
class Applied:
    """A user's rule in the form that runs are handed."""

    rule: StopRule

    def lookout(self, direction: Direction, unit: Unit) -> Lookout:
        return _WholeCurve(self.rule, direction, unit).reason_to_stop

    def to_json(self) -> str:
        return name_of(self.rule)


class _WholeCurve:
    """Shows a user's rule every report of one run, at a cost that does not grow with them."""

    def __init__(self, rule: StopRule, direction: Direction, unit: Unit) -> None:
        self._rule, self._direction, self._unit = rule, direction, unit
        self._generations, self._values = np.zeros(64, np.int64), np.zeros((2, 64))
        self._size = 0

    def reason_to_stop(self, generation: int, best: float, median: float) -> str | None:
        if self._size == len(self._generations):
            self._generations, self._values = (
                np.tile(self._generations, 2),
                np.tile(self._values, 2),
            )
        self._generations[self._size], self._values[:, self._size] = generation, (best, median)
        self._size = size = self._size + 1
        bests, medians = self._values[:, :size]
        positions = self._unit.shown(self._generations[:size])
        answer = self._rule.should_stop(
            Curve(positions, bests, medians, self._direction, unit=self._unit)
        )
        if isinstance(answer, str):
            return answer[:500] or None
        stops = answer is not None and _checks.flag("the result of should_stop", answer)
        return f"your rule said so, at {best:.6g}" if stops else None


def name_of(rule: StopRule) -> str:
    """The same in every process, so that workers share one account."""
    if isinstance(rule, Stagnation):
        return f"Stagnation({rule.patience}{f', {rule.tolerance:g}' if rule.tolerance else ''})"
    text = repr(rule)
    return text[:200] if is_dataclass(rule) and " at 0x" not in text else type(rule).__name__
