"""What the views show of a campaign or a set of runs: its tiles and its charts."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from stopgen._analysis.set_up_report import Report
from stopgen._analysis.tables import figure
from stopgen._measures.results import best_run_in_words, fitness_in_words
from stopgen._measures.search import found_in_words
from stopgen._runs.record import Outcome
from stopgen._statistics.types import Interval
from stopgen._statistics.weighted import QUARTILES, figure_or_range
from stopgen._summary.summary import (
    Summary,
    cap_in_words,
    rate_in_doubt,
    reads_curves,
    summary_lines,
    unknown_to,
)
from stopgen._text import plural
from stopgen._units import Unit
from stopgen._views import fitness_charts, success_charts
from stopgen._views.chart import Chart, has_values
from stopgen._views.series import (
    Moment,
    ResultSeries,
    ShownRuns,
    StatedEpsilon,
    SuccessSeries,
    result_series,
    stated_series,
    success_series,
)


@dataclass(frozen=True)
class Tile:
    """One figure in large type."""

    label: str
    value: str
    detail: str
    note: str = ""


@dataclass(frozen=True)
class Cards:
    """A page's tiles and charts, by section. `lack` is a heading and a line on what is missing."""

    tiles: Sequence[Tile]
    charts: Sequence[Chart] = ()
    lack: tuple[str, str] | None = None
    model_tiles: Sequence[Tile] = ()
    history: Sequence[Chart] = ()


def figures_of(runs: ShownRuns) -> "Figures":
    """The one place that chooses between the figures of successes and those of final fitness."""
    if not runs.facts.has_target:
        return _ResultFigures(runs)
    return _SearchFigures(runs) if runs.facts.has_no_rate else _SuccessFigures(runs)


class Figures(ABC):
    """What some runs measured, for each view. Each series is worked out once, when needed."""

    def __init__(self, runs: ShownRuns) -> None:
        self.runs = runs

    @abstractmethod
    def cards(self, of: Summary | Report) -> Cards:
        """For the page. The estimates are those `of` the campaign's summary or of a report."""

    @abstractmethod
    def strip(self, width: int) -> Chart | None:
        """For a terminal: a histogram of at most so many bars."""

    @abstractmethod
    def series(self) -> dict[str, Any]:
        """For `/snapshot.json`, by its keys."""


