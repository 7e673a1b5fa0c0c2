"""The plain recommendation with which a summary opens."""

from stopgen._criteria.goals import goal_for
from stopgen._runs.record import FINAL, Outcome
from stopgen._summary.doubts import BAD_FIT
from stopgen._summary.result_words import fitness_in_words
from stopgen._summary.summary import Summary, reads_curves
from stopgen._summary.waiting import is_wait
from stopgen._text import plural

_FEW_RUNS = 10
_WIDEST_INTERVAL = 0.5  # of a success rate that is worth quoting


def recommendation(s: Summary) -> str:
    """What to do or to quote."""
    caution = "Read the warnings before you quote a figure." * bool({*s.warnings} - {BAD_FIT})
    advice = f"W{s.live_cap.reason[1:]}." if is_wait(s.live_cap) else _advice(s)
    return f"{advice} {caution}".strip()


def _advice(s: Summary) -> str:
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
    if not s.successes and not s.success_rate_at_reach:
        return _without_a_success(s, finished)
    if not goal_for(s.criterion).keeps_epsilon:
        return _on_restarts(s)
    return f"{_on_the_rate(s)} {_on_caps(s)}".strip()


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
    if s.success_rate is None:
        return "Quote no success rate yet: too few runs have reached the horizon."
    low, high = s.success_rate_interval
    between = f"between {low:.2f} and {high:.2f}"
    if _has_runs_to_come(s):
        return f"Keep going: so far the success rate is {between}."
    if high - low > _WIDEST_INTERVAL:
        return f"Make more runs: the success rate could be anywhere {between}."
    return f"Quote a success rate of {s.success_rate:.2f}, {between}."


def _on_caps(s: Summary) -> str:
    c = s.criterion
    if s.observe and s.share_saved:
        return f"Turn off observe to save compute: that would have saved {s.share_saved:.0%}."
    if s.standalone_cap.cap >= c.horizon:
        return ""
    of_what = "of the successes are lost" if c.error == "relative" else "of the runs end unsolved"
    return (
        f"To rerun this set-up without stopgen, stop after {s.unit.at(s.standalone_cap.cap)}: "
        f"at most {100 * c.epsilon:g}% {of_what}."
    )
