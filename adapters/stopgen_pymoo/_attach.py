"""Runs pymoo's `minimize` under a campaign."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from pymoo import optimize

from stopgen import Campaign
from stopgen._adapting import Adapter, Numbers, Predicate, Target, checked_offset
from stopgen._campaign.campaign import RunId
from stopgen_pymoo._judge import Judge
from stopgen_pymoo._watch import Brief, Watch


def attach(
    minimize: Callable[..., Any],
    campaign: Campaign,
    *,
    target: Numbers | Predicate | None = None,
    tolerance: Numbers = 0,
    solved: Predicate | None = None,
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
        indicator: An HV, IGD, IGDPlus, GD or GDPlus object. The target then applies to its value.

    Returns:
        A function with the arguments and result of `minimize`. It also takes `run_id` and
        `offset`, and has the `run` and the `winner` of its latest call.
    """
    if minimize is not optimize.minimize:
        raise TypeError(
            f"attach takes pymoo.optimize.minimize, not {minimize!r}: for a loop of your own, use "
            "StopgenCallback or StopgenTermination"
        )
    return AttachedMinimize(campaign, Judge(Target(target, tolerance, solved), indicator))


class AttachedMinimize(Adapter):
    """`minimize`, whose calls are runs of a campaign."""

    def __init__(self, campaign: Campaign, judge: Judge) -> None:
        super().__init__(campaign)
        self._judge = judge

    def __call__(
        self,
        problem: Any,
        algorithm: Any,
        termination: Any = None,
        copy_algorithm: bool = True,
        copy_termination: bool = True,
        *,
        run_id: RunId | None = None,
        offset: int = 0,
        **kwargs: Any,
    ) -> Any:
        """Minimise. An algorithm from a checkpoint resumes its run without being told."""
        self._latest.reset()
        offset = checked_offset(offset, run_id)
        # Setting up settles the budget, and lets pymoo refuse bad arguments before a run starts.
        algorithm = deepcopy(algorithm) if copy_algorithm else algorithm
        if algorithm.problem is None:
            if termination is not None:
                kwargs["termination"] = deepcopy(termination) if copy_termination else termination
            algorithm.setup(problem, **kwargs)
        watch = Watch.of(
            algorithm, Brief(self._campaign, self._judge, self._latest, run_id, offset)
        )
        with watch.start(algorithm):
            result = optimize.minimize(problem, algorithm, copy_algorithm=False)
            watch.close()
        return result

    def __repr__(self) -> str:
        return f"<minimize attached to {self._campaign!r}>"