class _SuccessFigures(Figures):
    @cached_property
    def _curves(self) -> SuccessSeries:
        return success_series(self.runs)

    @cached_property
    def _history(self) -> list[Moment]:
        return self.runs.history()

    @cached_property
    def _stated(self) -> StatedEpsilon | None:
        return stated_series(self.runs)

    def series(self) -> dict[str, Any]:
        return {"curves": self._curves, "history": self._history, "stated": self._stated}

    def strip(self, width: int) -> Chart | None:
        has_success = self.runs.own_facts.outcomes[Outcome.SOLVED]
        is_shown = has_success and not self.runs.facts.is_raced
        return success_charts.success_strip(self._curves, width) if is_shown else None

    def cards(self, of: Summary | Report) -> Cards:
        if of.raced:
            return Cards(())
        tiles, s, outcomes = self._tiles(of), self.runs.summary, self.runs.own_facts.outcomes
        if outcomes.total() == outcomes[Outcome.RUNNING] and not (s and s.pilot_runs):
            return Cards(tiles)
        charts = [success_charts.success_chart(curves := self._curves)]
        if of.withheld:
            return Cards(tiles, charts, ("These runs give no single figures.", of.withheld))
        if not curves.bin_share.any():
            band = "The band shows how high the success rate could still be."
            return Cards(tiles, charts, ("No run has succeeded yet.", band))
        charts += [
            success_charts.histogram_chart(curves),
            success_charts.epsilon_chart(curves, self._stated),
            success_charts.effort_chart(curves),
        ]
        if not self._history:
            return Cards(tiles, charts)
        by_curves = reads_curves(s) if s else curves.has_stops
        first: success_charts.Quantity = "share_stopped" if by_curves else "cap"
        history = [
            success_charts.history_chart(self._history, quantity, curves.unit, s is not None)
            for quantity in (first, "success_rate", "mu", "sigma")
        ]
        return Cards(tiles, charts, None, self._model_tiles(s or of), history)

    def _tiles(self, of: Summary | Report) -> list[Tile]:
        if isinstance(of, Report):
            standalone = self._cap(f"Standalone cap, for ε = {of.epsilon:g}", of.cap, of.cap_reason)
        else:
            decision = of.standalone_cap
            standalone = self._cap("Standalone cap, for reuse", decision.cap, decision.reason)
        if (s := self.runs.summary) is None:
            return [self._success_rate(of), standalone]
        cap = self._cap("Live cap", s.live_cap.cap, s.live_cap.reason)
        tiles = [self._success_rate(of), _stops(s) if reads_curves(s) else cap]
        if s.criterion.goal == "restart":  # where a cap that keeps the successes is of no use
            return tiles + _gain_of_restarts(s) + (self._cost(s) if s.observe else [])
        return [*tiles, *self._cost(s), standalone]

    def _cost(self, s: Summary) -> list[Tile]:
        label = "Successes that they would forgo" if s.observe else "Successes forgone"
        return _saved_and_lost(s, s.observe, label, s.share_forgone, s.share_forgone_interval)

    def _cap(self, label: str, cap: float, reason: str) -> Tile:
        unit, horizon = self.runs.unit, self.runs.horizon
        shown = unit.span(cap) if unit is Unit.SECONDS else f"{cap:,}"
        return Tile(label, shown if cap < horizon else "none", reason)

    def _success_rate(self, of: Summary | Report) -> Tile:
        if of.withheld:
            low, high = of.success_rate_interval
            shown = "–" if of.parts else f"{low:.2f} to {high:.2f}"
            return Tile("Success rate", shown, rate_in_doubt(of))
        if of.success_rate is None and of.success_rate_at_reach:
            label = f"Solved by {self.runs.unit.at(of.reach)}"
            tile = _estimate(of, label, of.success_rate_at_reach, of.success_rate_at_reach_interval)
            return replace(tile, note="Too few runs went on to tell it at the horizon.")
        tile = _estimate(of, "Success rate", of.success_rate, of.success_rate_interval)
        is_known = of.success_rate is not None
        return replace(tile, detail=f"by the horizon; {tile.detail}") if is_known else tile

    def _model_tiles(self, of: Summary | Report) -> list[Tile]:
        if of.mu is None:
            return []
        label = f"Asymptotic SR, {'not identified' if of.identified is False else 'extrapolated'}"
        asymptote = of.asymptotic_success_rate, of.asymptotic_success_rate_interval
        tiles = {
            "mu": _estimate(of, "μ", of.mu, of.mu_interval, 2),
            "sigma": _estimate(of, "σ", of.sigma, of.sigma_interval, 2),
            "asymptote": _estimate(of, label, *asymptote),
        }
        if isinstance(of, Report):
            return [*tiles.values()]
        lines = summary_lines(of)
        return [replace(tile, note=lines[key].note) for key, tile in tiles.items()]


