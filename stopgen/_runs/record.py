"""What is kept of a run."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

import numpy as np

from stopgen import _checks
from stopgen._curves.curve import Curve, in_unit, without_unit
from stopgen._runs.solution import BestSolution, solution_in, solution_text
from stopgen._text import NOT_IN_JSON
from stopgen._units import Unit, milliseconds

Metric = float | int | str


class Outcome(str, Enum):
    """How a run ended. Each member equals its text, so `outcome == "solved"` works."""

    SOLVED = "solved"
    CAPPED = "capped"
    STOPPED = "stopped"
    HORIZON = "horizon"
    GAVE_UP = "gave_up"
    BUDGET = "budget"
    INTERRUPTED = "interrupted"
    CRASHED = "crashed"
    LOST = "lost"
    RUNNING = "running"

    def __str__(self) -> str:
        return str(self.value)


# A run with any other outcome can be resumed.
FINAL = frozenset(
    {Outcome.SOLVED, Outcome.CAPPED, Outcome.STOPPED, Outcome.HORIZON, Outcome.GAVE_UP}
)

FINISHED = FINAL | {Outcome.BUDGET}  # the runs that have a result

UNNAMED = "run-"  # begins the id of a run that the user gave none

# A run that went on after its success has these twice: at the success, and last_... at its end.
AT_BOTH_ENDS = "outcome", "position", "evaluations", "seconds", "generation"


@dataclass(frozen=True, slots=True, kw_only=True)
class RunRecord:
    """A run as last heard of.

    Attributes:
        id: Unique in its campaign.
        outcome: How it ended, or "running".
        generation: The last one that it evaluated; None if it has reported none. For a solved run,
            this, `evaluations` and `seconds` are always those of its first success.
        cap: The last generation that stopgen allowed it.
        reason: Why it got that cap.
        audit: Whether it was sent past the cap, or would be let past a stop, to check it.
        budget: The last generation that the user's own loop allowed it, if stopgen was told.
        proposed_cap: In observe-only mode, the cap that it would have got.
        evaluations: Fitness evaluations, as reported.
        seconds: Wall-clock time.
        best: Its best fitness, as reported.
        solution: The one that has that fitness, as plain data, if the run reported it.
        metrics: The user's own numbers and text.
        note: What ended it, where the outcome does not say: an exception, or why it was stopped.
        started, updated: Unix times.
        proposed_stop: The generation at which a rule said to stop it. An audit run went on.
        audit_rate: The chance that it had of being an audit run, if it had such a rule.
        stop_risk: The chance, by that rule's own estimate, of a stop short of a success.
        curve: Its fitness by generation, if it reported `best`.
        last_generation, last_evaluations, last_seconds: Where it got to, if it was let run on
            after its success. `best`, `metrics`, `note` and `curve` then reach to there.
        last_outcome: How that ended, or "running", which a killed run stays.
        resumed_from: The generation where it last stood out of budget or interrupted, if it was
            then resumed.
        abandoned: The generations that it ran again after a break, as in "0 to 37; 20 to 45".
            "retraced" follows those where its fitness shows that it took the same path again.
            Like `resumed_from`, it counts in the campaign's unit, with milliseconds for seconds.
        unit: "evaluations" or "seconds", if its campaign counts in that. `cap`, `proposed_cap`,
            `proposed_stop` and `curve` are then in that unit.
        earlier_horizon: The horizon that it started under, if that has been raised since. It is
            given for the capped runs of a campaign without a target.
        stop_rule: The name of your own rule, if the run had one.
        no_target: True if the run had no target, so that it did not fail by going unsolved.
        solved_late: True if it was solved only past its horizon, which does not count.
    """

    id: str
    outcome: Outcome
    generation: int | None
    cap: int
    reason: str = ""
    audit: bool = False
    budget: int | None = None
    proposed_cap: int | None = None
    evaluations: int | None = None
    seconds: float | None = None
    best: float | None = None
    solution: Any = field(default=None, repr=False)  # inside, its `solution_text`
    metrics: Mapping[str, Metric] = field(default_factory=dict)
    note: str = ""
    started: float = field(default=0.0, repr=False)
    updated: float = field(default=0.0, repr=False)
    proposed_stop: int | None = None
    audit_rate: float | None = field(default=None, repr=False)
    stop_risk: float | None = field(default=None, repr=False)
    curve: Curve | None = field(default=None, repr=False, metadata=NOT_IN_JSON)
    last_generation: int | None = field(default=None, repr=False)
    last_outcome: Outcome | None = field(default=None, repr=False)
    last_evaluations: int | None = field(default=None, repr=False)
    last_seconds: float | None = field(default=None, repr=False)
    resumed_from: int | None = field(default=None, repr=False)
    abandoned: str | None = field(default=None, repr=False)
    unit: str | None = field(default=None, repr=False)
    # How far it got in its campaign's unit, with milliseconds for seconds. Stops go by these.
    position: int | None = field(default=None, repr=False, compare=False, metadata=NOT_IN_JSON)
    last_position: int | None = field(default=None, repr=False, compare=False, metadata=NOT_IN_JSON)
    earlier_horizon: int | None = field(default=None, repr=False)
    stop_rule: str | None = field(default=None, repr=False)
    no_target: bool | None = field(default=None, repr=False, compare=False)  # older runs lack it
    solved_late: bool | None = field(default=None, repr=False, compare=False)

    @property
    def solved(self) -> bool:
        return self.outcome is Outcome.SOLVED


_PILOT_ID = re.compile(r"pilot-[-0-9a-f]{10,12}:")


def is_pilot_id(run_id: object) -> bool:
    return isinstance(run_id, str) and _PILOT_ID.match(run_id) is not None


def latest_outcome(record: RunRecord) -> Outcome:
    """What says whether the run is over. One that runs on is solved before it is."""
    return record.last_outcome or record.outcome


def at_its_end(record: RunRecord) -> RunRecord:
    """The whole of a run that ran on, as if it had had no success. Any other stays as it is."""
    if record.last_outcome is None:
        return record
    changes: dict[str, Any] = {f"last_{name}": None for name in AT_BOTH_ENDS}
    changes |= {name: getattr(record, f"last_{name}") for name in AT_BOTH_ENDS}
    return replace(record, **changes)


def with_success(end: RunRecord, success: RunRecord) -> RunRecord:
    """The record of a run that ran on, from how it stands and how it stood at its success."""
    # The time stays too, as a final entry of a later time would count as a duplicate.
    kept = {name: getattr(success, name) for name in (*AT_BOTH_ENDS, "proposed_stop", "updated")}
    return replace(end, **kept, **{f"last_{name}": getattr(end, name) for name in AT_BOTH_ENDS})


def rank_of(record: RunRecord, sign: float) -> tuple[bool, float, float]:
    """Least for the best run: a success, then the best fitness, then the first to start."""
    fitness = math.inf if record.best is None else sign * record.best
    return record.outcome != "solved", fitness, record.started


def best_solution(record: RunRecord | None) -> BestSolution | None:
    """What a summary or a report shows of the best run, if that has a solution."""
    if record is None or not record.solution:
        return None
    return BestSolution(record.id, record.best, solution_in(record.solution))


def as_reported(record: RunRecord) -> RunRecord:
    """The record as users get it: with seconds for milliseconds, and a budget in generations."""
    if record.solution is not None:
        record = replace(record, solution=solution_in(record.solution))
    if record.unit is None:
        return record
    r, unit = record, Unit(record.unit)
    return replace(
        r,
        budget=r.budget and r.generation,
        cap=unit.shown(r.cap),
        proposed_cap=unit.shown(r.proposed_cap),
        proposed_stop=unit.shown(r.proposed_stop),
        earlier_horizon=unit.shown(r.earlier_horizon),
        curve=r.curve and in_unit(r.curve, unit.public),
        unit=str(unit.public),
    )


def as_inside(record: RunRecord) -> RunRecord:
    """The reverse of `as_reported`. A position comes from the run's evaluations or seconds."""
    if record.solution is not None:
        record = replace(record, solution=solution_text(record.solution))
    if record.unit is None:
        return replace(record, position=record.generation, last_position=record.last_generation)
    r, unit = record, Unit.named(record.unit)
    cap = unit.checked("cap", r.cap)

    def position(end: RunRecord) -> int | None:
        if end.generation is None:
            return None
        spent = end.evaluations if unit is Unit.EVALUATIONS else milliseconds(end.seconds or 0.0)
        return min(int(spent or 0), cap) if end.outcome is Outcome.HORIZON else int(spent or 0)

    return replace(
        r,
        position=position(r),
        last_position=position(at_its_end(r)) if r.last_outcome else None,
        budget=r.budget and position(r),
        cap=cap,
        proposed_cap=r.proposed_cap and unit.checked("proposed_cap", r.proposed_cap),
        proposed_stop=r.proposed_stop and unit.checked("proposed_stop", r.proposed_stop),
        earlier_horizon=r.earlier_horizon and unit.checked("earlier_horizon", r.earlier_horizon),
        curve=r.curve and without_unit(r.curve),
        unit=str(unit),
    )


