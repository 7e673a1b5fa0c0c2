"""Whether a campaign's latest runs differ from its earlier ones."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stopgen._measures.facts import Facts, StartOrder
from stopgen._measures.measure import Part
from stopgen._measures.results import ALARM_LEVEL
from stopgen._measures.warnings import beats_its_risk
from stopgen._statistics import special
from stopgen._statistics.counts import Counts
from stopgen._statistics.estimates import Estimates
from stopgen._statistics.significance import cautious_log_rank
from stopgen._statistics.types import Interval
from stopgen._text import estimate

DRIFTED = "the later runs differ from the earlier ones"

_FEWEST_SUCCESSES, _FEWEST_RUNS = 10, 20
_SPLITS = 0.9, 0.75, 0.5, 0.2  # the shares of the runs that are set against the rest


@dataclass(frozen=True)
class Drift:
    """The runs before a change and after it, and the same in words."""

    parts: tuple[Part, ...]
    estimates: tuple[Estimates, ...]
    text: str

    def intervals(self, position: int, confidence: float) -> list[Interval]:
        return [each.probability_interval(position, confidence) for each in self.estimates]


def drift_of(facts: Facts) -> Drift | None:
    """Sets the later runs against the earlier ones by the log-rank test, at several splits.

    Stops hide late successes and so blunt that test. Where there are any, the early generations are
    also tested alone. The level falls as the splits grow in number, so that false alarms stay rare
    however long a campaign is watched.
    """
    order, counts, horizon = facts.start_order, facts.start_order.counts, facts.criterion.horizon
    splits = [n for n in order.milestones if _FEWEST_RUNS / 2 <= n <= order.runs - _FEWEST_RUNS / 2]
    if counts.solved.total() < _FEWEST_SUCCESSES or not splits:
        return None

    def z(split: int, end: int) -> float:
        recent = order.since(split)
        return cautious_log_rank(recent.successes(end), (counts - recent).successes(end)).z

    bar = -special.ndtri(ALARM_LEVEL / len(splits) / 2)
    tried = {min(splits, key=lambda n: abs(n - share * order.runs)) for share in _SPLITS}
    for end in [horizon, _median_success(counts)] if counts.stops.stopped else [horizon]:
        if any(abs(z(split, end)) > bar for split in tried):
            return _drift(facts, {split: z(split, end) for split in splits}, end)
    return None


def _drift(facts: Facts, z_by_split: dict[int, float], end: int) -> Drift:
    """The change lies between the clearest split and a neighbour. Those runs are in no part."""
    order, horizon, splits = facts.start_order, facts.criterion.horizon, [*z_by_split]
    clarity = np.abs([*z_by_split.values()])
    best = int(clarity.argmax())
    neighbours = (row for row in (best - 1, best + 1) if 0 <= row < len(splits))
    neighbour = max(neighbours, key=clarity.item, default=best)
    before, after = sorted([splits[best], splits[neighbour]])
    spans = (1, before), (after + 1, order.runs)
    counts = order.counts - order.since(before), order.since(after)
    estimates = tuple(Estimates(each, horizon) for each in counts)
    parts = tuple(
        Part(*span, each.success_rate, each.success_rate_interval(facts.criterion.confidence))
        for span, each in zip(spans, estimates, strict=True)
    )
    how = f"{'more' if z_by_split[splits[best]] > 0 else 'less'} readily"
    how += f" by {facts.unit.at(end)}" * (end < horizon)
    text = f"The later runs succeed {how} than the earlier ones, so they are not pooled."
    return Drift(parts, estimates, f"{text} {parts_in_words(parts)}. {_advice(order)}")


def parts_in_words(parts: tuple[Part, ...]) -> str:
    return ". ".join(
        f"Runs {part.first_run:,} to {part.last_run:,}: "
        + estimate(part.success_rate, part.success_rate_interval)
        for part in parts
    )


def recovery_warning(facts: Facts) -> Iterator[str]:
    """If the latest audit runs recover too often. If all do so, the warnings on stops say it."""
    order = facts.start_order
    if not order.counts.stops.went_on or _recover_too_often(order.counts):
        return
    for share in 0.75, 0.5:
        splits = [n for n in order.milestones if _FEWEST_RUNS <= n <= share * order.runs]
        if splits and _recover_too_often(order.since(splits[-1])):
            yield (
                f"The last {order.runs - splits[-1]:,} runs recover from a due stop more often "
                f"than their rules expected. {_advice(order)}"
            )
            return


def has_drifted(facts: Facts) -> bool:
    return bool(drift_of(facts) if facts.has_target else result_drift(facts))


def result_drift(facts: Facts) -> str | None:
    """Without a target: sets the latest quarter's share of the best results against the rest's.

    Stops spare those results but for ε, so only a share that is doubled or halved counts.
    """
    assessment, order = facts.assessment, facts.start_order
    errors = assessment.errors_in_start_order()
    if len(errors) < 2 * _FEWEST_RUNS or not order.milestones:
        return None
    bar = np.quantile(errors, min(facts.criterion.top, 0.25), method="lower")
    is_good, last = errors <= bar + (assessment.tolerance or 0.0), len(errors) // 4
    good, lately = int(is_good.sum()), int(is_good[-last:].sum())
    rate, before = lately / last, (good - lately) / (len(errors) - last)
    # The binomial's tails are a little heavier than the exact, hypergeometric ones.
    share = last / len(errors)
    p_value = 2 * min(special.bdtr(lately, good, share), special.bdtrc(lately - 1, good, share))
    if p_value * len(order.milestones) >= ALARM_LEVEL or max(rate, before) <= 2 * min(rate, before):
        return None
    which = "more" if rate > before else "fewer"
    finding = f"The last {last:,} runs hold far {which} of the best results than usual"
    return f"{finding}, so there are no pooled quartiles. {_advice(order)}"


def _advice(order: StartOrder) -> str:
    if order.is_assumed:
        return "If the set-up changed, analyse each part by itself. If not, shuffle the rows."
    return "If the set-up changed, the promise does not hold: start a new campaign."


def _recover_too_often(counts: Counts) -> bool:
    return any(map(beats_its_risk, counts.stops.by_rule()))


def _median_success(counts: Counts) -> int:
    positions = sorted(counts.solved)
    so_far = np.cumsum([counts.solved[position] for position in positions])
    return positions[int(so_far.searchsorted(so_far[-1] / 2))]
