"""Works out the part of a summary that takes the place of successes where there is no target."""

from collections.abc import Iterator
from typing import Any

from stopgen._persistence.snapshot import Snapshot
from stopgen._runs.finals import Finals
from stopgen._runs.record import Outcome
from stopgen._statistics.types import Interval
from stopgen._summary.drift import result_drift_warning
from stopgen._summary.health import store_warnings
from stopgen._summary.results import Assessment
from stopgen._text import plural

# The fields that a summary and a report have of successes, as they are without a target.
NO_SUCCESSES: dict[str, Any] = {
    "success_rate": None,
    "success_rate_interval": Interval(0.0, 1.0),
    "success_rate_at_reach": None,
    "success_rate_at_reach_interval": Interval(0.0, 1.0),
    "success_rate_if_crashes_fail": None,
    "mu": None,
    "sigma": None,
    "asymptotic_success_rate": None,
    "identified": None,
}
_NOR_IN_A_SUMMARY = (
    "mu_interval",
    "sigma_interval",
    "asymptotic_success_rate_interval",
    "successes_forgone",
    "share_forgone",
    "share_forgone_bound",
)


def figures_of_results(snapshot: Snapshot) -> dict[str, Any]:
    """The fields of `Summary` that depend on whether there is a target."""
    settings, totals = snapshot.settings, snapshot.totals
    standing = settings.goal.standing(snapshot.evidence)
    assessment = Assessment(
        snapshot.finals or Finals.of(()),
        snapshot.set_up.get("direction"),
        settings.criterion,
        standing.tolerance,
        settings.observe,
    )
    results = assessment.results(totals.counts, totals.generations, totals.pilot_stops)
    warnings = [*store_warnings(snapshot), *assessment.warnings(), *_about_stops(snapshot)]
    if standing.has_changed:
        warnings.append(
            "Of late, audit runs went on to a result that matters far more often than their rules "
            "expected. The rule was learned anew, and the loss may be above its estimate. If the "
            "set-up changed, start a new campaign."
        )
    warnings += result_drift_warning(snapshot, standing.tolerance or 0.0)
    broken = totals.outcomes[Outcome.CRASHED] + totals.outcomes[Outcome.LOST]
    if broken > settings.criterion.epsilon * totals.outcomes.total():
        warnings.append(
            f"{broken:,} of {plural(totals.outcomes.total(), 'run')} crashed or got lost, and the "
            "results leave those out."
        )
    return {
        **NO_SUCCESSES,
        **dict.fromkeys(_NOR_IN_A_SUMMARY),
        "generations_saved": results.generations_saved,
        "share_saved": results.share_saved,
        "warnings": tuple(warnings),
        "results": results,
    }


def _about_stops(snapshot: Snapshot) -> Iterator[str]:
    settings = snapshot.settings
    others = (account for key, account in snapshot.accounts.items() if key != settings.account)
    if snapshot.totals.outcomes[Outcome.STOPPED] and any(account.spent for account in others):
        yield (
            "Some runs had their rules under other settings. The loss goes by the risk stated "
            "then, which says little if the goal, top or tolerance has changed."
        )
