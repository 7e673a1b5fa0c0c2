"""Draws any chart, or any panels, with Matplotlib. It knows nothing of what they mean."""

import math
import textwrap
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from stopgen._text import printable
from stopgen._views.chart import PALETTE, Axis, Chart, Layer, Panels

try:
    from matplotlib import ticker
    from matplotlib.axes import Axes
    from matplotlib.colors import to_hex
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch
except ImportError:
    raise ImportError('plots need Matplotlib: install stopgen with the extra "plot"') from None

_WIDTH, _PANEL_HEIGHT, _KEY_HEIGHT = 6.5, 1.9, 0.7  # in inches
_MARKERS = "osD^vPX<>*"
_LINES: dict[str, dict[str, Any]] = {
    "faint": {"lw": 0.8, "alpha": 0.7},
    "thick": {"lw": 3, "solid_capstyle": "round"},
    "dashed": {"lw": 1, "ls": "--"},
    "dotted": {"ls": ":"},
}
_POINTS: dict[str, dict[str, Any]] = {
    "plain": {"ms": 4.5, "mew": 0, "alpha": 0.8},
    "faint": {"ms": 4, "mew": 0},
    "bold": {"ms": 5.5, "mew": 0},
    "cross": {"ms": 5, "mew": 1.5, "marker": "x"},
}
_AREA: dict[str, Any] = {"alpha": 0.16, "lw": 0}
_LEGEND: dict[str, Any] = {"fontsize": "small", "title_fontsize": "small", "edgecolor": "none"}
_ABOVE: dict[str, Any] = {
    "loc": "lower right",
    "bbox_to_anchor": (1, 1),
    "borderaxespad": 0,
    "alignment": "right",
    "ncols": 3,
    "columnspacing": 1,
    "handlelength": 1.2,
}


def draw(chart: Chart, ax: Axes | None, is_overlay: bool = False) -> Axes:
    """Draw on these axes, or on a new figure, and return them.

    An overlay takes the axes' next colour for all its layers, and keeps earlier ones in view.
    """
    if ax is None:
        from matplotlib import pyplot  # it picks a window system, which a given ax does not need

        ax = pyplot.figure(figsize=(4.8, 3.2), layout="constrained").add_subplot()
    note, palette = _literal(chart.note.removesuffix(".")), PALETTE
    if chart.x is None or chart.y is None:
        ax.text(0.45, 0.45, note, ha="center", color=PALETTE["soft"], transform=ax.transAxes)
        ax.set_axis_off()
        return ax
    if is_overlay:
        if ax.lines:
            x = replace(chart.x, high=max(chart.x.high, ax.get_xlim()[1]))
            y = replace(chart.y, high=max(chart.y.high, ax.get_ylim()[1]))
            chart = replace(chart, x=x, y=y)
        (probe,) = ax.plot([], [])
        palette = dict.fromkeys(PALETTE, to_hex(probe.get_color()))
        probe.remove()
    _draw_chart(ax, chart, palette)

    # What the axes held before stays in the legend, and comes first.
    places = {_literal(layer.label): place for place, layer in enumerate(chart.legend())}
    handles = ax.get_legend_handles_labels()[0]
    handles.sort(key=lambda handle: places.get(str(handle.get_label()), -1))
    if handles:
        where = _ABOVE if chart.is_crowded else {"loc": "best", "framealpha": 0.85}
        ax.legend(handles=handles, title=note or None, **_LEGEND, **where)
    return ax


