"""Holds the audit runs against what their rules said, to notice that the problem has changed."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stopgen._curves.past_run import History, PastRun
from stopgen._curves.stakes import Stakes

# The change to look for is this many times the stated odds of a loss, and the alarm needs the
# runs to be this much likelier under it. Three losses close together will do.
_ODDS_RATIO, _ALARM_RATIO = 10, 100


class Audit(NamedTuple):
    """An audit run's place among the runs, its stated risk, and whether its stop was a loss."""

    place: int
    risk: float
    is_loss: bool


def audits_of(runs: Sequence[PastRun], history: History, stakes: Stakes) -> Iterator[Audit]:
    for place, run in enumerate(runs[: len(history.ends)]):
        if run.audit_risk is not None:
            mark = history.marks.searchsorted(run.proposed_stop or 0, "right") - 1
            is_loss = run.proposed_stop is not None and bool(stakes.pending[place, mark])
            yield Audit(place, run.audit_risk, is_loss)


def latest_change(audits: Iterator[Audit]) -> int:
    """The place of the run from which stops last cost far more than stated; 0 if they never did.

    This is Page's cumulative sum test (Biometrika 41, 1954).
    """
    change = start = 0
    evidence = 0.0
    for place, risk, is_loss in audits:
        if evidence <= 0:
            start, evidence = place, 0.0
        evidence += is_loss * math.log(_ODDS_RATIO) - math.log1p((_ODDS_RATIO - 1) * risk)
        if evidence > math.log(_ALARM_RATIO):
            change, evidence = start, 0.0
    return change
