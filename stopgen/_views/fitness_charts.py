"""The charts of fitness: each run's own curve, and the final fitness of the finished runs."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from stopgen._curves.curve import SIGN, Direction
from stopgen._measures.results import BETTER, fitness_in_words
from stopgen._measures.search import Search
from stopgen._runs.finals import Finals
from stopgen._runs.record import Outcome, RunRecord, latest_outcome
from stopgen._statistics.types import Floats, Ints
from stopgen._summary.summary import outcome_in_words
from stopgen._text import plural, printable
from stopgen._units import Unit
from stopgen._views.chart import (
    Axis,
    Chart,
    Layer,
    Style,
    cap_rule,
    has_values,
    position_axis,
    runs_axis,
)
from stopgen._views.series import ResultSeries
from stopgen._views.study_charts import value_axis

MOST_TRACES = 100  # on the page

# From the bottom layer to the top one, with the mark at the end of each such run.
_ENDS: dict[Outcome, Style] = {
    Outcome.HORIZON: "faint",
    Outcome.BUDGET: "faint",
    Outcome.GAVE_UP: "faint",
    Outcome.CAPPED: "cross",
    Outcome.SOLVED: "faint",
    Outcome.STOPPED: "cross",
    Outcome.INTERRUPTED: "cross",
    Outcome.LOST: "cross",
    Outcome.CRASHED: "cross",
    Outcome.RUNNING: "bold",
}
_NO_RESULT = "No run has a result yet."
_CLOCK = (3600, "Hours"), (60, "Minutes"), (1, "Seconds")
_ROUNDING = 1e-7
_WIDEST_LINEAR_RANGE = 15  # the start over a typical result, past which a log scale shows more


@dataclass(frozen=True, eq=False)
class Trace:
    """A run's best fitness wherever it changed, and at its end, in the unit that users see.

    Its `outcome` is "running" for as long as it goes on, even after a success.
    """

    id: str
    outcome: Outcome
    direction: Direction | None
    generation: Ints
    best: Floats


def traces_of(records: Iterable[RunRecord], unit: Unit) -> list[Trace]:
    """A run without a finite fitness has no trace."""
    traces = []
    for record in records:
        if (curve := record.curve) is None:
            continue
        with suppress(ValueError):  # one damaged curve must not take the page down
            is_finite = np.isfinite(curve.best)
            generation, best = unit.shown(curve.generations[is_finite]), curve.best[is_finite]
            if len(best):
                kept = np.append(True, best[1:] != best[:-1])
                kept[-1] = True
                goes_on = latest_outcome(record) is Outcome.RUNNING
                outcome = Outcome.RUNNING if goes_on else record.outcome
                traces.append(
                    Trace(record.id, outcome, curve.direction, generation[kept], best[kept])
                )
    return traces


def curves_chart(
    traces: Sequence[Trace],
    horizon: float,
    cap: float,
    unit: Unit,
    note: str,
    choices: Sequence[Trace] = (),
    counts: bool = False,
) -> Chart:
    """Its axes have room for the `choices` too, of which a page marks one.

    If the legend `counts` the runs of each outcome, its labels change with them.
    """
    title, framed = "Fitness curves", [*traces, *choices]
    if not framed:
        return Chart("fitness", title, note="No run has a fitness curve.")
    lines, ends = cap_rule(cap, horizon, unit), []
    for outcome, mark in _ENDS.items():
        if alike := [trace for trace in traces if trace.outcome is outcome]:
            words, names = outcome_in_words(outcome), [printable(trace.id) for trace in alike]
            label = f"{len(alike):,} {words}" if counts else words.capitalize()
            style: Style = "bold" if outcome is Outcome.RUNNING else "faint"
            for trace, name in zip(alike, names, strict=True):
                curve = label, outcome, trace.generation, trace.best
                lines.append(Layer("line", *curve, style=style, is_stepped=True, names=[name]))
            x, y = zip(*((trace.generation[-1], trace.best[-1]) for trace in alike), strict=True)
            ends.append(Layer("points", label, outcome, x, y, style=mark, names=names))

    # Caps may keep the runs far from the horizon, and pilot runs may have gone past it.
    furthest = max(float(trace.generation[-1]) for trace in framed)
    right = _rounded_up(1.05 * max(furthest, cap if cap < horizon else 0, horizon / 100))
    right = min(right, max(horizon, furthest))
    positions = position_axis(unit, -0.015 * right, 1.015 * right)
    return Chart(
        "fitness", title, positions, _curves_axis(framed), lines + ends, note, is_crowded=True
    )


def choice_data(trace: Trace) -> dict[str, object]:
    """What a page needs to mark a run's curve."""
    return {
        "names": [printable(trace.id)],
        "x": trace.generation.tolist(),
        "y": trace.best.tolist(),
    }


