"""Reads DEAP fitnesses: which individual is best, and which meets the target."""

from collections.abc import Sequence
from operator import attrgetter, eq, ge, mul
from typing import Any

import numpy as np

from stopgen._adapting import Target

_weighted = attrgetter("fitness.wvalues")


class Judge:
    """A target, applied to fitnesses with these weights."""

    def __init__(self, target: Target, weights: Sequence[float]) -> None:
        if not all(weights):
            raise ValueError(f"a fitness weight of 0 has no direction: change {tuple(weights)}")
        maximised = [weight > 0 for weight in weights]
        self.description = target.describe(maximised)
        self._target, self._first_weight = target, weights[0]
        # `values` divides the weight out again, and the rounding could hide an exact hit.
        self._floors = () if target.predicate else (*map(mul, target.bounds(maximised), weights),)

    def leader(self, individuals: Sequence[Any]) -> tuple[Any, bool]:
        """The best success and True, or else the best individual (if any) and False."""
        if len(self._floors) == 1:
            # The common case in one pass: a NaN beats nothing, so it leads only if it came first.
            values = [one.fitness.wvalues for one in individuals]  # far quicker than a key
            if values and _is_usable(best := individuals[values.index(max(values))]):
                return best, self._succeeds(best)
        distinct = {id(one): one for one in individuals}.values()  # a predicate may be costly
        usable = list(filter(_is_usable, distinct))
        winners = list(filter(self._succeeds, usable))
        return max(winners or usable, key=_weighted, default=None), bool(winners)

    def value(self, individual: Any) -> float:
        """The first objective, which is the one that DEAP ranks by."""
        first = individual.fitness.values[0]
        return first if type(first) is float else float(np.asarray(first).item())

    def is_better(self, value: float, other: float) -> bool:
        return value > other if self._first_weight > 0 else value < other

    def _succeeds(self, individual: Any) -> bool:
        if self._floors:
            return all(map(ge, individual.fitness.wvalues, self._floors))
        return self._target.accepts(individual)


def _is_usable(individual: Any) -> bool:
    values = individual.fitness.wvalues
    return len(values) > 0 and all(map(eq, values, values))  # NaN differs from itself
