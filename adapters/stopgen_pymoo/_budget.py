"""Tells why pymoo has ended a run: at a limit of its own, or by an exception that it swallowed."""

import inspect
import math
from collections.abc import Iterator
from typing import Any

from pymoo.algorithms.soo.nonconvex.nelder import NelderAndMeadTermination
from pymoo.core.termination import TerminateIfAll, TerminateIfAny
from pymoo.termination.collection import TerminationCollection
from pymoo.termination.default import DefaultTermination
from pymoo.termination.max_eval import MaximumFunctionCallTermination
from pymoo.termination.max_gen import MaximumGenerationTermination
from pymoo.termination.max_time import TimeBasedTermination


class WatchedCMA:
    """Stands in for the generator `CMAES.es`, whose every exception pymoo takes for its end.

    Attributes:
        strategy: pycma's own object, of the latest restart.
        error: What was raised in its update. Some versions also raise as they return.
    """

    def __init__(self, generator: Any) -> None:
        self._generator, self.strategy = generator, None
        self.error: BaseException | None = None

    def send(self, values: Any) -> Any:
        try:
            self.strategy = inspect.getgeneratorlocals(self._generator).get("es", self.strategy)
            return self._generator.send(values)
        except BaseException as error:
            if not (isinstance(error, Exception) and _reasons(self)):
                self.error = self.error or error
            raise


def _reasons(strategy: Any) -> set[str]:
    """Why pycma has stopped, if this is one of its strategies."""
    strategy = getattr(strategy, "strategy", strategy)
    return set(strategy.stop(check=False)) if hasattr(strategy, "stop") else set()


def last_n_gen(termination: Any) -> int | None:
    """The `n_gen` at which a termination is sure to end the run, if there is one."""
    limits = [
        part.n_max_gen
        for part in _alternatives(termination)
        if isinstance(part, MaximumGenerationTermination) and part.n_max_gen not in (None, math.inf)
    ]
    return max(math.ceil(min(limits)), 1) if limits else None


def is_out_of_budget(algorithm: Any, termination: Any) -> bool:
    """Whether generations, evaluations or time have run out."""
    if _reasons(getattr(algorithm, "es", None)) & {"maxfevals", "maxiter", "timeout"}:
        return True
    return any(_has_run_out(algorithm, part) for part in _alternatives(termination))


def _has_run_out(algorithm: Any, part: Any) -> bool:
    n_gen = algorithm.n_gen - 1
    if isinstance(part, TerminateIfAll):
        return all(is_out_of_budget(algorithm, inner) for inner in part.criteria)
    if isinstance(part, MaximumFunctionCallTermination | TimeBasedTermination):
        return bool(part.has_terminated() and not part.force_termination)
    if isinstance(part, NelderAndMeadTermination):
        return bool(n_gen >= part.n_max_iter or algorithm.evaluator.n_eval >= part.n_max_evals)
    return bool(n_gen >= (last_n_gen(part) or math.inf))


def _alternatives(termination: Any) -> Iterator[Any]:
    """The parts of which any one ends the run."""
    if isinstance(termination, TerminationCollection):
        parts = termination.terminations
    elif isinstance(termination, TerminateIfAny | DefaultTermination):
        parts = termination.criteria
    else:
        yield termination
        return
    for part in parts:
        yield from _alternatives(part)
