"""Plays full-length runs to a goal, through the code that decides for live runs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stopgen._analysis.choices import effect_of_patience
from stopgen._campaign.referee import Referee
from stopgen._criteria.criterion import StoppingCriterion, unit_of
from stopgen._criteria.goal import CurrentPolicy, Goal
from stopgen._criteria.own_rule import OwnRule, Stagnation
from stopgen._criteria.policy import Account, Evidence, Orders
from stopgen._curves.curve import SIGN, Curve
from stopgen._curves.recorder import marks
from stopgen._errors import NotEnoughDataError
from stopgen._measures import warnings_of
from stopgen._measures.facts import RunFacts
from stopgen._runs.columns import Columns
from stopgen._runs.evidence import learn_from
from stopgen._runs.record import Outcome, RunRecord
from stopgen._runs.run_set import RunSet
from stopgen._statistics.types import Ints
from stopgen._text import plural
from stopgen._units import Unit

_MOST_SHUFFLES, _MOST_SHUFFLED_RUNS = 20, 200_000

# Following a curve costs far more than applying a cap, so this many runs are played in all.
_MOST_CURVES = 4_000
_MOST_DOUBT = 0.02  # in the shares saved and lost

_Point = tuple[int, float, float]  # a generation, the best by then, and the median


@dataclass(frozen=True, slots=True)
class Recording:
    """A run that went its full length. `reports` are those before its `end`.

    Unless it counts generations, `pace` holds some positions, and the generation at each.
    """

    end: int
    solved: bool
    curve: Curve | None = None
    reports: tuple[_Point, ...] = ()
    pace: tuple[Any, Any] | None = None

    def next_report(self, positions: Any) -> Ints:
        """Where it could end, at or after each of these: a run finishes its generation first."""
        if self.pace is not None:
            at, generations = self.pace
            later = np.ceil(np.interp(positions, at, generations) - 1e-9)
            positions = np.maximum(np.interp(later, generations, at).round(), positions)
        return np.asarray(np.minimum(positions, self.end), np.int64)


def recordings_of(
    facts: RunFacts, rule: Stagnation | None
) -> tuple[list[Recording], list[Recording], list[str]]:
    """All the finished runs, the first of them again with their curves, and the warnings."""
    runs, horizon = facts.runs, facts.criterion.horizon
    columns, warnings = _full_length(runs), warnings_of(facts)
    if unfinished := len(runs) - len(columns.outcome):
        warnings.append(f"Left out as unfinished: {plural(unfinished, 'run')}.")
    ends, solved = columns.position.tolist(), columns.ended_as(Outcome.SOLVED).tolist()
    generations = columns.numbers("generation").tolist()
    if runs.unit is not Unit.GENERATIONS and np.isnan(generations).any():
        warnings.append("Runs that record no generations are taken to end exactly at their cap.")
    bare = [
        Recording(end, is_solved, pace=((0, end), (-1, last)) if last >= 0 and end else None)
        for end, is_solved, last in zip(ends, solved, generations, strict=True)
    ]
    curves = columns.take(slice(_MOST_CURVES)).curves()
    patience = runs.unit.checked("patience", rule.patience, minimum=1) if rule else None
    if patience:
        _refuse_what_thinning_decides(runs, curves, patience)
    first = [
        with_curve(run, curve, horizon, patience) for run, curve in zip(bare, curves, strict=False)
    ]
    return bare, first, warnings


def campaigns_of(goal: Goal, runs: list[Recording], seed: int) -> Iterator[list[RunRecord]]:
    """The records of the runs in their order, then of each shuffle. One seed, one set of those."""
    rng = np.random.default_rng(seed)
    most_shuffled = _MOST_CURVES - len(runs) if goal.reads_curves else _MOST_SHUFFLED_RUNS
    yield play(goal, runs, rng.random())
    for _ in range(min(_MOST_SHUFFLES, most_shuffled // len(runs))):
        yield play(goal, [runs[row] for row in rng.permutation(len(runs))], rng.random())


def lack_of_curves(runs: list[Recording], source: RunSet) -> str | None:
    """What keeps a rule from following these runs."""
    if not any(source.columns.curves()):
        other = f", in a campaign of {source.unit.public}" * (source.unit is not Unit.GENERATIONS)
        return (
            f"these runs have none: use logs with a row for each generation, or report best={other}"
        )
    if lacking := sum(run.curve is None and run.end > 0 for run in runs):
        return f"the curve or its direction (--direction) is missing in {plural(lacking, 'run')}"
    return None


def _refuse_what_thinning_decides(runs: RunSet, curves: list[Curve | None], patience: int) -> None:
    """A thinned curve shows a stall's end late. So its true stop is that of a longer patience."""
    if late := max(curve.resolution if curve else 1 for curve in curves) - 1:
        shown, least = (effect_of_patience(runs, wait) for wait in (patience, patience + late))
        if np.abs(np.subtract(shown, least)).max() > _MOST_DOUBT:
            raise NotEnoughDataError(
                f"thinned curves make a stall look up to {runs.unit.span(late)} longer, so they "
                "cannot tell what this patience does: give a longer one"
            )


