"""The goal "keep" by the method "curves": stop stuck runs, and lose at most ε on average."""

from dataclasses import replace
from typing import Any

from stopgen._criteria.allowance import Allowance
from stopgen._criteria.chooser import Chooser
from stopgen._criteria.curve_rule import CurveRule
from stopgen._criteria.decision import Decision
from stopgen._criteria.evidence import RULE_LIFETIME, Account, Evidence
from stopgen._criteria.goals.base import Policy, coin
from stopgen._criteria.goals.keep import Keep
from stopgen._criteria.orders import Orders, Rule
from stopgen._criteria.terms import Terms
from stopgen._curves.audits import audits_of, latest_change
from stopgen._curves.past_run import History
from stopgen._curves.stakes import Stakes, successes
from stopgen._statistics.estimates import Estimates


class KeepByCurves(Keep):
    """Stops the runs that look worse than nearly any success ever did."""

    reads_curves = True

    def __init__(self, terms: Terms) -> None:
        if terms.error != "relative":
            raise ValueError("stops by curve limit the relative error alone: leave out error")
        super().__init__(terms)

    def aim(self) -> str:
        return f"ε = {self.terms.epsilon:g} on average, by curves"

    def policy(self, evidence: Evidence, account: Account, planned_runs: int | None) -> Policy:
        history, stakes, has_changed = self._since_latest_change(evidence)
        allowance = Allowance(self.terms.epsilon, planned_runs, has_savings=not has_changed)
        chooser = Chooser(history, stakes, allowance, self.terms.min_cap)

        def orders(account: Account, phase: float) -> Orders:
            decision, offer = chooser.choose(account)
            if offer is None:
                return Orders(decision.cap, decision.reason)
            rate = allowance.audit_rate(account)
            return Orders(
                decision.cap,
                decision.reason,
                offer.rule,
                audit=coin(account, phase) < rate,
                audit_rate=rate,
                price=offer.price * (1 - rate),
                stop_risk=offer.risk,
            )

        decision, offer = chooser.choose(account)
        if offer is None and account.spent and account.runs == planned_runs:
            cause = "all the planned runs have started"
            decision = replace(decision, reason=f"no more, as {cause}", cause=cause)
        return Policy(decision, orders, RULE_LIFETIME)

    def stakes(self, history: History) -> Stakes:
        """What the stops must not lose."""
        return successes(history)

    def standalone_cap(self, estimates: Estimates) -> Decision:
        return Keep(replace(self.terms, method="guarded")).standalone_cap(estimates)

    def restored_rule(self, stored: Any) -> Rule | None:
        return CurveRule.from_json(stored)

    def _since_latest_change(self, evidence: Evidence) -> tuple[History, Stakes, bool]:
        """The runs to learn from, their stakes, and whether earlier ones were set aside."""
        runs = list(evidence.recent.values())
        history = History.of(runs, self.terms.horizon)
        stakes = self.stakes(history)
        if change := latest_change(audits_of(runs, history, stakes)):
            history = History.of(runs[change:], self.terms.horizon)
            stakes = self.stakes(history)
        return history, stakes, bool(change)