class _ResultFigures(Figures):
    @cached_property
    def _results(self) -> ResultSeries:
        return result_series(self.runs.own_facts)

    def series(self) -> dict[str, Any]:
        return {"results": self._results}

    def strip(self, width: int) -> Chart | None:
        return fitness_charts.results_strip(self._results, width)

    def cards(self, of: Summary | Report) -> Cards:
        tiles, results = self._tiles(of), self._results
        if (s := self.runs.summary) and (r := s.results) and not s.raced:
            label = "Results that they would lose" if s.observe else "Results lost"
            loss = r.share_lost, r.share_lost_interval
            saved, lost = _saved_and_lost(s, r.saving_is_exact, label, *loss)
            tolerance = f"Tolerance: {summary_lines(s)['tolerance'].text}."
            tiles += [_stops(s), saved, replace(lost, note=tolerance)]
        if not has_values(results.fitness):
            return Cards(tiles)
        charts = [fitness_charts.best_chart(results), fitness_charts.final_fitness_chart(results)]
        if results.share_stopped.any():
            charts += [
                fitness_charts.lengths_chart(results, self.runs.unit),
                fitness_charts.stopped_chart(results.run, results.share_stopped, results.observed),
            ]
        return Cards(tiles, charts)

    def _tiles(self, of: Summary | Report) -> list[Tile]:
        labels, r = ("Best", "Median final fitness", "Quartiles"), of.results
        unknown = [Tile(label, "–", unknown_to(of)) for label in labels]
        if r is None or r.best is None:
            return unknown
        run = best_run_in_words(r.best_run, r.direction)
        best = Tile(labels[0], fitness_in_words(r.best), f"in {run}")
        if (d := r.final_fitness) is None:
            return [best, *unknown[1:]]
        low, median, high = (fitness_in_words(figure_or_range(d, q)) for q in QUARTILES.values())
        cut = ", allowing for those cut short" * (d.median is None)
        return [
            best,
            Tile(labels[1], median, f"over {plural(d.count, 'finished run')}{cut}"),
            Tile(labels[2], f"{low} to {high}", "the middle half of the results"),
        ]


class _SearchFigures(_ResultFigures):
    def _tiles(self, of: Summary | Report) -> list[Tile]:
        s, search = self.runs.summary, of.search
        tiles = [_stops(s), *_gain_of_restarts(s)[: bool(s.successes)]] if s else []
        if search is None:
            return tiles
        return [
            Tile("Best", fitness_in_words(search.best), found_in_words(search, of.unit)),
            *tiles,
        ]


def _stops(s: Summary) -> Tile:
    stopped, without = s.outcomes[Outcome.STOPPED], "observed only" if s.observe else "none yet"
    value = plural(stopped, "run") if stopped else without
    return Tile("Stops", value, cap_in_words(s.live_cap, s))


def _saved_and_lost(
    s: Summary, saving_is_exact: bool, label: str, share: float | None, limits: Interval | None
) -> list[Tile]:
    """The compute that caps or stops saved, and under `label` the `share` that they lost."""
    lines, means = summary_lines(s), "stops" if reads_curves(s) else "caps"
    saved = f"{'' if saving_is_exact else '≈ '}{s.share_saved:.0%}" if s.share_saved else "–"
    lost = "–" if share is None or not s.share_saved else f"{'' if s.observe else '≈ '}{share:.1%}"
    if limits is not None:  # a few audit runs leave the estimate alone too rough to lead with
        lost = f"{limits.low:.0%} to {limits.high:.0%}"
    heading = f"Compute that {means} would save" if s.observe else "Compute saved"
    return [Tile(heading, saved, lines["saved"].text), Tile(label, lost, lines["lost"].text)]


def _gain_of_restarts(s: Summary) -> list[Tile]:
    texts, gain = {key: line.text for key, line in summary_lines(s).items()}, s.restart_gain
    cost = figure(float(gain.cost_per_success), 3) if gain else "–"
    factor = f"{gain.gain:,.2f}×" if gain and gain.gain is not None else "–"
    if gain and gain.gain is None and (limits := gain.gain_at_horizon):
        factor = f"{limits.low:,.1f}× to {limits.high:,.1f}×"
    waiting = "not known until a run succeeds"
    return [
        Tile(f"{s.criterion.unit.capitalize()} a success", cost, texts.get("per_success", waiting)),
        Tile("Gain of restarts", factor, texts.get("gain", waiting)),
    ]


def _estimate(
    of: Summary | Report, label: str, value: float | None, limits: Interval | None, digits: int = 3
) -> Tile:
    if value is None or limits is None:
        return Tile(label, "–", unknown_to(of))
    level = of.confidence if isinstance(of, Report) else of.criterion.confidence
    interval = f"{100 * level:g}% interval: {limits.low:.{digits}f} to {limits.high:.{digits}f}"
    return Tile(label, f"{value:.{digits}f}", interval)
