"""The charts of runs with a target: against the generation, and as the runs came in."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from stopgen._criteria.goal import goal_for
from stopgen._statistics.types import Floats
from stopgen._units import Unit
from stopgen._views.chart import Axis, Chart, Layer, cap_rule, has_values, position_axis, runs_axis
from stopgen._views.fitness_charts import stopped_chart
from stopgen._views.series import Moment, StatedEpsilon, SuccessSeries

Quantity = Literal["success_rate", "mu", "sigma", "cap", "share_stopped"]

_TITLES = {"success_rate": "Success rate", "mu": "μ", "sigma": "σ"}
_STATED = (
    "A cap's tile gives the cautious ε: the lognormal's or, if that is higher, the observed one "
    "with one more success imagined at the horizon."
)


def success_chart(s: SuccessSeries) -> Chart:
    y = Axis("P(g): share solved by then", -0.02, 1.02)
    if s.bin_share.any():
        y = replace(y, low=0, high=min(1.02, 1.05 * np.nanmax(s.high, initial=0)))
    label = f"{100 * s.criterion.confidence:g}% band"
    band = Layer("band", label, "blue", s.generation, s.low, s.high, is_stepped=True)
    layers = [band, *_modelled_and_measured(s, s.modelled, s.observed)]
    return _by_generation("success", f"Success by {s.unit.heading.lower()}", s, y, layers)


def labelled_success_chart(s: SuccessSeries, label: str) -> Chart:
    """For laying over those of other runs: in one colour, to the horizon, and without the cap."""
    layers = [
        Layer("band", "", "blue", s.generation, s.low, s.high, is_stepped=True),
        Layer("line", "", "blue", s.generation, s.modelled, style="dashed"),
        Layer("line", label, "blue", s.generation, s.observed, is_stepped=True),
    ]
    y = Axis("P(g): share solved by then", 0, min(1.02, 1.05 * np.nanmax(s.high, initial=0)) or 1)
    return Chart("success", label, position_axis(s.unit, 0, s.criterion.horizon), y, layers)


def histogram_chart(s: SuccessSeries) -> Chart:
    title, edges, step = "When runs succeed", s.bin_edges, s.step
    if not s.bin_share.any():
        return Chart("histogram", title, note="No run has succeeded yet.")
    heights = s.bin_share / np.diff(edges)
    steps = np.diff(s.generation, prepend=-step)
    density = np.diff(s.modelled, prepend=0) / steps
    layers = [Layer("bars", _measured(s), "blue", edges - step / 2, heights, style="faint")]
    if has_values(density):
        layers += [Layer("line", "Lognormal", "orange", s.generation - (steps - step) / 2, density)]
    y = Axis(f"Share of runs, per {str(s.unit)[:-1]}", 0, 1.08 * np.nanmax([*heights, *density]))
    right = min(1.15 * _last_event(s), s.criterion.horizon + step / 2)
    x = position_axis(s.unit, -step / 2, right)
    return replace(_by_generation("histogram", title, s, y, layers), x=x)


def success_strip(s: SuccessSeries, width: int) -> Chart:
    """The histogram in at most so many bars, from the start to the horizon."""
    horizon, step = s.criterion.horizon, s.step
    edges = np.linspace(-step, horizon, min(width, round(horizon / step) + 1) + 1)
    solved = np.fmax.accumulate(np.append(0, s.observed))
    shares = np.diff(np.interp(edges, np.append(-step, s.generation), solved))
    layers = [Layer("bars", "", "solved", edges, shares), *cap_rule(s.cap, horizon, s.unit)]
    return Chart("histogram", "Successes", position_axis(s.unit, 0, horizon), None, layers)


def epsilon_chart(s: SuccessSeries, stated: StatedEpsilon | None = None) -> Chart:
    title, criterion, note = "What a cap would forgo", s.criterion, ""
    if not s.bin_share.any():
        return Chart("epsilon", title, note="ε needs a success.")
    layers = [*_modelled_and_measured(s, s.modelled_epsilon, s.observed_epsilon)]
    if s.has_stops:
        hidden = s.generation, s.observed_epsilon, s.highest_epsilon
        layers.insert(0, Layer("band", "What stops may hide", "blue", *hidden, is_stepped=True))
    if stated is not None:
        label, note = ("Cautious", _STATED) if stated.is_cautious else ("As the tile states", "")
        layers += [Layer("line", label, "ink", stated.generation, stated.epsilon, style="dashed")]
        for decision in reversed(stated.decisions):
            cap, epsilon = decision.cap, decision.epsilon or 0.0
            mark = f"ε = {epsilon:.3f} at {s.unit.brief(cap)}"
            layers += [Layer("points", mark, "ink", [cap], [epsilon], style="bold")]
    if goal_for(criterion).keeps_epsilon:
        layers += [Layer("rule", f"Target {criterion.epsilon:g}", "green", y=[criterion.epsilon])]
    is_relative = criterion.error == "relative"
    label = "ε: share of successes forgone" if is_relative else "ε: chance of no success"
    y = Axis(label, min(criterion.epsilon / 20, 0.01), 1.3, "log")
    return _by_generation("epsilon", title, s, y, layers, note)


def effort_chart(s: SuccessSeries) -> Chart:
    title, efforts = "Koza's effort", s.observed_effort
    if not has_values(efforts):
        lack = "a single success rate" if s.bin_share.any() else "a success"
        return Chart("effort", title, note=f"Effort needs {lack}.")
    least = int(np.nanargmin(efforts))
    generation, effort = s.generation[least], efforts[least]
    is_later = (s.generation >= generation) & (s.generation <= _right_edge(s))
    top = max(3 * effort, 1.1 * np.nanmax(efforts[is_later], initial=0))
    label = f"Least, at {s.unit.brief(generation)}"
    layers = [
        *_modelled_and_measured(s, s.modelled_effort, efforts, is_stepped=False),
        Layer("points", label, "blue", [generation], [effort], style="bold"),
    ]
    y = Axis(f"I: {s.effort_unit} for z = {s.z:g}", 0, top)
    return _by_generation("effort", title, s, y, layers)


def _by_generation(
    name: str, title: str, s: SuccessSeries, y: Axis, layers: list[Layer], note: str = ""
) -> Chart:
    x, cap = position_axis(s.unit, 0, _right_edge(s)), cap_rule(s.cap, s.criterion.horizon, s.unit)
    return Chart(name, title, x, y, [*cap, *layers], note)


def _right_edge(s: SuccessSeries) -> float:
    """Far past the last success and the cap, a curve is flat or is extrapolation alone."""
    horizon = s.criterion.horizon
    return min(horizon, 2.5 * _last_event(s)) if s.bin_share.any() else horizon


def _last_event(s: SuccessSeries) -> float:
    """The end of the histogram, or the cap if there is one after it."""
    return float(max(s.bin_edges[-1], s.cap if s.cap < s.criterion.horizon else 0))


def _modelled_and_measured(
    s: SuccessSeries, modelled: Floats, measured: Floats, is_stepped: bool = True
) -> Iterator[Layer]:
    if has_values(modelled):
        yield Layer("line", "Lognormal", "orange", s.generation, modelled)
    if has_values(measured):
        yield Layer("line", _measured(s), "blue", s.generation, measured, is_stepped=is_stepped)


def _measured(s: SuccessSeries) -> str:
    return "Estimated" if s.has_stops else "Observed"


def history_chart(
    history: Sequence[Moment], quantity: Quantity, unit: Unit, is_live: bool = False
) -> Chart:
    """A quantity as the runs came in. If it `is_live`, the caps are those that the runs got."""
    name, title = f"{quantity}-history", _TITLES.get(quantity, "")
    if not history or getattr(history[-1], quantity) is None:
        return Chart(name, title, note="The runs so far do not tell it.")
    if quantity == "cap":
        return _cap_history(history, unit, is_live)
    moments = [moment for moment in history if getattr(moment, quantity) is not None]
    runs, values = [m.runs for m in moments], np.array([getattr(m, quantity) for m in moments])
    if quantity == "share_stopped":
        return stopped_chart(np.array(runs), values)
    low, high = np.array([getattr(m, f"{quantity}_interval") for m in moments]).T
    # The first intervals can be boundless, so the later half of the history sets the scale.
    later = np.concatenate([part[len(runs) // 2 :] for part in (low, high, values)])
    bottom, top = np.min(later[np.isfinite(later)]), np.max(later[np.isfinite(later)])
    margin = 0.4 * (top - bottom) or 0.1
    least = 0 if quantity == "sigma" else -np.inf
    in_unit = f" (ln {unit})" if quantity == "mu" and unit is not Unit.GENERATIONS else ""
    y = Axis(title + in_unit, max(bottom - margin, least), top + margin)
    if quantity == "success_rate":
        y = Axis(title, 0, 1.02)
    layers = [
        Layer("band", "", "blue", runs, low, high),
        Layer("line" if len(runs) > 1 else "points", "", "blue", runs, values),
    ]
    return Chart(name, title, runs_axis(runs[-1]), y, layers)


def _cap_history(history: Sequence[Moment], unit: Unit, is_live: bool) -> Chart:
    title, runs = "Live cap" if is_live else "Standalone cap", [moment.runs for moment in history]
    is_pilot = np.array([moment.is_pilot for moment in history])
    is_capped = np.array([moment.is_capped for moment in history])
    if not is_capped.any():
        note = "No cap so far." if is_live else "These runs support no cap yet."
        return Chart("cap-history", title, note=note)
    caps = np.where(is_capped, [moment.cap for moment in history], np.nan)
    label = title if unit is Unit.GENERATIONS else f"{title} ({unit})"
    x, y = runs_axis(runs[-1]), position_axis(unit, 0, 1.15 * np.nanmax(caps) or 1)
    # A live cap is that of the runs before its moment. A standalone one holds from then on.
    edges = [0, *runs] if is_live else [*runs, x.high]
    zones = {("Pilot runs", "pink"): is_pilot, ("No cap", "horizon"): ~is_pilot & ~is_capped}
    layers = [
        Layer("zone", name, colour, edges, np.where(where, y.high, np.nan))
        for (name, colour), where in zones.items()
        if where.any()
    ]
    line = Layer("line", "Cap", "blue", np.repeat(edges, 2)[1:-1], np.repeat(caps, 2))
    return Chart("cap-history", title, x, replace(y, label=label), [*layers, line], is_crowded=True)
