"""A chart as plain data, which charts.js draws in the browser."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from stopgen._units import Unit

Kind = Literal["line", "steps", "band", "bars", "zone", "points", "rule"]
Style = Literal["plain", "faint", "bold", "dashed", "cross"]


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    scale: Literal["linear", "log", "count", "percent"] = "linear"


@dataclass(frozen=True, eq=False)
class Layer:
    """One thing drawn. Later layers lie on top, and those of one `label` share a legend entry.

    Attributes:
        kind: "steps" hold each value until the next. A "band" reaches from `y` to `top`. The `x`
            of "bars" and of a "zone" are edges. A "rule" joins two points, and shows no value.
        colour: The name of a colour in the style sheet.
        names: What the pointer finds: one name for a curve, or one for each of the "points".
    """

    kind: Kind
    label: str
    colour: str
    x: ArrayLike
    y: ArrayLike
    top: ArrayLike = ()
    style: Style = "plain"
    names: Sequence[str] = ()

    def data(self) -> dict[str, Any]:
        return vars(self) | {name: _numbers(getattr(self, name)) for name in ("x", "y", "top")}


@dataclass(frozen=True, eq=False)
class Chart:
    """Without axes, it shows only its `note`."""

    id: str
    title: str
    x: Axis | None = None
    y: Axis | None = None
    layers: Sequence[Layer] = field(default_factory=list)
    note: str = ""

    def legend(self) -> list[Layer]:
        """The last layer of each label, in the order in which the labels first come."""
        return list({layer.label: layer for layer in self.layers if layer.label}.values())

    def data(self) -> dict[str, Any]:
        layers = [layer.data() for layer in self.layers]
        return {"x": vars(self.x), "y": vars(self.y), "layers": layers}


def position_axis(unit: Unit, low: float, high: float) -> Axis:
    return Axis(unit.heading, low, high, "linear" if unit is Unit.SECONDS else "count")


def cap_rule(cap: float, unit: Unit, y: Axis) -> Layer:
    return Layer("rule", f"cap {unit.brief(cap)}", "soft", [cap, cap], [y.low, y.high])


def has_values(values: ArrayLike) -> bool:
    return bool(np.isfinite(values).any())


def _numbers(values: ArrayLike) -> list[float | None]:
    """As JSON can hold them."""
    array = np.asarray(values, dtype=float)
    numbers: list[float | None] = np.where(np.isfinite(array), array, np.array(None)).tolist()
    return numbers
