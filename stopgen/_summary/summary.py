"""A campaign at one moment: its figures, and the same in words."""

import html
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from stopgen._criteria.criterion import StoppingCriterion
from stopgen._criteria.goal import goal_for
from stopgen._criteria.policy import Decision
from stopgen._measures.facts import RACED
from stopgen._measures.measure import Findings
from stopgen._measures.results import (
    RANGES,
    Results,
    best_run_in_words,
    fitness_in_words,
    loss_in_words,
)
from stopgen._measures.savings import RestartGain
from stopgen._measures.search import found_in_words
from stopgen._measures.time_to_success import model_notes
from stopgen._runs.drift import parts_in_words
from stopgen._runs.record import Outcome, RunRecord
from stopgen._runs.solution import BestSolution
from stopgen._statistics.types import Interval
from stopgen._statistics.weighted import QUARTILES, Distribution, figure_or_range
from stopgen._text import UNKNOWN, duration, estimate, plain_data, plural, printable
from stopgen._units import Length, Unit

_OUTCOME_WORDS = {
    Outcome.HORIZON: "at the horizon",
    Outcome.GAVE_UP: "given up",
    Outcome.BUDGET: "out of budget",
}
_REST_ON_A_RATE = "success_rate", "standalone_cap", "saved", "lost", "gain"
_OF_STOPS = "tolerance", "live", "standalone_cap", "saved", "lost", "gain"  # a race has none


