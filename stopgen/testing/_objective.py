"""The problem that the contract suite poses."""

from collections.abc import Callable, Iterable


class Objective:
    """A sphere to minimise. It keeps every value, as a witness that is independent of stopgen.

    `tamper(number, value)` may replace the value of the evaluation with that number, or raise.
    """

    def __init__(self, tamper: Callable[[int, float], float] | None = None) -> None:
        self.values: list[float] = []
        self._tamper = tamper

    def __call__(self, point: Iterable[float]) -> float:
        value = float(sum((x - 0.123) ** 2 for x in point))
        if self._tamper is not None:
            value = self._tamper(len(self.values), value)
        self.values.append(value)
        return value
