"""Runs DEAP's own loops under a campaign.

They have no hook, but they evaluate through `toolbox.map` and call `stats.compile` at the end of
each generation. Stand-ins for those two see everything, and an exception leaves the loop.
"""

import inspect
from collections.abc import Callable, Sized
from contextlib import suppress
from copy import deepcopy
from functools import cache
from numbers import Real
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np
from deap import algorithms, gp, tools

from stopgen import Adapter, Campaign, Tracker
from stopgen_deap._monitor import Reporter, checked_indicator, weighted

Loop = Callable[..., Any]

# How far each loop's last generation falls below its `ngen`.
_SHORTFALL: dict[Loop, int] = {
    algorithms.eaSimple: 0,
    algorithms.eaMuPlusLambda: 0,
    algorithms.eaMuCommaLambda: 0,
    algorithms.eaGenerateUpdate: 1,
    gp.harm: 0,
}
_STRATEGIES = WeakKeyDictionary[Campaign, "WeakValueDictionary[int, Any]"]()
_PLUMBING = "map", "clone"
_signature = cache(inspect.signature)


@Adapter.with_options
def attach(
    loop: Loop,
    campaign: Campaign,
    *,
    indicator: Callable[[Any], float] | None = None,
    prune: bool = False,
    **options: Any,
) -> "AttachedLoop":
    """Make each call of a stock DEAP loop a run of the campaign, which stops at success or its cap.

    Args:
        loop: eaSimple, eaMuPlusLambda, eaMuCommaLambda, eaGenerateUpdate or gp.harm.
        campaign, options: As for `stopgen.Adapter`.
        target: The raw fitness to reach, one value for each objective. The weights' signs say
            from which side.
        indicator: A function of the population, such as its hypervolume, that stands for the
            fitness. The campaign's `direction` says which value is better.
        prune: For GP trees, record `pruned_size` too. This takes evaluations after the run.

    Returns:
        A function with the loop's arguments and result. It also takes `run_id` and `offset`, and
        has the `run` and the `winner` of its latest call.
    """
    if isinstance(loop, AttachedLoop):  # as when a notebook's `loop = attach(loop, ...)` runs again
        loop = loop.stock
    if not any(loop is known for known in _SHORTFALL):
        raise TypeError(
            f"attach takes one of DEAP's {', '.join(known.__name__ for known in _SHORTFALL)}, "
            f"not {loop!r}: for a loop of your own, use stopgen_deap.Monitor"
        )
    return AttachedLoop(loop, campaign, prune, indicator, **options)


class AttachedLoop(Adapter):
    """A DEAP loop whose calls are runs of a campaign."""

    def __init__(
        self, loop: Loop, campaign: Campaign, prune: bool, indicator: Any, **target: Any
    ) -> None:
        super().__init__(campaign, **target)
        self._indicator = checked_indicator(indicator, campaign, prune)
        if prune not in (True, False):
            raise TypeError(f"prune must be True or False, got {prune!r}")
        # By name, as pickle would look for it in its module, where this object may stand instead.
        self._loop, self._prune = loop.__name__, prune

    @property
    def stock(self) -> Loop:
        """The loop without stopgen."""
        return next(loop for loop in _SHORTFALL if loop.__name__ == self._loop)

    def __call__(
        self, *args: Any, run_id: str | int | None = None, offset: int | None = None, **kwargs: Any
    ) -> tuple[Any, Any]:
        """Run the loop. For a resumed run, `offset` is the run's generation at the loop's 0."""
        tracker, loop = self.track(run_id, offset), self.stock
        bound = _signature(loop).bind(*args, **kwargs)
        bound.apply_defaults()
        given, shortfall = bound.arguments, _SHORTFALL[loop]
        ngen = self.whole_number("ngen", given["ngen"], minimum=shortfall)
        if "population" in given:
            _require_offset(tracker, given["population"])
        else:  # eaGenerateUpdate
            tracker.require_offset(None)
            _check_strategy(self.campaign, given["toolbox"], has_offset=offset is not None)
        tracker.describe(_parts(self._loop, given))
        reporter = Reporter(
            tracker,
            budget=ngen - shortfall,
            prune_with=given["toolbox"].evaluate if self._prune else None,
            advice=lambda last: f"ngen={last + shortfall}",
            indicator=self._indicator,
        )
        stand_in = _MapAndStats(reporter, given)
        toolbox = _ToolboxView(given["toolbox"], stand_in.map, stand_in.select)
        if "population" in given:
            stand_in.start(given["population"])
        replaced = {"toolbox": toolbox, "stats": stand_in, "verbose": False, "ngen": ngen}
        with reporter:
            try:
                loop(**given | replaced)
            except _Stop as stop:
                return stop.population, stand_in.logbook
            raise RuntimeError(f"this DEAP version's {self._loop} skipped a generation")

    def __repr__(self) -> str:
        return f"<{self._loop} attached to {self.campaign!r}>"