def draw_panels(panels: Panels, figure: Figure | None) -> Figure:
    """Draw on this empty figure, or on a new one, and return it. It gets a size to suit."""
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure()
    figure.set_layout_engine("constrained")
    charts, levels = panels.charts, panels.levels
    columns = panels.columns or (2 if len(charts) == 4 else min(len(charts), 3))
    rows = math.ceil(len(charts) / columns)
    longest = max((len(level.label) for level in levels), default=0)
    across = max(1, min(len(levels), 75 // (8 + longest)))
    names = max(len(chart.y.names) for chart in charts if chart.y)
    height = max(_PANEL_HEIGHT, 0.2 * names) + 0.2 * len(charts[0].title.splitlines())
    height *= 1.4 if len(charts) == 1 else rows
    figure.set_size_inches(_WIDTH, height + _KEY_HEIGHT + 0.2 * math.ceil(len(levels) / across))

    labels_differ = len({chart.y.label for chart in charts if chart.y}) > 1
    for place, chart in enumerate(charts):
        ax = figure.add_subplot(rows, columns, place + 1)
        _draw_chart(ax, chart, PALETTE, most_ticks=8 // columns + 1)
        title = (_literal(line, 72 // columns) for line in chart.title.splitlines())
        ax.set_title("\n".join(title), fontsize="medium")
        ax.tick_params(labelsize="small")
        if place < len(charts) - columns:
            ax.set_xlabel("")
        has_label = labels_differ or place % columns == 0
        ax.set_ylabel(ax.get_ylabel().replace(" (", "\n(") if has_label else "")

    for entries, heading, side, ncols in (
        (levels, _literal(panels.factor, 70), "upper", across),
        (panels.key, None, "lower", len(panels.key)),
    ):
        handles, labels = map(_handle, entries), [_literal(each.label, 70) for each in entries]
        where: Any = f"outside {side} center"
        if entries:
            figure.legend([*handles], labels, title=heading, loc=where, ncols=ncols, **_LEGEND)
    return figure


def _draw_chart(ax: Axes, chart: Chart, palette: dict[str, str], most_ticks: int = 6) -> None:
    assert chart.x is not None and chart.y is not None
    in_legend = chart.legend()
    for place, layer in enumerate(chart.layers):
        # Stacked in their order, at about the height at which Matplotlib puts lines.
        look = {"color": palette[layer.colour], "zorder": 1 + place / len(chart.layers)}
        _draw_layer(ax, layer, chart.y, _literal(layer.label) if layer in in_legend else "", look)
    _set_axis(ax, "x", chart.x, most_ticks)
    _set_axis(ax, "y", chart.y, "auto")
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", color="0.92")


def _draw_layer(ax: Axes, layer: Layer, axis: Axis, label: str, look: dict[str, Any]) -> None:
    x, y, top = (np.asarray(values) for values in (layer.x, layer.y, layer.top))
    look = look | {"label": label}
    if layer.kind == "line":
        drawstyle = "steps-post" if layer.is_stepped else "default"
        ax.plot(x, y, drawstyle=drawstyle, **_LINES.get(layer.style, {}), **look)
    elif layer.kind == "band":  # a boundless side reaches to the edge
        y, top = (np.nan_to_num(side, True, np.nan, axis.high, axis.low) for side in (y, top))
        ax.fill_between(x, y, top, step="post" if layer.is_stepped else None, **_AREA, **look)
    elif layer.kind == "zone":
        ax.stairs(y, x, fill=True, **_AREA, **look)
    elif layer.kind == "bars":
        look |= {"ec": "white", "lw": 0.5, "alpha": 0.45 if layer.style == "faint" else 1}
        ax.bar(x[:-1], y, np.diff(x), top - y if len(top) else 0, align="edge", **look)
    elif layer.kind == "rule" and len(x):
        ax.axvline(x[0], lw=1.2, ls="--", **look)
    elif layer.kind == "rule":
        ax.axhline(y[0], lw=1, ls=":", **look)
    else:
        look |= {"ls": "", **_POINTS[layer.style]}
        is_inside = (y >= axis.low) & (y <= axis.high)
        ax.plot(x[is_inside], y[is_inside], **{"marker": _marker(layer) or "o", **look})
        look |= {"label": "", "transform": ax.get_xaxis_transform()}
        for off, edge, marker in (x[y > axis.high], 0.985, "^"), (x[y < axis.low], 0.015, "v"):
            if len(off):
                ax.plot(off, np.full(len(off), edge), **{"marker": marker, **look})


def _set_axis(ax: Axes, name: str, axis: Axis, most_ticks: int | Literal["auto"]) -> None:
    drawn, size = getattr(ax, f"{name}axis"), max(abs(axis.low), abs(axis.high))
    set_scale = getattr(ax, f"set_{name}scale")
    if axis.scale == "symlog":
        decades = math.log10(axis.high / axis.least)
        set_scale("symlog", linthresh=axis.least, linscale=max(decades / 6, 0.5))
        drawn.get_major_locator().set_params(numticks=6)
    elif axis.scale == "log":
        set_scale("log")
        if axis.high < 200 * axis.low:  # too few powers of ten to read values from
            drawn.set_major_locator(ticker.LogLocator(subs=(1, 3)))
        if axis.high < 200 * axis.low or 1e-4 <= axis.low < axis.high <= 1e4:
            drawn.set_major_formatter("{x:g}")
            drawn.set_minor_locator(ticker.NullLocator())
    elif axis.names:
        drawn.set_ticks(range(len(axis.names)), [_literal(each, 20) for each in axis.names])
    else:
        steps, is_whole = [1, 2, 2.5, 5, 10], axis.scale == "count"
        drawn.set_major_locator(ticker.MaxNLocator(most_ticks, integer=is_whole, steps=steps))
        if axis.scale == "percent":
            drawn.set_major_formatter(ticker.PercentFormatter(1, decimals=0))
        elif 1e4 <= size < 1e15 and axis.high - axis.low > size / 20:
            drawn.set_major_formatter(ticker.EngFormatter(sep=""))  # as in 20k
        elif 1e-3 <= size < 1e3:
            drawn.set_major_formatter(ticker.ScalarFormatter(useOffset=False))
        else:
            drawn.set_major_formatter("{x:,.10g}")
    drawn.set_label_text(_literal(axis.label))
    getattr(ax, f"set_{name}lim")(axis.low, axis.high, auto=axis.follows_data)


def _handle(entry: Layer) -> Line2D | Patch:
    colour = PALETTE[entry.colour]
    if entry.kind == "band":
        return Patch(color=colour, **_AREA)
    if entry.kind == "points":
        return Line2D(
            [], [], color=colour, ls="", **{"marker": _marker(entry), **_POINTS[entry.style]}
        )
    return Line2D([], [], color=colour, marker=_marker(entry), ms=4, **_LINES.get(entry.style, {}))


def _marker(layer: Layer) -> str:
    return "" if layer.shape is None else _MARKERS[layer.shape % len(_MARKERS)]


def _literal(text: str, width: int = 200) -> str:
    """The text in lines of this width, with nothing that Matplotlib takes for a formula."""
    return textwrap.fill(printable(text), width).replace("$", r"\$")
