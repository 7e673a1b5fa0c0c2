"""One run of a hand-written DEAP loop."""

from collections.abc import Callable, Iterable
from types import TracebackType
from typing import Any

from numpy.typing import ArrayLike

from stopgen import Adapter, Campaign, Run, Tracker
from stopgen_deap import _old_pickles
from stopgen_deap._indicator import checked_indicator
from stopgen_deap._pruning import Evaluate
from stopgen_deap._reporter import Reporter


class Monitor:
    """One run of a hand-written DEAP loop. Call `report` once a generation.

    The run starts at the first report, once the target has been checked against the fitness.
    Its time counts from the start of the `with` block. Leaving the block early is giving up, and an
    exception is a crash.

    Args:
        campaign, target, tolerance, solved, score, indicator: As for `attach`.
        run_id: Names the run, or resumes an unfinished one.
        offset: Added to each generation that you report, for a resumed loop that counts from 0.
        budget: The last generation that you will report, if that may come before the horizon.
        prune_with: Your evaluation function, to record `pruned_size` for a GP tree.
    """

    def __init__(
        self,
        campaign: Campaign,
        *,
        target: ArrayLike | Callable[[Any], object] | None = None,
        tolerance: ArrayLike = 0,
        solved: Callable[[Any], object] | None = None,
        score: Callable[[Any], float] | None = None,
        indicator: Callable[[Any], float] | None = None,
        run_id: str | int | None = None,
        offset: int = Adapter.NO_OFFSET,
        budget: int | None = None,
        prune_with: Evaluate | None = None,
    ) -> None:
        if prune_with is not None and not callable(prune_with):
            raise TypeError(f"prune_with must be your evaluation function, got {prune_with!r}")
        self._tracker = Tracker(
            campaign,
            target=target,
            tolerance=tolerance,
            solved=solved,
            score=score,
            run_id=run_id,
            offset=offset,
        )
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

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_old_pickles.monitor_state(state))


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
