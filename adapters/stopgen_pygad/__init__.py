"""stopgen for PyGAD: `attach` makes `ga.run` a run of a campaign."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from operator import getitem
from typing import Any, NamedTuple

import numpy as np

from stopgen import Campaign, _adapting
from stopgen._adapting import Adapter, Numbers, Predicate, Target
from stopgen._campaign.campaign import RunId

try:
    import pygad
except ModuleNotFoundError as error:
    raise _adapting.missing_framework("PyGAD", "pygad") from error

__all__ = ["Solution", "attach"]


class Solution(NamedTuple):
    """A row of the population, and its fitness: a number, or an array for several objectives."""

    genes: Any
    fitness: Any


def attach(
    run: Callable[[], Any],
    campaign: Campaign,
    *,
    target: Numbers | Predicate | None = None,
    tolerance: Numbers = 0,
    solved: Predicate | None = None,
) -> "AttachedRun":
    """Make a call of `ga.run` a run of the campaign, which stops at success or at its cap.

    Your callbacks and `stop_criteria` stay in force.

    Args:
        run: The `run` method of your `pygad.GA`, as in `attach(ga.run, ...)`.
        campaign: Gives the caps and keeps the records.
        target: The fitness to get up to, one value for each objective.
        tolerance: How far short of the target is still a success.
        solved: In place of a target, a function that says whether a `Solution` is a success.

    Returns:
        A function to call in place of `ga.run`. It also takes `run_id` and `offset`, and has the
        `run` and the `winner` of its latest call.
    """
    ga = getattr(run, "__self__", None)
    if not isinstance(ga, pygad.GA) or run != ga.run:
        raise TypeError(f"attach takes a GA's run method, as in attach(ga.run, ...), not {run!r}")
    return AttachedRun(ga, campaign, Target(target, tolerance, solved))


class AttachedRun(Adapter):
    """`ga.run`, whose calls are runs of a campaign."""

    def __init__(self, ga: Any, campaign: Campaign, target: Target) -> None:
        super().__init__(campaign)
        self._ga, self._target = ga, target

    def __call__(self, *, run_id: RunId | None = None, offset: int = 0) -> None:
        """Run the GA. `offset` is for a new GA that carries on from a saved population."""
        self._latest.reset()
        ga, offset = self._ga, _adapting.checked_offset(offset, run_id)
        if ga.generations_completed:
            _adapting.check_resumable(self._campaign, "GA", run_id)
        with ExitStack() as cleanup:
            watch = _Watch(self, run_id, offset, cleanup)
            watch.hook("on_start", watch.on_start)
            ga.run()
            self.run.finish("budget" if _is_out_of_budget(ga) else "gave_up")

    def __repr__(self) -> str:
        return f"<GA.run attached to {self._campaign!r}>"


class _Watch:
    """Follows one call of `ga.run` through its callbacks."""

    def __init__(
        self, adapter: AttachedRun, run_id: RunId | None, offset: int, cleanup: ExitStack
    ) -> None:
        self._adapter, self._ga, self._target = adapter, adapter._ga, adapter._target
        self._run_id, self._offset, self._cleanup = run_id, offset, cleanup
        self._earlier_evaluations, self._best = 0, -np.inf
        self._began = time.monotonic()

    def hook(self, name: str, handler: Callable[[Any], object]) -> None:
        """Have PyGAD call `handler(own)` in place of the user's own callback, for this run."""
        own = getattr(self._ga, name)
        self._cleanup.callback(setattr, self._ga, name, own)
        setattr(self._ga, name, _Hook(handler, own))

    def on_start(self, own: Any) -> None:
        """No callback can stop PyGAD at generation 0, so evaluate that one ahead of it."""
        ga = self._ga
        try:
            if own is not None:
                own(ga)
            ga.num_fitness_evaluations, ga.run_start_time = 0, time.monotonic()
            fitness = ga.cal_pop_fitness()
        except BaseException:
            self._start(target=None)  # so that the crash is recorded
            raise
        # Only a fitness tells how many objectives there are, and so whether the target fits.
        self._start(self._target.describe([True] * np.size(fitness[0])))
        self._report(fitness)
        self._hand_over(fitness)
        self.hook("on_generation", self.on_generation)

    def on_generation(self, own: Any) -> str | None:
        run = self._adapter.run
        if not run.ended:
            self._report(self._ga.last_generation_fitness)
        verdict = None if own is None else own(self._ga)
        if isinstance(verdict, str) and verdict.lower() == "stop":
            run.finish("gave_up")
        return "stop" if run.ended else None

    def _start(self, target: str | None) -> None:
        campaign, first = self._adapter._campaign, self._offset + self._ga.generations_completed
        last, advice = first + self._ga.num_generations, campaign.horizon - first
        run = _adapting.start_run(campaign, target, self._run_id, last, f"num_generations={advice}")
        self._adapter._latest.reset(self._cleanup.enter_context(run))
        _adapting.add_seconds(run, time.monotonic() - self._began)
        if first:
            self._earlier_evaluations = run.record.evaluations or 0
            self._best = -np.inf if run.record.best is None else run.record.best

    def _hand_over(self, fitness: Any) -> None:
        """Answer PyGAD's own evaluation of generation 0, which comes once its range is fixed."""
        ga, undo = self._ga, self._cleanup.enter_context(ExitStack())
        names = ("num_generations", "num_fitness_evaluations", "run_start_time", "cal_pop_fitness")
        undo.callback(vars(ga).update, {name: vars(ga)[name] for name in names if name in vars(ga)})
        undo.callback(delattr, ga, "cal_pop_fitness")

        def answer_once() -> Any:
            undo.close()
            return fitness

        ga.cal_pop_fitness = answer_once
        if self._adapter.run.ended:
            ga.num_generations = 0

    def _report(self, fitness: Any) -> None:
        ga, values = self._ga, np.asarray(fitness, dtype=float).reshape(len(fitness), -1)
        self._best = max(self._best, values[:, 0].max())
        ranked = np.argsort(-values[:, 0], kind="stable")
        if self._target.predicate is None:
            bounds = self._target.bounds([True] * values.shape[1])
            ranked = ranked[(values[ranked] >= bounds).all(axis=1)]
        solutions = (Solution(ga.population[row].copy(), fitness[row].copy()) for row in ranked)
        accepts = None if self._target.predicate is None else self._target.accepts
        winner = self._adapter._latest.winner = next(filter(accepts, solutions), None)
        self._adapter.run.report(
            self._offset + ga.generations_completed,
            winner is not None,
            evaluations=self._earlier_evaluations + ga.num_fitness_evaluations,
            best=self._best,
        )


class _Hook:
    """Stands in for a callback. Checkpoints and worker processes get the user's own."""

    def __init__(self, handler: Callable[[Any], object], own: Any) -> None:
        self._handler, self._own = handler, own

    def __call__(self, ga: Any) -> object:
        return self._handler(self._own)

    def __reduce__(self) -> tuple[object, ...]:
        return getitem, ([self._own], 0)


def _is_out_of_budget(ga: Any) -> bool:
    seconds = time.monotonic() - ga.run_start_time
    spent = {"evaluations": ga.num_fitness_evaluations, "time": seconds}
    return any(kind in spent and spent[kind] >= limit for kind, limit, *_ in ga.stop_criteria or ())
