"""Many runs as one array for each field."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stopgen._curves.curve import Curve
from stopgen._runs.evidence import Ending
from stopgen._runs.record import FINISHED, Outcome, RunRecord
from stopgen._statistics.counts import Counts
from stopgen._statistics.effort import CostSums
from stopgen._statistics.types import Ints

OUTCOMES = tuple(Outcome)
CODE = {outcome: code for code, outcome in enumerate(OUTCOMES)}

# The fields of RunRecord that a source may lack, and the type of each, in an export's order.
OPTIONAL_FIELDS: dict[str, type] = {
    "id": str,
    "reason": str,
    "solution": str,
    "audit": bool,
    "budget": int,
    "proposed_cap": int,
    "evaluations": int,
    "seconds": float,
    "best": float,
    "solved_late": bool,
    "note": str,
    "proposed_stop": int,
    "stop_rule": str,
    "audit_rate": float,
    "stop_risk": float,
    "last_generation": int,
    "last_outcome": Outcome,
    "last_evaluations": int,
    "last_seconds": float,
    "resumed_from": int,
    "abandoned": str,
    "last_position": int,
    "generation": int,
    "earlier_horizon": int,
}

_LARGEST_EXACT = 2**53

Column = NDArray[Any]  # numbers with NaN for no value, or objects with None


@dataclass(frozen=True, eq=False)
class Columns:
    """One element a run, in start order. `position` is -1 for a run that reported none.

    `optional` holds those of `OPTIONAL_FIELDS` that the source has, and "curve" if it has any.
    Runs that were cut between two points of a thinned curve have the next one's "best_possible".
    Runs of several sources have the number of their "source".
    It holds generations only where they are not the positions.
    """

    outcome: NDArray[np.uint8]
    position: Ints
    cap: Ints
    optional: Mapping[str, Column] = field(default_factory=dict)
    metrics: Mapping[str, Column] = field(default_factory=dict)

    @classmethod
    def of(cls, records: Sequence[RunRecord]) -> "Columns":
        names = dict.fromkeys(name for record in records for name in record.metrics)
        positions = [-1 if r.position is None else r.position for r in records]
        optional = {name: _column([getattr(r, name) for r in records]) for name in OPTIONAL_FIELDS}
        if not any(record.unit for record in records):
            del optional["generation"], optional["last_generation"]
        if not any(record.solution for record in records):
            del optional["solution"]
        if any(record.curve is not None for record in records):
            optional["curve"] = np.array([record.curve for record in records], dtype=object)
        return cls(
            np.array([CODE[record.outcome] for record in records], dtype=np.uint8),
            np.array(positions, dtype=np.int64),
            np.array([record.cap for record in records], dtype=np.int64),
            optional,
            {name: _metric_column([r.metrics.get(name) for r in records]) for name in names},
        )

    @classmethod
    def joined(cls, parts: Sequence["Columns"]) -> "Columns":
        """The runs of each part in turn."""
        sizes = [len(part.outcome) for part in parts]
        return cls(
            np.concatenate([part.outcome for part in parts]),
            np.concatenate([part.position for part in parts]),
            np.concatenate([part.cap for part in parts]),
            _stacked([part.optional for part in parts], sizes),
            _stacked([part.metrics for part in parts], sizes),
        )

    def take(self, rows: Any) -> "Columns":
        return Columns(
            self.outcome[rows],
            self.position[rows],
            self.cap[rows],
            {name: column[rows] for name, column in self.optional.items()},
            {name: column[rows] for name, column in self.metrics.items()},
        )

    def with_fields(self, fields: Mapping[str, Column]) -> "Columns":
        """These fields replace their own. A solution goes if its run's best changes."""
        optional = {**self.optional, **fields}
        if "best" in fields and "solution" in optional:
            is_same = np.isclose(fields["best"], self.numbers("best"), 0, 0, equal_nan=True)
            optional["solution"] = np.where(is_same, optional["solution"], np.array(None))
        return replace(self, optional=optional)

    def without(self, name: str) -> "Columns":
        return replace(self, optional={k: v for k, v in self.optional.items() if k != name})

    def ended_as(self, *outcomes: Outcome) -> NDArray[np.bool_]:
        return np.array([outcome in outcomes for outcome in OUTCOMES])[self.outcome]

    def finished(self) -> NDArray[np.bool_]:
        return self.ended_as(*FINISHED) & ~self.broke_off_after_success()

    def whole_to(self, position: int) -> NDArray[np.bool_]:
        """Which runs ended by themselves or got this far, so that nothing cut them short of it."""
        ended_by_itself = self.ended_as(Outcome.SOLVED, Outcome.GAVE_UP) & (self.position >= 0)
        return ended_by_itself | (self.position >= position)

    def ran_on(self) -> NDArray[np.bool_]:
        """Which runs went on after their success."""
        return ~np.isnan(self.numbers("last_position"))

    def broke_off_after_success(self) -> NDArray[np.bool_]:
        """Which of those have yet to finish, so that their metrics are not final."""
        broke_off = self.ran_on()
        for row in np.flatnonzero(broke_off):
            broke_off[row] = self.optional["last_outcome"][row] not in FINISHED
        return broke_off

    def last_positions(self) -> Ints:
        """Where each run ended, which for one that ran on is after its success."""
        return np.fmax(self.position, self.numbers("last_position")).astype(np.int64)

    def rows_before_any_in_flight(self) -> int:
        running = self.ended_as(Outcome.RUNNING)
        return int(np.argmax(running)) if running.any() else len(running)

    def numbers(self, name: str) -> Column:
        """An optional field, as NaN throughout if the source lacks it."""
        return self.optional[name] if name in self.optional else np.full(len(self.outcome), np.nan)

    def curves(self) -> list[Curve | None]:
        if "curve" not in self.optional:
            return [None] * len(self.outcome)
        return list(self.optional["curve"].tolist())

    def evaluations(self) -> Column:
        """NaN for none recorded, which some tables write as 0."""
        evaluations = self.numbers("evaluations")
        return np.where(evaluations > 0, evaluations, np.nan)

    def costs(self, name: str) -> CostSums:
        return CostSums.of(self.position, self.numbers(name))

    def counts(self, as_proposed: bool = False) -> Counts:
        """How the runs ended, or how those that were only observed would have."""
        counts = Counts()
        if not len(self.outcome):
            return counts
        wanted = "budget", "proposed_stop", "proposed_cap", "audit", "stop_risk", "audit_rate"
        extras = np.fmax([self.numbers(name) for name in wanted], -1)
        names = self.optional.get("stop_rule", np.array(None))
        rules = np.where((extras[-1] < 0) | is_missing(names), "", names.astype(object))
        parts: list[Column] = [self.outcome, self.position, self.cap, *extras]
        for key, runs in Counter(zip(*(part.data for part in parts), rules, strict=True)).items():
            _ending(key, as_proposed).add_to(counts, runs)
        return counts

    def records(self, **common: Any) -> Iterator[RunRecord]:
        """One for each run. All get the fields in `common`."""
        held = {name: c for name, c in self.optional.items() if not is_missing(c).all()}
        for row in range(len(self.outcome)):
            optional = _present(held, row)
            fields = {k: OPTIONAL_FIELDS[k](v) for k, v in optional.items() if k in OPTIONAL_FIELDS}
            position = _known(self.position[row])
            if not common.get("unit"):
                fields |= {"generation": position, "last_generation": fields.get("last_position")}
            yield RunRecord(
                outcome=OUTCOMES[self.outcome[row]],
                position=position,
                cap=int(self.cap[row]),
                curve=optional.get("curve"),
                metrics=_present(self.metrics, row),
                **{"id": str(row + 1), "generation": None, **fields, **common},
            )


