"""Runs counted by position and outcome: all that the statistics ever see."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from stopgen._statistics.life_table import OPEN_SHARE, LifeTable, heaviest_run
from stopgen._statistics.stops import Fate, Recovery, Stops, Timing
from stopgen._statistics.tally import arrays, tally
from stopgen._statistics.types import Floats, Ints

_Runs = tuple[Ints, Floats]  # positions, and how many runs are at each


@dataclass
class Counts:
    """How many runs ended where, and how. A negative `weight` takes a run back out.

    `censored` runs met a limit that was fixed at their start, and those `cut_short` one that was
    not, such as a crash. `gave_up` is keyed by the position where a run ended and by its cap.
    `stops` holds the runs that a rule stopped by their fitness, which are in none of the others.
    """

    solved: Counter[int] = field(default_factory=Counter)
    censored: Counter[int] = field(default_factory=Counter)
    cut_short: Counter[int] = field(default_factory=Counter)
    gave_up: Counter[tuple[int, int]] = field(default_factory=Counter)
    stops: Stops = field(default_factory=Stops)

    def add(self, position: int, solved: bool, weight: int = 1) -> None:
        tally(self.solved if solved else self.censored, position, weight)

    def cut(self, position: int, weight: int = 1) -> None:
        tally(self.cut_short, position, weight)

    def give_up(self, position: int, cap: int, weight: int = 1) -> None:
        tally(self.gave_up, (position, cap), weight)

    def include(self, other: "Counts") -> None:
        for own, more in zip(self.parts(), other.parts(), strict=True):
            own.update(more)

    def __add__(self, other: "Counts") -> "Counts":
        return _assembled(*(a + b for a, b in zip(self.parts(), other.parts(), strict=True)))

    def __sub__(self, other: "Counts") -> "Counts":
        return _assembled(*(a - b for a, b in zip(self.parts(), other.parts(), strict=True)))

    def copy(self) -> "Counts":
        return _assembled(*(part.copy() for part in self.parts()))

    __copy__ = copy

    def solved_by(self, horizon: int | None) -> int:
        return int(sum(runs for g, runs in self.solved.items() if horizon is None or g <= horizon))

    def successes(self, horizon: int | None) -> LifeTable:
        """The table of generation to success. A run that gave up is at risk up to its cap."""
        if self.stops.stopped:
            return _with_recoveries(self.copy(), horizon)
        return self._table([], self._failures() if self.gave_up else [], horizon)

    def endings(self, horizon: int | None) -> LifeTable:
        """The table of the position where a run ends by itself, solved or giving up."""
        if self.stops.stopped:
            return self.unstopped().endings(horizon)
        ends, _, runs = self._gave_up_arrays()
        return self._table([(ends, runs)], [], horizon)

    def recoveries(self) -> list[Recovery]:
        """One for each rule that has stopped a run."""
        if not self.stops.stopped:
            return []
        ends, _, runs = self._gave_up_arrays()
        failures = (ends, runs), arrays(self.censored)
        rules = (each for each in self.stops.by_rule() if each.stopped)
        return [Recovery(each, self.solved, *failures) for each in rules]

    def unstopped(self, chance: Callable[[Recovery], Floats] | None = None) -> "Counts":
        """These runs without the stops: each stopped run is split among the ends it might have had.

        `chance` gives its chance of success by position, in place of the estimate.
        """
        result = replace(self, stops=Stops()).copy()
        for recovery in self.recoveries():
            fates = [*recovery.fates(recovery.chance if chance is None else chance(recovery))]
            if self.cut_short:
                fates = self._cut_alike(recovery, fates, result.cut_short)
            for end, position, cap, runs in fates:
                if runs > 1e-9:
                    counter: Any = getattr(result, end)
                    counter[(position, cap) if end == "gave_up" else position] += runs
        return result

    def _table(self, events: list[_Runs], censored: list[_Runs], horizon: int | None) -> LifeTable:
        """Of these runs, and of those that were solved, censored or cut short."""
        events = [arrays(self.solved), *events]
        own = (arrays(each) for each in (self.censored, self.cut_short) if each)
        positions, weights = map(np.concatenate, zip(*events, *own, *censored, strict=True))
        is_event = np.arange(len(weights)) < sum(len(part) for part, _ in events)
        kept = weights > 1e-9
        return LifeTable.of(positions[kept], is_event[kept], weights[kept], horizon)

    def _failures(self) -> list[_Runs]:
        """Where the runs that gave up count as censored: at their caps, but for a share.

        A crash can only hit a run that is still going. Unless those that gave up lose the same
        share, they crowd out the others and pull P(g) down (Geskus, Biometrics 67, 2011).
        """
        ends, caps, runs = self._gave_up_arrays()
        if not self.cut_short:
            return [(caps, runs)]
        cuts, spared = self._spared()
        first, last = cuts.searchsorted(ends), cuts.searchsorted(caps)
        weights, size = runs / spared[first], len(spared)
        exposed = np.cumsum(np.bincount(first, weights, size) - np.bincount(last, weights, size))
        return [(cuts, exposed[:-1] * -np.diff(spared)), (caps, weights * spared[last])]

    def _cut_alike(self, recovery: Recovery, fates: list[Fate], cut_short: Any) -> list[Fate]:
        """Move to `cut_short` the share of stopped runs that crashes would have hit, as above."""
        (cuts, spared), (pairs, stopped) = self._spared(), arrays(recovery.flagged.stopped)
        first = cuts.searchsorted(pairs[:, 0])
        by_first = np.bincount(first, stopped / stopped.sum(), len(spared))
        exposed = np.cumsum(by_first / np.maximum(spared, 1e-300))
        kept = np.append(1, 1 - np.cumsum(exposed[:-1] * -np.diff(spared)))
        rows = cuts.searchsorted([fate.position for fate in fates])
        ending = np.bincount(rows, [fate.runs for fate in fates], len(spared))
        hit = -np.diff(kept) * (ending.sum() - np.cumsum(ending)[:-1])
        cut_short.update(dict(zip(cuts.tolist(), hit.tolist(), strict=True)))
        return [
            f._replace(runs=f.runs * k) for f, k in zip(fates, kept[rows].tolist(), strict=True)
        ]

    def _spared(self) -> tuple[Ints, Floats]:
        """Where runs were cut short, and the chance of being spared: at first, then after each."""
        stopped = Counter[tuple[int, int]]()
        for (_, position, cap), runs in self.stops.stopped.items():
            stopped[position, cap] += runs
        table = replace(self, gave_up=self.gave_up + stopped, stops=Stops()).endings(None)
        cuts = np.array(sorted(self.cut_short), dtype=np.int64)
        still_going = (table.at_risk - table.events)[table.positions.searchsorted(cuts)]
        hit = np.array([self.cut_short[cut] for cut in cuts.tolist()]) / still_going
        hit[hit > 1 - 1e-9] = 1  # shares of runs do not add up exactly
        if hit[-1] == 1 and 1 - table.probability(cuts[-1]) <= OPEN_SHARE:
            hit[-1] = 0  # the last few stragglers must not make all those failures unknown
        return cuts, np.append(1, np.cumprod(1 - hit))

    def _gave_up_arrays(self) -> tuple[Ints, Ints, Floats]:
        pairs, runs = arrays(self.gave_up)
        ends, caps = pairs.reshape(-1, 2).T
        return ends, caps, runs

    def parts(self) -> tuple[Counter[Any], ...]:
        return self.solved, self.censored, self.cut_short, self.gave_up, *self.stops.parts()


def _assembled(*parts: Counter[Any]) -> Counts:
    solved, censored, cut_short, gave_up, *of_stops = parts
    return Counts(solved, censored, cut_short, gave_up, Stops(*of_stops))


def _with_recoveries(counts: Counts, horizon: int | None) -> LifeTable:
    """The table with each stopped run shared out among its likely ends."""
    seen = counts.solved_by(horizon)
    table = counts.unstopped().successes(horizon)
    found = counts.recoveries()
    # Kish's Σw² / Σw, where a success weighs 1, and a recovery 1 + stopped / audits.
    extra = sum(r.successes() * (1 + r.stopped / r.audits) for r in found if r.audits)
    return replace(
        table,
        seen=seen,
        at_level=partial(_at_level, counts, horizon, seen),
        audited_to=_audited_to(found, table.runs),
        design_effect=1 + extra / max(float(table.events.sum()), 1),
    )


def _audited_to(recoveries: list[Recovery], runs: int) -> int | None:
    """The position by which over `OPEN_SHARE` of runs were stopped with too few audit runs."""
    thin = Counter[int]()
    for recovery in recoveries:
        if recovery.stopped > recovery.audits * runs * heaviest_run(runs):
            for (position, _), stopped in recovery.flagged.stopped.items():
                thin[position] += stopped
    positions = sorted(thin)
    too_many = np.cumsum([thin[position] for position in positions]) > OPEN_SHARE * runs
    return positions[too_many.argmax()] if too_many.any() else None


def _at_level(
    counts: Counts, horizon: int | None, seen: int, level: float, timing: Timing = "soonest"
) -> LifeTable:
    chance = partial(Recovery.limit, level=level, timing=timing)
    return replace(counts.unstopped(chance).successes(horizon), seen=seen)
