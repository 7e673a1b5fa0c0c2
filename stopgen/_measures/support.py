"""How far one set-up's runs bear out their success rate.

Kaplan-Meier takes a run that broke off to be like those that went on. Nothing in the runs can show
that, so the rate is also worked out under the extreme readings. Where those matter, the interval
spans them all, and where they lie outside the plain interval, the estimate is withheld.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from stopgen._measures.effort import EffortReport
from stopgen._measures.facts import MOST_BLIND, RACE_ADVICE, SEARCHED, Facts, loop_end
from stopgen._measures.warnings import recover_too_often, recovery_warning
from stopgen._runs.breaks import BROKEN
from stopgen._runs.drift import Drift
from stopgen._statistics.bounds import clopper_pearson
from stopgen._statistics.counts import Counts
from stopgen._statistics.estimates import Estimates
from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.tally import arrays
from stopgen._statistics.types import Floats, Interval, Ints
from stopgen._text import plural

# As a share of the interval's half-width. Such a bias costs a 90% interval under 2% of its cover.
NEGLIGIBLE = 0.2
_LEAST_MISLEADING = 0.01  # as a share of the rate, however narrow its interval

_SEARCH_ADVICE = f'There is no success rate, as {SEARCHED}: for one, use goal="keep".'


class Rate(NamedTuple):
    """A share of runs solved. Unless it `is_sound`, no single figure should be shown.

    `least` and `most` are its extreme readings, or the estimate itself if those hardly differ.
    """

    estimate: float
    interval: Interval
    least: float
    most: float
    is_sound: bool


@dataclass(frozen=True)
class Support:
    """The success rate of some runs, with all that casts doubt on it.

    Attributes:
        causes: Each such thing, with its remedy. They may yet be too slight to matter.
        unknown: By position, the runs that broke off and may have gone either way from there.
        unreported: More of those, which broke off before their first report.
        rerun: The stretches that were run again, perhaps by another path.
        audited: The estimates by the audit runs alone, if the rules' own risk is in doubt.
        blind: The runs that were stopped with nothing to tell what that lost.
        barred: Why they give no rate at all, as in a search or a race, with the remedy.
    """

    estimates: Estimates
    confidence: float
    reach: int
    drift: Drift | None
    causes: tuple[str, ...]
    unknown: Counter[int]
    unreported: int
    rerun: Counter[tuple[int, int]]
    audited: Estimates | None
    blind: int
    barred: str | None

    @cached_property
    def is_sound(self) -> bool:
        """Whether the runs bear single figures: a rate, a fit and an effort."""
        return self.rate(self.reach).is_sound

    @cached_property
    def doubts(self) -> tuple[str, ...]:
        """What has widened or withheld the rate, each with its remedy."""
        if cause := self.drift.text(self.confidence) if self.drift else self.barred:
            return (cause,)
        rate = self.rate(self.reach)
        return self.causes if rate.least < rate.most or self.blind else ()

    def probability(self, position: int) -> float | None:
        """P at a position. None if the runs did not get there, or cannot bear a single figure."""
        is_told = position <= self.reach or (
            self.estimates.table.knows(position) and loop_end(self.estimates) is None
        )
        if is_told and self.is_sound and self.rate(position).is_sound:
            return self.estimates.probability(position)
        return None

    def rate(self, position: int) -> Rate:
        table = self.estimates.table
        estimate = float(table.probability(position))
        if self.barred:
            return Rate(estimate, Interval(0.0, 1.0), 0.0, 1.0, False)
        if self.drift:
            limits = (
                e.probability_interval(position, self.confidence) for e in self.drift.estimates
            )
            lows, highs = zip(*limits, strict=True)
            return Rate(estimate, Interval(min(lows), max(highs)), 0.0, 1.0, False)
        low, high = self.estimates.probability_interval(position, self.confidence)
        if position > (loop_end(self.estimates) or position):
            high = 1.0
        is_at_horizon = position >= (self.estimates.horizon or 0) and table.knows(position)
        is_sound = not (is_at_horizon and 0 < MOST_BLIND * table.successes < self.blind)
        least, most = self._readings(position) if self.causes else (estimate, estimate)
        if max(estimate - least, most - estimate) <= NEGLIGIBLE * (high - low) / 2:
            return Rate(estimate, Interval(low, high), estimate, estimate, is_sound)
        slack, runs = _LEAST_MISLEADING * estimate, table.runs + self.unreported
        is_sound &= min(low, estimate - slack) <= least and most <= max(high, estimate + slack)
        # Each reading is as unsure as the estimate, or as a plain share of runs if that is more.
        lowest = clopper_pearson(least * runs, (1 - least) * runs, self.confidence).low
        highest = clopper_pearson(most * runs, (1 - most) * runs, self.confidence).high
        low, high = min(low - estimate + least, lowest), max(high - estimate + most, highest)
        return Rate(estimate, Interval(max(low, 0.0), min(high, 1.0)), least, most, is_sound)

    def curve(self, positions: Ints) -> tuple[Floats, Floats, Floats]:
        """P at each position, or NaN if there is no single figure, and its lower and upper band."""
        table = self.estimates.table
        low, high = table.band(positions, self.confidence)
        if self.doubts:
            low, high = np.array([self.rate(each).interval for each in positions.tolist()]).T
        return table.probability(positions) * (1 if self.is_sound else np.nan), low, high

    def allows(self, half_width: float | None) -> bool:
        """Whether the doubts leave single figures, and any rate that is asked for so precise."""
        if half_width is None or not (self.doubts or loop_end(self.estimates)):
            return self.is_sound
        low, high = self.rate(self.estimates.horizon or 0).interval
        return self.is_sound and high - low <= 2 * half_width

    def borne_out(self, effort: EffortReport | None) -> EffortReport | None:
        """The effort, with its interval widened as the rate's is. None with no single rate."""
        if effort is None or not self.is_sound:
            return None
        return replace(effort, interval=self.widened(effort.interval))

    def widened(self, effort: Interval) -> Interval:
        (low, high), rate = effort, self.rate(self.reach)
        if rate.least < rate.most:
            low *= rate.estimate / rate.most
            high = high * rate.estimate / rate.least if rate.least else np.inf
        return Interval(low, high)

    def _readings(self, position: int) -> tuple[float, float]:
        """P if all that is in doubt went badly, and if it all went well."""
        table, broken = self.estimates.table, (self.unknown, self.unreported)
        least, _ = with_failures(self.estimates, *broken, position, self.rerun)
        most = sum(with_failures(self.estimates, *broken, position))
        estimate = float(table.probability(position))
        if self.audited is not None:
            shift = float(self.audited.table.probability(position)) - estimate
            least, most = least + min(shift, 0), most + max(shift, 0)
        return min(max(least, 0.0), estimate), max(min(most, 1.0), estimate)