def _rounded_up(value: float) -> float:
    """To one digit, so that the axis seldom moves while the first runs advance."""
    step = float(10 ** np.floor(np.log10(value)))
    return step * float(np.ceil(value / step))


def _curves_axis(traces: Sequence[Trace]) -> Axis:
    """From the best fitness to where most runs start, so that a wild start flattens nothing."""
    direction = traces[0].direction
    label, sign = f"Best fitness ({BETTER[direction]})", SIGN[direction or "min"]
    errors = [np.clip(sign * trace.best, -1e300, 1e300) for trace in traces]
    ends = np.array([each[-1] for each in errors])
    starts = np.array([each.max() for each in errors])
    best = min(each.min() for each in errors)
    usual = np.quantile(starts, 0.75, method="lower")
    worst = starts[starts <= usual + 2 * (usual - best)].max()
    if direction is None:
        label, worst = "Best fitness, as reported", starts.max()

    # A solved run's error may be 0 or a rounding error, which would take most of a log scale.
    is_unsolved = np.array([trace.outcome is not Outcome.SOLVED for trace in traces])
    telling = ends[(ends > 0) & (is_unsolved | (ends > _ROUNDING * worst))]
    telling = telling if len(telling) else ends[ends > 0]
    spans_decades = len(telling) and worst > _WIDEST_LINEAR_RANGE * np.median(telling)
    if sign == 1 and best >= 0 and spans_decades:
        least = max(best, telling.min() / 3)
        margin = max(1.3, worst**0.03 / least**0.03)
        return Axis(label, least / margin, worst * margin, "log", follows_data=True)
    margin = 0.04 * (worst - best) or 0.05 * abs(best) or 0.5
    low, high = sorted((sign * (best - margin), sign * (worst + margin)))
    return Axis(label, low, high, follows_data=True)


def best_chart(s: ResultSeries) -> Chart:
    title = "Best so far, by run"
    if not has_values(s.fitness):
        return Chart("best", title, note=_NO_RESULT)
    label = f"Best so far: {fitness_in_words(s.best_so_far[-1])}"
    record = Layer("line", label, "blue", s.run, s.best_so_far, is_stepped=True)
    drawn, total = len(s.run), s.run[-1]
    note = f"Of {total:,} finished runs, {drawn:,} are drawn." if drawn < total else ""
    layers = [*_points(s, s.run), record]
    return Chart(
        "best", title, runs_axis(total), _results_axis(s, 0.08), layers, note, is_crowded=True
    )


