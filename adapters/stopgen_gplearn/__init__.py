"""stopgen for gplearn: `attach` makes `estimator.fit` a run of a campaign.

gplearn has no callback, but it ends each generation by comparing the best fitness with
`stopping_criteria`. A stand-in for that number reports the generation and gives the answer.
Stepping with `warm_start` would redo the set-up at each step, and disturb a shared random state.
"""

import math
from collections.abc import Callable
from copy import copy
from operator import attrgetter, getitem
from typing import Any

from stopgen import Campaign, _adapting, _checks
from stopgen._adapting import Adapter, Numbers, Predicate, Target
from stopgen._campaign.campaign import RunId

try:
    import gplearn  # noqa: F401
except ModuleNotFoundError as error:
    raise _adapting.missing_framework("gplearn", "gplearn") from error

from gplearn.fitness import _fitness_map
from gplearn.genetic import BaseSymbolic

__all__ = ["attach"]


def attach(
    fit: Callable[..., Any],
    campaign: Campaign,
    *,
    target: Numbers | Predicate | None = None,
    tolerance: Numbers = 0,
    solved: Predicate | None = None,
) -> "AttachedFit":
    """Make each call of `estimator.fit` a run of the campaign, which stops at success or its cap.

    Your `stopping_criteria` stays in force.

    Args:
        fit: The `fit` method of your regressor, classifier or transformer.
        campaign: Gives the caps and keeps the records.
        target: The raw fitness to reach, before parsimony. The metric says from which side.
        tolerance: How far short of the target is still a success.
        solved: In place of a target, a function that says whether a program is a success.

    Returns:
        A function with the arguments and result of `fit`. It also takes `run_id` and `offset`, and
        has the `run` and the `winner` of its latest call.
    """
    estimator = getattr(fit, "__self__", None)
    if not isinstance(estimator, BaseSymbolic) or fit != estimator.fit:
        raise TypeError(
            "attach takes a gplearn estimator's fit method, as in attach(estimator.fit, ...), not "
            f"{fit!r}"
        )
    return AttachedFit(estimator, campaign, Target(target, tolerance, solved))


class AttachedFit(Adapter):
    """`estimator.fit`, whose calls are runs of a campaign."""

    def __init__(self, estimator: Any, campaign: Campaign, target: Target) -> None:
        super().__init__(campaign)
        self._estimator, self._target = estimator, target

    def __call__(
        self, *args: Any, run_id: RunId | None = None, offset: int = 0, **kwargs: Any
    ) -> Any:
        """Fit. `offset` is the run's generation at the estimator's 0."""
        self._latest.reset()
        estimator, offset = self._estimator, _adapting.checked_offset(offset, run_id)
        done = len(getattr(estimator, "_programs", ())) if estimator.warm_start else 0
        if done:
            _adapting.check_resumable(self._campaign, "estimator", run_id)
        generations = _checks.generation("generations", estimator.generations, minimum=done + 1)
        maximised = _is_maximised(estimator.metric)
        run = _adapting.start_run(
            self._campaign,
            self._target.describe([maximised]),
            run_id,
            offset + generations - 1,
            advice=f"generations={self._campaign.horizon + 1 - offset}",
        )
        self._latest.reset(run)
        own = estimator.stopping_criteria
        with run:
            try:
                estimator.stopping_criteria = _Threshold(self, maximised, offset, offset + done > 0)
                return estimator.fit(*args, **kwargs)
            finally:
                estimator.stopping_criteria = own

    def __repr__(self) -> str:
        return f"<{type(self._estimator).__name__}.fit attached to {self._campaign!r}>"


class _Threshold:
    """Stands in for `stopping_criteria`. Worker processes get the user's own number."""

    __array_ufunc__ = None  # makes a NumPy scalar leave the comparison to this object

    def __init__(self, adapter: AttachedFit, maximised: bool, offset: int, resumed: bool) -> None:
        self._adapter, self._maximised, self._offset = adapter, maximised, offset
        self._own = adapter._estimator.stopping_criteria
        self._evaluations = (adapter.run.record.evaluations or 0) if resumed else 0
        self._best = adapter.run.record.best if resumed else None

    def __ge__(self, best: float) -> bool:
        return self._should_stop() or bool(self._own >= best)

    def __le__(self, best: float) -> bool:
        return self._should_stop() or bool(self._own <= best)

    def __reduce__(self) -> tuple[object, ...]:
        return getitem, ([self._own], 0)

    def _should_stop(self) -> bool:
        run, history = self._adapter.run, self._adapter._estimator._programs
        if run.ended:
            return True
        self._evaluations += len(history[-1])
        ranked = [program for program in history[-1] if not math.isnan(program.raw_fitness_)]
        ranked.sort(key=attrgetter("raw_fitness_"), reverse=self._maximised)
        winner = self._adapter._latest.winner = copy(self._winner_among(ranked))
        if ranked and self._is_new_best(ranked[0].raw_fitness_):
            self._best = ranked[0].raw_fitness_
            run.log(size=ranked[0].length_)
        return run.report(
            self._offset + len(history) - 1,
            winner is not None,
            evaluations=self._evaluations,
            best=self._best,
            metrics=None if winner is None else {"size": winner.length_},
        )

    def _winner_among(self, ranked: list[Any]) -> Any:
        target = self._adapter._target
        if target.predicate is not None:
            return next(filter(target.accepts, ranked), None)
        is_met = ranked and target.is_met([ranked[0].raw_fitness_], [self._maximised])
        return ranked[0] if is_met else None

    def _is_new_best(self, value: float) -> bool:
        return self._best is None or (value > self._best if self._maximised else value < self._best)


def _is_maximised(metric: Any) -> bool:
    known = _fitness_map.get(metric) if isinstance(metric, str) else metric
    if not hasattr(known, "greater_is_better"):
        raise ValueError(
            f"metric must be one of {', '.join(map(repr, _fitness_map))}, or come from "
            f"make_fitness, got {metric!r}"
        )
    return bool(known.greater_is_better)
