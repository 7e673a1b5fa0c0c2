"""A campaign's goal, composed of three parts that know each other only by their interfaces.

- `WhatMatters`: `Successes` or `BestResults`.
- `StopCost`, what a stop may cost: `WithinEpsilon` or `Restarts`.
- `Decider`, what decides a stop: `ByCap`, `ByCurves`, `ByEarlierRuns` or `ByOwnRule`.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, Protocol

from stopgen._criteria.criterion import StoppingCriterion, has_target, stop_cost, unit_of
from stopgen._criteria.curve_rule import CurveRule
from stopgen._criteria.own_rule import OwnRule, StopRule
from stopgen._criteria.policy import Account, Decision, Evidence, Orders, Policy, Rule, StopCost
from stopgen._criteria.search_rule import EarlierRuns, SearchRule
from stopgen._curves.past_run import History
from stopgen._curves.wanted import BestResults, Examples, Successes, WhatMatters, latest_change
from stopgen._errors import NotEnoughDataError
from stopgen._statistics.estimates import Estimates

# A policy is refitted once the runs or the evidence have grown by this share.
_STALE_GROWTH = 1 / 24

# One that reads curves serves this many runs at most, so that it follows a changing problem.
_CURVE_LIFETIME = 50

# Only audit runs can tell what a user's rule loses, so many early runs are audit runs: the chance
# starts at 1, is a half after this many runs, and falls no lower than the least rate.
_HALVING_RUNS, _LEAST_AUDIT_RATE = 4, 0.1


class Calibration(NamedTuple):
    """The tolerance in force, and whether audit runs have lately shown that the problem changed."""

    tolerance: float | None = None
    has_changed: bool = False


class Goal:
    """What a campaign's stops are for. It keeps no state, so any worker can make it afresh.

    A search restarts runs by their curves, and makes do without a target or without a fitness.
    """

    def __init__(
        self, terms: StoppingCriterion, matters: WhatMatters, cost: StopCost, decider: "Decider"
    ) -> None:
        self.terms, self.unit = terms, unit_of(terms)
        self.matters, self.cost, self.decider = matters, cost, decider
        self.has_target = matters.has_target
        self.keeps_epsilon = cost.keeps_epsilon
        self.reads_curves = decider.reads_curves
        self.is_search = self.reads_curves and not cost.keeps_epsilon
        self.needs_fitness = self.reads_curves and not self.is_search
        self.needs_target = self.has_target and not self.is_search

    def aim(self) -> str:
        """The goal in a few words, for a title."""
        return self.decider.aim(self)

    def policy(self, evidence: Evidence, account: Account, planned_runs: int | None) -> Policy:
        """How to stop the next runs, in view of what the earlier ones showed and were handed."""
        return self.decider.policy(self, evidence, account, planned_runs)

    def restored_rule(self, stored: Any) -> Rule | None:
        """The rule of a run that resumes, from that rule's `to_json`."""
        return self.decider.restored_rule(stored)

    def cap_to_freeze(self, estimates: Estimates) -> int:
        """The cap for all later runs, or `NotEnoughDataError` if the runs support none."""
        if not self.has_target:
            raise NotEnoughDataError(
                "there is no target to choose a cap by: give one, as in freeze(80)"
            )
        return self.cost.cap_to_freeze(estimates)

    def examples(self, evidence: Evidence) -> Examples:
        """The runs to learn a rule from. Only rules within ε can tell that the problem changed."""
        runs, horizon = list(evidence.recent.values()), self.terms.horizon
        whole = Examples.of(runs, horizon, self.matters)
        if self.keeps_epsilon and (start := latest_change(runs, whole.history, whole.wanted)):
            return Examples.of(runs[start:], horizon, self.matters)._replace(has_changed=True)
        return whole

    def standing(self, evidence: Evidence) -> Calibration:
        """What a summary needs to judge the stops of a goal without a target."""
        if self.has_target:
            return Calibration()
        history, wanted, has_changed = self.examples(evidence)
        is_known = self.terms.tolerance is not None or history.whole.any()
        return Calibration(wanted.tolerance if is_known else None, has_changed)


class Decider(Protocol):
    """The third part of a goal, whose methods `Goal` passes on.

    If it `reads_curves`, its orders may hold a rule, which judges the fitness that runs report.
    """

    reads_curves: ClassVar[bool]

    def aim(self, goal: Goal) -> str: ...

    def policy(self, goal: Goal, seen: Evidence, given: Account, planned: int | None) -> Policy: ...

    def restored_rule(self, stored: Any) -> Rule | None: ...


class ByCap:
    """Stops every run at a cap, which is learned from when the successes came."""

    reads_curves: ClassVar[bool] = False

    def aim(self, goal: Goal) -> str:
        return goal.cost.aim(by_curves=False)

    def policy(self, goal: Goal, seen: Evidence, given: Account, planned: int | None) -> Policy:
        return goal.cost.cap_policy(Estimates(seen.counts, goal.terms.horizon), given, planned)

    def restored_rule(self, stored: Any) -> Rule | None:
        return None