def search_chart(finals: Finals, search: Search) -> Chart | None:
    """Each record by the clock: the best where it was found, and others where their run ended."""
    sign, started = SIGN[search.direction or "min"], finals["started"]
    ends = started - started.min(initial=np.inf) + np.nan_to_num(finals["seconds"])
    if search.found_after is None and not started.any():  # a table has no times
        return None
    order = np.argsort(seconds := np.append(ends, search.found_after or ends.max(initial=0)))
    errors = sign * np.append(finals["fitness"], search.best)[order]
    best, first = np.unique(np.fmin.accumulate(errors), return_index=True)
    is_known = np.isfinite(best)
    x, y = seconds[order][first[is_known]][::-1], sign * best[is_known][::-1]
    size, unit = next((each for each in _CLOCK if seconds.max() >= 2 * each[0]), _CLOCK[-1])
    across = Axis(f"{unit} into the search", 0, 1.02 * seconds.max() / size or 1)
    line = np.append(x, seconds.max()) / size, np.append(y, search.best)
    label = f"Best so far: {fitness_in_words(search.best)}"
    layers = [
        Layer("line", label, "blue", *line, is_stepped=True),
        Layer("points", "", "blue", x / size, y),
    ]
    up = value_axis(f"Best fitness ({BETTER[search.direction]})", y, y)
    return Chart("search", "Best result over time", across, up, layers)


def final_fitness_chart(s: ResultSeries) -> Chart:
    title, total = "Final fitness", s.bin_others + s.bin_stopped
    if not has_values(s.fitness):
        return Chart("results", title, note=_NO_RESULT)
    stacks = (s.bin_others, s.bin_others), (s.bin_stopped, total)
    layers = [
        Layer("bars", label, colour, s.bin_edges, runs, top)
        for (label, colour), (runs, top) in zip(_groups(s), stacks, strict=True)
        if runs.any()
    ]
    y = Axis("Runs", 0, 1.08 * max(int(total.max()), 1), "count")
    note = f"{plural(s.beyond, 'run')} off the scale." if s.beyond else ""
    return Chart("results", title, _results_axis(s, 0.03), y, layers, note, is_crowded=True)


def results_strip(s: ResultSeries, width: int) -> Chart | None:
    """The histogram in at most so many bars. None if it would show no spread."""
    if np.count_nonzero(runs := s.bin_stopped + s.bin_others) < 2:
        return None
    heights, (low, high) = np.repeat(runs, width // len(runs)), s.bin_edges[[0, -1]]
    bars = Layer("bars", "", "blue", np.linspace(low, high, len(heights) + 1), heights)
    note = f"{s.beyond:,} off the scale" if s.beyond else ""
    return Chart("results", "Results", Axis("Fitness", low, high), None, [bars], note)


def lengths_chart(s: ResultSeries, unit: Unit) -> Chart:
    x, y = position_axis(unit, 0, 1.02 * s.horizon), _results_axis(s, 0.08)
    layers = [*_points(s, s.generation)]
    return Chart("lengths", "Where runs were stopped", x, y, layers, is_crowded=True)


def stopped_chart(runs: Ints, shares: Floats, is_observed: bool = False) -> Chart:
    """The share stopped among the first so many runs."""
    title = "Share of runs stopped"
    y = Axis("Would be stopped" if is_observed else title, -0.02, 1.02, "percent")
    line = Layer("line" if len(runs) > 1 else "points", "", "stopped", runs, shares)
    return Chart("stopped-history", title, runs_axis(runs[-1]), y, [line])


def _results_axis(s: ResultSeries, margin: float) -> Axis:
    low, high = s.bin_edges[[0, -1]]
    margin = margin * high - margin * low  # as high − low may overflow
    return Axis(f"Final fitness ({BETTER[s.direction]})", low - margin, high + margin)


def _groups(s: ResultSeries) -> list[tuple[str, str]]:
    """The label and the colour of the runs that were not stopped, and of those that were."""
    if s.observed:
        return [("Would go on", "horizon"), ("Would be stopped", "stopped")]
    return [("Ran to its end", "horizon"), ("Stopped early", "stopped")]


def _points(s: ResultSeries, x: Floats | Ints) -> Iterator[Layer]:
    for (label, colour), rows in zip(_groups(s), (~s.is_stopped, s.is_stopped), strict=True):
        if rows.any():
            names = [f"Finished run no. {number:,}" for number in s.run[rows].tolist()]
            yield Layer("points", label, colour, x[rows], s.fitness[rows], names=names)
