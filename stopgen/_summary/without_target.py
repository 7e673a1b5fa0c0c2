"""Works out the part of a summary that takes the place of successes where there is no target."""

from typing import Any

import numpy as np

from stopgen._criteria.criterion import StoppingCriterion
from stopgen._criteria.evidence import RECENT_RUNS, Evidence
from stopgen._criteria.goals import goal_for
from stopgen._criteria.goals.base import Standing
from stopgen._persistence.snapshot import Snapshot
from stopgen._runs.evidence import learn_from
from stopgen._runs.finals import Finals
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet, with_horizon
from stopgen._runs.shortening import at_their_ends
from stopgen._statistics.types import Interval
from stopgen._summary.results import Assessment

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


def figures_of_results(snapshot: Snapshot, assessment: Assessment) -> dict[str, Any]:
    """The fields of `Summary` that depend on whether there is a target."""
    totals = snapshot.totals
    spent = totals.spent_observed if snapshot.settings.observe else totals.spent
    results = assessment.results(totals.counts, spent, totals.pilot_stops, totals.capped_at)
    return {
        **NO_SUCCESSES,
        **dict.fromkeys(_NOR_IN_A_SUMMARY),
        "generations_saved": results.generations_saved,
        "share_saved": results.share_saved,
        "results": results,
    }


def assessment_of_campaign(snapshot: Snapshot) -> Assessment:
    settings, finals = snapshot.settings, snapshot.finals or Finals.of(())
    tolerance, has_changed = settings.goal.standing(snapshot.evidence)
    oldest = min((record.started for record in snapshot.in_flight), default=np.inf)
    return Assessment(
        finals,
        snapshot.set_up.get("direction"),
        settings.criterion,
        tolerance,
        settings.observe,
        has_changed,
        int((finals["started"] <= oldest).sum()),
    )


def finals_of(runs: RunSet) -> Finals:
    if (runs.columns.last_generations() > runs.horizon).any():  # pilot runs may have gone further
        runs = with_horizon(runs, runs.horizon)
    return Finals.of(runs.columns.records(), runs.direction)


def assessment_of_runs(
    runs: RunSet, criterion: StoppingCriterion, finals: Finals | None = None
) -> Assessment:
    """`finals` are those of the runs, if they are at hand."""
    columns = runs.columns
    was_cut = columns.ended_as(Outcome.STOPPED, Outcome.CAPPED).any()
    observed = bool(not was_cut and (columns.numbers("proposed_cap") >= 0).any())
    tolerance, has_changed = _standing(runs, criterion, observed)
    in_order = int(at_their_ends(columns).finished()[: columns.rows_before_any_in_flight()].sum())
    finals = finals_of(runs) if finals is None else finals
    return Assessment(finals, runs.direction, criterion, tolerance, observed, has_changed, in_order)


def _standing(runs: RunSet, criterion: StoppingCriterion, observed: bool) -> Standing:
    """The campaign's own. Other runs have none, nor those stopped under another tolerance."""
    if runs.criterion is None or not (observed or criterion.tolerance == runs.criterion.tolerance):
        return Standing()
    evidence, ended = Evidence(), runs.columns.rows_before_any_in_flight()
    with_curve = np.flatnonzero([curve is not None for curve in runs.columns.curves()[:ended]])
    for record in runs.columns.take(with_curve[-RECENT_RUNS:]).records():
        learn_from(evidence, record, as_proposed=observed)
    return goal_for(criterion).standing(evidence)
