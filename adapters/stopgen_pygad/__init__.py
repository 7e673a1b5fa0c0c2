"""stopgen for PyGAD: `attach` makes `ga.run` a run of a campaign."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stopgen import Adapter, Campaign, Run, Tracker

try:
    import pygad
except ModuleNotFoundError as error:
    raise ImportError(
        'stopgen_pygad needs PyGAD: in your clone of stopgen, run `pip install ".[pygad]"`'
    ) from error

__all__ = ["Solution", "attach"]


class Solution(NamedTuple):
    """A row of the population, and its fitness: a number, or an array for several objectives."""

    genes: Any
    fitness: Any


def attach(
    run: Callable[[], Any],
    campaign: Campaign,
    *,
    target: ArrayLike | Callable[[Any], object] | None = None,
    tolerance: ArrayLike = 0,
    solved: Callable[[Any], object] | None = None,
    score: Callable[[Any], float] | None = None,
) -> "AttachedRun":
    """Make a call of `ga.run` a run of the campaign, which stops at success or at its cap.

    Your callbacks and `stop_criteria` stay in force.

    Args:
        run: The `run` method of your `pygad.GA`, as in `attach(ga.run, ...)`.
        campaign: Gives the caps and keeps the records.
        target: The fitness to get up to, one value for each objective.
        tolerance: How far short of the target is still a success.
        solved: In place of a target, a function that says whether a `Solution` is a success.
        score: Without a target, a function that gives a `Solution`'s validation score.

    Returns:
        A function to call in place of `ga.run`. It also takes `run_id` and `offset`, and has the
        `run` and the `winner` of its latest call.
    """
    ga = getattr(run, "__self__", None)
    if not isinstance(ga, pygad.GA) or run != ga.run:
        raise TypeError(f"attach takes a GA's run method, as in attach(ga.run, ...), not {run!r}")
    return AttachedRun(ga, campaign, target=target, tolerance=tolerance, solved=solved, score=score)


class AttachedRun(Adapter):
    """`ga.run`, whose calls are runs of a campaign."""

    def __init__(self, ga: Any, campaign: Campaign, **target: Any) -> None:
        super().__init__(campaign, **target)
        self._ga = ga

    def __call__(self, *, run_id: str | int | None = None, offset: int = 0) -> None:
        """Run the GA. `offset` is for a new GA that carries on from a saved population."""
        ga, tracker = self._ga, self.track(run_id, offset)
        if ga.generations_completed:
            tracker.resume("GA")
        with ExitStack() as cleanup:
            callbacks = _Callbacks(ga, tracker, cleanup)
            callbacks.hook("on_start", callbacks.on_start)
            ga.run()
            self.run.finish("budget" if _is_out_of_budget(ga) else "gave_up")

    def __repr__(self) -> str:
        return f"<GA.run attached to {self.campaign!r}>"


class _Callbacks:
    """Follows one call of `ga.run` through PyGAD's callbacks."""

    _run: Run

    def __init__(self, ga: Any, tracker: Tracker, cleanup: ExitStack) -> None:
        self._ga, self._tracker, self._cleanup = ga, tracker, cleanup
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
            self._start(objectives=0)  # so that the crash is recorded
            raise
        # Only a fitness tells how many objectives there are, and so whether the target fits.
        self._start(objectives=np.size(fitness[0]))
        self._report(fitness)
        self._hand_over(fitness)
        self.hook("on_generation", self.on_generation)

    def on_generation(self, own: Any) -> str | None:
        run = self._run
        if not run.ended:
            self._report(self._ga.last_generation_fitness)
        verdict = None if own is None else own(self._ga)
        if isinstance(verdict, str) and verdict.lower() == "stop":
            run.finish("gave_up")
        return "stop" if run.ended else None

    def _start(self, objectives: int) -> None:
        done = self._ga.generations_completed
        run = self._tracker.start(
            ["max"] * objectives if objectives else None,
            budget=done + self._ga.num_generations,
            advice=lambda last: f"num_generations={last - done}",
            seconds=time.monotonic() - self._began,
        )
        self._run = self._cleanup.enter_context(run)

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
        if self._run.ended:
            ga.num_generations = 0

    def _report(self, fitness: Any) -> None:
        ga = self._ga
        self._tracker.report(
            ga.generations_completed,
            np.asarray(fitness, dtype=float),
            list(map(Solution, ga.population.copy(), fitness.copy())),  # safe from a predicate
            total_evaluations=ga.num_fitness_evaluations,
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
