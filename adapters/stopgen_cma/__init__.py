"""stopgen for pycma: `attach` makes `cma.fmin2`, with all its restarts, a run of a campaign."""

# ruff: noqa: E402  # the framework is checked before anything imports it

import inspect
import math
from collections.abc import Callable
from contextlib import ExitStack
from numbers import Real
from operator import getitem
from typing import Any

import numpy as np

from stopgen import Adapter, Campaign, Tracker, stable_pickles

Adapter.require("cma", "3.2.2", 'in your clone of stopgen, run `pip install ".[cma]"`')

from cma import CMAEvolutionStrategy, constraints_handler, evolution_strategy

__all__ = ["attach"]

_STOCK = {name: getattr(evolution_strategy, name) for name in ("fmin", "fmin2")}
_SIGNATURE = inspect.signature(_STOCK["fmin2"])  # fmin takes the same, and does not say so
_PARTS = "objective_function", "parallel_objective", "sigma0", "restarts", "incpopsize", "bipop"
_LIMITS = {"maxfevals", "maxiter", "timeout"}


@Adapter.with_options
def attach(fmin: Callable[..., Any], campaign: Campaign, **options: Any) -> "AttachedFmin":
    """Make each call of `cma.fmin2` a run of the campaign, which stops at success or at its cap.

    Your callbacks and pycma's stopping rules stay in force. Its restarts are part of the run.

    Args:
        fmin: `cma.fmin2` or `cma.fmin`.
        campaign, options: As for `stopgen.Adapter`. An individual is a point, as an array.
        target: The value to get down to.

    Returns:
        A function with the arguments and result of `fmin`. It also takes `run_id` and `offset`,
        and has the `run` and the `winner` of its latest call.
    """
    stock = fmin.stock if isinstance(fmin, AttachedFmin) else fmin
    if stock not in _STOCK.values():
        raise TypeError(
            f"attach takes cma.fmin2 or cma.fmin, not {fmin!r}: for an ask/tell loop, use "
            "stopgen.Tracker"
        )
    return AttachedFmin(stock.__name__, campaign, **options)


class AttachedFmin(Adapter):
    """`fmin2` or `fmin`, whose calls are runs of a campaign."""

    def __init__(self, name: str, campaign: Campaign, **options: Any) -> None:
        super().__init__(campaign, **options)
        self._name = name

    @property
    def stock(self) -> Any:
        """The function without stopgen."""
        return _STOCK[self._name]

    def __call__(
        self, *args: Any, run_id: str | int | None = None, offset: int | None = None, **kwargs: Any
    ) -> Any:
        """Minimise. A strategy that has evolved, given as `x0`, resumes the run of `run_id`."""
        tracker, given = self.track(run_id, offset), _SIGNATURE.bind(*args, **kwargs).arguments
        _refuse_constraints(given)
        start, restarts, done = given["x0"], given.get("restarts"), 0
        options = {k: v for k, v in (given.get("options") or {}).items() if "verb" not in k}
        tracker.describe({name: given.get(name) for name in _PARTS} | options)
        if isinstance(start, CMAEvolutionStrategy):
            options, done = {**start.opts, **options}, start.countiter
        if done:
            tracker.resume("strategy")
            start.stop(check=False).pop("callback", None)  # as stopgen may have ended it
        limit: Any = None if restarts else options.get("maxiter")  # which is for each restart
        last = math.ceil(float(limit)) - 1 if isinstance(limit, Real) and limit < math.inf else None
        run = tracker.start("min", budget=last, advice=lambda last: f"maxiter={last + 1}")
        with run, ExitStack() as cleanup:
            watcher = _Watcher(tracker, done, cleanup)
            result = self.stock(**given | watcher.stand_ins(given))
            strategy = result[1 if self._name == "fmin2" else -2]
            if watcher.points and not run.ended:  # pycma ends by evaluating the mean
                watcher.report(strategy, is_new=False)
            most = restarts.get("maxfevals", math.inf) if isinstance(restarts, dict) else math.inf
            if _LIMITS & strategy.stop(check=False).keys() or strategy.countevals >= most:
                run.finish("budget")
        return result

    def __repr__(self) -> str:
        return f"<{self._name} attached to {self.campaign!r}>"


class _Watcher:
    """Collects what one call evaluates, and reports it after each iteration of any restart."""

    def __init__(self, tracker: Tracker, done: int, cleanup: ExitStack) -> None:
        self.points: list[Any] = []
        self.values: list[float] = []
        self._tracker, self._generation, self._cleanup = tracker, done - 1, cleanup

    def stand_ins(self, given: dict[str, Any]) -> dict[str, Any]:
        own = given.get("callback") or []
        return {"callback": [self.report, *([own] if callable(own) else own)]} | {
            name: _Objective(given[name], self, takes_many=name == "parallel_objective")
            for name in ("objective_function", "parallel_objective")
            if given.get(name)
        }

    def report(self, strategy: Any, is_new: bool = True) -> None:
        points, options = self.points, strategy.opts
        pairs, is_feasible = zip(points, self.values, strict=True), options["is_feasible"]
        values = [value if is_feasible(x, value) else math.nan for x, value in pairs]
        self.points, self.values, self._generation = [], [], self._generation + is_new
        if self._tracker.report(
            self._generation, values, points, population=None if is_new else ()
        ):
            # This also keeps pycma from restarting, and from an evaluation that would not count.
            for name, value in ("termination_callback", _stop), ("eval_final_mean", False):
                self._cleanup.callback(options.__setitem__, name, options[name])
                options[name] = value
            self._cleanup.callback(setattr, strategy, "callbackstop", ())


class _Objective:
    """Stands in for the user's function. A pickle of the strategy gets the function itself."""

    def __init__(self, own: Any, watcher: _Watcher, takes_many: bool) -> None:
        self._own, self._watcher, self._takes_many = own, watcher, takes_many

    def __call__(self, x: Any, *args: Any) -> Any:
        points = np.array(x, ndmin=2) if self._takes_many else [np.array(x)]  # it may change them
        result, watcher = self._own(x, *args), self._watcher
        watcher.points.extend(points)
        watcher.values += np.array(result, dtype=float).ravel().tolist()  # None is NaN
        return result

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)

    def __reduce__(self) -> tuple[object, ...]:
        return getitem, ([self._own], 0)


def _stop(strategy: Any) -> bool:
    return True


def _refuse_constraints(given: dict[str, Any]) -> None:
    penalised = getattr(constraints_handler, "ConstrainedFitnessAL", ())
    if given.get("constraints") is not None or isinstance(given["objective_function"], penalised):
        raise ValueError(
            "under constraints, pycma's values do not show which points are feasible: use "
            "stopgen.Tracker in an ask/tell loop, and report NaN for the others"
        )


stable_pickles("stopgen_cma", fmin=AttachedFmin)
