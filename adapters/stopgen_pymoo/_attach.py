"""The three ways in: `attach` for `minimize`, and a callback and a termination for any loop."""

import math
import time
from collections.abc import Callable
from copy import deepcopy
from typing import Any

from pymoo.algorithms.moo.rvea import RVEA
from pymoo.core.callback import Callback
from pymoo.optimize import minimize as stock_minimize  # the user may replace pymoo's own
from pymoo.termination.max_gen import MaximumGenerationTermination

from stopgen import Adapter, Campaign
from stopgen_pymoo._display import ReportingDisplay
from stopgen_pymoo._judge import PymooAdapter


@Adapter.with_options
def attach(
    minimize: Callable[..., Any],
    campaign: Campaign,
    *,
    indicator: Any = None,
    **options: Any,
) -> "AttachedMinimize":
    """Make each call of `minimize` a run of the campaign, which stops at success or at its cap.

    Your termination stays in force. If you give none, so does the algorithm's default one.

    Args:
        minimize: `pymoo.optimize.minimize`.
        campaign, options: As for `stopgen.Adapter`.
        target: The value that a feasible solution must get down to, one for each objective.
        solved: In place of a target, a function of the algorithm that says whether it succeeded.
        indicator: An HV, IGD, IGDPlus, GD or GDPlus object, whose value then stands for the
            fitness.

    Returns:
        A function with the arguments and result of `minimize`. It also takes `run_id` and
        `offset`, and has the `run` and the `winner` of its latest call.
    """
    if minimize is not stock_minimize and not isinstance(minimize, AttachedMinimize):
        raise TypeError(
            f"attach takes pymoo.optimize.minimize, not {minimize!r}: for a loop of your own, use "
            "StopgenCallback or StopgenTermination"
        )
    return AttachedMinimize(campaign, indicator, **options)


class AttachedMinimize(PymooAdapter):
    """`minimize`, whose calls are runs of a campaign."""

    def __call__(
        self,
        problem: Any,
        algorithm: Any,
        termination: Any = None,
        copy_algorithm: bool = True,
        copy_termination: bool = True,
        *,
        run_id: str | int | None = None,
        offset: int = Adapter.NO_OFFSET,
        **kwargs: Any,
    ) -> Any:
        """Minimise. An algorithm from a checkpoint resumes its run without being told."""
        offset = self.track(run_id, offset).offset  # refuses a bad one before any work
        # Setting up settles the budget, and lets pymoo refuse bad arguments before a run starts.
        algorithm = deepcopy(algorithm) if copy_algorithm else algorithm
        if algorithm.problem is None:
            if termination is not None:
                kwargs["termination"] = deepcopy(termination) if copy_termination else termination
            algorithm.setup(problem, **kwargs)
        display = ReportingDisplay.install(algorithm, self, run_id, offset)
        with display.start(algorithm):
            try:
                result = stock_minimize(problem, algorithm, copy_algorithm=False)
            finally:
                display.evaluations.release(algorithm)
            display.close()
        return result

    def __repr__(self) -> str:
        return f"<minimize attached to {self.campaign!r}>"


_ALMOST_OVER = 0.999999  # at 1 pymoo would end the run, and only the campaign knows when it is over


class StopgenCallback(PymooAdapter, Callback):  # type: ignore[misc]
    """Makes each algorithm that it is given to a run of the campaign.

    Use it in a `with` block to record an exception as a crash, and leaving early as giving up.

    Args:
        campaign, options, indicator: As for `attach`.
        run_id: Names the run, or resumes an unfinished one.
        offset: The run's generation at the algorithm's first, if a new algorithm carries it on.
        callback: Your own callback, since pymoo takes only one.
    """

    @Adapter.with_options
    def __init__(
        self,
        campaign: Campaign,
        *,
        indicator: Any = None,
        run_id: str | int | None = None,
        offset: int = Adapter.NO_OFFSET,
        callback: Callable[[Any], object] | None = None,
        **options: Any,
    ) -> None:
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be a Callback or a function, got {callback!r}")
        PymooAdapter.__init__(self, campaign, indicator, **options)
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

    @Adapter.with_options
    def __init__(
        self,
        campaign: Campaign,
        *,
        indicator: Any = None,
        run_id: str | int | None = None,
        offset: int = Adapter.NO_OFFSET,
        **options: Any,
    ) -> None:
        PymooAdapter.__init__(self, campaign, indicator, **options)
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
