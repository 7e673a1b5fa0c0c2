"""Runs pymoo's `minimize` under a campaign."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from numpy.typing import ArrayLike
from pymoo.optimize import minimize as stock_minimize  # the user may replace pymoo's own

from stopgen import Adapter, Campaign
from stopgen_pymoo._adapter import PymooAdapter
from stopgen_pymoo._display import ReportingDisplay


def attach(
    minimize: Callable[..., Any],
    campaign: Campaign,
    *,
    target: ArrayLike | Callable[[Any], object] | None = None,
    tolerance: ArrayLike = 0,
    solved: Callable[[Any], object] | None = None,
    score: Callable[[Any], float] | None = None,
    indicator: Any = None,
) -> "AttachedMinimize":
    """Make each call of `minimize` a run of the campaign, which stops at success or at its cap.

    Your termination stays in force. If you give none, so does the algorithm's default one.

    Args:
        minimize: `pymoo.optimize.minimize`.
        campaign: Gives the caps and keeps the records.
        target: The value that a feasible solution must get down to, one for each objective.
        tolerance: How far short of the target is still a success.
        solved: In place of a target, a function of the algorithm that says whether it succeeded.
        score: Without a target, a function that gives a solution's validation score.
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
    return AttachedMinimize(campaign, target, tolerance, solved, score, indicator)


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
