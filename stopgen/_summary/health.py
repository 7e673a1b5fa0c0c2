"""Warnings about a campaign, in plain words."""

from collections.abc import Iterator
from dataclasses import replace

from stopgen._criteria.criterion import StoppingCriterion
from stopgen._persistence.snapshot import Snapshot
from stopgen._persistence.totals import Totals
from stopgen._runs.record import Outcome
from stopgen._statistics.estimates import Estimates
from stopgen._statistics.fit import Fit
from stopgen._statistics.goodness import chi_square
from stopgen._statistics.stops import Stops
from stopgen._summary.audits import ALARM_LEVEL, stop_warnings
from stopgen._summary.drift import drift_warning
from stopgen._text import plural

_FEWEST_SUCCESSES = 10


def store_warnings(snapshot: Snapshot) -> Iterator[str]:
    """What is wrong with the store or the workers, whatever the goal."""
    outcomes, damage = snapshot.totals.outcomes, snapshot.damage
    if snapshot.outage:
        yield f"The store is not answering, so these figures may be out of date: {snapshot.outage}."
    if damage:
        yield f"Damage was skipped in {plural(len(damage), 'place')}: {damage[0]}."
    if snapshot.rescued:
        yield snapshot.rescued
    if lost := outcomes[Outcome.LOST]:
        yield f"A worker died or went silent, and {plural(lost, 'run')} got lost."


def warnings_for(snapshot: Snapshot, estimates: Estimates, fit: Fit | None) -> Iterator[str]:
    criterion, totals = snapshot.settings.criterion, snapshot.totals
    outcomes = totals.outcomes
    yield from store_warnings(snapshot)
    if broken := _too_many_broken(totals, criterion):
        yield crash_warning(_sound_runs(totals, criterion), broken, outcomes.total())
    if outcomes[Outcome.BUDGET] and estimates.success_rate is None:
        yield (
            f"{plural(outcomes[Outcome.BUDGET], 'run')} ran out of budget short of the horizon of "
            f"{criterion.horizon}, so the success rate there is not known. Give new runs a larger "
            f"budget, or lower the horizon to {estimates.table.reach}."
        )
    yield from slip_warnings(estimates)
    yield from stop_warnings(estimates, criterion.epsilon)
    yield from horizon_warning(estimates, fit)
    if fit and (test := chi_square(estimates.table, fit)) and test.p_value < ALARM_LEVEL:
        yield (
            "The lognormal fits badly, so take μ, σ and the asymptotic SR as rough. The measured "
            "success rate and the guarded method's promise do not rest on it."
        )
    if drift := drift_warning(snapshot):
        yield drift


def slip_warnings(estimates: Estimates) -> Iterator[str]:
    """Signs of a mistake in the user's own script."""
    if estimates.runs >= 3 and estimates.counts.solved[0] >= 0.9 * estimates.runs:
        yield (
            "Nearly every run was solved in its initial population. Check the target, whether "
            "higher or lower fitness is better, and that each run starts from a new population."
        )
    if not (counts := estimates.counts).gave_up:
        return
    last = replace(counts, stops=Stops()).endings(None).last_generation
    at_last = sum(runs for (end, _), runs in counts.gave_up.items() if end == last)
    if at_last >= max(3, counts.gave_up.total() / 2) and last < (estimates.horizon or 0):
        yield (
            f"{at_last:,} runs gave up at generation {last}, and no run went further. They count "
            f"as failures up to the horizon of {estimates.horizon}. If your loop simply ends "
            f"there, the success rate is only that by generation {last}: give budget={last}, or "
            "lower the horizon."
        )


def horizon_warning(estimates: Estimates, fit: Fit | None) -> Iterator[str]:
    measured = estimates.successes >= _FEWEST_SUCCESSES and estimates.success_rate is not None
    if fit and measured and not fit.identified:
        yield (
            "The horizon is too short to tell the asymptotic SR, as successes may still come "
            f"after it. The measured success rate stands; for SR, try {fit.suggested_horizon:,}."
        )


def crash_warning(sound: Estimates, broken: int, runs: int) -> str:
    rate = with_failures(sound, broken)
    return (
        f"{broken:,} of {plural(runs, 'run')} crashed or got lost, and the estimates take those to "
        "be like the others."
        + ("" if rate is None else f" Counted as failures, the success rate is {rate:.3f}.")
    )


def rate_if_crashes_fail(totals: Totals, criterion: StoppingCriterion) -> float | None:
    broken = _too_many_broken(totals, criterion)
    return with_failures(_sound_runs(totals, criterion), broken) if broken else None


def with_failures(sound: Estimates, failures: int) -> float | None:
    # Few capped runs reach the horizon, so failures censored there would weigh far too much.
    if sound.success_rate is None:
        return None if sound.runs else 0.0
    return sound.success_rate * sound.runs / (sound.runs + failures)


def _sound_runs(totals: Totals, criterion: StoppingCriterion) -> Estimates:
    return Estimates(totals.counts - totals.broken, criterion.horizon)


def _too_many_broken(totals: Totals, criterion: StoppingCriterion) -> int:
    """The crashed and lost runs if they exceed ε of all runs, and else 0."""
    broken = totals.outcomes[Outcome.CRASHED] + totals.outcomes[Outcome.LOST]
    return broken if broken > criterion.epsilon * totals.outcomes.total() else 0
