"""The goal "keep" by the method "curves": stop stuck runs, and lose at most ε on average."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from stopgen._criteria.allowance import Allowance
from stopgen._criteria.curve_rule import CurveRule
from stopgen._criteria.decision import Decision
from stopgen._criteria.evidence import RULE_LIFETIME, Account, Evidence
from stopgen._criteria.goals.base import Policy, coin
from stopgen._criteria.goals.keep import Keep
from stopgen._criteria.lesson import Lesson, lesson_on_success
from stopgen._criteria.orders import Orders, Rule
from stopgen._criteria.terms import Terms
from stopgen._curves.past_run import History, PastRun
from stopgen._statistics.estimates import Estimates
from stopgen._text import plural

_FEWEST_SUCCESSES = 3


class KeepByCurves(Keep):
    """Stops the runs that look worse than nearly any success ever did."""

    reads_curves = True

    def __init__(self, terms: Terms) -> None:
        if terms.error != "relative":
            raise ValueError('method="curves" limits the share of successes lost: leave out error')
        super().__init__(terms)

    def aim(self) -> str:
        return f"ε = {self.terms.epsilon:g} on average, by curves"

    def policy(self, evidence: Evidence, account: Account, planned_runs: int | None) -> Policy:
        allowance = Allowance(self.terms.epsilon, planned_runs)
        chooser = _Chooser(self.terms, list(evidence.recent.values()), allowance)
        return Policy(chooser.choose(account)[0], chooser.orders, RULE_LIFETIME)

    def standalone_cap(self, estimates: Estimates) -> Decision:
        return Keep(replace(self.terms, method="guarded")).standalone_cap(estimates)

    def restored_rule(self, stored: Any) -> Rule | None:
        return CurveRule.from_json(stored)


class _Chooser:
    """Picks each run's threshold: the most gainful one that the campaign can afford."""

    def __init__(self, terms: Terms, runs: Sequence[PastRun], allowance: Allowance) -> None:
        self._terms, self._runs, self._allowance = terms, runs, allowance
        self._successes = sum(run.solved for run in runs)

    def orders(self, account: Account, phase: float) -> Orders:
        decision, choice = self.choose(account)
        if choice is None or (lesson := self._lesson) is None:
            return Orders(decision.cap, decision.reason)
        rate, price = self._allowance.audit_rate(account), float(lesson.thresholds.prices[choice])
        return Orders(
            decision.cap,
            decision.reason,
            lesson.rule(choice),
            audit=coin(account, phase) < rate,
            audit_rate=rate,
            price=price * (1 - rate),
            stop_risk=price * lesson.thresholds.success_rate,
        )

    def choose(self, account: Account) -> tuple[Decision, int | None]:
        """What the next run gets, and the number of its threshold if it gets one."""
        highest, seen = self._allowance.highest_price(account), self._successes
        if seen < _FEWEST_SUCCESSES or 1 / (seen + 1) > highest:
            return self._too_soon(account), None
        if (lesson := self._lesson) is None:
            return self._no_stops("no stops yet: no run has shown how a success comes"), None
        prices, savings = lesson.thresholds.prices, lesson.thresholds.savings
        if prices[0] > highest:
            cause = "more runs must go on to their end, to show what stops would miss"
            return self._no_stops(f"no stops for now: {cause}"), None

        # Making fewer runs would save as much as it loses. With good evidence, ask twice that.
        is_worthwhile = savings > prices * max(2 - 4 / math.sqrt(seen), 1)
        if not (is_eligible := is_worthwhile & (prices <= highest)).any():
            cause = "failing runs look too much like those that succeed"
            return self._no_stops(f"nothing to save within ε: {cause}"), None
        choice = int(np.where(is_eligible, savings - prices, 0).argmax())
        reason = f"stop where {lesson.precedent(choice)}"
        return Decision(self._terms.horizon, float(prices[choice]), reason), choice

    @cached_property
    def _lesson(self) -> Lesson | None:
        history = History.of(self._runs, self._terms.horizon)
        return None if history is None else lesson_on_success(history, self._terms.min_cap)

    def _too_soon(self, account: Account) -> Decision:
        """Look ahead, at the rate of success so far, to when the mildest rule can be paid for."""
        seen, rate = self._successes, (self._successes + 1) / (len(self._runs) + 2)
        reason, needed = (
            f"no stops yet: {plural(seen, 'success')} seen",
            max(seen + 1, _FEWEST_SUCCESSES),
        )
        while True:
            then = replace(account, runs=account.runs + int((needed - seen) / rate))
            if account.runs < (planned := self._allowance.planned_runs or 0) <= then.runs:
                reason += f"; at this rate a campaign of {planned:,} runs will have none"
                return self._no_stops(reason, needed)
            if 1 / (needed + 1) <= self._allowance.highest_price(then):
                return self._no_stops(f"{reason}, about {needed} needed", needed)
            needed += 1 + needed // 20

    def _no_stops(self, reason: str, successes_needed: int | None = None) -> Decision:
        return Decision(self._terms.horizon, 0.0, reason, successes_needed)
