"""The charts of runs with a target: against the generation, and as the runs came in."""

from collections.abc import Iterator, Sequence

import numpy as np

from stopgen._criteria.goals import goal_for
from stopgen._statistics.types import Floats
from stopgen._units import Unit
from stopgen._views.figures import Figures, Moment, Series
from stopgen._views.page.chart import Axis, Chart, Kind, Layer, cap_rule, has_values, position_axis

_STATED = (
    "A cap's tile gives the cautious ε: the lognormal's or, if that is higher, the observed one "
    "with one more success imagined at the horizon."
)


def success_charts(figures: Figures, curves: Series) -> list[Chart]:
    if not curves.bin_share.any():
        return [_success(curves)]
    return [_success(curves), _histogram(curves), _epsilon(figures, curves), _effort(curves)]


def history_charts(history: Sequence[Moment], cap_title: str | None, unit: Unit) -> list[Chart]:
    """Without a `cap_title`, the share of runs stopped takes the place of the cap."""
    runs = np.array([moment.runs for moment in history])
    x = Axis("Runs", 0, max(int(runs[-1]), 2), "count")
    if cap_title is None:
        shares = [moment.share_stopped for moment in history]
        line, y = Layer("line", "", "stopped", runs, shares), Axis("Stopped", 0, 1, "percent")
        first = Chart("stopped-history", "Share of runs stopped", x, y, [line])
    else:
        first = _cap_history(history, cap_title, x, unit)
    titles = {"success_rate": "Success rate", "mu": "μ", "sigma": "σ"}
    return [first, *(_estimate_history(history, *each, x) for each in titles.items())]


def _success(curves: Series) -> Chart:
    top = min(1.0, 1.05 * np.nanmax(curves.high, initial=0)) if curves.bin_share.any() else 1.0
    y, level = Axis("P(g): share solved by then", 0, top), curves.criterion.confidence
    band = Layer(
        "band", f"{100 * level:g}% band", "blue", curves.generation, curves.low, curves.high
    )
    layers = [band, *_measured_and_modelled(curves, curves.observed, curves.modelled)]
    return _by_generation("success", f"Success by {curves.unit.heading.lower()}", curves, y, layers)


def _histogram(curves: Series) -> Chart:
    edges, horizon, step = curves.bin_edges, curves.criterion.horizon, curves.step
    heights = curves.bin_share / np.diff(edges)
    steps = np.diff(curves.generation, prepend=-step)
    density = np.diff(curves.modelled, prepend=0) / steps
    layers = [Layer("bars", _measured(curves), "blue", edges - step / 2, heights)]
    if has_values(density):
        layers += [
            Layer("line", "lognormal", "orange", curves.generation - (steps - step) / 2, density)
        ]
    top = 1.08 * np.nanmax(np.append(heights, density))
    right = min(1.15 * max(edges[-1], curves.cap * (curves.cap < horizon)), horizon + step / 2)
    x = position_axis(curves.unit, -step / 2, right)
    y = Axis(f"Share of runs, per {str(curves.unit)[:-1]}", 0, top)
    return Chart("histogram", "When runs succeed", x, y, [*layers, *_cap(curves, y)])


def _epsilon(figures: Figures, curves: Series) -> Chart:
    criterion, generation, stated = curves.criterion, curves.generation, figures.stated
    meaning = "successes forgone" if criterion.error == "relative" else "chance of no success"
    y = Axis(f"ε: {meaning}", min(criterion.epsilon / 20, 0.01), 1.3, "log")
    layers = [*_measured_and_modelled(curves, curves.observed_epsilon, curves.modelled_epsilon)]
    if curves.has_stops:
        low, high = curves.observed_epsilon, curves.highest_epsilon
        layers.insert(0, Layer("band", "what stops may hide", "blue", generation, low, high))
    if goal_for(criterion).keeps_epsilon:
        target, ends = criterion.epsilon, [0, criterion.horizon]
        layers.append(Layer("rule", f"target {target:g}", "solved", ends, [target, target]))
    note = ""
    if stated is not None:
        label = "as the tile states"
        if stated.is_cautious:
            label, note = "cautious", _STATED
        layers.append(Layer("line", label, "ink", stated.generation, stated.epsilon, (), "dashed"))
        for decision in stated.decisions:
            cap, epsilon = decision.cap, decision.epsilon or 0.0
            mark = f"ε = {epsilon:.3f} at {curves.unit.brief(cap)}"
            layers.append(Layer("points", mark, "ink", [cap], [epsilon], style="bold"))
    return _by_generation("epsilon", "What a cap would forgo", curves, y, layers, note)


