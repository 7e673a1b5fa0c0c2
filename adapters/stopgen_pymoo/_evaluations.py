"""Collects and counts what a pymoo algorithm evaluates.

`algorithm.off` holds only a generation's last batch. MOEA/D, G3PCX and the local searches ask for
one batch after another, and others call the evaluator themselves, so both ways are watched.
"""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from pymoo.core.algorithm import LoopwiseAlgorithm
from pymoo.core.individual import Individual
from pymoo.core.population import Population

# An evaluator that is given to `minimize` is not copied, and counts on from one run to the next.
_CHARGED: "WeakKeyDictionary[Any, int]" = WeakKeyDictionary()


class Evaluations:
    """Those of one run. It goes into checkpoints, together with its hooks."""

    def __init__(self, algorithm: Any = None) -> None:
        self._batches: list[Any] = []
        self._of_other_runs = 0 if algorithm is None else _CHARGED.get(_evaluator(algorithm), 0)
        self._told = 0

    def watch(self, algorithm: Any) -> None:
        """Put the hooks in place, unless they are."""
        evaluator = _evaluator(algorithm)
        if getattr(evaluator.callback, "batches", None) is not self._batches:
            self.release(algorithm)
            evaluator.callback = AfterEvaluating(self._batches, evaluator.callback)
        if isinstance(algorithm, LoopwiseAlgorithm):
            own = vars(algorithm).get("advance")
            if not isinstance(own, Advance):
                algorithm.advance = Advance(self._batches, own, algorithm)

    def release(self, algorithm: Any) -> None:
        """Give the evaluator its own callback back, as other algorithms may use it."""
        evaluator = _evaluator(algorithm)
        _CHARGED[evaluator] = evaluator.n_eval
        if isinstance(evaluator.callback, AfterEvaluating):
            evaluator.callback = evaluator.callback.own

    def take(self, algorithm: Any) -> list[Any]:
        """The individuals of the generation that has just ended."""
        last, earlier = algorithm.off, []
        for batch in self._batches:
            if batch is not last:
                earlier += members(batch)
        self._batches.clear()
        result = members(last)
        if earlier:
            result = list({id(one): one for one in earlier + result}.values())
        if algorithm.n_gen > 1 or (self.share_that_came_evaluated(algorithm) or 0) <= 0.5:
            self._told += len(result)
        return result

    def total(self, algorithm: Any) -> int:
        """The evaluator's count or, where an ask/tell loop has its own, the solutions told."""
        return self._counted(algorithm) or self._told

    def share_that_came_evaluated(self, algorithm: Any) -> float | None:
        """How much of the initial population came with its fitness. None for bare points."""
        given = getattr(getattr(algorithm, "initialization", None), "sampling", None)
        if not isinstance(given, Population):
            return None if isinstance(given, np.ndarray) else 0
        evaluated = sum("F" in one.evaluated for one in given) - self._counted(algorithm)
        return evaluated / max(len(given), 1)

    def _counted(self, algorithm: Any) -> int:
        count = int(_evaluator(algorithm).n_eval)
        if count < self._of_other_runs:  # the user has reset it
            self._of_other_runs = 0
        return count - self._of_other_runs


def members(population: Any) -> list[Any]:
    """A population, one individual or None, as a list."""
    if population is None:
        return []
    return [population] if isinstance(population, Individual) else population.tolist()


class AfterEvaluating:
    """Stands in for `evaluator.callback`."""

    def __init__(self, batches: list[Any], own: Any) -> None:
        self.batches, self.own = batches, own

    def __call__(self, population: Any) -> None:
        self.batches.append(population)
        if self.own:
            self.own(population)


class Advance:
    """Stands in for `algorithm.advance`, to which `tell` passes each batch."""

    def __init__(self, batches: list[Any], own: Any, algorithm: Any) -> None:
        self._batches, self._own, self._algorithm = batches, own, algorithm

    def __call__(self, infills: Any = None, **options: Any) -> Any:
        self._batches.append(infills)
        if self._own is not None:
            return self._own(infills=infills, **options)
        return type(self._algorithm).advance(self._algorithm, infills=infills, **options)


def _evaluator(algorithm: Any) -> Any:
    evaluator = algorithm.evaluator
    while hasattr(evaluator, "wrapped"):  # epsilon constraint handling's own counter stays at 0
        evaluator = evaluator.wrapped
    return evaluator
