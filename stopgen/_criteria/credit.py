"""Keeps stops by curve within ε: each run earns credit, and each rule has a price."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stopgen._criteria.curve_rule import CurveModel, CurveRule
from stopgen._criteria.policy import Account, Decision, Orders, Policy, no_cap
from stopgen._curves.score import Thresholds
from stopgen._curves.wanted import Examples
from stopgen._text import plural

# Without a plan, the credit is spread over this many more runs, as a share of those so far.
_LOOK_AHEAD = 0.5

# A run may spend this many times its even share. There are few thresholds, so the one that it
# takes usually costs less than its limit, and the campaign would end with credit to spare.
_LEEWAY = 1.12

# This share of ε is never spent. Prices would be exact if the score were fixed and no past run
# had been cut short, and neither is so.
_RESERVE = 0.04

_LEAST_AUDIT_RATE, _MOST_AUDIT_RATE, _RUNS_TO_MOST = 0.05, 0.1, 300
_FEWEST_WANTED = 3

# Whether stops pay at all is judged at this price, as the savings at lower ones are mostly luck.
_TELLING_PRICE = 0.1

# However much credit is left, no threshold is used whose price is over this many times ε. The
# mildest few are exempt, as a small campaign has no others.
_BOLDEST, _MILD = 3, 4

_PAUSED = "paused until more runs have gone on to their end, as more stops now would exceed ε"


@dataclass(frozen=True)
class Credit:
    """Every run adds ε to the campaign's credit, and one that is given a rule spends its price.

    Unspent credit `carries_over`, unless past prices have proved too low.
    """

    epsilon: float
    planned_runs: int | None
    carries_over: bool = True

    def highest_price(self, account: Account) -> float:
        """The price that all the runs to come could pay. No run ever spends more than is earned."""
        runs, credit = account.runs, self.epsilon * (1 - _RESERVE)
        to_come = max((self.planned_runs or 0) - runs, 0) or max(_LOOK_AHEAD * runs, 1)
        earned = credit * runs - account.spent
        earned = earned if self.carries_over else min(earned, 0)
        even_share = earned / to_come + credit
        return min(_LEEWAY * even_share, earned + credit) / (1 - self.audit_rate(account))

    @staticmethod
    def audit_rate(account: Account) -> float:
        """The chance of an audit run. It starts low, as the first runs are unstopped anyway."""
        return max(_MOST_AUDIT_RATE * min(account.runs / _RUNS_TO_MOST, 1), _LEAST_AUDIT_RATE)


class AffordableRules:
    """Gives each run the rule that saves most, less its price, of those that the credit covers."""

    def __init__(self, past: Examples, credit: Credit, earliest: int) -> None:
        self._past, self._credit, self._earliest = past, credit, earliest
        self._wanted = past.wanted.beyond or past.wanted  # the fewer set the pace
        # A stop may lose every run that would beat a plateau that none has beaten yet. So it costs
        # at least the chance of having seen none, if a share ε of all runs do.
        is_unbeaten = past.wanted.plateau is not None and not past.wanted.beyond
        self._least_price = is_unbeaten * (1 - credit.epsilon) ** int(past.history.whole.sum())

    def policy(self, account: Account) -> Policy:
        decision, rule = self._choose(account)
        if rule is None and account.spent and account.runs == self._credit.planned_runs:
            cause = "all the planned runs have started"
            decision = replace(decision, reason=f"no more, as {cause}", cause=cause)
        return Policy(decision, self._orders)

    def _orders(self, account: Account, phase: float) -> Orders:
        decision, rule = self._choose(account)
        if rule is None or self._model is None:
            return Orders(decision.cap, decision.reason)
        price, rate = decision.epsilon or 0.0, self._credit.audit_rate(account)
        return Orders(
            decision.cap,
            decision.reason,
            rule,
            audit=account.draws_audit(phase, rate),
            audit_rate=rate,
            price=price * (1 - rate),
            stop_risk=price * self._model.thresholds.wanted_rate,
        )

    @cached_property
    def _model(self) -> CurveModel | None:
        """Fitted only once some rule could be paid for, as that takes time."""
        return CurveModel.fit(self._past, self._earliest)

    def _choose(self, account: Account) -> tuple[Decision, CurveRule | None]:
        """The next run's rule, if it gets one. The decision's ε is that rule's price."""
        highest, seen = self._credit.highest_price(account), self._wanted.count
        if seen < _FEWEST_WANTED or 1 / (seen + 1) > highest:
            return self._too_soon(account), None
        if self._least_price > highest:
            cause = "the best runs tie, and more must go on to their end in case some beat them"
            return self._no_stops("no stops for now", cause), None
        if (model := self._model) is None:
            cause = f"no {self._wanted.noun} has yet shown progress to learn from"
            return self._no_stops("no stops for now", cause), None
        prices = np.maximum(model.thresholds.prices, self._least_price)
        if prices[0] > highest:
            if account.spent:
                return self._no_stops("", _PAUSED), None
            cause = "more runs must go on to their end, to show what stops would miss"
            return self._no_stops("no stops yet", cause), None

        is_moderate = (prices <= _BOLDEST * self._credit.epsilon) | (np.arange(len(prices)) < _MILD)
        gains = np.where((prices <= highest) & is_moderate, model.thresholds.savings - prices, 0)
        if gains.max() <= 0 or _is_pointless(model.thresholds, seen):
            cause = f"a {self._wanted.noun} looks too much like any other run on its way"
            return self._no_stops("nothing to save within ε", cause), None
        rule = model.rule(choice := int(gains.argmax()))
        reason = f"once a run looks stuck; {rule.precedent}"
        return Decision(rule.horizon, float(prices[choice]), reason), rule

    def _too_soon(self, account: Account) -> Decision:
        """Look ahead, at the rate so far, to when the mildest rule can be paid for."""
        seen, planned = self._wanted.count, self._credit.planned_runs or 0
        rate = (seen + 1) / (len(self._past.history.ends) + 2)
        needed = max(seen + 1, _FEWEST_WANTED)
        if account.spent:
            return self._no_stops("", _PAUSED, needed)
        cause = f"{plural(seen, self._wanted.noun)} seen"
        while True:
            then = replace(account, runs=account.runs + int((needed - seen) / rate))
            if account.runs < planned <= then.runs:
                cause += f"; at this rate none will come in {planned:,} runs"
                return self._no_stops("no stops yet", cause, needed)
            if 1 / (needed + 1) <= self._credit.highest_price(then):
                return self._no_stops("no stops yet", f"{cause}, about {needed} needed", needed)
            needed += 1 + needed // 20

    def _no_stops(self, verdict: str, cause: str, needed: int | None = None) -> Decision:
        return no_cap(self._past.history.horizon, 0.0, verdict, cause, needed)


def _is_pointless(thresholds: Thresholds, wanted: int) -> bool:
    """Whether stops do too little better than making fewer runs, which saves as much as it loses.

    The factor that they must beat that by grows with the evidence, up to 2.
    """
    prices, savings = thresholds.prices, thresholds.savings
    telling = min(int(prices.searchsorted(_TELLING_PRICE)), len(prices) - 1)
    factor = 2 - 4 / math.sqrt(wanted)
    return factor > 1 and bool(savings[telling] < factor * prices[telling])