@dataclass(frozen=True, kw_only=True)
class Summary(Findings):
    """A campaign at one moment. A figure that the runs cannot tell is None.

    Caps, `reach`, μ and the generations saved or abandoned are in `unit`, the campaign's.

    Attributes:
        recommendation: What to do or to quote, in plain words.
        name, criterion, observe, planned_runs: The campaign's settings.
        runs: Runs started, not counting `pilot_runs`. `outcomes` splits them.
        successes: Those of them that were solved.
        unfinished_seeds: Seeds whose run has finished, but whose function has not returned.
        success_rate, success_rate_interval: P(H), allowing for caps and stops. Where crashes,
            reruns or the choice of runs to resume could bias it, the interval allows for that.
        withheld: Why there is no single rate, and so no fit or saving, and what to do about it.
        raced: Whether that is because a race chose the number of seeds.
        parts: If the later runs differ from the earlier ones, the rate of each.
        success_rate_if_crashes_fail: That with crashed and lost runs counted as failures. It is
            given when they exceed ε of all runs.
        reach: The horizon, or the furthest that enough runs went if caps kept them from it.
        success_rate_at_reach, success_rate_at_reach_interval: The share solved by then.
        mu, sigma, asymptotic_success_rate: The censored fit. The last of these
            is raised to the measured rate where the fit is below it. `identified` is False when the
            runs were too short to tell it, and `asymptote_note` then says what to try.
        mu_interval, sigma_interval, asymptotic_success_rate_interval: Their limits.
        live_cap: What the next run gets, unless it is an audit run. Where runs are stopped by
            their fitness, its reason says how.
        standalone_cap: The cap that is safe to reuse elsewhere.
        generations, evaluations, seconds: What the runs have cost, each as it last ran.
        generations_abandoned: What they cost besides, in attempts that broke off and ran again.
        restart_gain: For restarts: the cost of a success, against that of runs to the horizon.
        generations_saved, share_saved: Estimates, against runs that stop at their success or the
            horizon. In observe-only mode they are exact, and say what the caps would have saved.
        successes_forgone, share_forgone: Likewise. None for a goal without a target.
        share_forgone_bound: The upper confidence bound on the expected share forgone.
        best_solution: The `solution` of `Campaign.best`, with its `run` and its `fitness`.
        in_flight: The runs now running, oldest first.
        seconds_left: An estimate, given `planned_runs`.
        warnings: What anyone who quotes these figures should know.
        rule: The name of your own rule, if you gave one.
        share_saved_interval, share_forgone_interval: Limits of what this campaign's stops by
            fitness did, in place of `share_forgone_bound`. None if caps ended runs too, but
            for restarts, which have them even where the estimates are not known.
        results: Without a target: the best result, the quartiles of the final fitness, the
            tolerance and the loss. The success rate and the fit are then None.
        search: For restarts by fitness: the `best` result, its `best_run`, when it was found, and
            how many runs `matched` it.
    """

    criterion: StoppingCriterion
    observe: bool
    planned_runs: int | None
    rule: str | None = None
    unit: Unit = Unit.GENERATIONS
    runs: int
    pilot_runs: int
    successes: int
    unfinished_seeds: int = 0
    outcomes: Mapping[Outcome, int]
    live_cap: Decision
    standalone_cap: Decision
    generations: int
    evaluations: int | None
    seconds: float
    generations_abandoned: Length = 0
    generations_saved: Length | None
    share_saved: float | None
    share_saved_interval: Interval | None = None
    successes_forgone: float | None = None
    share_forgone: float | None = None
    share_forgone_bound: float | None = None
    share_forgone_interval: Interval | None = None
    restart_gain: RestartGain | None = None
    best_solution: BestSolution | None = None
    in_flight: tuple[RunRecord, ...]
    seconds_left: float | None
    warnings: tuple[str, ...]
    recommendation: str = ""

    def to_dict(self) -> dict[str, Any]:
        """Returns the same figures as plain data, ready for JSON."""
        result: dict[str, Any] = plain_data(self)
        return result

    def __str__(self) -> str:
        lines = [_title(self)]
        for label, texts in _everything(self):
            first, *rest = (line for text in texts for line in textwrap.wrap(printable(text), 62))
            lines += [f"  {label:<16}{first}", *(" " * 18 + line for line in rest)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return summary_html(self)


def summary_html(summary: Summary) -> str:
    cell = 'style="text-align: left"'
    body = ""
    for label, texts in _everything(summary):
        value = "<br>".join(html.escape(printable(text)) for text in texts)
        body += f"<tr><th {cell}>{label}</th><td {cell}>{value}</td></tr>"
    return f"<table><caption {cell}><b>{html.escape(_title(summary))}</b></caption>{body}</table>"


def _everything(s: Summary) -> list[tuple[str, list[str]]]:
    """Each label with its text, and any note on that."""
    lines = [Line("Advice", s.recommendation), *(Line("Warning", text) for text in s.warnings)]
    figures = summary_lines(s)
    opening = [figures.pop(key) for key in ("best", "solution") if s.search and key in figures]
    lines = [*opening, *lines, *figures.values()]
    return [(label, [text, note] if note else [text]) for label, text, note in lines if text]


def _title(summary: Summary) -> str:
    name = "" if summary.name == "default" else f" {summary.name}"
    return printable(f"Campaign{name}: {summary_aim(summary)}")


def summary_aim(summary: Summary) -> str:
    c = summary.criterion
    parts = [f"horizon {summary.unit.brief(c.horizon)}", goal_for(c, summary.rule).aim()]
    return ", ".join(parts + ["observing only"] * summary.observe)


class Line(NamedTuple):
    """One figure of a summary in words. The `note` says what it means."""

    label: str
    text: str
    note: str = ""


def summary_lines(s: Summary) -> dict[str, Line]:
    """The figures that apply, in the order in which they are shown, under keys that stay."""
    lines = {}
    if s.search:
        found = found_in_words(s.search, s.unit)
        lines["best"] = Line("Best", f"{fitness_in_words(s.search.best)} {found}")
    lines["runs"] = Line("Runs", _runs(s))
    lines |= _lines_of_results(s, s.results) if s.results else _lines_of_successes(s)
    if best := s.best_solution:
        fitness = "" if best.fitness is None else f", with {fitness_in_words(best.fitness)}"
        whose = "" if s.search else f"Of run {best.run}{fitness}."
        lines["solution"] = Line("Solution", str(best), whose)
    if s.seconds_left is not None:
        lines["time_left"] = Line("Time left", f"about {duration(s.seconds_left)}")
    if hidden := _REST_ON_A_RATE if has_no_rate(s) else _OF_STOPS * s.raced:
        return {key: line for key, line in lines.items() if key not in hidden}
    return lines if s.results else lines | _lines_of_the_model(s)


def has_no_rate(findings: Findings) -> bool:
    """Whether these are of a search whose runs give no success rate, so that none is mentioned."""
    return bool(findings.search and findings.withheld)


def _lines_of_results(s: Summary, results: Results) -> dict[str, Line]:
    loss, d = loss_in_words(results), results.final_fitness
    has_ranges = d is not None and not d.ranges.keys().isdisjoint(QUARTILES.values())
    if results.share_lost_interval:
        loss += f", with its {100 * s.criterion.confidence:g}% interval"
    return {
        "best": Line("Best", _best(results)),
        "final_fitness": Line(
            "Final fitness", _quartiles(d) if d else unknown_to(s), RANGES * has_ranges
        ),
        "tolerance": Line("Tolerance", _tolerance(results)),
        "live": _live(s),
        "spent": Line("Spent", _spent(s)),
        "saved": Line("Would save" if s.observe else "Saved", _saved(s, results.saving_is_exact)),
        "lost": Line("Would lose" if s.observe else "Loss", loss),
    }


def _lines_of_successes(s: Summary) -> dict[str, Line]:
    lines = {
        "success_rate": Line("Success rate", _success_rate(s)),
        "live": _live(s),
        "standalone_cap": Line("Standalone cap", cap_in_words(s.standalone_cap, s)),
        "spent": Line("Spent", _spent(s)),
        "saved": Line("Would save" if s.observe else "Saved", _saved(s, s.observe)),
        "lost": Line("Would forgo" if s.observe else "Forgone", _forgone(s)),
    }
    if not goal_for(s.criterion).keeps_epsilon and s.successes:
        lines["per_success"] = Line("Per success", _spent(s, s.successes))
    if s.restart_gain:
        lines["gain"] = Line("Gain", _gain(s, s.restart_gain))
    return lines


def _lines_of_the_model(s: Summary) -> dict[str, Line]:
    notes = {}
    if s.mu is not None and s.sigma is not None:
        notes = model_notes(s.mu, s.sigma, s.asymptote_note, s.unit)
    texts = {
        "mu": ("μ", estimate(s.mu, s.mu_interval, decimals=2)),
        "sigma": ("σ", estimate(s.sigma, s.sigma_interval, decimals=2)),
        "asymptote": ("Asymptotic SR", _asymptote(s)),
    }
    if s.withheld:
        return {key: Line(label, unknown_to(s)) for key, (label, _) in texts.items()}
    return {key: Line(label, text, notes.get(label, "")) for key, (label, text) in texts.items()}


def _live(s: Summary) -> Line:
    return Line("Stops" if reads_curves(s) else "Live cap", cap_in_words(s.live_cap, s))


def _success_rate(s: Summary) -> str:
    if s.success_rate is not None:
        rate = estimate(s.success_rate, s.success_rate_interval)
        without = " without stops" * bool(s.outcomes.get(Outcome.STOPPED))
        level = 100 * s.criterion.confidence
        return f"{rate} by the horizon{without}, with its {level:g}% interval"
    if s.withheld:
        return unknown_to(s) if s.raced else rate_in_doubt(s)
    reach = s.unit.at(s.reach)
    if s.successes and not s.success_rate_at_reach:
        return f"{UNKNOWN}: every success came after {reach}, and too few runs went that far"
    if not s.reach or s.success_rate_at_reach is None:
        return UNKNOWN
    rate = estimate(s.success_rate_at_reach, s.success_rate_at_reach_interval)
    return f"{rate} by {reach}; too few runs went on to tell it at the horizon"


def rate_in_doubt(findings: Findings) -> str:
    """What stands in for a success rate that is withheld."""
    if findings.parts:
        return f"not pooled. {parts_in_words(findings.parts)}"
    low, high = findings.success_rate_interval
    return f"between {low:.3f} and {high:.3f}, with no single figure"


def unknown_to(findings: Findings) -> str:
    """What stands in for any other figure that is missing. More runs cannot mend a withheld one."""
    if findings.raced:
        return f"not known, as {RACED}"
    if findings.parts or (findings.withheld and findings.results):
        return "not known, as the runs are not pooled"
    return "not known, with no single success rate to go by" if findings.withheld else UNKNOWN


def reads_curves(summary: Summary) -> bool:
    return goal_for(summary.criterion, summary.rule).reads_curves


def outcome_in_words(outcome: Outcome) -> str:
    return _OUTCOME_WORDS.get(outcome, str(outcome))


def cap_in_words(decision: Decision, s: Summary) -> str:
    if decision.cap >= s.criterion.horizon:
        return decision.reason
    return f"{s.unit.brief(decision.cap)} ({decision.reason})"


def _runs(s: Summary) -> str:
    text = f"{s.runs:,}" + (f" of {s.planned_runs:,}" if s.planned_runs else "")
    if s.runs:
        parts = (f"{n:,} {outcome_in_words(outcome)}" for outcome, n in s.outcomes.items() if n)
        text += f": {', '.join(parts)}"
    if s.unfinished_seeds:
        text += f"; {plural(s.unfinished_seeds, 'seed')} not done, as the function has not returned"
    return text + (f"; and {plural(s.pilot_runs, 'pilot run')}" if s.pilot_runs else "")


def _asymptote(s: Summary) -> str:
    text = estimate(s.asymptotic_success_rate, s.asymptotic_success_rate_interval)
    if s.identified is None:
        return text
    return text + (", extrapolated" if s.identified else ", extrapolated and not identified")


def _spent(s: Summary, over: int = 1) -> str:
    counts = {"generation": s.generations, "evaluation": s.evaluations}
    parts = (plural(round(n / over), noun) for noun, n in counts.items() if n is not None)
    text = ", ".join([*parts, duration(s.seconds / over)])
    if abandoned := s.generations_abandoned / over:
        text += f"; and {s.unit.span(abandoned)} in attempts that were run again"
    return text


def _gain(s: Summary, gain: RestartGain) -> str:
    limits = gain.gain_at_horizon
    if gain.gain is None or gain.cost_of_longest is None:
        between = f"; between {limits.low:,.2f} and {limits.high:,.2f} times" if limits else ""
        return _not_known(s) + between
    times = estimate(gain.gain, limits, decimals=2)
    return (
        f"{times} times the successes for the cost, against runs to the horizon, which need about "
        f"{s.unit.span(gain.cost_of_longest)} a success"
    )


def _saved(s: Summary, is_exact: bool) -> str:
    if s.generations_saved is None:
        return _not_known(s, s.share_saved_interval)
    if not s.generations_saved:
        return "nothing so far"
    amount = f"{s.unit.span(s.generations_saved)}, {s.share_saved:.0%} of the compute"
    return amount if is_exact else f"an estimated {amount}{_limits(s.share_saved_interval, 0)}"


def _forgone(s: Summary) -> str:
    if s.successes_forgone is None:
        if s.successes or s.generations_saved is None:
            return _not_known(s, s.share_forgone_interval)
        return "not known, as no run has succeeded"
    if not s.successes_forgone and not s.generations_saved:
        return "nothing so far"
    share = "" if s.share_forgone is None else f", {s.share_forgone:.1%} of all"
    if s.observe:
        return plural(round(s.successes_forgone), "success") + share
    bound = "" if s.share_forgone_bound is None else f" (upper bound {s.share_forgone_bound:.1%})"
    if s.outcomes.get(Outcome.STOPPED) or s.share_forgone_interval:
        bound = _limits(s.share_forgone_interval, 1) or " (no interval, as caps ended runs too)"
    return f"an estimated {s.successes_forgone:,.1f} successes{share}{bound}"


def _limits(shares: Interval | None, decimals: int) -> str:
    return "" if shares is None else f" [{shares.low:.{decimals}%}, {shares.high:.{decimals}%}]"


def _not_known(s: Summary, shares: Interval | None = None) -> str:
    if s.withheld:
        return unknown_to(s)
    audit = "audit " * bool(s.outcomes.get(Outcome.STOPPED))
    between = f"; between {shares.low:.0%} and {shares.high:.0%}" if shares else ""
    return f"not known: too few {audit}runs have gone on to the horizon{between}"


def _best(results: Results) -> str:
    if results.best is None:
        return UNKNOWN
    run = best_run_in_words(results.best_run, results.direction)
    return f"{fitness_in_words(results.best)} in {run}"


def _quartiles(d: Distribution) -> str:
    low, median, high = (fitness_in_words(figure_or_range(d, q)) for q in QUARTILES.values())
    return f"median {median}, quartiles {low} and {high}, over {plural(d.count, 'finished run')}"


def _tolerance(results: Results) -> str:
    if results.tolerance is None:
        return UNKNOWN
    chosen = ", chosen automatically from the spread of the results"
    return f"{results.tolerance:g}{chosen * results.tolerance_is_automatic}"
