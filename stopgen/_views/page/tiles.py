"""The figures at the top of the page."""

from dataclasses import dataclass, replace

from stopgen._analysis.report import Report
from stopgen._runs.record import Outcome
from stopgen._statistics.types import Interval
from stopgen._summary import result_words
from stopgen._summary.results import Results
from stopgen._summary.summary import Summary, reads_curves, summary_rows
from stopgen._text import UNKNOWN, plural


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    detail: str


def summary_tiles(s: Summary) -> tuple[list[Tile], list[Tile]]:
    """What the caps or stops do, and what the runs show."""
    words, horizon = dict(summary_rows(s)), s.criterion.horizon
    if s.results:
        stops = [_stops(s, words["Stops"]), *_cost_of_stops(s.results, words)]
        return _results(s.results), stops
    saved, forgone = ("Would save", "Would forgo") if s.observe else ("Saved", "Forgone")
    means = "stops" if reads_curves(s) else "caps"
    about = "" if s.observe else "≈ "
    capping = [
        _stops(s, words["Stops"])
        if reads_curves(s)
        else _cap("Live cap", s.live_cap.cap, horizon, s.live_cap.reason),
        _cap("Standalone cap, for reuse", s.standalone_cap.cap, horizon, s.standalone_cap.reason),
        Tile(
            f"Compute that {means} would save" if s.observe else "Compute saved",
            f"{about}{s.share_saved:.0%}" if s.share_saved else "–",
            words.get(saved) or words["Gain"],
        ),
        Tile(
            "Successes that they would forgo" if s.observe else "Successes forgone",
            f"{about}{s.share_forgone:.1%}"
            if s.share_saved and s.share_forgone is not None
            else "–",
            words.get(forgone, ""),
        ),
    ]
    if s.share_forgone_interval:  # a few audit runs leave the estimate alone too rough to lead with
        low, high = s.share_forgone_interval
        capping[3] = replace(capping[3], value=f"{low:.0%} to {high:.0%}")
    if "Per success" in words:  # what restarts minimise, where a standalone cap is of no use
        capping[1] = Tile(
            "Generations a success", f"{s.generations / s.successes:,.0f}", words["Per success"]
        )
    return capping, _estimates(
        s,
        s.criterion.confidence,
        s.mu_interval,
        s.sigma_interval,
        s.asymptotic_success_rate_interval,
    )


def report_tiles(r: Report) -> tuple[list[Tile], list[Tile]]:
    if r.results:
        return _results(r.results), []
    fit = r.censored_fit
    intervals = (
        (fit.mu_interval, fit.sigma_interval, fit.asymptotic_success_rate_interval)
        if fit
        else (None, None, None)
    )
    return [_cap("Standalone cap", r.cap, r.horizon, r.cap_reason)], _estimates(
        r, r.confidence, *intervals
    )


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


def _cost_of_stops(r: Results, words: dict[str, str]) -> list[Tile]:
    saved, loss = ("Would save", "Would lose") if r.is_observed else ("Saved", "Loss")
    lost = "–" if r.share_lost is None or not r.share_saved else f"{r.share_lost:.1%}"
    if limits := r.share_lost_interval:  # the estimate alone is too rough to lead with
        lost = f"{limits.low:.0%} to {limits.high:.0%}"
    return [
        Tile(
            "Compute that stops would save" if r.is_observed else "Compute saved",
            f"{'≈ ' * (not r.saving_is_exact)}{r.share_saved:.0%}" if r.share_saved else "–",
            words[saved],
        ),
        Tile(
            "Results that they would lose" if r.is_observed else "Results lost",
            lost,
            f"{words[loss]}. Tolerance: {words['Tolerance']}.",
        ),
    ]


def _stops(s: Summary, reason: str) -> Tile:
    stopped = s.outcomes[Outcome.STOPPED]
    without = "observed only" if s.observe else "none yet"
    return Tile("Stops", plural(stopped, "run") if stopped else without, reason)


def _cap(label: str, cap: int, horizon: int, reason: str) -> Tile:
    return Tile(label, f"{cap:,}" if cap < horizon else "none", reason)


def _estimates(
    of: Summary | Report,
    confidence: float,
    mu: Interval | None,
    sigma: Interval | None,
    asymptote: Interval | None,
) -> list[Tile]:
    def tile(label: str, value: float | None, interval: Interval | None, style: str) -> Tile:
        if value is None or interval is None:
            return Tile(label, "–", UNKNOWN)
        limits = f"{interval.low:{style}} to {interval.high:{style}}"
        return Tile(label, f"{value:{style}}", f"{100 * confidence:g}% interval: {limits}")

    doubt = "not identified" if of.identified is False else "extrapolated"
    rate = tile("Success rate by the horizon", of.success_rate, of.success_rate_interval, ".3f")
    if of.success_rate is None and of.reach:
        rate = tile(
            f"Solved by generation {of.reach}",
            of.success_rate_at_reach,
            of.success_rate_at_reach_interval,
            ".3f",
        )
    return [
        rate,
        tile("μ", of.mu, mu, ".2f"),
        tile("σ", of.sigma, sigma, ".2f"),
        tile(f"Asymptotic SR, {doubt}", of.asymptotic_success_rate, asymptote, ".3f"),
    ]
