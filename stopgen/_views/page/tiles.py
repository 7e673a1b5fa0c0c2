"""The page's headline figures."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from stopgen._analysis.report import Report
from stopgen._analysis.tables import figure
from stopgen._criteria.criterion import StoppingCriterion
from stopgen._runs.record import Outcome
from stopgen._statistics.types import Interval
from stopgen._summary import result_words
from stopgen._summary.results import Results
from stopgen._summary.summary import Summary, reads_curves, summary_notes, summary_rows
from stopgen._text import UNKNOWN, plural
from stopgen._units import Unit


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    detail: str
    note: str = ""


def main_tiles(of: Summary | Report, s: Summary | None) -> list[Tile]:
    """What the runs found, and with a campaign's summary what its caps or stops did."""
    words = dict(summary_rows(s)) if s else {}
    if of.results:
        stops = [_stops(s, words), *_cost_of_stops(s.results, words)] if s and s.results else []
        return [*_results(of.results), *stops]
    if s is None:
        return [_success_rate(of), _standalone_cap(of)]
    live = s.live_cap
    tiles = [
        _success_rate(of),
        _stops(s, words) if reads_curves(s) else _cap("Live cap", live.cap, live.reason, s),
    ]
    if s.criterion.goal == "restart":  # where a cap that keeps the successes is of no use
        return [
            *tiles,
            *_gain_of_restarts(s, words),
            *(_cost_of_caps(s, words) if s.observe else ()),
        ]
    return [*tiles, *_cost_of_caps(s, words), _standalone_cap(of)]


def model_tiles(of: Summary | Report) -> list[Tile]:
    fit = of if isinstance(of, Summary) else of.censored_fit
    if fit is None or fit.mu is None:
        return []
    notes, level = summary_notes(of) if isinstance(of, Summary) else {}, terms_of(of).confidence
    doubt = "not identified" if of.identified is False else "extrapolated"
    asymptote = of.asymptotic_success_rate, fit.asymptotic_success_rate_interval
    return [
        _estimate("μ", fit.mu, fit.mu_interval, level, 2, notes.get("μ", "")),
        _estimate("σ", fit.sigma, fit.sigma_interval, level, 2, notes.get("σ", "")),
        _estimate(f"Asymptotic SR, {doubt}", *asymptote, level, 3, notes.get("Asymptotic SR", "")),
    ]


def _success_rate(of: Summary | Report) -> Tile:
    level = terms_of(of).confidence
    if of.success_rate is None and of.success_rate_at_reach:
        at_reach = of.success_rate_at_reach, of.success_rate_at_reach_interval
        note = "Too few runs went on to tell it at the horizon."
        return _estimate(
            f"Solved by {Unit(terms_of(of).unit).at(of.reach)}", *at_reach, level, 3, note
        )
    tile = _estimate("Success rate", of.success_rate, of.success_rate_interval, level, 3)
    is_known = of.success_rate is not None
    return replace(tile, detail=f"by the horizon; {tile.detail}") if is_known else tile


def _standalone_cap(of: Summary | Report) -> Tile:
    if isinstance(of, Report):
        label = f"Standalone cap, for ε = {of.epsilon:g}"
        return _cap(label, of.cap, of.cap_reason, of)
    decision = of.standalone_cap
    return _cap("Standalone cap, for reuse", decision.cap, decision.reason, of)


def _cost_of_caps(s: Summary, words: dict[str, str]) -> Iterator[Tile]:
    saved, forgone = ("Would save", "Would forgo") if s.observe else ("Saved", "Forgone")
    means, about = "stops" if reads_curves(s) else "caps", "" if s.observe else "≈ "
    yield Tile(
        f"Compute that {means} would save" if s.observe else "Compute saved",
        f"{about}{s.share_saved:.0%}" if s.share_saved else "–",
        words[saved],
    )
    share = "–" if s.share_forgone is None or not s.share_saved else f"{about}{s.share_forgone:.1%}"
    yield Tile(
        "Successes that they would forgo" if s.observe else "Successes forgone",
        _limits_or(share, s.share_forgone_interval),
        words[forgone],
    )


def _gain_of_restarts(s: Summary, words: dict[str, str]) -> Iterator[Tile]:
    waiting, gain = "not known until a run succeeds", s.restart_gain
    cost = figure(float(gain.cost_per_success), 3) if gain else "–"
    yield Tile(
        f"{s.criterion.unit.capitalize()} a success", cost, words.get("Per success", waiting)
    )
    factor = f"{gain.gain:,.2f}×" if gain and gain.gain is not None else "–"
    yield Tile("Gain of restarts", factor, words.get("Gain", waiting))


def _results(results: Results) -> list[Tile]:
    if (d := results.final_fitness) is None or results.best is None:
        return [
            Tile(label, "–", UNKNOWN) for label in ("Best", "Median final fitness", "Quartiles")
        ]
    best, low, median, high = map(
        result_words.fitness_in_words, (results.best, d.lower_quartile, d.median, d.upper_quartile)
    )
    return [
        Tile("Best", best, f"in {result_words.best_run_in_words(results)}"),
        Tile("Median final fitness", median, f"over {plural(d.count, 'finished run')}"),
        Tile("Quartiles", f"{low} to {high}", "the middle half of the results"),
    ]


def _cost_of_stops(r: Results, words: dict[str, str]) -> Iterator[Tile]:
    saved, loss = ("Would save", "Would lose") if r.is_observed else ("Saved", "Loss")
    yield Tile(
        "Compute that stops would save" if r.is_observed else "Compute saved",
        f"{'≈ ' * (not r.saving_is_exact)}{r.share_saved:.0%}" if r.share_saved else "–",
        words[saved],
    )
    lost = "–" if r.share_lost is None or not r.share_saved else f"{r.share_lost:.1%}"
    yield Tile(
        "Results that they would lose" if r.is_observed else "Results lost",
        _limits_or(lost, r.share_lost_interval),
        words[loss],
        f"Tolerance: {words['Tolerance']}.",
    )


def _limits_or(estimate: str, limits: Interval | None) -> str:
    """A few audit runs leave the estimate alone too rough to lead with."""
    return estimate if limits is None else f"{limits.low:.0%} to {limits.high:.0%}"


def _stops(s: Summary, words: dict[str, str]) -> Tile:
    stopped = s.outcomes[Outcome.STOPPED]
    without = "observed only" if s.observe else "none yet"
    return Tile("Stops", plural(stopped, "run") if stopped else without, words["Stops"])


def _cap(label: str, cap: float, reason: str, of: Summary | Report) -> Tile:
    terms = terms_of(of)
    shown = Unit.SECONDS.span(cap) if terms.unit == Unit.SECONDS else f"{cap:,}"
    return Tile(label, shown if cap < terms.horizon else "none", reason)


def terms_of(of: Summary | Report) -> StoppingCriterion | Report:
    """What has the horizon, the confidence and the unit."""
    return of if isinstance(of, Report) else of.criterion


def _estimate(
    label: str,
    value: float | None,
    interval: Interval | None,
    confidence: float,
    decimals: int,
    note: str = "",
) -> Tile:
    if value is None or interval is None:
        return Tile(label, "–", UNKNOWN)
    limits = f"{interval.low:.{decimals}f} to {interval.high:.{decimals}f}"
    return Tile(label, f"{value:.{decimals}f}", f"{100 * confidence:g}% interval: {limits}", note)