_KNOWN = WeakKeyDictionary[Facts, Support]()


def support_of(facts: Facts) -> Support:
    """Worked out once for the same facts."""
    if facts not in _KNOWN:
        _KNOWN[facts] = _support_of(facts)
    return _KNOWN[facts]


def _support_of(facts: Facts) -> Support:
    estimates, breaks, counts = facts.estimates, facts.breaks, facts.estimates.counts
    causes = []
    broken, unreported = broken_runs(facts)
    if runs := broken.total() + unreported:
        causes.append(
            f"{runs:,} of {plural(facts.outcomes.total(), 'run')} crashed or got lost, and may "
            "have been unlike the others: run them again, with the same seeds."
        )

    # The runs that were resumed stand for those that were not, however they were chosen.
    resumed, latest = breaks.resumed_from.total(), max(breaks.resumed_from, default=-1)
    left = Counter({end: n for end, n in _ends(breaks.paused).items() if end <= latest})
    if left:
        causes.append(
            f"Only {resumed:,} of the {resumed + left.total():,} runs that ran out of budget or "
            "were interrupted have been resumed, perhaps the promising ones: resume them all."
        )

    # Long runs break off more often, so a rerun by another path is a second chance for them.
    rerun = Counter({each[:2]: n for each, n in breaks.abandoned.items() if not each.retraced})
    if rerun:
        causes.append(
            f"{plural(rerun.total(), 'attempt')} broke off and ran again, perhaps by another path, "
            "which favours quick successes: seed each run, and report its fitness to show that."
        )

    audited = None
    if counts.stops.stopped and (recover_too_often(counts) or any(recovery_warning(facts))):
        audited = Estimates(by_audits_alone(counts), estimates.horizon)
        causes.append("The audit runs and the rules disagree on what stops lose: make more runs.")

    if blind := round(sum(each.stopped for each in counts.recoveries() if not each.audits)):
        causes.append(
            "No audit run has ended yet to show what was lost by stopping "
            f"{plural(blind, 'run')}: make more runs."
        )
    return Support(
        estimates,
        facts.criterion.confidence,
        facts.reach,
        facts.drift,
        tuple(causes),
        broken + left,
        unreported,
        rerun,
        audited,
        blind,
        RACE_ADVICE if facts.is_raced else _SEARCH_ADVICE if facts.has_no_rate else None,
    )


def by_audits_alone(counts: Counts) -> Counts:
    """The counts without the risk that the rules stated, which otherwise serves as a prior."""
    return replace(counts, stops=counts.stops.without_risk())


def broken_runs(facts: Facts) -> tuple[Counter[int], int]:
    """The runs that crashed or got lost, by position, and those that had yet to report."""
    broken = _ends(facts.broken)
    return broken, sum(facts.outcomes[outcome] for outcome in BROKEN) - broken.total()


def with_failures(
    estimates: Estimates,
    broken: Counter[int],
    unreported: int,
    position: int,
    rerun: Counter[tuple[int, int]] | None = None,
) -> tuple[float, float]:
    """The shares of runs that succeed by a position, and that break off before it.

    These are Aalen and Johansen's cumulative incidences, with breaking off as a competing risk: a
    success counts only by the chance that its run was spared until then.
    """
    table, endings = estimates.table, estimates.endings
    ends = np.array(sorted(end for end in broken if end < position), dtype=np.int64)
    hit = np.array([broken[end] for end in ends.tolist()])
    hit = hit / np.maximum(endings.outlasting(ends), hit)
    reported = table.runs / max(table.runs + unreported, 1)
    spared = reported * np.append(1, np.cumprod(1 - hit))
    solved = _masses(table, rerun or Counter()) * spared[ends.searchsorted(table.positions)]
    broke_off = 1 - reported - np.diff(spared) @ (1 - endings.probability(ends))
    return float(solved[table.positions <= position].sum()), float(broke_off)


def _masses(table: LifeTable, stretches: Counter[tuple[int, int]]) -> Floats:
    """The share solved at each row, with one more run at risk throughout each stretch."""
    pairs, runs = arrays(stretches)
    first, last = pairs.reshape(-1, 2).T
    steps = np.bincount(table.positions.searchsorted(first), runs, len(table.positions) + 1)
    steps -= np.bincount(table.positions.searchsorted(last, "right"), runs, len(steps))
    hazards = table.events / (table.at_risk + np.cumsum(steps)[:-1])
    result: Floats = -np.diff(np.cumprod(1 - hazards), prepend=1)
    return result


def _ends(counts: Counts) -> Counter[int]:
    return counts.censored + counts.cut_short
