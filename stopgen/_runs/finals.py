"""Each finished run's result, with what it takes to tell what its stop saved and lost."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stopgen._curves.curve import Direction
from stopgen._runs.columns import CODE
from stopgen._runs.evidence import Ending
from stopgen._runs.record import FINISHED, Outcome, RunRecord, at_its_end
from stopgen._statistics.types import Bools

# Every field is NaN where a run has no such value.
_ROW = np.dtype(
    [
        ("started", float),
        ("seconds", float),
        ("outcome", float),  # its code; none unless the run has finished
        ("position", float),
        ("cap", float),
        ("limit", float),  # its budget, or an earlier horizon
        ("fitness", float),
        ("risk", float),  # that its rule stated, unless it was an audit run
        ("audit_rate", float),  # if it was an audit run
        ("observed_end", float),  # where it would have ended, if it was only observed
        ("fitness_when_due", float),  # at the stop or cap that it was let past
        ("was_let_past", float),  # 1 or 0
    ]
)


def final_fitness(record: RunRecord, direction: Direction | None = None) -> float:
    """The best that the run ever reported, which its last report need not be; NaN for none."""
    if (curve := record.curve) is not None:
        if curve.direction:
            return float(curve.best[-1])
        if direction:
            return float((np.fmin if direction == "min" else np.fmax).reduce(curve.best))
    return math.nan if record.best is None else record.best


@dataclass(frozen=True, eq=False)
class Finals:
    """The finished runs in start order. `finals["fitness"]` and so on give a value for each."""

    _rows: NDArray[Any]
    _ids: Sequence[str]
    _required: str = "outcome"  # a run that lacks this is left out

    @classmethod
    def of(cls, records: Iterable[RunRecord], direction: Direction | None = None) -> "Finals":
        ends = list(map(at_its_end, records))
        return cls(np.array([_row(end, direction) for end in ends], _ROW), [end.id for end in ends])

    def with_unfinished(self) -> "Finals":
        """With the other runs too, as far as they have got."""
        return replace(self, _required="started")

    def without_risks(self) -> "Finals":
        rows = self._rows.copy()
        rows["risk"] = np.nan
        return replace(self, _rows=rows)

    def __len__(self) -> int:
        return len(self._order)

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        column: NDArray[np.float64] = self._rows[name][self._order]
        return column

    def id_at(self, place: int) -> str:
        return self._ids[int(self._order[place])]

    def ended_as(self, *outcomes: Outcome) -> Bools:
        return np.isin(self["outcome"], [CODE[outcome] for outcome in outcomes])

    @cached_property
    def _order(self) -> NDArray[np.intp]:
        order = np.argsort(self._rows["started"], kind="stable")
        return np.compress(~np.isnan(self._rows[self._required][order]), order)


class FinalsLog:
    """Gathers results as runs report. A `view` copies nothing, and later runs leave it as it is."""

    def __init__(self) -> None:
        self._rows = np.empty(64, _ROW)
        self._ids: list[str] = []
        self._places: dict[str, int] = {}
        self._seen = 0  # the rows that a view may hold

    def put(self, record: RunRecord) -> None:
        """Take in the latest word of a run."""
        record, place = at_its_end(record), self._places.get(record.id)
        row = np.array(_row(record), _ROW)
        if place is None:
            place = self._places[record.id] = len(self._ids)
            self._ids.append(record.id)
            if place == len(self._rows):
                self._rows, self._seen = np.resize(self._rows, 2 * place), 0
        elif place < self._seen:
            if row.tobytes() == self._rows[place].tobytes():
                return
            self._rows, self._seen = self._rows.copy(), 0
        self._rows[place] = row

    def remove(self, record: RunRecord) -> None:
        self.put(replace(at_its_end(record), outcome=Outcome.RUNNING, started=math.nan))

    def view(self) -> Finals:
        self._seen = len(self._ids)
        return Finals(self._rows[: self._seen], self._ids)


def _row(record: RunRecord, direction: Direction | None = None) -> tuple[float, ...]:
    is_finished, is_observed = record.outcome in FINISHED, record.proposed_cap is not None
    due = Ending.as_proposed(record).position if is_observed else record.proposed_stop
    was_let_past = due is not None and due < (record.position or 0)
    values = (
        record.started,
        record.seconds,
        CODE[record.outcome] if is_finished else None,
        record.position,
        record.cap,
        min((x for x in (record.budget, record.earlier_horizon) if x is not None), default=None),
        final_fitness(record, direction) if is_finished else record.best,
        None if record.audit else record.stop_risk,
        record.audit_rate if record.audit else None,
        due if is_observed else None,
        record.curve.best_at(due or 0) if was_let_past and record.curve else None,
        was_let_past,
    )
    return tuple(math.nan if value is None else float(value) for value in values)
