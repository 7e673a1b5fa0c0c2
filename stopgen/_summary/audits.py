"""Warnings from the audit runs, about rules that stop runs by their fitness."""

from collections.abc import Iterator

from scipy import special

from stopgen._statistics.estimates import Estimates
from stopgen._statistics.proportion import clopper_pearson
from stopgen._statistics.stops import Flagged
from stopgen._text import plural

_CLEARLY = 0.9  # the confidence of the interval that must lie above ε

# A watcher sees each test again and again, so the bar for a false alarm is high.
ALARM_LEVEL = 0.001


def stop_warnings(estimates: Estimates, epsilon: float) -> Iterator[str]:
    """For the summary and every command alike."""
    counts = estimates.counts
    if blind := round(sum(each.stopped for each in counts.recoveries() if not each.audits)):
        yield (
            f"No audit run has ended yet, so what was lost by stopping {plural(blind, 'run')} is "
            "not known. Estimates that are given count them as failures, and only the intervals "
            "allow for more."
        )
    for flagged in counts.stops.by_rule():
        if flagged.rule and (loss := _least_loss(flagged, estimates)) > epsilon:
            yield (
                f"Your rule {flagged.rule} loses clearly more than ε = {epsilon:g} of the "
                f"successes, at least {loss:.1%}: {_recovered(flagged)}. Make it more patient, or "
                'use method="curves".'
            )
        if beats_its_risk(flagged):
            yield (
                f"Stops lose more than their rules expected: {_recovered(flagged)}, where "
                f"{flagged.risk_of_audits:.1f} should have. If the set-up changed, the promise "
                "does not hold: start a new campaign."
            )


def _recovered(flagged: Flagged) -> str:
    audits = plural(flagged.went_on.total(), "audit run")
    return f"{flagged.recoveries:,} of {audits} succeeded after the stop was due"


def _least_loss(flagged: Flagged, estimates: Estimates) -> float:
    """A lower limit of the share of successes that the rule loses where no run is let go on."""
    if not flagged.recoveries:
        return 0.0
    audits, table = flagged.went_on.total(), estimates.table
    chance = clopper_pearson(flagged.recoveries, audits - flagged.recoveries, _CLEARLY).low
    flagged_share = (audits + flagged.stopped.total()) / flagged.runs
    lost, as_estimated = flagged_share * chance, flagged_share * flagged.recoveries / audits
    kept = max(float(table.probability(table.last_generation)) - as_estimated, 0)
    return lost / (kept + lost)


def beats_its_risk(flagged: Flagged) -> bool:
    """Whether audit runs recovered too often for a Poisson count with the stated mean."""
    if not flagged.recoveries or flagged.risk_of_audits is None:
        return False
    return bool(special.pdtrc(flagged.recoveries - 1, flagged.risk_of_audits) < ALARM_LEVEL)
