"""Works out a campaign's summary and its advice, from sums, without walking its runs."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from stopgen._criteria.criterion import safe_cap
from stopgen._criteria.goal import goal_for
from stopgen._criteria.policy import Account, Decision, frozen_at, no_cap
from stopgen._measures import main_measure
from stopgen._measures.facts import CampaignFacts
from stopgen._measures.measure import Topic
from stopgen._measures.results import fitness_in_words
from stopgen._persistence.ledger import Snapshot
from stopgen._runs.record import FINAL, Outcome, as_reported, best_solution
from stopgen._statistics.estimates import DRIFTED
from stopgen._summary.summary import Summary, reads_curves
from stopgen._text import plural, sentence
from stopgen._units import in_public_unit

_FEW_RUNS = 10
_WIDEST_INTERVAL = 0.5  # of a success rate that is worth quoting


def summarise(snapshot: Snapshot, **terms: float) -> Summary:
    """The summary, as users get it: in their unit. Any other `terms` leave its live cap alone."""
    own = CampaignFacts(snapshot)
    facts = CampaignFacts(snapshot.judged_by(**terms)) if terms else own
    settings, totals = facts.snapshot.settings, snapshot.totals
    criterion, measure = settings.criterion, main_measure(facts.has_target)
    warnings = [each for each in measure.warnings(facts) if each.topic is not Topic.BIAS]
    findings = measure.findings(facts)
    if facts.bias:
        standalone_cap = no_cap(criterion.horizon, None, "no cap", facts.bias)
    elif settings.observe and not facts.drift:  # the evidence is cut at the proposed caps
        standalone_cap = safe_cap(criterion, facts.estimates)
    else:
        standalone_cap = safe_cap(criterion, facts.evidence)
        standalone_cap = standalone_cap if facts.drift else _with_wait(standalone_cap, snapshot)
    summary = Summary(
        **vars(findings),
        **measure.effects_of_stops(facts),
        criterion=criterion,
        observe=settings.observe,
        planned_runs=settings.planned_runs,
        rule=settings.rule_name,
        unit=settings.unit,
        runs=totals.outcomes.total(),
        pilot_runs=totals.pilot_runs,
        successes=totals.outcomes[Outcome.SOLVED],
        unfinished_seeds=snapshot.unfinished_seeds,
        outcomes={outcome: totals.outcomes[outcome] for outcome in Outcome},
        live_cap=standalone_cap if facts.is_raced else _live_cap(own),
        standalone_cap=standalone_cap,
        generations=totals.generations,
        evaluations=totals.evaluations or None,
        seconds=max(totals.seconds, 0.0),
        generations_abandoned=totals.abandoned,
        in_flight=(),
        seconds_left=_seconds_left(snapshot),
        warnings=tuple(text for text, _ in warnings),
    )
    summary = in_public_unit(summary, settings.unit)
    advice = _advice(replace(summary, planned_runs=snapshot.planned_runs))
    if any(topic is not Topic.MODEL for _, topic in warnings):
        advice += " Read the warnings before you quote a figure."
    in_flight = tuple(map(as_reported, snapshot.in_flight))
    best = best_solution(snapshot.best)
    return replace(summary, in_flight=in_flight, best_solution=best, recommendation=advice)


def with_wait(decision: Decision, run_id: str | None, learned: int, seen: int) -> Decision:
    """The decision, naming the run in flight if that, and no lack of successes, holds up the caps.

    Args:
        learned, seen: The successes of the runs that started before it, and of all runs.
    """
    if run_id is None or seen <= learned or (decision.successes_needed is None and learned):
        return decision
    reason = (
        f"waiting for {'run ' * (not run_id.startswith('run'))}{run_id} to end, before learning "
        f"from {plural(seen - learned, 'success')} of later runs"
    )
    return replace(decision, reason=reason, cause=reason, awaited=run_id, states_epsilon=False)


def _live_cap(facts: CampaignFacts) -> Decision:
    snapshot, settings = facts.snapshot, facts.snapshot.settings
    if (cap := snapshot.frozen_cap) is not None:
        return frozen_at(cap, facts.evidence.epsilon(cap), settings.unit)
    account = snapshot.accounts.get(settings.account, Account())
    policy = settings.goal.policy(snapshot.evidence, account, settings.planned_runs)
    return _with_wait(policy.decision, snapshot)


def _with_wait(decision: Decision, snapshot: Snapshot) -> Decision:
    learned, seen = (each.counts.solved.total() for each in (snapshot.evidence, snapshot.totals))
    is_waiting = snapshot.settings.goal.has_target and snapshot.settings.rule_name is None
    return with_wait(decision, snapshot.awaited, learned, seen) if is_waiting else decision


def _seconds_left(snapshot: Snapshot) -> float | None:
    """Unknown while no run is in flight."""
    outcomes = snapshot.totals.outcomes
    if snapshot.planned_runs is None or not outcomes[Outcome.RUNNING]:
        return None
    to_end = snapshot.planned_runs - outcomes.total() + outcomes[Outcome.RUNNING]
    return seconds_for(to_end, snapshot.recent_ends)


def seconds_for(runs: int, ends: Sequence[float]) -> float | None:
    """How long so many runs take, at the pace of those that ended at these times."""
    if len(ends) < 5 or runs <= 0:
        return None
    # The longest pause is left out: it may be the night before the campaign was reopened.
    pauses = sorted(later - earlier for earlier, later in pairwise(sorted(ends)))
    usual = pauses[:-1] if pauses[-1] > sum(pauses) / 2 else pauses
    return runs * sum(usual) / len(usual)


def _advice(s: Summary) -> str:
    """What to do or to quote."""
    if s.raced and s.withheld:
        return s.withheld
    if s.live_cap.awaited:
        return sentence(s.live_cap.reason)
    if s.search and not s.successes:
        if s.search.matched:
            return "Take the best result. More than one run reached it, but a better may exist."
        return "More runs may well beat the best result, as only one has reached it."
    finished = s.pilot_runs + sum(s.outcomes[outcome] for outcome in (*FINAL, Outcome.BUDGET))
    if not finished:
        if s.outcomes[Outcome.RUNNING]:
            return "Wait: no run has finished yet."
        return "Resume the runs: none has finished." if s.runs else "Start some runs."
    if s.results is not None:
        if s.results.best is None:
            return "Report each run's fitness, with best=: there is no result yet."
        best = fitness_in_words(s.results.best)
        if _has_runs_to_come(s):
            return f"Keep going: the best result so far is {best}."
        return f"Quote {best} as the best result of {plural(finished - s.pilot_runs, 'run')}."
    if s.parts:
        return f"Quote no pooled figure: {DRIFTED}."
    if not s.successes and not s.success_rate_at_reach and not s.withheld:
        return _without_a_success(s, finished)
    if not goal_for(s.criterion).keeps_epsilon:
        return _on_restarts(s)
    return _on_the_rate(s) if s.withheld else f"{_on_the_rate(s)} {_on_caps(s)}".strip()


def _has_runs_to_come(s: Summary) -> bool:
    return bool(s.outcomes[Outcome.RUNNING]) or s.runs < (s.planned_runs or 0)


def _without_a_success(s: Summary, finished: int) -> str:
    so_far = f"no success in {plural(finished, 'finished run')}"
    if finished < max(_FEW_RUNS, s.outcomes[Outcome.RUNNING]):
        return f"Keep going: {so_far} says little."
    if s.success_rate is None:
        return f"Let runs go further: there is {so_far}, but few of them reached the horizon."
    return f"Check that the target can be reached, or try a longer horizon: there is {so_far}."


def _on_restarts(s: Summary) -> str:
    unit, cap = s.unit, s.live_cap.cap
    if cap < s.criterion.horizon:
        advice = f"Restart unsolved runs after {unit.at(cap)}."
    else:
        advice = "Restart the runs that lag." if reads_curves(s) else "Let runs go to the horizon."
    if s.restart_gain is None:
        return advice
    return f"{advice} A success has cost about {unit.span(s.restart_gain.cost_per_success)}."


def _on_the_rate(s: Summary) -> str:
    low, high = s.success_rate_interval
    between = f"between {low:.2f} and {high:.2f}"
    if s.withheld:
        return f"Quote no single success rate: these runs only put it {between}."
    if s.success_rate is None:
        return "Quote no success rate yet: too few runs have reached the horizon."
    if _has_runs_to_come(s):
        return f"Keep going: so far the success rate is {between}."
    if high - low > _WIDEST_INTERVAL:
        return f"Make more runs: the success rate could be anywhere {between}."
    return f"Quote a success rate of {s.success_rate:.2f}, {between}."


def _on_caps(s: Summary) -> str:
    c = s.criterion
    if s.observe and s.share_saved:
        return (
            f"No run is cut short. With observe=False, stops would have saved {s.share_saved:.0%}."
        )
    if s.standalone_cap.cap >= c.horizon:
        return ""
    of_what = "of the successes are lost" if c.error == "relative" else "of the runs end unsolved"
    return (
        f"To rerun this set-up without stopgen, stop after {s.unit.at(s.standalone_cap.cap)}: "
        f"at most {100 * c.epsilon:g}% {of_what}."
    )
