"""A callback and a termination, for `minimize` and for ask/tell loops."""

from collections.abc import Callable
from types import TracebackType
from typing import Any, TypeVar

from pymoo.core.callback import Callback
from pymoo.termination.max_gen import MaximumGenerationTermination

from stopgen import Campaign
from stopgen._adapting import Adapter, Numbers, Predicate, Target, checked_offset
from stopgen._campaign.campaign import RunId
from stopgen_pymoo._judge import Judge
from stopgen_pymoo._watch import Brief, Watch

_Self = TypeVar("_Self", bound="_Hook")


class _Hook(Adapter):
    """pymoo tells a hook of no exception and no `break`. A `with` block around the loop does."""

    def __init__(self, campaign: Campaign, judge: Judge, run_id: RunId | None, offset: int) -> None:
        Adapter.__init__(self, campaign)
        self._brief = Brief(campaign, judge, self._latest, run_id, checked_offset(offset, run_id))

    def __enter__(self: _Self) -> _Self:
        self._latest.reset()
        self._latest.in_block = {}
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        runs, self._latest.in_block = self._latest.in_block, None
        for run in runs or ():
            run.__exit__(kind, error, traceback)


class StopgenCallback(_Hook, Callback):  # type: ignore[misc]
    """Makes each algorithm that it is given to a run of the campaign.

    Use it in a `with` block to record an exception as a crash, and leaving early as giving up.

    Args:
        campaign, target, tolerance, solved, indicator: As for `attach`.
        run_id: Names the run, or resumes an unfinished one.
        offset: The run's generation at the algorithm's first, if a new algorithm carries it on.
        callback: Your own callback, since pymoo takes only one.
    """

    def __init__(
        self,
        campaign: Campaign,
        *,
        target: Numbers | Predicate | None = None,
        tolerance: Numbers = 0,
        solved: Predicate | None = None,
        indicator: Any = None,
        run_id: RunId | None = None,
        offset: int = 0,
        callback: Callable[[Any], object] | None = None,
    ) -> None:
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be a Callback or a function, got {callback!r}")
        judge = Judge(Target(target, tolerance, solved), indicator)
        _Hook.__init__(self, campaign, judge, run_id, offset)
        Callback.__init__(self)
        self.callback = callback

    def update(self, algorithm: Any) -> None:  # not `notify`, which a CallbackCollection skips
        is_new = not isinstance(algorithm.display, Watch)
        watch = Watch.of(algorithm, self._brief)
        if is_new:  # the display's turn in this generation has passed
            watch.observe(algorithm)
        if self.callback is not None:
            self.callback(algorithm)


class StopgenTermination(_Hook, MaximumGenerationTermination):  # type: ignore[misc]
    """Ends a run at success, at its cap or at the horizon.

    To the algorithm it is `("n_gen", horizon + 1)`. The arguments, and the use in a `with` block,
    are as for `StopgenCallback`. Add rules of your own with pymoo's `TerminationCollection`.
    """

    def __init__(
        self,
        campaign: Campaign,
        *,
        target: Numbers | Predicate | None = None,
        tolerance: Numbers = 0,
        solved: Predicate | None = None,
        indicator: Any = None,
        run_id: RunId | None = None,
        offset: int = 0,
    ) -> None:
        judge = Judge(Target(target, tolerance, solved), indicator)
        _Hook.__init__(self, campaign, judge, run_id, offset)
        n_gen = max(campaign.horizon + 1 - self._brief.offset, 1)
        MaximumGenerationTermination.__init__(self, n_gen)

    def update(self, algorithm: Any) -> float:
        Watch.of(algorithm, self._brief)
        return float(super().update(algorithm))
