"""Whether a campaign's latest runs differ from its earlier ones."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from stopgen._measures.facts import Facts, StartOrder, is_sorted
from stopgen._measures.results import ALARM_LEVEL
from stopgen._measures.warnings import beats_its_risk
from stopgen._statistics.counts import Counts
from stopgen._statistics.significance import log_rank

_FEWEST_SUCCESSES, _FEWEST_RUNS = 10, 20


def drift_warning(facts: Facts) -> Iterator[str]:
    """Sets the latest quarter of the runs against the rest, and then the latest half.

    Stops hide late successes and so blunt that test. Where there are any, the early generations are
    also tested alone, and so are the audit runs.
    """
    order, counts, horizon = facts.start_order, facts.start_order.counts, facts.criterion.horizon
    if counts.solved.total() < _FEWEST_SUCCESSES:
        return
    ends = [horizon, _median_success(counts)] if counts.stops.stopped else [horizon]
    for share in 0.75, 0.5:
        if not (splits := [n for n in order.milestones if _FEWEST_RUNS <= n <= share * order.runs]):
            continue
        recent, last = order.since(splits[-1]), f"The last {order.runs - splits[-1]:,} runs"
        earlier = counts - recent
        for end in ends:
            test = log_rank(recent.successes(end), earlier.successes(end))
            if test is not None and test.p_value < ALARM_LEVEL:
                how = f"{'more' if test.z > 0 else 'less'} readily"
                how += f" by {facts.unit.at(end)}" * (end < horizon)
                yield f"{last} succeed {how} than the earlier ones. {_advice(order)}"
                return
        # If all the runs do so, the warnings on stops say it.
        if _recover_too_often(recent) and not _recover_too_often(counts):
            how = "more often than their rules expected"
            yield f"{last} recover from a due stop {how}. {_advice(order)}"
            return


def result_drift_warning(facts: Facts) -> Iterator[str]:
    """Without a target: sets the latest quarter's share of the best results against the rest's.

    Stops spare those results but for ε, so only a share that is doubled or halved counts.
    """
    assessment, order = facts.assessment, facts.start_order
    errors = assessment.errors_in_start_order()
    if len(errors) < 2 * _FEWEST_RUNS or (order.is_assumed and is_sorted(errors)):
        return
    bar = np.quantile(errors, min(facts.criterion.top, 0.25), method="lower")
    is_good, last = errors <= bar + (assessment.tolerance or 0.0), len(errors) // 4
    good, lately = int(is_good.sum()), int(is_good[-last:].sum())
    rate, before = lately / last, (good - lately) / (len(errors) - last)
    # The binomial's tails are a little heavier than the exact, hypergeometric ones.
    share = last / len(errors)
    p_value = 2 * min(special.bdtr(lately, good, share), special.bdtrc(lately - 1, good, share))
    if p_value < ALARM_LEVEL and max(rate, before) > 2 * min(rate, before):
        which = "more" if rate > before else "fewer"
        finding = f"The last {last:,} runs hold far {which} of the best results than usual."
        yield f"{finding} {_advice(order)}"


def _advice(order: StartOrder) -> str:
    if order.is_assumed:
        return "Unless they are just sorted, the set-up may have changed: analyse each by itself."
    return "If the set-up changed, the promise does not hold: start a new campaign."


def _recover_too_often(counts: Counts) -> bool:
    return any(map(beats_its_risk, counts.stops.by_rule()))


def _median_success(counts: Counts) -> int:
    positions = sorted(counts.solved)
    so_far = np.cumsum([counts.solved[position] for position in positions])
    return positions[int(so_far.searchsorted(so_far[-1] / 2))]