def _full_length(runs: RunSet) -> Columns:
    columns = runs.columns
    need = f"replay needs runs that were free to reach {runs.unit.at(runs.horizon)}"
    if stopped := int(columns.ended_as(Outcome.STOPPED).sum()):
        raise ValueError(
            f"{need}, but a rule stopped {plural(stopped, 'run')}: record runs with observe=True"
        )
    short = columns.ended_as(Outcome.CAPPED, Outcome.BUDGET, Outcome.HORIZON)
    short &= columns.position < runs.horizon
    if short.any():
        raise ValueError(
            f"{need}, but {plural(int(short.sum()), 'run')} stopped sooner: use --horizon "
            f"{runs.unit.shown(columns.position[short].min())}, or record runs with observe=True"
        )
    ended = columns.whole_to(runs.horizon)
    if not ended.any():
        raise ValueError(f"{runs.name} has no finished runs to replay")
    return columns.take(ended)


def with_curve(
    run: Recording, curve: Curve | None, horizon: int, patience: int | None
) -> Recording:
    """A thinned curve lacks most generations, so this adds those at which a rule could stop it."""
    if curve is None or curve.direction is None:
        return run
    if (generations := curve.costs.get("generations")) is not None and generations.min() >= 0:
        run = replace(run, pace=(curve.generations, generations))
    sign = SIGN[curve.direction]
    best = sign * np.fmin.accumulate(sign * curve.best)
    gains = curve.generations[np.unique(best, return_index=True)[1]]
    when = np.union1d(
        curve.generations, run.next_report([*marks(horizon), *(gains + (patience or 0))])
    )
    when = when[(when >= curve.generations[0]) & (when < run.end)]
    rows = curve.generations.searchsorted(when, side="right") - 1
    reports = zip(when.tolist(), best[rows].tolist(), curve.median[rows].tolist(), strict=True)
    return replace(run, curve=curve, reports=tuple(reports))


def play(goal: Goal, runs: list[Recording], phase: float) -> list[RunRecord]:
    """The records of a serial campaign of these runs, which knows how many are planned."""
    policy = CurrentPolicy(goal, len(runs) if goal.reads_curves else None, phase)
    evidence, account, records = Evidence(), Account(), []
    for number, run in enumerate(runs):
        orders = policy.orders(evidence, account)
        records.append(record_under(orders, run, goal.terms, str(number)))
        learn_from(evidence, records[-1])
        evidence.runs += 1
        account.add(orders.ceiling, orders.audit, orders.price)
    return records


def record_under(
    orders: Orders, run: Recording, terms: StoppingCriterion, run_id: str = ""
) -> RunRecord:
    """How the run would have ended with these orders."""
    horizon = terms.horizon
    referee, last = Referee(orders, horizon, unit=unit_of(terms)), min(run.end, orders.ceiling)
    if run.pace and last < run.end:
        last = int(run.next_report(last))
    verdict = None
    if orders.rule is not None and run.curve is not None and run.curve.direction is not None:
        referee.begin(run.curve.direction)
        for position, best, median in run.reports:
            if verdict := referee.verdict(position, position, False, best, median):
                break
    if verdict is None:
        solved = run.solved and last == run.end
        verdict = Referee(orders, horizon).verdict(last, last, solved, np.nan, np.nan)
    return RunRecord(
        id=run_id,
        outcome=verdict.outcome if verdict else Outcome.GAVE_UP,
        generation=None,  # only its position is known
        position=verdict.position if verdict else last,
        cap=orders.ceiling,
        reason=orders.reason,
        audit=orders.audit,
        proposed_stop=referee.proposed_stop,
        audit_rate=orders.audit_rate,
        stop_risk=orders.stop_risk,
        stop_rule=orders.stop_rule,
        curve=run.curve,
    )


def totals_of(records: Iterable[RunRecord], unit: Unit) -> tuple[int, int]:
    """What they spent, and their successes."""
    spent = successes = 0
    for record in records:
        spent += unit.cost_of(record.position or 0)
        successes += record.solved
    return spent, successes


def stopped_by(
    rule: Stagnation, runs: list[Recording], terms: StoppingCriterion
) -> list[RunRecord]:
    """The records if the rule stops every run that it can, with no audit runs."""
    orders = Orders(terms.horizon, "", OwnRule(rule))
    return [record_under(orders, run, terms) for run in runs]