@dataclass(frozen=True)
class ByCurves:
    """Stops each run by its fitness. While the curves teach too little, `fallback` decides."""

    fallback: Decider
    reads_curves: ClassVar[bool] = True

    def aim(self, goal: Goal) -> str:
        what, limit = goal.matters.aim(), goal.cost.aim(by_curves=True)
        return f"{what}, {limit}" if what else f"{limit}, by curves"

    def policy(self, goal: Goal, seen: Evidence, given: Account, planned: int | None) -> Policy:
        policy = goal.cost.curve_policy(goal.examples(seen), given, planned)
        policy = policy or self.fallback.policy(goal, seen, given, planned)
        return replace(policy, lifetime=_CURVE_LIFETIME)

    def restored_rule(self, stored: Any) -> Rule | None:
        return self.fallback.restored_rule(stored) or CurveRule.from_json(stored)


class ByEarlierRuns:
    """Restarts a run that is unlikely to beat them. Runs without curves get caps."""

    reads_curves: ClassVar[bool] = True

    def aim(self, goal: Goal) -> str:
        return goal.cost.aim(by_curves=True)

    def policy(self, goal: Goal, seen: Evidence, given: Account, planned: int | None) -> Policy:
        horizon, least = goal.terms.horizon, goal.terms.min_cap
        earlier = EarlierRuns.of(History.of(seen.recent.values(), horizon))
        if not seen.has_direction or (Estimates(seen.counts, horizon).runs and not seen.recent):
            return ByCap().policy(goal, seen, given, planned)
        reason = "restart once a run is unlikely to beat the best so far"

        def orders(account: Account, phase: float) -> Orders:
            earliest = min(max(earlier.least_length(account.runs + 1), least), horizon)
            why = (
                f"a long run, to {goal.unit.at(earliest)} at least" if earliest > least else reason
            )
            return Orders(horizon, why, SearchRule(horizon, earliest, earlier))

        return Policy(Decision(horizon, None, reason), orders)

    def restored_rule(self, stored: Any) -> Rule | None:
        return SearchRule.from_json(stored) if isinstance(stored, dict) else None


@dataclass(frozen=True)
class ByOwnRule:
    """Stops runs where the user's rule says, and lets some go on to measure what that loses.

    `rule` is None for whoever only looks at a store, which holds the rule's name alone.
    """

    name: str
    rule: Rule | None
    reads_curves: ClassVar[bool] = True

    def aim(self, goal: Goal) -> str:
        return f"your rule {self.name}"

    def policy(self, goal: Goal, seen: Evidence, given: Account, planned: int | None) -> Policy:
        horizon, reason = goal.terms.horizon, f"by your rule {self.name}, which promises no ε"

        def orders(account: Account, phase: float) -> Orders:
            rate = max(_HALVING_RUNS / (_HALVING_RUNS + account.runs), _LEAST_AUDIT_RATE)
            audit = account.draws_audit(phase, rate)
            return Orders(horizon, reason, self.rule, audit, rate, stop_rule=self.name)

        return Policy(Decision(horizon, None, reason), orders)

    def restored_rule(self, stored: Any) -> Rule | None:
        return self.rule if stored == self.name else None


def goal_for(
    terms: StoppingCriterion, rule_name: str | None = None, rule: StopRule | None = None
) -> Goal:
    """The goal that this criterion asks for. A rule of the user's own replaces its method."""
    goal = _composed(terms)
    if rule_name is None:
        return goal
    own = ByOwnRule(rule_name, None if rule is None else OwnRule(rule))
    return Goal(terms, goal.matters, goal.cost, own)


@lru_cache(maxsize=64)  # every run asks several times
def _composed(terms: StoppingCriterion) -> Goal:
    matters = Successes() if has_target(terms.goal) else BestResults(terms.top, terms.tolerance)
    cost = stop_cost(terms)
    if terms.method != "curves":
        return Goal(terms, matters, cost, ByCap())
    at_first = ByCap() if cost.keeps_epsilon else ByEarlierRuns()
    return Goal(terms, matters, cost, ByCurves(fallback=at_first))


class CurrentPolicy:
    """Gives each new run its orders, and refits the policy on a schedule set by counts alone.

    `phase`, in [0, 1), shifts which runs are audit runs.
    """

    def __init__(self, goal: Goal, planned_runs: int | None, phase: float) -> None:
        self._goal, self._planned_runs, self._phase = goal, planned_runs, phase
        self._policy: Policy | None = None
        self._fitted_evidence = self._fitted_runs = self._fitted_successes = 0

    def orders(self, evidence: Evidence, account: Account) -> Orders:
        if self._policy is None or self._is_stale(self._policy, evidence, account):
            self._policy = self._goal.policy(evidence, account, self._planned_runs)
            self._fitted_evidence, self._fitted_runs = evidence.runs, account.runs
            self._fitted_successes = evidence.counts.solved.total()
        return self._policy.orders(account, self._phase)

    def _is_stale(self, policy: Policy, evidence: Evidence, account: Account) -> bool:
        awaits_successes = policy.decision.successes_needed is not None
        return (
            evidence.runs > self._fitted_evidence * (1 + _STALE_GROWTH)
            or account.runs >= self._fitted_runs * (1 + _STALE_GROWTH)
            or account.runs >= self._fitted_runs + policy.lifetime
            or (awaits_successes and evidence.counts.solved.total() != self._fitted_successes)
        )
