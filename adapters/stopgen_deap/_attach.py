"""Runs DEAP's own loops under a campaign.

They have no hook, but they evaluate through `toolbox.map` and call `stats.compile` at the end of
each generation. Stand-ins for those two see everything, and an exception leaves the loop.
"""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from deap import algorithms, gp, tools

from stopgen import Campaign, _adapting, _checks
from stopgen._adapting import Adapter, Latest, Numbers, Predicate, Target
from stopgen._campaign.campaign import RunId
from stopgen._runs.record import FINAL
from stopgen_deap._monitor import Monitor

Loop = Callable[..., Any]

# How far each loop's last generation falls below its `ngen`.
_SHORTFALL: dict[Loop, int] = {
    algorithms.eaSimple: 0,
    algorithms.eaMuPlusLambda: 0,
    algorithms.eaMuCommaLambda: 0,
    algorithms.eaGenerateUpdate: 1,
    gp.harm: 0,
}


def attach(
    loop: Loop,
    campaign: Campaign,
    *,
    target: Numbers | Predicate | None = None,
    tolerance: Numbers = 0,
    solved: Predicate | None = None,
    prune: bool = False,
) -> "AttachedLoop":
    """Make each call of a stock DEAP loop a run of the campaign, which stops at success or its cap.

    Args:
        loop: eaSimple, eaMuPlusLambda, eaMuCommaLambda, eaGenerateUpdate or gp.harm.
        campaign: Gives the caps and keeps the records.
        target: The raw fitness to reach, one value for each objective. The weights' signs say
            from which side.
        tolerance: How far short of the target is still a success.
        solved: In place of a target, a function that says whether an individual is a success.
        prune: For GP trees, record `pruned_size` too. This takes evaluations after the run.

    Returns:
        A function with the loop's arguments and result. It also takes `run_id` and `offset`, and
        has the `run` and the `winner` of its latest call.
    """
    if not any(loop is known for known in _SHORTFALL):
        raise TypeError(
            f"attach takes one of DEAP's {', '.join(known.__name__ for known in _SHORTFALL)}, "
            f"not {loop!r}: for a loop of your own, use stopgen_deap.Monitor"
        )
    Target(target, tolerance, solved)  # refuse a bad one here, not at the first call
    monitor = partial(Monitor, campaign, target=target, tolerance=tolerance, solved=solved)
    return AttachedLoop(loop, campaign, monitor, _checks.flag("prune", prune))


class AttachedLoop(Adapter):
    """A DEAP loop whose calls are runs of a campaign."""

    def __init__(
        self, loop: Loop, campaign: Campaign, monitor: Callable[..., Monitor], prune: bool
    ) -> None:
        super().__init__(campaign)
        self._loop, self._new_monitor, self._prune = loop, monitor, prune
        self._signature = inspect.signature(loop)

    def __call__(
        self, *args: Any, run_id: RunId | None = None, offset: int | None = None, **kwargs: Any
    ) -> tuple[Any, Any]:
        """Run the loop. For a resumed run, `offset` is the run's generation at the loop's 0."""
        self._latest.reset()
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        given, shortfall = bound.arguments, _SHORTFALL[self._loop]
        ngen = _checks.generation("ngen", given["ngen"], minimum=shortfall)
        if offset is None:
            self._check_that_it_starts_at_0(given.get("population"), run_id)
        monitor = self._new_monitor(
            run_id=run_id,
            offset=0 if offset is None else offset,
            budget=ngen - shortfall,
            prune_with=given["toolbox"].evaluate if self._prune else None,
        )
        advice = f"ngen={self._campaign.horizon + shortfall - monitor._offset}"
        spy = _Spy(monitor, self._latest, advice, given)
        toolbox = _ToolboxView(given["toolbox"], spy.map)
        if "population" in given:
            spy.start(given["population"])
        with monitor:
            try:
                self._loop(
                    **given | {"toolbox": toolbox, "stats": spy, "verbose": False, "ngen": ngen}
                )
            except _Stop as stop:
                return stop.population, spy.logbook
            raise RuntimeError(f"this DEAP version's {self._loop.__name__} skipped a generation")

    def _check_that_it_starts_at_0(self, population: Any, run_id: RunId | None) -> None:
        """A loop that carries on a run counts from 0 again, and would put its success too early."""
        earlier = _adapting.earlier_record(self._campaign, run_id)
        if earlier is None or not earlier.generation or earlier.outcome in FINAL:
            return
        if population is None:  # eaGenerateUpdate
            carries_on = _adapting.is_second_start(self._campaign)
        else:
            carries_on = all(hasattr(one, "fitness") and one.fitness.valid for one in population)
        if carries_on:
            raise ValueError(
                f"run {earlier.id!r} got to generation {earlier.generation}, and this call seems "
                "to carry it on: give the generation that it goes on from as offset=, or offset=0 "
                "if it starts again"
            )

    def __repr__(self) -> str:
        return f"<{self._loop.__name__} attached to {self._campaign!r}>"


class _Stop(BaseException):
    def __init__(self, population: Any) -> None:
        self.population = population


class _Spy:
    """The loop's `map` and `stats`. It keeps a logbook, as the loop's own is lost on leaving."""

    def __init__(
        self, monitor: Monitor, latest: Latest, advice: str, given: dict[str, Any]
    ) -> None:
        stats = given["stats"]
        self._monitor, self._latest, self._advice = monitor, latest, advice
        self._toolbox, self._stats, self._verbose = given["toolbox"], stats, given["verbose"]
        self._drops_offspring = "lambda_" in given
        self._evaluated: list[Any] = []
        self._started = False
        self.fields = stats.fields if stats else []
        self.logbook = tools.Logbook()
        self.logbook.header = ["gen", "nevals", *self.fields]

    def start(self, population: Any) -> None:
        if len(population) == 0 or not hasattr(population[0], "fitness"):
            raise ValueError("the population must hold individuals, each with a `fitness`")
        self._latest.reset(self._monitor._start(population[0], self._advice))
        self._started = True

    def map(self, evaluate: Any, individuals: Any) -> Any:
        if not self._started:  # eaGenerateUpdate has no individual to show until now
            self.start(individuals)
        self._evaluated.extend(individuals)
        return self._toolbox.map(evaluate, individuals)

    def compile(self, population: Any) -> dict[str, Any]:
        monitor, generation = self._monitor, len(self.logbook)
        evaluated, self._evaluated = self._evaluated, []
        # Selection may have dropped a success, and a survivor may have come with its fitness.
        everyone = [*evaluated, *population] if self._drops_offspring else population
        if not monitor.run.ended:
            monitor._report(monitor._offset + generation, everyone, len(evaluated))
            self._latest.winner = monitor.winner
        try:
            statistics = {} if self._stats is None else self._stats.compile(population)
        except StopIteration:
            monitor.run.finish("gave_up")
            raise
        self.logbook.record(gen=generation, nevals=len(evaluated), **statistics)
        if self._verbose:
            print(self.logbook.stream)
        if monitor.run.ended:
            raise _Stop(population)
        return {}


class _ToolboxView:
    """The user's toolbox with another `map`. Operators registered mid-run show through."""

    __slots__ = ("__dict__", "_original", "map")  # a slot wins over the shared dict

    def __init__(self, original: Any, map: Callable[..., Any]) -> None:
        self.__dict__ = vars(original)
        self._original, self.map = original, map

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)
