"""The live cap: what a campaign gives its next run, in view of what it gave the earlier ones."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace

from stopgen._criteria.criterion import StoppingCriterion
from stopgen._criteria.decision import Decision
from stopgen._criteria.keep import FEWEST_SUCCESSES, Spending, keep_cap
from stopgen._criteria.restart import Explorer, opening_cap
from stopgen._statistics.counts import Counts, tally
from stopgen._statistics.estimator import Estimator, estimator_of

AUDIT_RATE = 0.1

# The bound must also hold if the new cap stays for this many more runs, as a share of those so
# far. That spreads the credit evenly, and leaves room for workers that decide on stale news.
_LOOK_AHEAD = 0.15

# A decision stands until the runs or the evidence have grown by this share.
_STALE_GROWTH = 1 / 24


@dataclass
class Account:
    """The caps handed out under one promise."""

    caps: Counter[int] = field(default_factory=Counter)
    runs: int = 0
    audits: int = 0

    def add(self, cap: int, audit: bool, weight: int = 1) -> None:
        tally(self.caps, cap, weight)
        self.runs += weight
        self.audits += audit * weight


def live_decision(
    criterion: StoppingCriterion, evidence: Estimator, account: Account, planned_runs: int | None
) -> Decision:
    """The cap for the next run that is not an audit run."""
    if criterion.goal == "restart":
        if evidence.successes:
            return criterion.decide(evidence)
        return opening_cap(criterion.horizon, criterion.min_cap)
    # Before the first few successes, count the uncapped runs that it will take to find them.
    runs_by_then = account.runs + max(FEWEST_SUCCESSES - evidence.successes, 0) * 2
    ahead = max(_LOOK_AHEAD * runs_by_then, 1)
    total = runs_by_then + ahead
    past = {cap: runs / total for cap, runs in account.caps.items()}
    spending = Spending(past, ahead * (1 - AUDIT_RATE) / total)
    return _with_outlook(keep_cap(criterion._rule, evidence, spending), evidence, planned_runs)


def _with_outlook(decision: Decision, evidence: Estimator, planned_runs: int | None) -> Decision:
    """Say so if even a hopeful success rate brings the needed successes too late."""
    if decision.successes_needed is None or planned_runs is None:
        return decision
    seen, runs = evidence.successes, evidence.runs
    hopeful_rate = min((seen + 1 + 2 * math.sqrt(seen + 1)) / (runs + 1), 1)
    if runs + (decision.successes_needed - seen) / hopeful_rate < planned_runs:
        return decision
    outlook = f"; at this rate a campaign of {planned_runs:,} runs will never be capped"
    return replace(decision, reason=decision.reason + outlook)


class LivePolicy:
    """Hands out caps and audit runs, and refits on a schedule set by counts alone.

    `phase`, in [0, 1), shifts which runs are audit runs.
    """

    def __init__(
        self, criterion: StoppingCriterion, planned_runs: int | None, phase: float
    ) -> None:
        self._criterion, self._planned_runs, self._phase = criterion, planned_runs, phase
        self._successes = 0
        self._decision = Decision(criterion.horizon, None, "no cap yet")
        self._explorer: Explorer | None = None
        self._stale_at = (0.0, 0.0)

    def assign(self, evidence: Counts, learned: int, account: Account) -> tuple[Decision, bool]:
        """The next run's cap, and whether it is an audit run. `learned` counts the evidence."""
        horizon = self._criterion.horizon
        waiting = self._decision.successes_needed is not None
        if (
            learned > self._stale_at[0]
            or account.runs >= self._stale_at[1]
            or (waiting and evidence.solved.total() != self._successes)
        ):
            self._refit(estimator_of(evidence, horizon), account)
            self._stale_at = learned * (1 + _STALE_GROWTH), account.runs * (1 + _STALE_GROWTH)

        if self._explorer is not None:
            if (cap := self._explorer.next_cap(account.caps)) is not None:
                return Decision(cap, None, f"audit run, to generation {cap}"), True
        elif self._decision.cap < horizon and self._audit_is_due(account):
            return Decision(horizon, None, "audit run"), True
        return self._decision, False

    def _refit(self, evidence: Estimator, account: Account) -> None:
        self._decision = live_decision(self._criterion, evidence, account, self._planned_runs)
        self._successes = evidence._counts.solved.total()
        if self._criterion.goal == "restart":
            self._explorer = Explorer(evidence, self._criterion.horizon, self._decision.cap)

    def _audit_is_due(self, account: Account) -> bool:
        """Judged from the shared account, so that workers with one seed still get the share."""
        capped = account.runs - account.caps[self._criterion.horizon]
        return account.audits + 1 <= AUDIT_RATE * (capped + account.audits + 1) + self._phase
