"""Tells the budgets in a pymoo termination from its stopping rules."""

import math
from collections.abc import Iterator
from typing import Any

from pymoo.core.termination import TerminateIfAll, TerminateIfAny
from pymoo.termination.collection import TerminationCollection
from pymoo.termination.default import DefaultTermination
from pymoo.termination.max_eval import MaximumFunctionCallTermination
from pymoo.termination.max_gen import MaximumGenerationTermination
from pymoo.termination.max_time import TimeBasedTermination


def last_n_gen(termination: Any) -> int | None:
    """The `n_gen` at which it is sure to end the run, if there is one."""
    limits = [
        part.n_max_gen
        for part in _alternatives(termination)
        if isinstance(part, MaximumGenerationTermination) and part.n_max_gen not in (None, math.inf)
    ]
    return max(math.ceil(min(limits)), 1) if limits else None


def is_out_of_budget(termination: Any, n_gen: int) -> bool:
    """Whether generations, evaluations or time have run out."""
    return any(_has_run_out(part, n_gen) for part in _alternatives(termination))


def _has_run_out(part: Any, n_gen: int) -> bool:
    if isinstance(part, TerminateIfAll):
        return all(is_out_of_budget(inner, n_gen) for inner in part.criteria)
    if isinstance(part, MaximumFunctionCallTermination | TimeBasedTermination):
        return bool(part.has_terminated() and not part.force_termination)
    return n_gen >= (last_n_gen(part) or math.inf)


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
