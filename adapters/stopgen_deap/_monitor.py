"""Turns DEAP individuals into reports, for one run."""

from collections.abc import Iterable
from contextlib import suppress
from copy import deepcopy
from types import TracebackType
from typing import Any

from deap.gp import PrimitiveTree

from stopgen import Campaign, Run, StopgenError, StopgenWarning, _adapting, _checks
from stopgen._adapting import Numbers, Predicate, Target
from stopgen._campaign.campaign import RunId
from stopgen_deap._judge import Judge
from stopgen_deap._pruning import Evaluate, pruned_size


class Monitor:
    """One run of a hand-written DEAP loop. Call `report` once a generation.

    The run starts at the first report, once the target has been checked against the fitness.
    Leaving the block early is giving up, and an exception is a crash.

    Args:
        campaign, target, tolerance, solved: As for `attach`.
        run_id: Names the run, or resumes an unfinished one.
        offset: Added to each generation that you report, for a resumed loop that counts from 0.
        budget: The last generation that you will report, if that falls short of the horizon.
        prune_with: Your evaluation function, to record `pruned_size` for a GP tree.

    Attributes:
        winner: A copy of the individual that met the target, or None.
    """

    def __init__(
        self,
        campaign: Campaign,
        *,
        target: Numbers | Predicate | None = None,
        tolerance: Numbers = 0,
        solved: Predicate | None = None,
        run_id: RunId | None = None,
        offset: int = 0,
        budget: int | None = None,
        prune_with: Evaluate | None = None,
    ) -> None:
        if prune_with is not None and not callable(prune_with):
            raise TypeError(f"prune_with must be your evaluation function, got {prune_with!r}")
        self._campaign = _adapting.checked_campaign(campaign)
        self._target = Target(target, tolerance, solved)
        self._run_id, self._offset = run_id, _adapting.checked_offset(offset, run_id)
        self._last = None if budget is None else self._offset + _checks.generation("budget", budget)
        self._evaluate = prune_with
        self._run: Run | None = None
        self._is_checking = False  # from then on, an error without a run is refused input
        self._judge: Judge | None = None
        self._evaluations: int | None = None
        self._best: float | None = None
        self._tree: Any = None
        self.winner: Any = None

    @property
    def run(self) -> Run:
        """The run. Asking for it before the first report starts it."""
        return self._run or self._start(None)

    def report(
        self, generation: int, individuals: Iterable[Any], *, nevals: int | None = None
    ) -> bool:
        """Show the individuals that this generation evaluated. True means stop.

        Args:
            generation: 0 is the initial population.
            individuals: All that were evaluated, including those that selection will drop.
            nevals: How many evaluations this generation took, if not one for each individual.
        """
        self._is_checking = True
        generation = self._offset + _checks.generation("generation", generation)
        individuals = _checked_individuals(individuals)
        nevals = len(individuals) if nevals is None else _checks.whole("nevals", nevals)
        return self._report(generation, individuals, nevals)

    def __enter__(self) -> "Monitor":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error is not None and self._run is None and not self._is_checking:
            with suppress(StopgenError, StopgenWarning):  # the user's own error matters more
                self._start(None)
        if self._run is not None:
            self._run.__exit__(kind, error, traceback)
            if error is None:
                self._prune()

    def _start(self, example: Any, advice: str | None = None) -> Run:
        """Start the run if need be, after checking the target against an individual."""
        self._is_checking = True
        judge = None if example is None else self._judge_for(example)
        description = None if judge is None else judge.description
        if self._run is None:
            self._run = _adapting.start_run(
                self._campaign, description, self._run_id, self._last, advice
            )
        elif description is not None:
            self._campaign.declare_target(description)
        self._judge = judge
        return self._run

    def _judge_for(self, example: Any) -> Judge:
        if self._evaluate is not None and not isinstance(example, PrimitiveTree):
            raise TypeError(
                f"only a gp.PrimitiveTree can be pruned, not {type(example).__name__}: "
                "leave the option out"
            )
        return Judge(self._target, example.fitness.weights)

    def _report(self, generation: int, individuals: list[Any], nevals: int) -> bool:
        if self._judge is None and individuals:
            self._start(individuals[0])
        run, judge = self.run, self._judge
        if self._evaluations is None:
            self._continue_record(generation, nevals)
        leader, solved = (None, False) if judge is None else judge.leader(individuals)
        value = None if judge is None or leader is None else judge.value(leader)
        improved = self._is_improvement(value)
        tree = leader if (solved or improved) and isinstance(leader, PrimitiveTree) else None
        evaluations, best = (self._evaluations or 0) + nevals, value if improved else self._best
        stop = run.report(
            generation,
            solved,
            evaluations=evaluations,
            best=best,
            metrics=None if tree is None else {"size": len(tree)},
        )
        self._evaluations, self._best = evaluations, best
        if solved:
            self.winner = deepcopy(leader)
        if tree is not None and self._evaluate is not None:
            self._tree = deepcopy(tree)  # the loop may yet vary it in place
        if stop:
            self._prune()
        return stop

    def _continue_record(self, generation: int, nevals: int) -> None:
        """A run that starts again from nothing counts from nothing."""
        record = self.run.record
        repeats_generation_0 = nevals == 0 and not record.generation
        if (
            self._offset
            or repeats_generation_0
            or not _adapting.starts_afresh(self.run, generation)
        ):
            self._evaluations, self._best = record.evaluations, record.best

    def _is_improvement(self, value: float | None) -> bool:
        if value is None or self._judge is None:
            return False
        return self._best is None or self._judge.is_better(value, self._best)

    def _prune(self) -> None:
        tree, self._tree = self._tree, None
        if tree is not None and self._evaluate is not None:
            self.run.log(pruned_size=pruned_size(tree, self._evaluate))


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
