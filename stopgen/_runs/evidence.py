"""The one place where the way that a run ended becomes evidence."""

from typing import NamedTuple

from stopgen._criteria.policy import Evidence
from stopgen._curves.past_run import PastRun
from stopgen._runs.record import FINAL, Outcome, RunRecord
from stopgen._statistics.counts import Counts
from stopgen._statistics.stops import AuditEnd

_AUDIT_ENDS: dict[Outcome, AuditEnd] = {Outcome.SOLVED: "solved", Outcome.GAVE_UP: "gave_up"}


class Ending(NamedTuple):
    """All that the statistics need of a run.

    `own_limit` is where the user's loop would end, and `rule` names the user's own rule.
    """

    outcome: Outcome
    position: int | None
    cap: int
    own_limit: int | None = None
    proposed_stop: int | None = None
    stop_risk: float | None = None
    audit_rate: float | None = None
    rule: str = ""

    @classmethod
    def of(cls, record: RunRecord) -> "Ending":
        r = record
        facts = r.outcome, r.position, r.cap, r.budget, r.proposed_stop, r.stop_risk
        if r.audit_rate is None:
            return cls(*facts)
        audit_rate = r.audit_rate if r.proposed_cap is None else 1.0  # an observed run goes on
        return cls(*facts, audit_rate, r.stop_rule or "")

    @classmethod
    def as_proposed(cls, record: RunRecord) -> "Ending":
        """How a run that was only observed would have ended."""
        ending = cls.of(record)._replace(audit_rate=record.audit_rate)
        return ending.under(record.proposed_cap, record.audit)

    def under(self, cap: int | None, is_audit: bool) -> "Ending":
        """The same run, if this proposed cap and its proposed stop had been applied."""
        if cap is None or self.position is None:
            return self
        ending = self._replace(cap=cap) if cap < self.cap else self
        if self.proposed_stop is not None and not is_audit:
            return ending._replace(outcome=Outcome.STOPPED, position=self.proposed_stop)
        if self.position > cap:
            return ending._replace(outcome=Outcome.CAPPED, position=cap)
        return ending

    @property
    def is_stopped(self) -> bool:
        """Whether a rule ended the run short of where it would have ended anyway."""
        if self.outcome is not Outcome.STOPPED or self.position is None:
            return False
        is_within_own_limit = self.own_limit is None or self.position < self.own_limit
        return self.position < self.cap and is_within_own_limit

    def add_to(self, counts: Counts, weight: int = 1) -> None:
        """Add `weight` such runs to the counts, or take them out if it is negative."""
        outcome, position, cap, own_limit, proposed_stop, stop_risk, audit_rate, rule = self
        if position is None:
            return
        limit = cap if own_limit is None else min(cap, own_limit)
        is_stopped = self.is_stopped
        if is_stopped:
            counts.stops.add_stop(rule, position, limit, weight)
        elif outcome is Outcome.GAVE_UP:
            counts.give_up(position, max(limit, position), weight)
        elif outcome in FINAL or position == own_limit:
            counts.add(position, outcome is Outcome.SOLVED, weight)
        else:
            counts.cut(position, weight)
        # Under a lower horizon or an easier target, a run may have ended before its flag.
        was_flagged = proposed_stop is not None and (
            proposed_stop < position or (proposed_stop == position and outcome is Outcome.GAVE_UP)
        )
        if was_flagged:
            end = _AUDIT_ENDS.get(outcome, "censored")
            counts.stops.add_audit(rule, position, end, audit_rate, weight)
        if audit_rate is not None or was_flagged or is_stopped:
            counts.stops.add_run(rule, stop_risk, audit_rate, weight)


def learn_from(
    evidence: Evidence, record: RunRecord, weight: int = 1, as_proposed: bool = False
) -> None:
    """Add a run to what the goals learn from, or with a weight of −1 take its counts out."""
    ending = Ending.as_proposed(record) if as_proposed else Ending.of(record)
    ending.add_to(evidence.counts, weight)
    if weight > 0 and record.curve is not None and ending.position is not None:
        solved, gave_up = ending.outcome is Outcome.SOLVED, ending.outcome is Outcome.GAVE_UP
        risk = record.stop_risk if record.audit else None
        stop, at_budget = record.proposed_stop, ending.outcome is Outcome.BUDGET
        past = PastRun(record.curve, ending.position, solved, gave_up, risk, stop, at_budget)
        evidence.remember(record.id, past)
