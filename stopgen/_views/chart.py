"""A chart as plain data. drawing.py draws it with Matplotlib, and page/charts.js in a browser."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from stopgen._summary.colours import BLUE, COLOURS, GREY, ORANGE
from stopgen._units import Unit

# In the order in which a legend lists them.
LayerKind = Literal["line", "bars", "points", "band", "zone", "rule"]
Style = Literal["plain", "faint", "bold", "thick", "dashed", "dotted", "cross"]

# Okabe and Ito's colours, for the lines of several set-ups.
SET_UP_COLOURS = {
    "blue": BLUE,
    "orange": ORANGE,
    "green": "#009e73",
    "pink": "#cc79a7",
    "gold": "#e69f00",
    "sky": "#56b4e9",
    "ink": "#000000",
}
# Each colour on white paper. The page's style sheet changes some to suit its theme.
PALETTE = {**SET_UP_COLOURS, "soft": GREY, **{str(key): COLOURS[key] for key in COLOURS}}


@dataclass(frozen=True)
class Axis:
    """One axis, from `low` to `high`.

    Attributes:
        scale: "symlog" is logarithmic from `least` up, and has a place for 0 below that.
        names: Words to show in place of the numbers 0, 1, 2 and so on.
        follows_data: Whether the limits only frame the data, so that they may move when a user
            changes the scale of a figure.
    """

    label: str
    low: float
    high: float
    scale: Literal["linear", "log", "symlog", "count", "percent"] = "linear"
    _: KW_ONLY
    least: float = 0
    names: Sequence[str] = ()
    follows_data: bool = False


@dataclass(frozen=True, eq=False)
class Layer:
    """One thing drawn. Later layers lie on top, and those of one `label` share a legend entry.

    Attributes:
        kind: A "band" reaches from `y` to `top`. The `x` of "bars" and of a "zone" are edges, and
            stacked bars end at `top`. A "rule" crosses the chart at its one `x` or `y`. "points"
            that are off the scale are drawn at its edge.
        colour: A name in `PALETTE`.
        is_stepped: Whether a line or a band holds each value until the next.
        shape: Which marker its points have, to tell set-ups apart in grey print. 0 is a circle.
        names: What the pointer finds: one name for a line, or one for each of the points.
    """

    kind: LayerKind
    label: str
    colour: str
    x: ArrayLike = ()
    y: ArrayLike = ()
    top: ArrayLike = ()
    _: KW_ONLY
    style: Style = "plain"
    is_stepped: bool = False
    shape: int | None = None
    names: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Chart:
    """Without axes, it shows only its `note`. If it `is_crowded`, no legend fits inside it."""

    id: str
    title: str
    x: Axis | None = None
    y: Axis | None = None
    layers: Sequence[Layer] = ()
    note: str = ""
    is_crowded: bool = False

    def legend(self) -> list[Layer]:
        """The top layer of each label, by kind and then from the top down."""
        entries = [*{layer.label: layer for layer in self.layers if layer.label}.values()]
        return [each for kind in get_args(LayerKind) for each in entries[::-1] if each.kind == kind]

    def data(self) -> dict[str, Any]:
        """The axes and the layers, as JSON can hold them."""
        layers = [
            vars(layer) | {name: _numbers(getattr(layer, name)) for name in ("x", "y", "top")}
            for layer in self.layers
        ]
        return {"x": vars(self.x), "y": vars(self.y), "layers": layers}


@dataclass(frozen=True, eq=False)
class Panels:
    """Charts of the same set-ups, which share two legends. The entries are layers without data.

    Attributes:
        levels: The colour and the marker of each set-up. `factor` is their heading.
        key: What each style of line or band means.
        columns: How many charts stand side by side. By default, up to three.
    """

    charts: Sequence[Chart]
    factor: str
    levels: Sequence[Layer]
    key: Sequence[Layer]
    columns: int | None = None


def position_axis(unit: Unit, low: float, high: float) -> Axis:
    return Axis(unit.heading, low, high, "linear" if unit.public is Unit.SECONDS else "count")


def runs_axis(runs: int) -> Axis:
    return Axis("Runs", 0, 1.02 * max(int(runs), 2), "count")


def cap_rule(cap: float, horizon: float, unit: Unit) -> list[Layer]:
    """A mark at the cap, if there is one."""
    return [Layer("rule", f"Cap {unit.brief(cap)}", "soft", x=[cap])] if cap < horizon else []


def has_values(values: ArrayLike) -> bool:
    return bool(np.isfinite(values).any())


def _numbers(values: ArrayLike) -> list[float | None]:
    array = np.asarray(values, dtype=float)
    numbers: list[float | None] = np.where(np.isfinite(array), array, np.array(None)).tolist()
    return numbers
