"""stopgen for PyGAD: `attach` makes `ga.run` a run of a campaign."""

# ruff: noqa: E402  # the framework is checked before anything imports it

import time
from collections.abc import Callable
from contextlib import ExitStack
from operator import getitem
from types import MethodType
from typing import Any, NamedTuple

import numpy as np

from stopgen import Adapter, Campaign, Run, Tracker, stable_pickles

Adapter.require("pygad", "3.8", 'in your clone of stopgen, run `pip install ".[pygad]"`')

import pygad

__all__ = ["Solution", "attach"]

_PARTS = (
    *("fitness_func", "sol_per_pop", "num_genes", "gene_space", "allow_duplicate_genes"),
    *("init_range_low", "init_range_high", "random_mutation_min_val", "random_mutation_max_val"),
    *("num_parents_mating", "parent_selection_type", "K_tournament", "keep_parents"),
    *("keep_elitism", "crossover_type", "crossover_probability", "mutation_type"),
    *("mutation_probability", "mutation_num_genes", "mutation_by_replacement"),
)


class Solution(NamedTuple):
    """A row of the population, and its fitness: a number, or an array for several objectives."""

    genes: Any
    fitness: Any


@Adapter.with_options
def attach(run: Callable[[], Any], campaign: Campaign, **options: Any) -> "AttachedRun":
    """Make a call of `ga.run` a run of the campaign, which stops at success or at its cap.

    Your callbacks and `stop_criteria` stay in force.

    Args:
        run: The `run` method of your `pygad.GA`, as in `attach(ga.run, ...)`.
        campaign, options: As for `stopgen.Adapter`. An individual is a `Solution`.
        target: The fitness to get up to, one value for each objective.

    Returns:
        A function to call in place of `ga.run`. It also takes `run_id` and `offset`, and has the
        `run` and the `winner` of its latest call.
    """
    method: Any = run.stock if isinstance(run, AttachedRun) else run
    ga = getattr(method, "__self__", None)
    if not isinstance(ga, pygad.GA) or (method.__name__ != "run" and method != ga.run):
        raise TypeError(f"attach takes a GA's run method, as in attach(ga.run, ...), not {run!r}")
    return AttachedRun(method, campaign, **options)


class AttachedRun(Adapter):
    """`ga.run`, whose calls are runs of a campaign."""

    def __init__(self, run: Any, campaign: Campaign, **target: Any) -> None:
        super().__init__(campaign, **target)
        # A pickled method is looked up by its name, which may by then be this object's.
        self._ga, self._function = run.__self__, run.__func__

    @property
    def stock(self) -> Callable[[], Any]:
        """The method without stopgen."""
        return MethodType(self._function, self._ga)

    def __call__(self, *, run_id: str | int | None = None, offset: int = Adapter.NO_OFFSET) -> None:
        """Run the GA. `offset` is for a new GA that carries on from a saved population."""
        ga, tracker = self._ga, self.track(run_id, offset)
        if ga.generations_completed:
            tracker.resume("GA")
        tracker.describe({name: getattr(ga, name, None) for name in _PARTS})
        with ExitStack() as cleanup:
            callbacks = _Callbacks(ga, tracker, cleanup)
            callbacks.hook("on_start", callbacks.on_start)
            self.stock()
            self.run.finish("budget" if _is_out_of_budget(ga) else "gave_up")

    def __repr__(self) -> str:
        return f"<GA.run attached to {self.campaign!r}>"


