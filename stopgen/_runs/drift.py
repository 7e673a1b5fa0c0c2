"""Whether runs that are taken as one set-up's differ: the later from the earlier, or by source."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from stopgen._runs.columns import Columns
from stopgen._runs.record import Outcome, is_pilot_id
from stopgen._statistics import special
from stopgen._statistics.counts import Counts
from stopgen._statistics.estimates import Estimates
from stopgen._statistics.log_rank import LogRank
from stopgen._statistics.significance import mann_whitney_p
from stopgen._statistics.types import Floats, Interval, Ints
from stopgen._text import estimate
from stopgen._units import Unit

# A watcher sees each test again and again, so the bar for a false alarm is high.
ALARM_LEVEL = 0.001
MILESTONE_GROWTH = 1.15
FEWEST_RUNS, _FEWEST_SUCCESSES = 20, 10

_SPLITS = 0.9, 0.75, 0.5, 0.2  # the shares of the runs that are set against the rest
_MOST_SETTINGS = 5
FEWEST_IN_A_SOURCE, _MOST_SOURCES, _LEVEL_FOR_SOURCES = 5, 20, 0.01


@dataclass(frozen=True)
class Part:
    """The runs before a change, after it, or of one source, numbered from 1 in start order."""

    first_run: int
    last_run: int
    success_rate: float | None
    success_rate_interval: Interval


@dataclass(frozen=True)
class StartOrder:
    """The runs that started before the oldest one in flight.

    Attributes:
        milestones: The numbers of runs after which they may be split in two. None lies among the
            pilot runs, which may come from a sorted table.
        since: Gives the counts of the runs after one of those.
        is_assumed: Whether the order is only that of a table's rows or of some files' names.
    """

    runs: int
    counts: Counts
    milestones: Sequence[int]
    since: Callable[[int], Counts]
    is_assumed: bool = False

    @classmethod
    def of(cls, columns: Columns, counts: Counts) -> "StartOrder":
        """As the ledger has it, so that a report finds the drift that the summary does."""
        size = columns.rows_before_any_in_flight()
        is_observing = bool((columns.numbers("proposed_cap")[-1:] >= 0).any())
        is_whole, columns = size == len(columns.outcome), columns.take(slice(size))
        since = partial(_counts_since, columns, is_observing)
        is_assumed = "reason" not in columns.optional  # a campaign gives each run one
        is_rearranged = _is_rearranged(columns, is_assumed)
        pilots = 0 if is_assumed else sum(map(is_pilot_id, columns.optional.get("id", ())))
        milestones = [] if is_rearranged else [n for n in _milestones(columns) if n >= pilots]
        counts = counts if is_whole and not is_observing else since(0)
        return cls(size, counts, milestones, since, is_assumed)

    @property
    def advice(self) -> str:
        if self.is_assumed:
            return "If the set-up changed, analyse each part by itself. If not, shuffle the rows."
        return "If the set-up changed, the promise does not hold: start a new campaign."


@dataclass(frozen=True)
class Drift:
    """How the runs differ, and what to do. With a target, each of `spans` has its `estimates`."""

    finding: str
    advice: str
    spans: tuple[tuple[int, int], ...] = ()
    estimates: tuple[Estimates, ...] = ()

    def parts(self, confidence: float) -> tuple[Part, ...]:
        return tuple(
            Part(*span, each.success_rate, each.success_rate_interval(confidence))
            for span, each in zip(self.spans, self.estimates, strict=True)
        )

    def text(self, confidence: float) -> str:
        sentences = self.finding, parts_in_words(self.parts(confidence)), self.advice
        return ". ".join(filter(None, sentences))


def parts_in_words(parts: tuple[Part, ...]) -> str:
    return ". ".join(
        f"Runs {part.first_run:,} to {part.last_run:,}: "
        + estimate(part.success_rate, part.success_rate_interval)
        for part in parts
    )


def success_drift(order: StartOrder, horizon: int, unit: Unit) -> Drift | None:
    """Sets the later runs against the earlier ones by the log-rank test, at several splits.

    Stops hide late successes and so blunt that test. Where there are any, the early generations are
    also tested alone. The level falls as the splits grow in number, so that false alarms stay rare
    however long a campaign is watched.
    """
    counts = order.counts
    splits = [n for n in order.milestones if FEWEST_RUNS / 2 <= n <= order.runs - FEWEST_RUNS / 2]
    if counts.solved.total() < _FEWEST_SUCCESSES or not splits:
        return None

    def z_by_split(splits: Collection[int], end: int) -> dict[int, float]:
        later = map(order.since, splits)
        pairs = [(each.successes(end), (counts - each).successes(end)) for each in later]
        return dict(zip(splits, LogRank(pairs).z.tolist(), strict=True))

    bar = -special.ndtri(ALARM_LEVEL / len(splits) / 2)
    tried = {min(splits, key=lambda n: abs(n - share * order.runs)) for share in _SPLITS}
    for end in [horizon, _median_success(counts)] if counts.stops.stopped else [horizon]:
        if max(map(abs, z_by_split(tried, end).values())) > bar:
            when = f" by {unit.at(end)}" * (end < horizon)
            return _located(order, horizon, z_by_split(splits, end), when)
    return None


def _located(order: StartOrder, horizon: int, z_by_split: dict[int, float], when: str) -> Drift:
    """The change lies between the clearest split and a neighbour. Those runs are in no part."""
    splits, clarity = [*z_by_split], np.abs([*z_by_split.values()])
    best = int(clarity.argmax())
    neighbours = (row for row in (best - 1, best + 1) if 0 <= row < len(splits))
    neighbour = max(neighbours, key=clarity.item, default=best)
    before, after = sorted([splits[best], splits[neighbour]])
    counts = order.counts - order.since(before), order.since(after)
    how = f"{'more' if z_by_split[splits[best]] > 0 else 'less'} readily{when}"
    return Drift(
        f"The later runs succeed {how} than the earlier ones, so they are not pooled",
        order.advice,
        ((1, before), (after + 1, order.runs)),
        tuple(Estimates(each, horizon) for each in counts),
    )


def result_drift(order: StartOrder, errors: Floats, top: float, tolerance: float) -> Drift | None:
    """Without a target: sets the latest quarter's share of the best results against the rest's.

    Stops spare those results but for ε, so only a share that is doubled or halved counts.
    """
    if len(errors) < 2 * FEWEST_RUNS or not order.milestones:
        return None
    bar = np.quantile(errors, min(top, 0.25), method="lower")
    is_good, last = errors <= bar + tolerance, len(errors) // 4
    good, lately = int(is_good.sum()), int(is_good[-last:].sum())
    rate, before = lately / last, (good - lately) / (len(errors) - last)
    # The binomial's tails are a little heavier than the exact, hypergeometric ones.
    share = last / len(errors)
    p_value = 2 * min(special.bdtr(lately, good, share), special.bdtrc(lately - 1, good, share))
    if p_value * len(order.milestones) >= ALARM_LEVEL or max(rate, before) <= 2 * min(rate, before):
        return None
    which = "more" if rate > before else "fewer"
    finding = f"The last {last:,} runs hold far {which} of the best results than usual"
    return Drift(f"{finding}, so there are no pooled quartiles", order.advice)


def source_drift(columns: Columns, estimates: Estimates | None) -> Drift | None:
    """Sets each of the largest sources against the rest: by successes, or else by final fitness."""
    if (sources := columns.optional.get("source")) is None:
        return None
    numbers, sizes = np.unique(sources, return_counts=True)
    largest = np.argsort(-sizes, kind="stable")[:_MOST_SOURCES]
    groups = [sources == numbers[at] for at in sorted(largest) if sizes[at] >= FEWEST_IN_A_SOURCE]
    if len(groups) < 2:
        return None
    spans: tuple[tuple[int, int], ...] = ()
    parts: tuple[Estimates, ...] = ()
    if estimates is None:
        best = columns.numbers("best")
        known = columns.finished() & ~np.isnan(best)
        samples = ((best[known & rows], best[known & ~rows]) for rows in groups)
        p_values = [mann_whitney_p(*pair) for pair in samples if all(map(len, pair))]
    else:
        spans = tuple(
            (int(rows.argmax()) + 1, int(np.flatnonzero(rows)[-1]) + 1) for rows in groups
        )
        parts = tuple(Estimates(columns.take(rows).counts(), estimates.horizon) for rows in groups)
        pairs = ((p.table, (estimates.counts - p.counts).successes(p.horizon)) for p in parts)
        test = LogRank([pair for pair in pairs if all(table.runs for table in pair)])
        p_values = [each.p_value for each in test.results()]
    if min(p_values, default=1) * len(groups) >= _LEVEL_FOR_SOURCES:
        return None
    return Drift(
        "The runs differ by their file, folder or campaign, so they are not pooled",
        "Read each by itself, as with --group-by=folder. If they are of one set-up, export them "
        "as one table.",
        spans,
        parts,
    )


def _median_success(counts: Counts) -> int:
    positions = sorted(counts.solved)
    so_far = np.cumsum([counts.solved[position] for position in positions])
    return positions[int(so_far.searchsorted(so_far[-1] / 2))]


def _is_sorted(values: Floats | Ints) -> bool:
    """Whether they only rise or only fall, as in a table that someone has sorted."""
    rises, falls = (values[1:] > values[:-1]).any(), (values[1:] < values[:-1]).any()
    return bool(rises != falls)


def _is_rearranged(columns: Columns, is_assumed: bool) -> bool:
    """Whether a table's rows have been sorted by something that tells how the runs went."""
    ids = columns.optional.get("id", np.array([]))
    numbers = np.array([float(each) for each in map(str, ids.tolist()) if each.isdecimal()])
    has_numbers = len(numbers) == len(columns.outcome)
    is_numbered = has_numbers and _is_sorted(numbers)
    if not is_assumed and (is_numbered or not has_numbers):
        return False  # a campaign's runs are in start order, unless their seeds say otherwise
    solved = columns.ended_as(Outcome.SOLVED)
    keys = [solved, columns.position, columns.position[solved]]
    keys += map(columns.numbers, ("best", "evaluations", "seconds"))
    if not is_numbered:  # a metric of few values is a setting, whose change is the very drift
        metrics = (each for each in columns.metrics.values() if each.dtype != object)
        keys += (each for each in metrics if len(np.unique(each)) > _MOST_SETTINGS)
    is_grouped = 0 < np.count_nonzero(np.diff(columns.outcome)) < len(np.unique(columns.outcome))
    return bool(is_grouped) or any(_is_sorted(key[~np.isnan(key)]) for key in keys)


def _counts_since(columns: Columns, as_proposed: bool, runs: int) -> Counts:
    return columns.take(slice(runs, None)).counts(as_proposed)


def _milestones(columns: Columns) -> list[int]:
    """Each is due when the runs have grown enough, and one of them since had the usual cap."""
    is_usual = ~(columns.numbers("audit") > 0) | ~np.isnan(columns.numbers("audit_rate"))
    usual, milestones = np.flatnonzero(is_usual) + 1, [0]
    while (row := usual.searchsorted(milestones[-1], "right")) < len(usual):
        milestones.append(max(int(usual[row]), math.ceil(milestones[-1] * MILESTONE_GROWTH)))
    return milestones[1:]
