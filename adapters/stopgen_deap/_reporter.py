"""Shows DEAP individuals to a tracker, for one run."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from itertools import chain
from operator import attrgetter, eq
from typing import Any

from deap.gp import PrimitiveTree

from stopgen import Run, StopgenError, StopgenWarning, Tracker
from stopgen_deap._indicator import Indicator
from stopgen_deap._pruning import Evaluate, pruned_size

_weighted = attrgetter("fitness.wvalues")


class Reporter:
    """Starts the run as late as it can, since only an individual tells the fitness's weights."""

    def __init__(
        self,
        tracker: Tracker,
        budget: int | None,
        prune_with: Evaluate | None,
        advice: Callable[[int], str] | None = None,
        indicator: Indicator | None = None,
    ) -> None:
        if indicator is not None and tracker.has_predicate:
            raise ValueError("an indicator needs a target value, not a predicate")
        self._tracker, self._evaluate = tracker, prune_with
        self._budget, self._advice, self._indicator = budget, advice, indicator
        self._weights: Sequence[float] = ()
        self._tree: Any = None
        self._entered: float | None = None
        self.is_checking = False  # from then on, an error without a run is refused input

    @property
    def run(self) -> Run:
        return self._tracker.run or self.start(None)

    def start(self, example: Any) -> Run:
        """Start the run if need be, after checking the target against an individual."""
        self.is_checking = True
        if self._indicator is not None:
            return self._start(direction=self._indicator.direction)
        if example is None:
            return self._start()
        if self._evaluate is not None and not isinstance(example, PrimitiveTree):
            raise TypeError(
                f"only a gp.PrimitiveTree can be pruned, not {type(example).__name__}: "
                "leave the option out"
            )
        weights = example.fitness.weights
        run = self._start(weights=weights)
        self._weights = weights
        return run

    def report(self, generation: int, everyone: Any, nevals: int, population: Any) -> bool:
        """`everyone` may succeed, and `population` lives on."""
        run = self._tracker.run
        if run is None or not (len(self._weights) or self._indicator or run.ended):
            self.start(next(chain(everyone, population), None))
        elif run.ended:
            return run.report(generation)  # which raises, and says why
        if self._indicator is not None:
            usable = list(filter(_is_usable, population))
            value = self._indicator.measure(usable) if usable else math.nan
            return self._tracker.report(
                generation, [value], [usable], evaluations=nevals, population=()
            )
        if not self._tracker.has_target and self._tracker.evaluations is None:
            everyone = [*everyone, *population]  # a resumed run's best may be among the survivors
        values, individuals, solved = self._read(everyone)
        is_all = individuals is population
        stop = self._tracker.report(
            generation,
            values,
            individuals,
            evaluations=nevals,
            population=None if is_all else filter(None, map(_weighted, population)),
            solved=solved,
            metrics=self._sizes,
        )
        if stop:
            self._prune()
        return stop

    def __enter__(self) -> None:
        self._entered = time.monotonic()

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if error is not None and self._tracker.run is None and not self.is_checking:
            with suppress(StopgenError, StopgenWarning):  # the user's own error matters more
                self.start(None)
        if self._tracker.run is not None:
            self._tracker.run.__exit__(kind, error, traceback)
            if error is None:
                self._prune()

    def _start(self, **objectives: Any) -> Run:
        seconds = 0 if self._entered is None else time.monotonic() - self._entered
        return self._tracker.start(
            budget=self._budget, advice=self._advice, seconds=seconds, **objectives
        )

    def _read(self, everyone: Any) -> tuple[list[Any], Any, bool | None]:
        """Values, their individuals, and a verdict where DEAP's own order picks the winner."""
        if len(self._weights) == 1 and not self._tracker.has_predicate:
            try:
                return [one.fitness.wvalues[0] for one in everyone], everyone, None
            except IndexError:  # ConstrainedFitness leaves the infeasible without values
                pass
        distinct = {id(one): one for one in everyone}.values()  # a predicate may be costly
        usable = list(filter(_is_usable, distinct))
        winners = [one for one in usable if self._tracker.meets_target(_weighted(one), one)]
        leaders = [max(winners or usable, key=_weighted)] if usable else []
        return list(map(_weighted, leaders)), leaders, bool(winners)

    def _sizes(self, individual: Any) -> dict[str, int] | None:
        if not isinstance(individual, PrimitiveTree):
            return None
        if self._evaluate is not None:
            self._tree = deepcopy(individual)  # the loop may yet vary it in place
        return {"size": len(individual)}

    def _prune(self) -> None:
        tree, self._tree = self._tree, None
        if tree is not None and self._evaluate is not None:
            self.run.log(pruned_size=pruned_size(tree, self._evaluate))


def _is_usable(individual: Any) -> bool:
    values = individual.fitness.wvalues
    return len(values) > 0 and all(map(eq, values, values))  # NaN differs from itself
