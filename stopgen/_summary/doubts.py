"""Warnings about crashes, budgets, the fit, and slips in the user's own script."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from stopgen._criteria.terms import unit_of
from stopgen._runs.breaks import BROKEN
from stopgen._runs.record import Outcome
from stopgen._statistics.estimates import Estimates
from stopgen._statistics.goodness import chi_square
from stopgen._statistics.stops import Stops
from stopgen._summary.audits import ALARM_LEVEL
from stopgen._summary.facts import Facts
from stopgen._text import plural

BAD_FIT = (
    "The lognormal fits badly, so take mu, sigma and the asymptotic SR as rough. The measured "
    "success rate and the guarded method's promise do not rest on it."
)


def worker_warning(outcomes: Counter[Outcome]) -> Iterator[str]:
    if lost := outcomes[Outcome.LOST]:
        yield f"A worker died or went silent, and {plural(lost, 'run')} got lost."


def too_many_broken(outcomes: Counter[Outcome], epsilon: float) -> int:
    """The crashed and lost runs if they exceed ε of all runs, and else 0."""
    broken = sum(outcomes[outcome] for outcome in BROKEN)
    return broken if broken > epsilon * outcomes.total() else 0


def crash_warning(facts: Facts) -> Iterator[str]:
    if broken := too_many_broken(facts.outcomes, facts.criterion.epsilon):
        rate = rate_if_crashes_fail(facts)
        yield (
            f"{broken:,} of {plural(facts.outcomes.total(), 'run')} crashed or got lost, and the "
            "estimates take those to be like the others."
            + ("" if rate is None else f" Counted as failures, the success rate is {rate:.3f}.")
        )


def rate_if_crashes_fail(facts: Facts) -> float | None:
    """None unless the crashed and lost runs exceed ε of all runs."""
    if not (broken := too_many_broken(facts.outcomes, facts.criterion.epsilon)):
        return None
    estimates = facts.estimates
    return with_failures(Estimates(estimates.counts - facts.broken, estimates.horizon), broken)


def with_failures(sound: Estimates, failures: int) -> float | None:
    # Few capped runs reach the horizon, so failures censored there would weigh far too much.
    if sound.success_rate is None:
        return None if sound.runs else 0.0
    return sound.success_rate * sound.runs / (sound.runs + failures)


def budget_warning(facts: Facts) -> Iterator[str]:
    estimates, brief = facts.estimates, unit_of(facts.criterion).brief
    if (runs := facts.outcomes[Outcome.BUDGET]) and estimates.success_rate is None:
        yield (
            f"{plural(runs, 'run')} ran out of budget short of the horizon of "
            f"{brief(facts.criterion.horizon)}, so the success rate there is not known. Give new "
            f"runs a larger budget, or lower the horizon to {brief(estimates.table.reach)}."
        )


def slip_warnings(facts: Facts) -> Iterator[str]:
    """Signs of a mistake in the user's own script."""
    counts, horizon = facts.estimates.counts, facts.criterion.horizon
    started = max(facts.estimates.runs, facts.outcomes.total())  # some have yet to report
    if started >= 3 and counts.solved[0] >= 0.9 * started:
        yield (
            "Nearly every run was solved in its initial population. Check the target, whether "
            "higher or lower fitness is better, and that each run starts from a new population."
        )
    if not counts.gave_up:
        return
    last, unit = (
        replace(counts, stops=Stops()).endings(None).last_generation,
        unit_of(facts.criterion),
    )
    at_last = sum(runs for (end, cap), runs in counts.gave_up.items() if end == last)
    if at_last >= max(3, counts.gave_up.total() / 2) and last < horizon:
        yield (
            f"{at_last:,} runs gave up at {unit.at(last)}, and no run went further. They count "
            f"as failures up to the horizon of {unit.brief(horizon)}. If your loop simply ends "
            f"there, the success rate is only that by {unit.at(last)}: give "
            f"budget={unit.shown(last)}, or lower the horizon."
        )


def fit_warning(facts: Facts) -> Iterator[str]:
    fit = facts.estimates.fit_or_none(confidence=facts.criterion.confidence)
    if fit and (test := chi_square(facts.estimates.table, fit)) and test.p_value < ALARM_LEVEL:
        yield BAD_FIT
