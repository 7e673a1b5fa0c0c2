"""The handle through which one run reports."""

from collections.abc import Mapping
from types import TracebackType
from typing import Literal, NoReturn

from stopgen import _checks
from stopgen._campaign.run_state import RunState
from stopgen._runs.record import Outcome, RunRecord, as_reported, checked_metrics

EarlyEnd = Literal["gave_up", "budget", "interrupted", "crashed"]
_EARLY_ENDS: tuple[EarlyEnd, ...] = ("gave_up", "budget", "interrupted", "crashed")


class Run:
    """One run of a campaign. `Campaign.start_run` makes it.

    As a context manager it also records how the run ended if `report` never returned True: leaving
    the block is giving up, an exception is a crash, and Ctrl-C is an interruption.
    """

    def __init__(self, state: RunState) -> None:
        self._state = state

    @property
    def id(self) -> str:
        return self._state.entry.record.id

    @property
    def cap(self) -> int:
        """The last generation that this run may evaluate. It is the horizon if uncapped.

        In a campaign of evaluations or seconds it is in that unit, and the run ends with the first
        generation that reaches it.
        Under `stop_at_success=False`, it holds only until the run's success.
        """
        cap: int = self._state.unit.shown(self._state.entry.record.cap)
        return cap

    @property
    def reason(self) -> str:
        """Why the run got its cap."""
        return self._state.entry.record.reason

    @property
    def audit(self) -> bool:
        """Whether the run goes past the campaign's cap, or past a stop, to check it."""
        return self._state.entry.record.audit

    @property
    def ended(self) -> bool:
        return self._state.ended

    @property
    def record(self) -> RunRecord:
        """The run as it stands."""
        return as_reported(self._state.record)

    def report(
        self,
        generation: int,
        solved: bool = False,
        *,
        evaluations: int | None = None,
        best: float | None = None,
        median: float | None = None,
        metrics: Mapping[str, object] | None = None,
        seconds: float | None = None,
        solution: object = None,
    ) -> bool:
        """Say that a generation has been evaluated. Returns True to stop: the run is recorded.

        Args:
            generation: 0 is the initial population. Generations may be skipped.
            solved: Whether the target was first met at exactly this generation. Under
                `stop_at_success=False`, later successes are passed over.
            evaluations: Fitness evaluations so far, in all. A campaign of evaluations needs it.
            best: The best fitness so far, or NaN if there is none yet. It makes the run's curve.
            median: The population's median fitness, which helps to tell that a run is stuck.
            metrics: Your own numbers and text, as for `log`.
            seconds: The run's time so far by a clock of your own, such as CPU time. Give it in
                every report or in none. By default it is the wall-clock time since `start_run`.
            solution: The one that has `best`, as numbers, text, arrays, lists and dicts, or a
                function that returns it. It is looked at only when `best` has changed.
        """
        return self._state.report(
            generation, solved, evaluations, best, median, metrics, seconds, solution
        )

    def log(self, **metrics: object) -> None:
        """Keep your own numbers or text with the run, during or after it. The last value stays."""
        self._state.log(checked_metrics(metrics))

    def finish(self, outcome: EarlyEnd = "gave_up", note: str = "") -> None:
        """End the run at its last reported generation, unless it has ended already.

        "gave_up" is for your own stopping rule, and counts as a failure all the way to the cap.
        "budget", "interrupted" and "crashed" are for outside causes, and censor the run.
        """
        self._state.finish(Outcome(_checks.choice("outcome", outcome, _EARLY_ENDS)), str(note))

    def __enter__(self) -> "Run":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._state.leave(error)

    def __repr__(self) -> str:
        record = self.record
        return (
            f"<Run {self.id!r}: {record.outcome} at generation {record.generation}, cap {self.cap}>"
        )

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Run cannot be copied: keep run.id, and resume it with start_run(run_id)")


def state_of(run: Run) -> RunState:
    """The inside of a run."""
    return run._state  # noqa: SLF001  # the one way in, so that users see none of it
