"""The figures' plots as inline SVG. They hold figures only, never a user's text."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from stopgen._summary.summary import reads_curves
from stopgen._views import drawing, result_drawing  # first, as they explain a missing Matplotlib
from stopgen._views.figures import Figures
from stopgen._views.result_figures import ResultSeries

# isort: split
import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "stopgen",  # the same figures give the same text, so the page need not change
    "font.size": 10,
    "axes.edgecolor": "#b9c2cb",
    **dict.fromkeys(["axes.labelcolor", "xtick.color", "ytick.color", "text.color"], "#46505b"),
}
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])


@dataclass(frozen=True)
class Chart:
    title: str
    svg: str


@lru_cache(maxsize=8)
def charts(figures: Figures) -> tuple[list[Chart], list[Chart]]:
    """The large plots against generation, and the small ones against runs."""
    if figures.curves is None:
        return _result_charts(figures.results) if figures.results else [], []
    large = {
        "Success by generation": drawing.draw_success,
        "When runs succeed": drawing.draw_histogram,
        "What a cap would forgo": drawing.draw_epsilon,
        "Koza's effort": drawing.draw_effort,
    }
    if not figures.curves.bin_share.any():
        large = {"Success by generation": drawing.draw_success}
    by_curves = reads_curves(figures.summary) if figures.summary else figures.curves.has_stops
    left_out = {"cap" if by_curves else "share_stopped"}
    small = [
        Chart(
            f"{'Live' if figures.summary else 'Standalone'} cap" if quantity == "cap" else title,
            _svg(
                partial(drawing.draw_history, history=figures.history, quantity=quantity),
                small=True,
            ),
        )
        for quantity, title in drawing.QUANTITIES.items()
        if quantity not in left_out
    ]
    return [
        Chart(title, _svg(partial(draw, curves=figures.curves))) for title, draw in large.items()
    ], small


def _result_charts(series: ResultSeries) -> list[Chart]:
    plots = {
        "Best so far, by run": result_drawing.draw_best,
        "Final fitness": result_drawing.draw_distribution,
    }
    if series.share_stopped.any():
        plots["Where runs were stopped"] = result_drawing.draw_lengths
        plots["Share of runs stopped"] = result_drawing.draw_share_stopped
    return [
        Chart(title, _svg(partial(draw, series=series), fitted=True))
        for title, draw in plots.items()
        if len(series.run)
    ]


def _svg(draw: Callable[[Axes], None], small: bool = False, fitted: bool = False) -> str:
    """If `fitted`, the margins follow the labels, which is slower but suits any fitness."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(2.9, 1.9) if small else (6.0, 3.0))
        if fitted:
            figure.set_layout_engine("constrained")
            ax = figure.add_subplot()
        else:
            ax = figure.add_axes((0.16, 0.23, 0.77, 0.73) if small else (0.12, 0.15, 0.85, 0.82))
        draw(ax)
        if small:
            ax.set_ylabel("")
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata=_NO_METADATA)
    svg = text.getvalue()
    return re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])  # ids would repeat on the page
