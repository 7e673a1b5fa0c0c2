"""The chart of the runs' own fitness curves."""

from collections.abc import Iterator, Sequence

import numpy as np

from stopgen._curves.curve import SIGN
from stopgen._runs.record import Outcome
from stopgen._summary.result_words import BETTER
from stopgen._summary.summary import outcome_in_words
from stopgen._text import printable
from stopgen._units import Unit
from stopgen._views.page.chart import Axis, Chart, Layer, Style, cap_rule, position_axis
from stopgen._views.traces import Trace

# From the bottom layer to the top one, with the mark at the end of each such run.
_ENDS: dict[Outcome, Style | None] = {
    Outcome.HORIZON: None,
    Outcome.BUDGET: "faint",
    Outcome.GAVE_UP: "faint",
    Outcome.CAPPED: "faint",
    Outcome.SOLVED: "faint",
    Outcome.STOPPED: "cross",
    Outcome.INTERRUPTED: "cross",
    Outcome.LOST: "cross",
    Outcome.CRASHED: "cross",
    Outcome.RUNNING: "bold",
}
_ROUNDING = 1e-7
_WIDEST_LINEAR_RANGE = 15  # the start over a typical result, past which a log scale shows more


def run_chart(traces: Sequence[Trace], runs: int, horizon: float, cap: float, unit: Unit) -> Chart:
    """The traces, of so many `runs` in all. Caps may keep them far from the `horizon`."""
    y = _fitness_axis(traces)
    furthest = max(float(trace.generation[-1]) for trace in traces)
    right = min(horizon, _rounded_up(1.05 * max(furthest, cap * (cap < horizon), horizon / 100)))
    layers = [*_curves(traces), *_ends(traces)]
    if cap < horizon:
        layers.insert(0, cap_rule(cap, unit, y))
    note = f"Of {runs:,} runs, {len(traces):,} are drawn: the latest, and those in flight."
    x = position_axis(unit, 0, right)
    return Chart("fitness", "Fitness curves", x, y, layers, note * (len(traces) < runs))


def _rounded_up(value: float) -> float:
    """To one digit, so that the axis seldom moves while the first runs advance."""
    step = float(10 ** np.floor(np.log10(value)))
    return step * float(np.ceil(value / step))


def _curves(traces: Sequence[Trace]) -> Iterator[Layer]:
    for trace in sorted(traces, key=lambda trace: [*_ENDS].index(trace.outcome)):
        style: Style = "bold" if trace.outcome is Outcome.RUNNING else "faint"
        label, names = outcome_in_words(trace.outcome), [printable(trace.id)]
        yield Layer("steps", label, trace.outcome, trace.generation, trace.best, (), style, names)


def _ends(traces: Sequence[Trace]) -> Iterator[Layer]:
    for outcome, style in _ENDS.items():
        if style and (alike := [trace for trace in traces if trace.outcome is outcome]):
            x, y = zip(*((trace.generation[-1], trace.best[-1]) for trace in alike), strict=True)
            names = [printable(trace.id) for trace in alike]
            yield Layer("points", outcome_in_words(outcome), outcome, x, y, (), style, names)


def _fitness_axis(traces: Sequence[Trace]) -> Axis:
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
        return Axis(label, max(best, telling.min() / 3) / 1.3, worst * 1.3, "log")
    margin = 0.04 * (worst - best) or 0.05 * abs(best) or 0.5
    low, high = sorted((sign * (best - margin), sign * (worst + margin)))
    return Axis(label, low, high)
