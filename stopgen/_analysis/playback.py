"""Plays recorded runs to a goal, through the code that decides for live runs."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from stopgen._campaign.referee import Referee
from stopgen._criteria.dispatcher import Dispatcher
from stopgen._criteria.evidence import Account, Evidence
from stopgen._criteria.goals import Goal
from stopgen._criteria.orders import Orders
from stopgen._criteria.terms import Terms, unit_of
from stopgen._curves.curve import SIGN, Curve
from stopgen._curves.marks import marks
from stopgen._runs.evidence import learn_from
from stopgen._runs.record import Outcome, RunRecord
from stopgen._units import Unit

Report = tuple[int, float, float]  # a generation, the best by then, and the median


@dataclass(frozen=True, slots=True)
class Recording:
    """A run that went its full length. `reports` are those before its `end`."""

    end: int
    solved: bool
    curve: Curve | None = None
    reports: tuple[Report, ...] = ()


def with_curve(
    run: Recording, curve: Curve | None, horizon: int, patience: int | None
) -> Recording:
    """A thinned curve lacks most generations, so this adds those at which a rule could stop it."""
    if curve is None or curve.direction is None:
        return run
    sign = SIGN[curve.direction]
    best = sign * np.fmin.accumulate(sign * curve.best)
    gains = curve.generations[np.unique(best, return_index=True)[1]]
    when = np.unique(np.concatenate([curve.generations, marks(horizon), gains + (patience or 0)]))
    when = when[(when >= curve.generations[0]) & (when < run.end)]
    rows = curve.generations.searchsorted(when, side="right") - 1
    reports = zip(when.tolist(), best[rows].tolist(), curve.median[rows].tolist(), strict=True)
    return Recording(run.end, run.solved, curve, tuple(reports))


def play(goal: Goal, runs: list[Recording], phase: float) -> list[RunRecord]:
    """The records of a serial campaign of these runs, which knows how many are planned."""
    dispatcher = Dispatcher(goal, len(runs) if goal.reads_curves else None, phase)
    evidence, account, records = Evidence(), Account(), []
    for number, run in enumerate(runs):
        orders = dispatcher.orders(evidence, account)
        records.append(record_under(orders, run, goal.terms, str(number)))
        learn_from(evidence, records[-1])
        evidence.runs += 1
        account.add(orders.ceiling, orders.audit, orders.price)
    return records


def record_under(orders: Orders, run: Recording, terms: Terms, run_id: str = "") -> RunRecord:
    """How the run would have ended with these orders."""
    horizon = terms.horizon
    referee, last = Referee(orders, horizon, unit=unit_of(terms)), min(run.end, orders.ceiling)
    verdict = None
    if orders.rule is not None and run.curve is not None and run.curve.direction is not None:
        referee.begin(run.curve.direction)
        for generation, best, median in run.reports:
            if verdict := referee.verdict(generation, generation, False, best, median):
                break
    if verdict is None:
        solved = run.solved and last == run.end
        verdict = Referee(orders, horizon).verdict(last, last, solved, np.nan, np.nan)
    return RunRecord(
        id=run_id,
        outcome=verdict.outcome if verdict else Outcome.GAVE_UP,
        generation=verdict.position if verdict else last,
        cap=orders.ceiling,
        reason=orders.reason,
        audit=orders.audit,
        proposed_stop=referee.proposed_stop,
        audit_rate=orders.audit_rate,
        stop_risk=orders.stop_risk,
        curve=run.curve,
    )


def totals_of(records: Iterable[RunRecord], unit: Unit) -> tuple[int, int]:
    """What they spent, and their successes."""
    generations = successes = 0
    for record in records:
        generations += unit.cost_of(record.generation or 0)
        successes += record.solved
    return generations, successes
