"""Whether a campaign's latest runs differ from its earlier ones."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from stopgen._curves.curve import SIGN
from stopgen._persistence.snapshot import Snapshot
from stopgen._statistics.counts import Counts
from stopgen._statistics.log_rank import log_rank
from stopgen._summary.audits import ALARM_LEVEL, beats_its_risk

_FEWEST_SUCCESSES, _FEWEST_RUNS = 10, 20
_ADVICE = "If the set-up changed, the promise does not hold: start a new campaign."


def drift_warning(snapshot: Snapshot) -> str | None:
    """Sets the latest quarter of the runs against the rest.

    Stops hide late successes and so blunt that test. Where there are any, the latest half is tested
    too, and so are the early generations alone, and the audit runs.
    """
    evidence, horizon = snapshot.evidence, snapshot.settings.criterion.horizon
    counts, shares, ends = evidence.counts, [0.25], [horizon]
    if counts.solved.total() < _FEWEST_SUCCESSES:
        return None
    if counts.stops.stopped:
        shares, ends = [0.25, 0.5], [horizon, _median_success(counts)]
    for share in shares:
        most = evidence.runs * (1 - share)
        if not (split := [m for m in snapshot.milestones if _FEWEST_RUNS <= m.runs <= most]):
            continue
        earlier, last = split[-1].counts, f"The last {evidence.runs - split[-1].runs:,} runs"
        recent = counts - earlier
        for end in ends:
            test = log_rank(recent.successes(end), earlier.successes(end))
            if test is not None and test.p_value < ALARM_LEVEL:
                direction = "more" if test.z > 0 else "less"
                by_then = f" by generation {end}" * (end < horizon)
                return (
                    f"{last} succeed {direction} readily{by_then} than the earlier ones. {_ADVICE}"
                )
        if any(map(beats_its_risk, recent.stops.by_rule())) and not _is_warned_of(counts):
            return f"{last} recover from a due stop more often than their rules expected. {_ADVICE}"
    return None


def result_drift_warning(snapshot: Snapshot, tolerance: float) -> Iterator[str]:
    """Without a target: sets the latest quarter's share of the best results against the rest's.

    Stops spare those results but for ε, so only a share that is doubled or halved counts.
    """
    finals, direction = snapshot.finals, snapshot.set_up.get("direction")
    if finals is None or direction is None:
        return
    # Stopped runs end first, so those that started after one in flight are a biased sample.
    oldest = min((record.started for record in snapshot.in_flight), default=np.inf)
    errors = SIGN[direction] * finals["fitness"][finals["started"] <= oldest]
    errors = errors[~np.isnan(errors)]
    if len(errors) < 2 * _FEWEST_RUNS:
        return
    bar = np.quantile(errors, min(snapshot.settings.criterion.top, 0.25), method="lower")
    is_good, last = errors <= bar + tolerance, len(errors) // 4
    good, lately = int(is_good.sum()), int(is_good[-last:].sum())
    rate, before = lately / last, (good - lately) / (len(errors) - last)
    # The binomial's tails are a little heavier than the exact, hypergeometric ones.
    share = last / len(errors)
    p_value = 2 * min(special.bdtr(lately, good, share), special.bdtrc(lately - 1, good, share))
    if p_value < ALARM_LEVEL and max(rate, before) > 2 * min(rate, before):
        which = "more" if rate > before else "fewer"
        yield f"The last {last:,} runs hold far {which} of the best results than usual. {_ADVICE}"


def _is_warned_of(counts: Counts) -> bool:
    return any(map(beats_its_risk, counts.stops.by_rule()))


def _median_success(counts: Counts) -> int:
    left = counts.solved.total() / 2
    for generation, runs in sorted(counts.solved.items()):
        if (left := left - runs) <= 0:
            return generation
    return 0
