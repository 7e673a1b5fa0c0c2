"""The runs' own fitness curves, drawn on a Matplotlib axes."""

from collections import defaultdict

import numpy as np

from stopgen._curves.curve import Curve
from stopgen._runs.columns import OUTCOMES
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._summary.colours import COLOURS
from stopgen._summary.summary import outcome_in_words
from stopgen._views.drawing import say, tidy  # first, as it explains a missing Matplotlib

# isort: split
from matplotlib.axes import Axes

MOST_CURVES = 200


def draw_curves(ax: Axes, runs: RunSet) -> None:
    latest = runs.columns.take(slice(-MOST_CURVES, None))
    by_outcome: dict[Outcome, list[Curve]] = defaultdict(list)
    for code, curve in zip(latest.outcome, latest.curves(), strict=True):
        if curve is not None:
            by_outcome[OUTCOMES[code]].append(curve)
    if not by_outcome:
        return say(ax, "No run has a fitness curve")
    for outcome in sorted(by_outcome, key=list(Outcome).index):
        curves, colour = by_outcome[outcome], COLOURS[outcome]
        is_stopped = outcome in (Outcome.STOPPED, Outcome.CAPPED)
        for curve in curves:
            positions = runs.unit.shown(curve.generations)
            ax.step(positions, curve.best, where="post", color=colour, lw=0.8, alpha=0.7)
        ax.scatter(
            [runs.unit.shown(curve.generations[-1]) for curve in curves],
            [curve.best[-1] for curve in curves],
            s=28 if is_stopped else 10,
            marker="x" if is_stopped else "o",
            color=colour,
            zorder=4 if is_stopped else 3,
            label=f"{len(curves):,} {outcome_in_words(outcome)}",
        )
    values = np.concatenate([curve.best for curves in by_outcome.values() for curve in curves])
    values = values[np.isfinite(values)]
    if len(values) and 0 < 100 * values.min() < values.max():
        ax.set_yscale("log")
    title = f"The latest {MOST_CURVES} runs" if len(runs) > MOST_CURVES else None
    ax.legend(title=title, frameon=False, fontsize="small")
    tidy(ax, runs.unit.heading, "Best fitness so far")
