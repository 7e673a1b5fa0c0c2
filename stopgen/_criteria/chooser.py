"""Picks each run's rule: the most gainful one that the campaign can afford."""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stopgen._criteria.allowance import Allowance
from stopgen._criteria.curve_rule import CurveRule
from stopgen._criteria.decision import Decision, no_cap
from stopgen._criteria.evidence import Account
from stopgen._criteria.lesson import Lesson, learn
from stopgen._curves.past_run import History
from stopgen._curves.stakes import Stakes
from stopgen._text import plural

_FEWEST_WANTED = 3
_PAUSED = "paused until more runs have gone on to their end, as more stops now would exceed ε"

# Whether stops pay at all is judged at this price, as the mildest thresholds are mostly luck.
_TELLING_PRICE = 0.1

# Spare credit must not make the last runs reckless. Past the few mildest thresholds, which are all
# that a small campaign has, none is used whose price is over this many times ε.
_MILD, _BOLDEST = 4, 3


class Offer(NamedTuple):
    """A rule, and the wanted runs that it will cut off: as a share of those, and of all runs."""

    rule: CurveRule
    price: float
    risk: float


class Chooser:
    """Holds what one refit knows. It learns the score only once some rule could be paid for."""

    def __init__(
        self, history: History, stakes: Stakes, allowance: Allowance, earliest: int
    ) -> None:
        self._history, self._stakes = history, stakes
        self._allowance, self._earliest = allowance, earliest

    def choose(self, account: Account) -> tuple[Decision, Offer | None]:
        """What the next run gets: in words, and the rule if there is one."""
        highest, seen = self._allowance.highest_price(account), self._stakes.count
        if seen < _FEWEST_WANTED or 1 / (seen + 1) > highest:
            return self._too_soon(account), None
        if (lesson := self._lesson) is None:
            cause = f"no {self._stakes.noun} has yet shown progress to learn from"
            return self._no_stops("no stops for now", cause), None
        prices, savings = lesson.thresholds.prices, lesson.thresholds.savings
        if prices[0] > highest:
            cause = "more runs must go on to their end, to show what stops would miss"
            words = ("", _PAUSED) if account.spent else ("no stops yet", cause)
            return self._no_stops(*words), None

        is_moderate = (prices <= _BOLDEST * self._allowance.epsilon) | (
            np.arange(len(prices)) < _MILD
        )
        gains = np.where((prices <= highest) & is_moderate, savings - prices, 0)
        if gains.max() <= 0 or _is_pointless(lesson):
            cause = f"a {self._stakes.noun} looks too much like any other run on its way"
            return self._no_stops("nothing to save within ε", cause), None
        choice = int(gains.argmax())
        rule, price = lesson.rule(choice), float(prices[choice])
        decision = Decision(
            self._history.horizon, price, f"once a run looks stuck; {rule.precedent}"
        )
        return decision, Offer(rule, price, price * lesson.thresholds.wanted_rate)

    @cached_property
    def _lesson(self) -> Lesson | None:
        return learn(self._history, self._stakes, self._earliest)

    def _too_soon(self, account: Account) -> Decision:
        """Look ahead, at the rate so far, to when the mildest rule can be paid for."""
        seen, planned = self._stakes.count, self._allowance.planned_runs or 0
        rate, needed = (seen + 1) / (len(self._history.ends) + 2), max(seen + 1, _FEWEST_WANTED)
        if account.spent:
            return self._no_stops("", _PAUSED, needed)
        cause = f"{plural(seen, self._stakes.noun)} seen"
        while True:
            then = replace(account, runs=account.runs + int((needed - seen) / rate))
            if account.runs < planned <= then.runs:
                cause += f"; at this rate none will come in {planned:,} runs"
                return self._no_stops("no stops yet", cause, needed)
            if 1 / (needed + 1) <= self._allowance.highest_price(then):
                return self._no_stops("no stops yet", f"{cause}, about {needed} needed", needed)
            needed += 1 + needed // 20

    def _no_stops(self, verdict: str, cause: str, needed: int | None = None) -> Decision:
        return no_cap(self._history.horizon, 0.0, verdict, cause, needed)


def _is_pointless(lesson: Lesson) -> bool:
    """Making fewer runs saves as much as it loses. With good evidence, stops must do twice that."""
    prices, savings = lesson.thresholds.prices, lesson.thresholds.savings
    telling = min(int(prices.searchsorted(_TELLING_PRICE)), len(prices) - 1)
    factor = 2 - 4 / math.sqrt(lesson.wanted)
    return factor > 1 and bool(savings[telling] < factor * prices[telling])
