"""The goal "restart" by the method "curves": drop a run once a new one is the better bet."""

import math
from dataclasses import replace
from typing import Any

from stopgen._criteria.curve_rule import CurveRule
from stopgen._criteria.decision import Decision
from stopgen._criteria.evidence import RULE_LIFETIME, Account, Evidence
from stopgen._criteria.goals.base import Policy, coin
from stopgen._criteria.goals.restart import Restart
from stopgen._criteria.lesson import learn
from stopgen._criteria.orders import Orders, Rule
from stopgen._curves.past_run import History
from stopgen._curves.stakes import successes

# Until this many successes, caps serve better: they also find out how long a success takes.
_FEWEST_SUCCESSES = 5

# Over the root of the number of successes, these are the margin below the best threshold, by which
# a threshold that is too bold gets corrected, and the most that audit runs add to the compute.
_MARGIN, _AUDIT_COST = 2.0, 0.5
_MOST_AUDIT_RATE = 0.2


class RestartByCurves(Restart):
    """Seeks the most successes for the generations spent, by stopping runs that lag."""

    reads_curves = True

    def aim(self) -> str:
        return "restarts, by curves"

    def policy(self, evidence: Evidence, account: Account, planned_runs: int | None) -> Policy:
        horizon = self.terms.horizon
        history = History.of(evidence.recent.values(), horizon)
        stakes = successes(history)
        if stakes.count < _FEWEST_SUCCESSES or not (
            lesson := learn(history, stakes, self.terms.min_cap)
        ):
            return replace(super().policy(evidence, account, planned_runs), lifetime=RULE_LIFETIME)

        thresholds, doubt = lesson.thresholds, 1 / math.sqrt(lesson.wanted)
        choice = int(((1 - thresholds.prices) / (1 - thresholds.savings)).argmax())
        rule = lesson.rule(choice, margin=_MARGIN * doubt)
        usual_share_of_horizon = float(history.ends.mean() + 1) / (horizon + 1)
        rate = min(_AUDIT_COST * doubt * usual_share_of_horizon, _MOST_AUDIT_RATE)
        decision = Decision(horizon, None, f"restart once a run lags; {rule.precedent}")

        def orders(account: Account, phase: float) -> Orders:
            return Orders(horizon, decision.reason, rule, coin(account, phase) < rate, rate)

        return Policy(decision, orders, RULE_LIFETIME)

    def restored_rule(self, stored: Any) -> Rule | None:
        return CurveRule.from_json(stored)