def is_missing(column: Column) -> NDArray[np.bool_]:
    is_text = column.dtype == object
    return np.asarray(np.equal(column, np.array(None)) if is_text else np.isnan(column))


def _stacked(parts: Sequence[Mapping[str, Column]], sizes: Sequence[int]) -> dict[str, Column]:
    """The parts' columns end to end, with no value where a part lacks one."""
    result = {}
    for name in dict.fromkeys(name for part in parts for name in part):
        pairs = zip(parts, sizes, strict=True)
        pieces = [part.get(name, np.full(size, np.nan)) for part, size in pairs]
        if any(piece.dtype == object for piece in pieces):  # among objects, None stands for NaN
            pieces = [np.where(is_missing(piece), np.array(None), piece) for piece in pieces]
        result[name] = np.concatenate(pieces)
    return result


@lru_cache(maxsize=4096)  # the same runs are counted in parts, and set-ups end alike
def _ending(key: tuple[Any, ...], as_proposed: bool) -> Ending:
    code, position, cap, own_limit, stop, proposed_cap, audit, risk, rate, rule = key
    if min(rate, proposed_cap) >= 0 and not as_proposed:
        rate = 1.0  # as in `Ending.of`
    limits = _known(position), cap, _known(own_limit), _known(stop)
    chances = None if risk < 0 else risk, None if rate < 0 else rate
    ending = Ending(OUTCOMES[code], *limits, *chances, rule)
    return ending.under(_known(proposed_cap), audit > 0) if as_proposed else ending


def _known(position: float) -> int | None:
    return None if position < 0 else int(position)


def _column(values: list[Any]) -> Column:
    if any(issubclass(kind, str) for kind in set(map(type, values))):
        return np.array([str(v) if isinstance(v, Outcome) else v for v in values], dtype=object)
    return np.array(values, dtype=np.float64)


def _metric_column(values: list[Any]) -> Column:
    """A float would round a 64-bit seed, so such whole numbers are kept as they are."""
    if any(isinstance(value, int) and abs(value) > _LARGEST_EXACT for value in values):
        return np.array(values, dtype=object)
    return _column(values)


def _present(columns: Mapping[str, Column], row: int) -> dict[str, Any]:
    values = ((name, column.item(row)) for name, column in columns.items())
    return {
        name: value
        for name, value in values
        if value is not None and not (isinstance(value, float) and math.isnan(value))
    }
