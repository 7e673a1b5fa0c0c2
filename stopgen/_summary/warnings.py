"""The one list of warnings, which the summary, `freeze`, every command and every view show."""

from collections import Counter
from collections.abc import Iterator

from stopgen._criteria.criterion import StoppingCriterion
from stopgen._persistence.snapshot import Snapshot
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._statistics.estimates import Estimates
from stopgen._summary import doubts, reruns
from stopgen._summary.audits import stop_warnings
from stopgen._summary.drift import drift_warning, result_drift_warning
from stopgen._summary.facts import Facts, facts_of_campaign, facts_of_runs
from stopgen._summary.health import store_warnings
from stopgen._summary.results import Assessment
from stopgen._summary.without_target import assessment_of_campaign, assessment_of_runs
from stopgen._text import plural


def warnings_of(
    runs: RunSet, criterion: StoppingCriterion, assessment: Assessment | None = None
) -> list[str]:
    """What anyone who quotes figures from these runs should know, with their reader's doubts.

    For runs without a target, give their `assessment` if it is at hand.
    """
    if assessment is None and not runs.has_target:
        assessment = assessment_of_runs(runs, criterion)
    return [*runs.warnings, *warnings_from(facts_of_runs(runs, criterion), assessment)]


def campaign_warnings(snapshot: Snapshot) -> list[str]:
    """The same for a campaign, from its sums."""
    settings = snapshot.settings
    estimates = Estimates(snapshot.totals.counts, settings.criterion.horizon)
    facts = facts_of_campaign(snapshot, estimates)
    assessment = None if settings.goal.has_target else assessment_of_campaign(snapshot)
    return [*store_warnings(snapshot), *warnings_from(facts, assessment)]


def warnings_from(facts: Facts, assessment: Assessment | None) -> Iterator[str]:
    """Every warning that the runs themselves give. Only runs without a target are assessed."""
    yield from doubts.worker_warning(facts.outcomes)
    if assessment is not None:
        yield from assessment.warnings()
        yield from result_drift_warning(assessment, facts.start_order)
        yield from _left_out(facts.outcomes, facts.criterion.epsilon)
        return
    yield from doubts.crash_warning(facts)
    yield from reruns.rerun_warning(facts)
    yield from reruns.selection_warning(facts)
    yield from doubts.budget_warning(facts)
    yield from doubts.slip_warnings(facts)
    yield from stop_warnings(facts.estimates, facts.criterion.epsilon)
    yield from doubts.fit_warning(facts)
    yield from drift_warning(facts)


def _left_out(outcomes: Counter[Outcome], epsilon: float) -> Iterator[str]:
    if broken := doubts.too_many_broken(outcomes, epsilon):
        yield (
            f"{broken:,} of {plural(outcomes.total(), 'run')} crashed or got lost, and the results "
            "leave those out."
        )
