"""Shows one run's DEAP individuals to a tracker, for a hand-written loop or a stock one."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from copy import deepcopy
from itertools import chain
from operator import attrgetter, eq
from types import TracebackType
from typing import Any, Literal, NamedTuple

from deap.gp import PrimitiveTree

from stopgen import Adapter, Campaign, Run, StopgenError, StopgenWarning, Tracker
from stopgen_deap._pruning import Evaluate, pruned_size


class Indicator(NamedTuple):
    """The user's function of the population that stands for the fitness, and its direction."""

    measure: Callable[[Any], float]
    direction: Literal["min", "max"]


def checked_indicator(measure: Any, campaign: Campaign, prunes: bool) -> Indicator | None:
    if measure is None:
        return None
    if not callable(measure):
        raise TypeError(f"indicator must be a function of the population, got {measure!r}")
    if prunes:
        raise ValueError("an indicator singles out no tree to prune: leave one of the two out")
    if campaign.direction is None:
        raise ValueError('say which indicator is better, with Campaign(direction="min") or "max"')
    return Indicator(measure, campaign.direction)


weighted = attrgetter("fitness.wvalues")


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
        direction, weights = None if self._indicator is None else self._indicator.direction, None
        if direction is None and example is not None:
            if self._evaluate is not None and not isinstance(example, PrimitiveTree):
                raise TypeError(
                    f"only a gp.PrimitiveTree can be pruned, not {type(example).__name__}: "
                    "leave the option out"
                )
            weights = example.fitness.weights
        seconds = 0 if self._entered is None else time.monotonic() - self._entered
        run = self._tracker.start(
            direction, weights=weights, budget=self._budget, advice=self._advice, seconds=seconds
        )
        self._weights = self._weights if weights is None else weights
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
                generation, [value], [usable], evaluations=nevals, population=(), plain=_plain
            )
        if not self._tracker.has_target and self._tracker.evaluations is None:
            everyone = [*everyone, *population]  # a resumed run's best may be among the survivors
        values, individuals, solved = self._read(everyone)
        stop = self._tracker.report(
            generation,
            values,
            individuals,
            evaluations=nevals,
            population=None
            if individuals is population
            else filter(None, map(weighted, population)),
            solved=solved,
            metrics=self._sizes,
            plain=_plain,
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

    def _read(self, everyone: Any) -> tuple[list[Any], Any, bool | None]:
        """Values, their individuals, and a verdict where DEAP's own order picks the winner."""
        if len(self._weights) == 1 and not self._tracker.has_predicate:
            try:
                return [one.fitness.wvalues[0] for one in everyone], everyone, None
            except IndexError:  # ConstrainedFitness leaves the infeasible without values
                pass
        distinct = {id(one): one for one in everyone}.values()  # a predicate may be costly
        usable = list(filter(_is_usable, distinct))
        winners = [one for one in usable if self._tracker.meets_target(weighted(one), one)]
        leaders = [max(winners or usable, key=weighted)] if usable else []
        return list(map(weighted, leaders)), leaders, bool(winners)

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


def _plain(individual: Any) -> object:
    """Trees as text, also in a list of them, as with ADFs or a population."""
    if isinstance(individual, PrimitiveTree):
        return str(individual)
    is_nested = isinstance(individual, list) and individual and isinstance(individual[0], list)
    return list(map(_plain, individual)) if is_nested else individual


def _is_usable(individual: Any) -> bool:
    values = individual.fitness.wvalues
    return len(values) > 0 and all(map(eq, values, values))  # NaN differs from itself


class Monitor:
    """One run of a hand-written DEAP loop. Call `report` once a generation.

    The run starts at the first report, once the target has been checked against the fitness.
    Its time counts from the start of the `with` block. Leaving the block early is giving up, and an
    exception is a crash.

    Args:
        campaign, options, indicator: As for `attach`.
        run_id: Names the run, or resumes an unfinished one.
        offset: Added to each generation that you report, for a resumed loop that counts from 0.
        budget: The last generation that you will report, if that may come before the horizon.
        prune_with: Your evaluation function, to record `pruned_size` for a GP tree.
    """

    @Adapter.with_options
    def __init__(
        self,
        campaign: Campaign,
        *,
        indicator: Callable[[Any], float] | None = None,
        run_id: str | int | None = None,
        offset: int = Adapter.NO_OFFSET,
        budget: int | None = None,
        prune_with: Evaluate | None = None,
        **options: Any,
    ) -> None:
        if prune_with is not None and not callable(prune_with):
            raise TypeError(f"prune_with must be your evaluation function, got {prune_with!r}")
        self._tracker = Tracker(campaign, run_id=run_id, offset=offset, **options)
        budget = None if budget is None else Adapter.whole_number("budget", budget)
        measure = checked_indicator(indicator, campaign, prunes=prune_with is not None)
        self._reporter = Reporter(self._tracker, budget, prune_with, indicator=measure)

    @property
    def run(self) -> Run:
        """The run. Asking for it before the first report starts it."""
        return self._reporter.run

    @property
    def winner(self) -> Any:
        """A copy of the individual that met the target, or without a target the best, or None."""
        return self._tracker.winner

    def report(
        self,
        generation: int,
        individuals: Iterable[Any],
        *,
        nevals: int | None = None,
        population: Iterable[Any] | None = None,
    ) -> bool:
        """Show the individuals that this generation evaluated, and return whether to stop.

        Args:
            generation: 0 is the initial population.
            individuals: All that were evaluated, including those that selection will drop.
            nevals: How many evaluations this generation took, if not one for each individual.
            population: Those that live on, for the median and the indicator. The default is
                `individuals`.
        """
        self._reporter.is_checking = True
        generation = Adapter.whole_number("generation", generation)
        individuals = _checked_individuals(individuals)
        nevals = len(individuals) if nevals is None else Adapter.whole_number("nevals", nevals)
        survivors = individuals if population is None else _checked_individuals(population)
        if not generation and self._tracker.evaluations is None:
            # A cache, or a checkpoint of generation 0, also saves the evaluations.
            self._tracker.require_offset(2 * nevals < len(survivors), certain=False)
        return self._reporter.report(generation, individuals, nevals, survivors)

    def __enter__(self) -> "Monitor":
        self._reporter.__enter__()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._reporter.__exit__(kind, error, traceback)


def _checked_individuals(individuals: Iterable[Any]) -> list[Any]:
    result = list(individuals)
    for individual in result:
        fitness = getattr(individual, "fitness", None)
        if fitness is None:
            raise TypeError(f"report() takes a list of individuals, but it held {individual!r}")
        # ConstrainedFitness leaves an infeasible individual without values.
        if not fitness.valid and getattr(fitness, "constraint_violation", None) is None:
            raise ValueError("an individual has no fitness: call report() after evaluating")
    return result