def checked_metrics(metrics: Mapping[str, object]) -> dict[str, Metric]:
    """Plain numbers and text. None and NaN mean that there is no value."""
    if not isinstance(metrics, Mapping):
        raise TypeError(f"metrics must map names to numbers or text, got {metrics!r}")
    result: dict[str, Metric] = {}
    for name, value in metrics.items():
        if not isinstance(name, str):
            raise TypeError(f"a metric's name must be text, got {name!r}")
        if isinstance(value, str):
            result[name] = str(value)
        elif isinstance(value, int | np.integer | np.bool_):
            result[name] = int(value)
            _checks.number(f"metric {name!r}", int(value))  # which refuses what no float can hold
        elif value is not None:
            real = _checks.number(f"metric {name!r}", value)
            if not math.isnan(real):
                result[name] = real
    return result


# Release 0.2.0 kept some facts only in a run's reason or note. These read its wording, so they must
# not follow when today's wording changes.

_OLD_RULE = re.compile("by your rule (.+), which promises no", re.DOTALL)


def old_stop_rule(reason: str | None, audit_rate: float | None) -> str | None:
    """The `stop_rule` of such a run. One that had no rule has no `audit_rate`."""
    found = audit_rate is not None and _OLD_RULE.search(reason or "")
    return found[1] if found else None


def old_rule_was_learned(reason: object) -> bool:
    return "recovered from worse" in str(reason)


def old_no_target(reason: object) -> bool:
    return "top run" in str(reason)


def old_solved_late(note: object) -> bool:
    return str(note).endswith("past the horizon")