class _Callbacks:
    """Follows one call of `ga.run` through PyGAD's callbacks."""

    _run: Run
    _true: Any  # the population's fitness

    def __init__(self, ga: Any, tracker: Tracker, cleanup: ExitStack) -> None:
        self._ga, self._tracker, self._cleanup = ga, tracker, cleanup
        self._began = time.monotonic()
        self._evaluated: list[Solution] = []  # since the last report
        self._cached: set[int] = set()  # the rows that PyGAD has not evaluated this time
        self._known: dict[Any, Any] = {}  # the last population's true fitness, by genes

    def hook(self, name: str, handler: Callable[..., object]) -> None:
        """Have PyGAD call `handler(own, ...)` in place of its own attribute, for this run."""
        self._replace(name, _Hook(handler, getattr(self._ga, name)), self._cleanup)

    def on_start(self, own: Any, ga: Any) -> None:
        """No callback can stop PyGAD at generation 0, so evaluate that one ahead of it."""
        try:
            if own is not None:
                own(ga)
            ga.num_fitness_evaluations, ga.run_start_time = 0, time.monotonic()
            self.hook("_evaluate_fitness", self.on_evaluation)
            fitness = self.on_population(ga.cal_pop_fitness)
        except BaseException:
            self._start(objectives=0)  # so that the crash is recorded
            raise
        # Only a fitness tells how many objectives there are, and so whether the target fits.
        self._start(objectives=np.size(fitness[0]))
        self._report()
        self.hook("cal_pop_fitness", self.on_population)
        self.hook("adaptive_mutation_population_fitness", self.on_trials)
        self.hook("on_generation", self.on_generation)
        self._hand_over(fitness)

    def on_generation(self, own: Any, ga: Any) -> str | None:
        run = self._run
        if not run.ended:
            self._report()
        verdict = None if own is None else own(ga)
        if isinstance(verdict, str) and verdict.lower() == "stop":
            run.finish("gave_up")
        return "stop" if run.ended else None

    def on_population(self, own: Any) -> Any:
        """PyGAD evaluates once a generation, and a callback with a local search may do so again."""
        self._cached = set()
        fitness = self._true = own()
        if self._ga.on_fitness is not None:  # PyGAD caches a fitness as that has left it
            genes, self._true = list(map(tuple, self._ga.population)), np.array(fitness, float)
            for row in self._cached:
                self._true[row] = self._known.get(genes[row], np.nan)
            self._known = dict(zip(genes, self._true, strict=True))
        self._keep(self._ga.population, self._true)
        return fitness

    def on_evaluation(self, own: Any, population: Any, indices: Any, **options: Any) -> Any:
        self._cached = set(range(len(population))).difference(indices)
        return own(population, indices, **options)

    def on_trials(self, own: Any, offspring: Any) -> Any:
        """Adaptive mutation evaluates the offspring, and then mutates them."""
        average, fitness = own(offspring)
        self._keep(offspring, fitness)
        return average, fitness

    def _keep(self, population: Any, fitness: Any) -> None:
        self._evaluated += map(Solution, population.copy(), fitness.copy())  # safe from a predicate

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
        undo = self._cleanup.enter_context(ExitStack())
        for name in "num_fitness_evaluations", "run_start_time":  # PyGAD is about to reset these
            undo.callback(setattr, self._ga, name, getattr(self._ga, name))
        if self._run.ended:
            self._replace("num_generations", 0, undo)

        def answer_once() -> Any:
            undo.close()
            return fitness

        self._replace("cal_pop_fitness", answer_once, undo)

    def _replace(self, name: str, value: object, undo: ExitStack) -> None:
        attributes = vars(self._ga)
        if name in attributes:
            undo.callback(setattr, self._ga, name, attributes[name])
        else:
            undo.callback(delattr, self._ga, name)
        attributes[name] = value

    def _report(self) -> None:
        evaluated, self._evaluated = self._evaluated, []
        self._tracker.report(
            self._ga.generations_completed,
            np.array([one.fitness for one in evaluated], dtype=float),
            evaluated,
            total_evaluations=self._ga.num_fitness_evaluations,
            population=np.asarray(self._true, dtype=float),
            plain=lambda solution: solution.genes,
        )


class _Hook:
    """Stands in for a callback or a method. Checkpoints and worker processes get the GA's own."""

    def __init__(self, handler: Callable[..., object], own: Any) -> None:
        self._handler, self._own = handler, own

    def __call__(self, *args: Any, **kwargs: Any) -> object:
        return self._handler(self._own, *args, **kwargs)

    def __reduce__(self) -> tuple[object, ...]:
        return getitem, ([self._own], 0)


def _is_out_of_budget(ga: Any) -> bool:
    seconds = time.monotonic() - ga.run_start_time
    spent = {"evaluations": ga.num_fitness_evaluations, "time": seconds}
    return any(kind in spent and spent[kind] >= limit for kind, limit, *_ in ga.stop_criteria or ())


stable_pickles("stopgen_pygad", run=AttachedRun, solution=Solution)
