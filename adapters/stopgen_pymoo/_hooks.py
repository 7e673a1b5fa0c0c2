"""A callback and a termination, for `minimize` and for ask/tell loops."""

import math
import time
from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike
from pymoo.algorithms.moo.rvea import RVEA
from pymoo.core.callback import Callback
from pymoo.termination.max_gen import MaximumGenerationTermination

from stopgen import Adapter, Campaign
from stopgen_pymoo._adapter import PymooAdapter
from stopgen_pymoo._display import ReportingDisplay

_ALMOST_OVER = 0.999999  # at 1 pymoo would end the run, and only the campaign knows when it is over


class StopgenCallback(PymooAdapter, Callback):  # type: ignore[misc]
    """Makes each algorithm that it is given to a run of the campaign.

    Use it in a `with` block to record an exception as a crash, and leaving early as giving up.

    Args:
        campaign, target, tolerance, solved, score, indicator: As for `attach`.
        run_id: Names the run, or resumes an unfinished one.
        offset: The run's generation at the algorithm's first, if a new algorithm carries it on.
        callback: Your own callback, since pymoo takes only one.
    """

    def __init__(
        self,
        campaign: Campaign,
        *,
        target: ArrayLike | Callable[[Any], object] | None = None,
        tolerance: ArrayLike = 0,
        solved: Callable[[Any], object] | None = None,
        score: Callable[[Any], float] | None = None,
        indicator: Any = None,
        run_id: str | int | None = None,
        offset: int = Adapter.NO_OFFSET,
        callback: Callable[[Any], object] | None = None,
    ) -> None:
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be a Callback or a function, got {callback!r}")
        PymooAdapter.__init__(self, campaign, target, tolerance, solved, score, indicator)
        self._run_id, self._offset = run_id, self.track(run_id, offset).offset
        Callback.__init__(self)
        self.callback = callback

    def update(self, algorithm: Any) -> None:  # not `notify`, which a CallbackCollection skips
        is_new = not isinstance(algorithm.display, ReportingDisplay)
        display = ReportingDisplay.ensure(algorithm, self, self._run_id, self._offset)
        if is_new:  # the display's turn in this generation has passed
            display.observe(algorithm)
        if self.callback is not None:
            self.callback(algorithm)


class StopgenTermination(PymooAdapter, MaximumGenerationTermination):  # type: ignore[misc]
    """Ends a run at success, at its cap or at the horizon.

    To the algorithm it is `("n_gen", horizon + 1)`, or a limit on evaluations or time if the
    campaign counts those. The arguments, and the use in a `with` block, are as for
    `StopgenCallback`. Add rules of your own with pymoo's `TerminationCollection`.
    """

    def __init__(
        self,
        campaign: Campaign,
        *,
        target: ArrayLike | Callable[[Any], object] | None = None,
        tolerance: ArrayLike = 0,
        solved: Callable[[Any], object] | None = None,
        score: Callable[[Any], float] | None = None,
        indicator: Any = None,
        run_id: str | int | None = None,
        offset: int = Adapter.NO_OFFSET,
    ) -> None:
        PymooAdapter.__init__(self, campaign, target, tolerance, solved, score, indicator)
        self._run_id, self._offset = run_id, self.track(run_id, offset).offset
        in_generations = campaign.unit == "generations"
        n_gen = max(campaign.horizon + 1 - self._offset, 1) if in_generations else math.inf
        MaximumGenerationTermination.__init__(self, n_gen)

    def update(self, algorithm: Any) -> float:
        """Take in a generation, and return the progress from 0 to 1. pymoo calls this."""
        if self.n_max_gen == math.inf and isinstance(algorithm, RVEA):
            raise ValueError(
                f"RVEA must know its generations, and this campaign counts {self.campaign.unit}: "
                'use attach or StopgenCallback, with a termination such as ("n_gen", 500)'
            )
        ReportingDisplay.ensure(algorithm, self, self._run_id, self._offset)
        return float(super().update(algorithm))

    def _update(self, algorithm: Any) -> float:
        """The progress, which the progress bar and some algorithms read."""
        if self.n_max_gen != math.inf:
            return float(super()._update(algorithm))
        if self.campaign.unit == "evaluations":
            spent = algorithm.display.evaluations.total(algorithm)
        else:
            spent = time.time() - algorithm.start_time
        return float(min(spent / self.campaign.horizon, _ALMOST_OVER))
