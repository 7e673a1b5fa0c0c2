"""The figures of a study, drawn with Matplotlib."""

import math
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np

from stopgen._analysis.design import Design, in_words
from stopgen._summary.result_words import BETTER
from stopgen._units import Unit
from stopgen._views.drawing import (
    literal,
    position_axis,
    tidy,
)  # first: it explains a missing extra
from stopgen._views.study_figures import FEW_CUT, Line, Panel

# isort: split
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

MOST_PANELS = 60

# Okabe and Ito's colours, with markers that tell the lines apart in grey print too.
_COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"
_MARKERS = "osD^vPX<>*"
_WIDTH, _PANEL_HEIGHT, _KEY_HEIGHT = 6.5, 1.9, 0.7  # in inches
_LOG_SPAN = 100  # a median that spans this ratio gets a logarithmic axis
_ROUNDING = 1e-12  # a jump to this share of the worst fitness is one to 0
_GREY = "0.35"


def draw_convergence(figure: Figure, design: Design, panels: Sequence[Panel], unit: Unit) -> None:
    key = [Line2D([], [], color=_GREY, label="Median"), _band("Quartiles")]
    if any(line.cut[-1] > FEW_CUT for panel in panels for line in panel.lines.values()):
        held = f"Over {FEW_CUT:.0%} of runs cut short, and held at their last best"
        key.append(Line2D([], [], color=_GREY, ls=":", label=held))
    directions = {panel.direction for panel in panels}
    for place, (ax, panel) in enumerate(_draw(figure, design, panels, unit, key)):
        _fitness_axis(ax, [*panel.lines.values()])
        if len(directions) > 1 or place % _columns(panels) == 0:
            ax.set_ylabel(f"Best fitness\n({BETTER[panel.direction]})")


def draw_success_curves(
    figure: Figure, design: Design, panels: Sequence[Panel], unit: Unit, confidence: float
) -> None:
    has_stops = any(runs.counts.stops.stopped for runs in design.set_ups)
    estimate = "Estimated, allowing for stopped runs" if has_stops else "Observed"
    key = [Line2D([], [], color=_GREY, label=estimate), _band(f"{100 * confidence:g}% band")]
    for place, (ax, _) in enumerate(_draw(figure, design, panels, unit, key)):
        ax.set_ylim(-0.02, 1.02)
        if place % _columns(panels) == 0:
            ax.set_ylabel("Share solved")


def _draw(
    figure: Figure, design: Design, panels: Sequence[Panel], unit: Unit, key: list[Any]
) -> list[tuple[Axes, Panel]]:
    columns = _columns(panels)
    rows = math.ceil(len(panels) / columns)
    styles: dict[str, dict[str, Any]] = {
        level: {"color": colour, "marker": marker, "ms": 4, "lw": 1.3}
        for level, colour, marker in zip(design.levels, cycle(_COLOURS), cycle(_MARKERS))
    }
    across = max(1, min(len(styles), 75 // (8 + max(map(len, styles)))))
    height = rows * (_PANEL_HEIGHT + 0.2 * len(design.within)) * (1.4 if len(panels) == 1 else 1)
    figure.set_size_inches(_WIDTH, height + _KEY_HEIGHT + 0.2 * math.ceil(len(styles) / across))
    drawn = []
    for place, panel in enumerate(panels):
        ax = figure.add_subplot(rows, columns, place + 1)
        for level, line in panel.lines.items():
            _draw_line(ax, line, styles[level], [*styles].index(level) / len(styles))
        ax.set_xlim(0, max(line.position[-1] for line in panel.lines.values()) or 1)
        position_axis(ax, unit, most_ticks=8 // columns + 1)
        tidy(ax, unit.heading if place >= len(panels) - columns else "", "")
        titles = (literal(in_words(dict([one])), 72 // columns) for one in panel.factors.items())
        ax.set_title("\n".join(titles), fontsize="medium")
        ax.tick_params(labelsize="small")
        drawn.append((ax, panel))
    levels = [Line2D([], [], **style) for style in styles.values()]
    look: dict[str, Any] = {"frameon": False, "fontsize": "small", "title_fontsize": "small"}
    names, title = [literal(level, 70) for level in styles], literal(", ".join(design.by), 70)
    figure.legend(levels, names, title=title, loc="outside upper center", ncols=across, **look)
    figure.legend(handles=key, loc="outside lower center", ncols=len(key), **look)
    return drawn


def _columns(panels: Sequence[Panel]) -> int:
    return 2 if len(panels) == 4 else min(len(panels), 3)


def _draw_line(ax: Axes, line: Line, style: dict[str, Any], offset: float) -> None:
    """`offset` shifts the markers, so that those of lines that coincide can all be seen."""
    x, colour = line.position, style["color"]
    ax.fill_between(x, line.low, line.high, step="post", color=colour, alpha=0.14, lw=0)
    whole = int((line.cut <= FEW_CUT).sum())
    for part, dashes in (slice(whole + 1), "-"), (slice(whole, None), ":"):
        ax.step(x[part], line.middle[part], where="post", color=colour, lw=style["lw"], ls=dashes)
    marked = (np.arange(4) + 0.1 + 0.8 * offset) / 4 * x[-1]
    ax.plot(marked, line.middle[x.searchsorted(marked, "right") - 1], ls="", **style)


def _fitness_axis(ax: Axes, lines: Sequence[Line]) -> None:
    """Errors that span decades get a logarithmic axis, which is linear near an error of 0."""
    values = np.concatenate([part for line in lines for part in (line.low, line.high)])
    values = values[np.isfinite(values)]
    positive, medians = values[values > 0], np.concatenate([line.middle for line in lines])
    medians = medians[medians > _ROUNDING * positive.max(initial=0)]
    if not len(medians) or values.min() < 0 or medians.max() < _LOG_SPAN * medians.min():
        ax.yaxis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))
        ax.yaxis.set_major_formatter("{x:.10g}")
    elif (values > 0).all():
        ax.set_yscale("log")
    else:
        least = 10.0 ** np.floor(np.log10(positive.min()))
        decades = np.log10(positive.max() / least)
        ax.set_yscale("symlog", linthresh=least, linscale=max(decades / 6, 0.5))
        ax.yaxis.get_major_locator().set_params(numticks=6)  # type: ignore[call-arg]
        ax.set_ylim(-0.2 * least, 1.5 * positive.max())


def _band(label: str) -> Patch:
    return Patch(color=_GREY, alpha=0.2, lw=0, label=label)