def _parts(loop: str, given: dict[str, Any]) -> dict[str, object]:
    """The loop, its numbers, the population's size and all that the toolbox has registered."""
    parts: dict[str, object] = {"algorithm": loop}
    parts |= {name: value for name, value in given.items() if isinstance(value, Real)}
    if isinstance(given.get("population"), Sized):
        parts["population"] = len(given["population"])
    operators = vars(given["toolbox"]).items()
    return parts | {f"operator {name}": one for name, one in operators if name not in _PLUMBING}


def _require_offset(tracker: Tracker, population: Any) -> None:
    # Where only most have a fitness, the rest may be immigrants, or those may be a seeded start.
    evaluated = sum(hasattr(one, "fitness") and one.fitness.valid for one in population)
    tracker.require_offset(2 * evaluated > len(population), certain=evaluated == len(population))


def _check_strategy(campaign: Campaign, toolbox: Any, has_offset: bool) -> None:
    """It samples each population anew, so only its own state shows that it goes on."""
    strategy = getattr(getattr(toolbox.update, "func", None), "__self__", None)
    rate, first_rate = getattr(strategy, "psucc", 0), getattr(strategy, "ptarg", 0)
    used = _STRATEGIES.setdefault(campaign, WeakValueDictionary())
    updates = getattr(strategy, "update_count", 0)
    is_reused = not has_offset and id(strategy) in used
    if is_reused and (updates or np.not_equal(rate, first_rate).any()):
        raise ValueError(
            "this strategy has evolved already in this campaign, so one experiment would count as "
            "many runs: make a new one for each run, or go on with that run's run_id and offset=. "
            "If this is a run of its own, say so with offset=0"
        )
    with suppress(TypeError):  # it may be no object that can be referred to
        used[id(strategy)] = strategy


class _Stop(BaseException):
    def __init__(self, population: Any) -> None:
        self.population = population


class _MapAndStats:
    """The loop's `map` and `stats`. It keeps a logbook, as the loop's own is lost on leaving."""

    def __init__(self, reporter: Reporter, given: dict[str, Any]) -> None:
        self._reporter, stats = reporter, given["stats"]
        self._toolbox, self._stats, self._verbose = given["toolbox"], stats, given["verbose"]
        self._drops_offspring = "lambda_" in given
        self._evaluated: list[Any] = []
        self._run: Any = None
        self._is_scaled = False
        self._before_selection: tuple[list[Any], list[Any]] | None = None
        self.fields = stats.fields if stats else []
        self.logbook = tools.Logbook()
        self.logbook.header = ["gen", "nevals", *self.fields]

    def start(self, population: Any) -> None:
        if len(population) == 0 or not hasattr(population[0], "fitness"):
            raise ValueError("the population must hold individuals, each with a `fitness`")
        self._run = self._reporter.start(population[0])

    def map(self, evaluate: Any, individuals: Any) -> Any:
        if self._run is None:  # eaGenerateUpdate has no individual to show until now
            self.start(individuals)
        self._evaluated.extend(individuals)
        return self._toolbox.map(evaluate, individuals)

    def select(self, individuals: Any, *args: Any, **kwargs: Any) -> Any:
        """An operator may overwrite the fitness, as in sharing, so note the true one."""
        if self._before_selection is None:
            self._before_selection = list(individuals), list(map(weighted, individuals))
        return self._toolbox.select(individuals, *args, **kwargs)

    def compile(self, population: Any) -> dict[str, Any]:
        run, generation, evaluated = self._run, len(self.logbook), self._evaluated
        noted, self._before_selection, self._evaluated = self._before_selection, None, []
        # Selection may have dropped a success, and a survivor may have come with its fitness.
        everyone = [*evaluated, *population] if self._drops_offspring else population
        survivors, nevals = population, len(evaluated)
        if self._is_scaled or (noted and noted[1] != list(map(weighted, noted[0]))):
            self._is_scaled = True  # then only a new fitness is sure to be true
            true = dict(zip(map(id, noted[0]), noted[1], strict=True)) if noted else {}
            everyone = survivors = deepcopy(evaluated)
            for one, twin in zip(evaluated, everyone, strict=True):
                twin.fitness.wvalues = true.get(id(one), weighted(one))
        if not run.ended:
            self._reporter.report(generation, everyone, nevals, survivors)
        try:
            statistics = {} if self._stats is None else self._stats.compile(population)
        except StopIteration:
            run.finish("gave_up")
            raise
        if statistics:
            self.logbook.record(gen=generation, nevals=nevals, **statistics)
        else:  # the same, without the slow search for chapters
            self.logbook.append({"gen": generation, "nevals": nevals})
        if self._verbose:
            print(self.logbook.stream)
        if run.ended:
            raise _Stop(population)
        return {}


class _ToolboxView:
    """The user's toolbox with two stand-ins. Operators registered mid-run show through."""

    __slots__ = ("__dict__", "_original", "map", "select")  # a slot wins over the shared dict

    def __init__(self, original: Any, map: Callable[..., Any], select: Callable[..., Any]) -> None:
        self.__dict__ = vars(original)
        self._original, self.map, self.select = original, map, select

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)