def _effort(curves: Series) -> Chart:
    efforts = curves.observed_effort
    if not has_values(efforts):
        return Chart("effort", "Koza's effort", note="Effort needs a success.")
    least = int(np.nanargmin(efforts))
    generation, effort = curves.generation[least], efforts[least]
    is_later = (curves.generation >= generation) & (curves.generation <= _right_edge(curves))
    top = max(3 * effort, 1.1 * np.nanmax(efforts[is_later], initial=0))
    layers = [
        *_measured_and_modelled(curves, efforts, curves.modelled_effort, "line"),
        Layer(
            "points",
            f"least, at {curves.unit.brief(generation)}",
            "blue",
            [generation],
            [effort],
            style="bold",
        ),
    ]
    y = Axis(f"I: {curves.effort_unit} for z = {curves.z:g}", 0, top)
    return _by_generation("effort", "Koza's effort", curves, y, layers)


def _by_generation(
    name: str, title: str, curves: Series, y: Axis, layers: list[Layer], note: str = ""
) -> Chart:
    x = position_axis(curves.unit, 0, _right_edge(curves))
    return Chart(name, title, x, y, [*layers, *_cap(curves, y)], note)


def _right_edge(curves: Series) -> float:
    """Far past the last success and the cap, a curve is flat or is extrapolation alone."""
    horizon = curves.criterion.horizon
    if not curves.bin_share.any():
        return horizon
    return float(min(horizon, 2.5 * max(curves.bin_edges[-1], curves.cap * (curves.cap < horizon))))


def _measured_and_modelled(
    curves: Series, measured: Floats, modelled: Floats, kind: Kind = "steps"
) -> Iterator[Layer]:
    if has_values(modelled):
        yield Layer("line", "lognormal", "orange", curves.generation, modelled)
    if has_values(measured):
        yield Layer(kind, _measured(curves), "blue", curves.generation, measured)


def _measured(curves: Series) -> str:
    return "estimated" if curves.has_stops else "observed"


def _cap(curves: Series, y: Axis) -> Iterator[Layer]:
    if (cap := curves.cap) < curves.criterion.horizon:
        yield cap_rule(cap, curves.unit, y)


def _cap_history(history: Sequence[Moment], title: str, x: Axis, unit: Unit) -> Chart:
    """Each moment's cap is that of the runs since the moment before."""
    edges = np.array([0, *(moment.runs for moment in history)])
    is_pilot = np.array([moment.is_pilot for moment in history])
    is_capped = np.array([moment.is_capped for moment in history])
    caps = np.where(is_capped, [moment.cap for moment in history], np.nan)
    if not is_capped.any():
        return Chart("cap-history", title, note="No cap so far.")
    y = position_axis(unit, 0, 1.15 * np.nanmax(caps) or 1)
    zones = {("pilot runs", "gave_up"): is_pilot, ("no cap", "horizon"): ~is_pilot & ~is_capped}
    layers = [
        Layer("zone", label, colour, edges, np.where(where, y.high, np.nan))
        for (label, colour), where in zones.items()
        if where.any()
    ]
    line = Layer("line", "cap", "blue", np.repeat(edges, 2)[1:-1], np.repeat(caps, 2))
    return Chart("cap-history", title, x, y, [*layers, line])


def _estimate_history(history: Sequence[Moment], quantity: str, title: str, x: Axis) -> Chart:
    name = f"{quantity}-history"
    if getattr(history[-1], quantity) is None:
        return Chart(name, title, note="The runs so far do not tell it.")
    moments = [moment for moment in history if getattr(moment, quantity) is not None]
    runs, values = [m.runs for m in moments], np.array([getattr(m, quantity) for m in moments])
    low, high = np.array([getattr(m, f"{quantity}_interval") for m in moments]).T
    # The first intervals can be boundless, so the later half of the history sets the scale.
    later = np.concatenate([part[len(runs) // 2 :] for part in (low, high, values)])
    bottom, top = np.min(later[np.isfinite(later)]), np.max(later[np.isfinite(later)])
    margin = 0.4 * (top - bottom) or 0.1
    least = 0 if quantity == "sigma" else -np.inf
    y = Axis(title, max(bottom - margin, least), top + margin)
    if quantity == "success_rate":
        y = Axis(title, 0, 1)
    layers = [
        Layer("band", "", "blue", runs, low, high, "faint"),
        Layer("line" if len(runs) > 1 else "points", "", "blue", runs, values),
    ]
    return Chart(name, title, x, y, layers)
