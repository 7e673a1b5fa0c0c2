"""Makes `estimator.fit` a run of a campaign.

gplearn has no callback, but it ends each generation by comparing the best fitness with
`stopping_criteria`. A stand-in for that number reports the generation and gives the answer.
Stepping with `warm_start` would redo the set-up at each step, and disturb a shared random state.
"""

from collections.abc import Callable
from copy import copy
from operator import getitem
from types import MethodType
from typing import Any

from gplearn.fitness import _fitness_map
from gplearn.genetic import BaseSymbolic

from stopgen import Adapter, Campaign, Tracker

_ASIDE = "warm_start", "low_memory", "feature_names"  # these leave the evolution as it is


@Adapter.with_options
def attach(fit: Callable[..., Any], campaign: Campaign, **options: Any) -> "AttachedFit":
    """Make each call of `estimator.fit` a run of the campaign, which stops at success or its cap.

    Your `stopping_criteria` stays in force. The result may take the method's place, as in
    `model.fit = attach(model.fit, ...)`, but a clone leaves it behind: see `StopgenEstimator`.

    Args:
        fit: The `fit` method of your regressor, classifier or transformer.
        campaign, options: As for `stopgen.Adapter`.
        target: The raw fitness to reach, before parsimony. The metric says from which side.

    Returns:
        A function with the arguments and result of `fit`. It also takes `run_id` and `offset`, and
        has the `run` and the `winner` of its latest call.
    """
    method: Any = fit.stock if isinstance(fit, AttachedFit) else fit
    estimator = getattr(method, "__self__", None)
    is_fit = isinstance(estimator, BaseSymbolic) and (
        method.__name__ == "fit" or method == estimator.fit
    )
    if not is_fit:
        raise TypeError(
            "attach takes a gplearn estimator's fit method, as in attach(estimator.fit, ...), not "
            f"{fit!r}: for a Pipeline or a search, wrap the estimator in StopgenEstimator"
        )
    return AttachedFit(method, campaign, **options)


class AttachedFit(Adapter):
    """`estimator.fit`, whose calls are runs of a campaign."""

    may_vary = True  # as for `Tracker.describe`

    def __init__(self, fit: Any, campaign: Campaign, **target: Any) -> None:
        super().__init__(campaign, **target)
        # A pickled method is looked up by its name, which may by then be this object's.
        self._estimator, self._function = fit.__self__, fit.__func__

    @property
    def stock(self) -> Callable[..., Any]:
        """The method without stopgen."""
        return MethodType(self._function, self._estimator)

    def __call__(
        self,
        *args: Any,
        run_id: str | int | None = None,
        offset: int = Adapter.NO_OFFSET,
        **kwargs: Any,
    ) -> Any:
        """Fit. `offset` is the run's generation at the estimator's 0."""
        estimator, tracker = self._estimator, self.track(run_id, offset)
        done = len(getattr(estimator, "_programs", ())) if estimator.warm_start else 0
        if done:
            tracker.resume("estimator")
        generations = self.whole_number("generations", estimator.generations, minimum=done + 1)
        own = estimator.stopping_criteria
        parameters = {k: v for k, v in estimator.get_params(deep=False).items() if k not in _ASIDE}
        tracker.describe(
            {"algorithm": type(estimator).__name__, **parameters}, may_vary=self.may_vary
        )
        with tracker.start(
            "max" if _is_maximised(estimator.metric) else "min",
            budget=generations - 1,
            advice=lambda last: f"generations={last + 1}",
        ):
            try:
                estimator.stopping_criteria = _Threshold(estimator, tracker)
                return self.stock(*args, **kwargs)
            finally:
                estimator.stopping_criteria = own

    def __repr__(self) -> str:
        return f"<{type(self._estimator).__name__}.fit attached to {self.campaign!r}>"


class _Threshold:
    """Stands in for `stopping_criteria`. Worker processes get the user's own number."""

    __array_ufunc__ = None  # makes a NumPy scalar leave the comparison to this object

    def __init__(self, estimator: Any, tracker: Tracker) -> None:
        self._estimator, self._tracker, self._own = estimator, tracker, estimator.stopping_criteria

    def __ge__(self, best: float) -> bool:
        return self._should_stop() or bool(self._own >= best)

    def __le__(self, best: float) -> bool:
        return self._should_stop() or bool(self._own <= best)

    def __reduce__(self) -> tuple[object, ...]:
        return getitem, ([self._own], 0)

    def _should_stop(self) -> bool:
        history = self._estimator._programs  # noqa: SLF001  # gplearn shows them nowhere else
        if self._tracker.run is None or self._tracker.run.ended:
            return True
        return self._tracker.report(
            len(history) - 1,
            [program.raw_fitness_ for program in history[-1]],
            history[-1],
            metrics=lambda program: {"size": program.length_},
            copy=copy,  # a deep copy would take the metric and the functions along
            plain=_as_text,
        )


def _as_text(program: Any) -> str:
    """As gplearn prints it, but without rounding the constants."""
    names, texts = program.feature_names, list[str]()
    for node in reversed(program.program):
        if isinstance(node, int):
            texts.append(f"X{node}" if names is None else names[node])
        elif callable(node):
            texts.append(f"{node.name}({', '.join(texts.pop() for _ in range(node.arity))})")
        else:
            texts.append(repr(float(node)))
    return texts[0]


def _is_maximised(metric: Any) -> bool:
    known = _fitness_map.get(metric) if isinstance(metric, str) else metric
    if not hasattr(known, "greater_is_better"):
        raise ValueError(
            f"metric must be one of {', '.join(map(repr, _fitness_map))}, or come from "
            f"make_fitness, got {metric!r}"
        )
    return bool(known.greater_is_better)
