"""What a search has found: its best result, when that came, and how often it was matched."""

from dataclasses import dataclass

import numpy as np

from stopgen._curves.curve import Direction
from stopgen._measures.facts import Facts
from stopgen._measures.results import DIGITS, best_run_in_words
from stopgen._runs.record import RunRecord
from stopgen._text import duration, plural
from stopgen._units import Position, Unit


@dataclass(frozen=True, kw_only=True)
class Search:
    """The best result so far under `goal="restart"`. It may be that of a run in flight.

    Attributes:
        direction: "min" or "max".
        best, best_run: The fitness, and the id of the first run that has it, which is its seed.
        found_at: How far that run had got, in the campaign's unit.
        found_after: The seconds of wall-clock time since the first run began. None if the run was
            resumed, or its start is not known.
        runs_before: The runs that had started earlier.
        matched: The other runs, finished or not, that have the same fitness, to six digits.
    """

    direction: Direction | None
    best: float
    best_run: str
    found_at: Position
    found_after: float | None
    runs_before: int
    matched: int


def search_of(facts: Facts) -> Search | None:
    """None unless these runs are a search that has a result."""
    if (record := facts.best_of_search) is None or (best := record.best) is None:
        return None
    finals, (position, seconds) = facts.finals.with_unfinished(), _when_found(record, facts.unit)
    matches = np.flatnonzero(np.isclose(finals["fitness"], best, rtol=10.0**-DIGITS, atol=0))
    own = [place for place in matches.tolist() if finals.id_at(place) == record.id]
    waited = record.started - float(finals["started"].min(initial=record.started))
    is_timed = record.started and not (record.resumed_from or record.abandoned or np.isnan(seconds))
    return Search(
        direction=facts.direction,
        best=best,
        best_run=record.id,
        found_at=position,
        found_after=waited + seconds if is_timed else None,
        runs_before=own[0] if own else int((finals["started"] < record.started).sum()),
        matched=len(matches) - len(own),
    )


def _when_found(record: RunRecord, unit: Unit) -> tuple[int, float]:
    """The position and the run's seconds, which are NaN if they are not known."""
    if (curve := record.curve) is None:
        return record.position or 0, np.nan
    point = int((curve.best == curve.best[-1]).argmax())
    seconds = curve.costs.get("seconds", np.full(len(curve.best), np.nan))
    if unit is Unit.MILLISECONDS:
        seconds = unit.shown(curve.generations)
    return int(curve.generations[point]), float(seconds[point])


def found_in_words(search: Search, unit: Unit) -> str:
    seconds, run = search.found_after, best_run_in_words(search.best_run, search.direction)
    when = [unit.at(search.found_at)]
    when += [] if seconds is None else [f"{duration(seconds)} into the search"]
    when += [f"after {plural(search.runs_before, 'earlier run')}"] * bool(search.runs_before)
    matched = plural(search.matched, "other run") if search.matched else "no other run"
    return f"in {run}, found at {', '.join(when)}; matched by {matched}"
