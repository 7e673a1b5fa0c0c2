"""Each plot, drawn on a Matplotlib axes from a view's figures."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from stopgen._criteria.goals import goal_for
from stopgen._statistics.types import Floats
from stopgen._summary.colours import BLUE, GREY, ORANGE, PURPLE
from stopgen._text import printable
from stopgen._units import Unit
from stopgen._views.figures import Moment, Series

try:
    from matplotlib import ticker
    from matplotlib.axes import Axes
except ImportError:
    raise ImportError('plots need Matplotlib: install stopgen with the extra "plot"') from None

Quantity = Literal["mu", "sigma", "success_rate", "cap", "share_stopped"]
QUANTITIES: dict[Quantity, str] = {
    "success_rate": "Success rate",
    "mu": "μ",
    "sigma": "σ",
    "cap": "Standalone cap",
    "share_stopped": "Share of runs stopped",
}


def draw_success(ax: Axes, curves: Series, label: str | None = None) -> None:
    """With a label, all of it takes the next colour of the axes, so that several can share them."""
    shared = ax.get_xlim()[1] if label is not None and ax.lines else 0
    generation, band = curves.generation, f"{100 * curves.criterion.confidence:g}% band"
    if label is None:
        colour: Any = BLUE
        _observed_and_modelled(ax, curves, curves.observed, curves.modelled)
    else:
        shown = literal(label)
        colour = ax.step(generation, curves.observed, where="post", label=shown)[0].get_color()
        ax.plot(generation, curves.modelled, color=colour, ls="--", lw=1)
        curves, band = replace(curves, cap=curves.criterion.horizon), ""
    ax.fill_between(
        generation, curves.low, curves.high, step="post", color=colour, alpha=0.16, lw=0, label=band
    )
    solved = label is not None or curves.bin_share.any()
    ax.set_ylim((0, min(1.02, 1.05 * ax.dataLim.y1)) if solved else (-0.02, 1.02))
    _finish(ax, curves, "P(g): share solved by then")
    ax.set_xlim(0, max(shared, ax.get_xlim()[1]))
    position_axis(ax, curves.unit)


def draw_histogram(ax: Axes, curves: Series) -> None:
    if not curves.bin_share.any():
        return say(ax, "No run has succeeded yet")
    edges, step = curves.bin_edges, curves.step
    heights = curves.bin_share / np.diff(edges)
    ax.bar(
        edges[:-1] - step / 2,
        heights,
        np.diff(edges),
        align="edge",
        color=BLUE,
        alpha=0.45,
        ec="white",
        lw=0.5,
        label=_measured(curves),
    )
    if not np.isnan(curves.modelled).all():
        steps = np.diff(curves.generation, prepend=-step)
        density = np.diff(curves.modelled, prepend=0) / steps
        ax.plot(curves.generation - (steps - step) / 2, density, color=ORANGE, label="Lognormal")
    ax.yaxis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))  # short labels fit
    _finish(ax, curves, f"Share of runs, per {str(curves.unit)[:-1]}")
    shown_cap = curves.cap if curves.cap < curves.criterion.horizon else 0
    ax.set_xlim(
        -step / 2, min(1.15 * max(edges[-1], shown_cap), curves.criterion.horizon + step / 2)
    )
    position_axis(ax, curves.unit)


def draw_epsilon(ax: Axes, curves: Series) -> None:
    if not curves.bin_share.any():
        return say(ax, "ε needs a success")
    criterion = curves.criterion
    ax.set_ylim(min(criterion.epsilon / 20, 0.01), 1.3)
    _log_axis(ax)
    _observed_and_modelled(ax, curves, curves.observed_epsilon, curves.modelled_epsilon)
    if curves.has_stops:
        upper = curves.highest_epsilon
        ax.fill_between(
            curves.generation,
            curves.observed_epsilon,
            upper,
            step="post",
            color=BLUE,
            alpha=0.16,
            lw=0,
            label="What stops may hide",
        )
    if goal_for(criterion).keeps_epsilon:
        ax.axhline(
            criterion.epsilon, color=GREY, lw=1, ls=":", label=f"Target {criterion.epsilon:g}"
        )
    meaning = (
        "share of successes forgone" if criterion.error == "relative" else "chance of no success"
    )
    _finish(ax, curves, f"ε: {meaning}")


def draw_effort(ax: Axes, curves: Series) -> None:
    if np.isnan(curves.observed_effort).all():
        return say(ax, "Effort needs a success")
    least = int(np.nanargmin(curves.observed_effort))
    generation, effort = curves.generation[least], curves.observed_effort[least]
    _observed_and_modelled(ax, curves, curves.observed_effort, curves.modelled_effort, "default")
    ax.plot(
        generation,
        effort,
        "o",
        color=BLUE,
        ms=5,
        label=f"Least, at {curves.unit.brief(generation)}",
    )
    ax.set_ylim(0, max(3 * effort, 1.1 * np.nanmax(curves.observed_effort[least:])))
    ax.yaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    _finish(ax, curves, f"I: {curves.effort_unit} for z = {curves.z:g}")


def draw_history(ax: Axes, history: Sequence[Moment], quantity: Quantity, unit: Unit) -> None:
    moments = [moment for moment in history if getattr(moment, quantity) is not None]
    if not moments or moments[-1] is not history[-1]:
        return say(ax, "Not known yet")
    runs, values = [m.runs for m in moments], np.array([getattr(m, quantity) for m in moments])
    marker = "o" if len(runs) == 1 else ""
    if quantity == "cap":
        caps = np.where([moment.is_capped for moment in moments], values, np.nan)
        if np.isnan(caps).all():
            return say(ax, "These runs support no cap yet")
        ax.step(runs, caps, where="post", color=BLUE, marker=".", clip_on=False)
        ax.set_ylim(0, 1.08 * np.nanmax(caps) or 1)
    elif quantity == "share_stopped":
        ax.plot(runs, values, color=PURPLE, marker=marker)
        ax.set_ylim(-0.02, 1.02)
    else:
        low, high = np.array([getattr(m, f"{quantity}_interval") for m in moments]).T
        ax.plot(runs, values, color=BLUE, marker=marker)
        # The first intervals can be boundless, so the later half of the history sets the scale.
        later = np.concatenate([part[len(runs) // 2 :] for part in (low, high, values)])
        bottom, top = np.min(later[np.isfinite(later)]), np.max(later[np.isfinite(later)])
        margin = 0.4 * (top - bottom) or 0.1
        limits = (0, 1.02) if quantity == "success_rate" else (bottom - margin, top + margin)
        limits = (max(limits[0], 0), limits[1]) if quantity == "sigma" else limits
        ax.fill_between(
            runs, np.clip(low, *limits), np.clip(high, *limits), color=BLUE, alpha=0.16, lw=0
        )
        ax.set_ylim(*limits)
    ax.set_xlim(0, max(history[-1].runs, 2))
    ax.xaxis.set_major_locator(ticker.MaxNLocator(4, integer=True))
    ax.xaxis.set_major_formatter("{x:,.0f}")
    has_unit = quantity in ("cap", "mu") and unit is not Unit.GENERATIONS
    in_unit = f" ({'ln ' * (quantity == 'mu')}{unit.public})" * has_unit
    tidy(ax, "Runs", QUANTITIES[quantity] + in_unit)


def _observed_and_modelled(
    ax: Axes, curves: Series, observed: Floats, modelled: Floats, style: str = "steps-post"
) -> None:
    if not np.isnan(observed).all():
        label = _measured(curves)
        ax.plot(curves.generation, observed, color=BLUE, drawstyle=style, label=label, zorder=3)
    if not np.isnan(modelled).all():
        ax.plot(curves.generation, modelled, color=ORANGE, label="Lognormal")


def _measured(curves: Series) -> str:
    return "Estimated" if curves.has_stops else "Observed"


def _log_axis(ax: Axes) -> None:
    ax.set_yscale("log")
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_locator(ticker.NullLocator())


def _finish(ax: Axes, curves: Series, y_label: str) -> None:
    horizon = curves.criterion.horizon
    if curves.cap < horizon:
        ax.axvline(
            curves.cap, color=GREY, lw=1.2, ls="--", label=f"Cap {curves.unit.brief(curves.cap)}"
        )
    # Where caps kept the runs far from the horizon, the rest would be extrapolation alone.
    seen = curves.generation[~np.isnan(curves.observed)].max(initial=0)
    ax.set_xlim(0, min(horizon, 2.5 * max(seen, curves.cap)) or horizon)
    position_axis(ax, curves.unit)
    ax.legend(loc="best", fontsize="small", framealpha=0.85, edgecolor="none")
    tidy(ax, curves.unit.heading, y_label)


def position_axis(ax: Axes, unit: Unit, most_ticks: int = 6) -> None:
    """Ticks for an x axis whose limits are set. Large numbers are shortened, as in 20k."""
    is_whole = unit.public is not Unit.SECONDS
    locator = ticker.MaxNLocator(most_ticks, integer=is_whole, steps=[1, 2, 2.5, 5, 10])
    ax.xaxis.set_major_locator(locator)
    is_long = ax.get_xlim()[1] >= 10_000
    ax.xaxis.set_major_formatter(ticker.EngFormatter(sep="") if is_long else "{x:,g}")


def literal(text: str, width: int = 200) -> str:
    """A user's text, in lines of this width, with nothing that Matplotlib takes for a formula."""
    return textwrap.fill(printable(text), width).replace("$", r"\$")


def tidy(ax: Axes, x_label: str, y_label: str) -> None:
    ax.set(xlabel=x_label, ylabel=y_label, axisbelow=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", color="0.92")


def say(ax: Axes, message: str) -> None:
    ax.text(0.45, 0.45, message, ha="center", va="center", color=GREY, transform=ax.transAxes)
    ax.set_axis_off()
