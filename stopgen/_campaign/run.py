"""The handle through which one run reports."""

import math
import time
from collections.abc import Mapping
from dataclasses import replace
from types import TracebackType
from typing import Literal, NoReturn, Protocol

from stopgen import _checks
from stopgen._campaign.entries import RunEntry
from stopgen._campaign.record import Metric, Outcome, RunRecord, checked_metrics
from stopgen._errors import RunFinishedError

EarlyEnd = Literal["gave_up", "budget", "interrupted", "crashed"]
_EARLY_ENDS: tuple[EarlyEnd, ...] = ("gave_up", "budget", "interrupted", "crashed")

# A run publishes its progress after a tenth of its age, but within these limits.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.5, 60.0


class Recorder(Protocol):
    """What a run needs of its campaign."""

    moved: set["Run"]

    def write(self, entry: RunEntry) -> None: ...


class Run:
    """One run of a campaign. `Campaign.start_run` makes it.

    As a context manager it also records how the run ended if `report` never returned True: leaving
    the block is giving up, an exception is a crash, and Ctrl-C is an interruption.
    """

    def __init__(
        self, recorder: Recorder, entry: RunEntry, horizon: int, lost_after: float
    ) -> None:
        record = entry.record
        self._recorder, self._entry, self._horizon = recorder, entry, horizon
        self._longest_pause = min(_LONGEST_PAUSE, lost_after / 4)
        self._last = record.cap if record.budget is None else min(record.cap, record.budget)
        self._generation = -1  # a resumed run may go back to its checkpoint
        self._evaluations, self._best = record.evaluations, record.best
        self._metrics: Mapping[str, Metric] = {}
        self._earlier_metrics, self._earlier_seconds = record.metrics, record.seconds or 0.0
        self._began = self._reported_at = time.monotonic()
        self._updated = record.updated  # by the wall clock, which other machines can compare
        self._publish_at = self._began + min(_SHORTEST_PAUSE, self._longest_pause)
        self._ended = self._recorded = False

    @property
    def id(self) -> str:
        return self._entry.record.id

    @property
    def cap(self) -> int:
        """The last generation that this run may evaluate. It is the horizon if uncapped."""
        return self._entry.record.cap

    @property
    def reason(self) -> str:
        """Why the run got its cap."""
        return self._entry.record.reason

    @property
    def audit(self) -> bool:
        """Whether the run goes past the campaign's cap, to check it."""
        return self._entry.record.audit

    @property
    def ended(self) -> bool:
        return self._ended

    @property
    def record(self) -> RunRecord:
        """The run as it stands."""
        return self._entry.record if self._ended else self._current(Outcome.RUNNING)

    def report(
        self,
        generation: int,
        solved: bool = False,
        *,
        evaluations: int | None = None,
        best: float | None = None,
        metrics: Mapping[str, object] | None = None,
    ) -> bool:
        """Say that a generation has been evaluated. True means stop: the run is then recorded.

        Args:
            generation: 0 is the initial population. Generations may be skipped.
            solved: Whether the target was first met at exactly this generation.
            evaluations: Fitness evaluations so far, in all.
            best: The best fitness so far.
            metrics: Your own numbers and text, as for `log`.
        """
        if self._ended:
            raise RunFinishedError(
                f"run {self.id!r} has ended ({self.record.outcome}): stop when report() returns "
                "True, and call start_run() for the next run"
            )
        generation = _checks.generation("generation", generation)
        if generation < self._generation:
            raise ValueError(
                f"generation {generation} was reported after generation {self._generation}: count "
                "upwards, and call start_run() for each new run"
            )
        solved = _checks.flag("solved", solved)
        evaluations = None if evaluations is None else _checks.whole("evaluations", evaluations)
        best = None if best is None else _checks.number("best", best)
        if metrics is not None:
            self._metrics = {**self._metrics, **checked_metrics(metrics)}
        if self._generation < 0 and self._starts_afresh(generation):
            self._evaluations = self._best = None
            self._earlier_metrics, self._earlier_seconds = {}, 0.0
        self._generation = generation
        if evaluations is not None:
            self._evaluations = evaluations
        if best is not None and not math.isnan(best):
            self._best = best
        self._reported_at = now = time.monotonic()
        self._updated = time.time()

        if solved or generation >= self._last:
            self._stop(generation, solved)
            return True
        if now < self._publish_at:
            self._recorder.moved.add(self)
        else:
            pause = min(max((now - self._began) / 10, _SHORTEST_PAUSE), self._longest_pause)
            self._publish_at = now + pause
            self._recorder.write(self._progress())
        return False

    def log(self, **metrics: object) -> None:
        """Keep your own numbers or text with the run, during or after it. The last value stays."""
        self._metrics = {**self._metrics, **checked_metrics(metrics)}
        if self._ended:
            self._entry = self._next_entry(replace(self.record, metrics=self._all_metrics()))
            self._recorder.write(self._entry)

    def finish(self, outcome: EarlyEnd = "gave_up", note: str = "") -> None:
        """End the run at its last reported generation, unless it has ended already.

        "gave_up" is for your own stopping rule, and counts as a failure all the way to the cap.
        "budget", "interrupted" and "crashed" are for outside causes, and censor the run.
        """
        checked = Outcome(_checks.choice("outcome", outcome, _EARLY_ENDS))
        if not self._ended:
            self._reported_at, self._updated = time.monotonic(), time.time()
            self._end(checked, str(note))
        elif not self._recorded:  # Ctrl-C came between the end and its record
            self._recorder.write(self._entry)

    def __enter__(self) -> "Run":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error is None or isinstance(error, GeneratorExit):
            self.finish("gave_up")
        elif isinstance(error, Exception):
            self.finish("crashed", f"{type(error).__name__}: {error}"[:500])
        else:
            self.finish("interrupted", type(error).__name__)

    def __repr__(self) -> str:
        record = self.record
        return (
            f"<Run {self.id!r}: {record.outcome} at generation {record.generation}, cap {self.cap}>"
        )

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Run cannot be copied: keep run.id, and resume it with start_run(run_id)")

    def _starts_afresh(self, first_generation: int) -> bool:
        """Whether a resumed run goes back to its beginning, which some loops number 1."""
        return first_generation == 0 or first_generation == 1 < (self._entry.record.generation or 0)

    def _all_metrics(self) -> Mapping[str, Metric]:
        return {**self._earlier_metrics, **self._metrics}

    def _reopen(self) -> None:
        """Take back an end at the budget, as the run was meant to go on after it."""
        if self._ended and self.record.outcome is Outcome.BUDGET:
            self._ended = self._recorded = False

    def _stop(self, generation: int, solved: bool) -> None:
        if generation > self._horizon:
            self._generation = self._horizon
            late = f"solved at generation {generation}, past the horizon" if solved else ""
            self._end(Outcome.HORIZON, late)
        elif solved:
            self._end(Outcome.SOLVED)
        elif generation == self._horizon:
            self._end(Outcome.HORIZON)
        else:
            self._end(Outcome.CAPPED if generation >= self.cap else Outcome.BUDGET)

    def _end(self, outcome: Outcome, note: str = "") -> None:
        entry = self._next_entry(self._current(outcome, note))
        self._ended, self._entry = True, entry
        self._recorder.write(entry)
        self._recorded = True

    def _progress(self) -> RunEntry:
        first = self._entry  # read once: another thread may end the run meanwhile
        return first if self._ended else replace(first, record=self._current(Outcome.RUNNING))

    def _current(self, outcome: Outcome, note: str = "") -> RunRecord:
        first, elapsed = self._entry.record, self._reported_at - self._began
        return replace(
            first,
            outcome=outcome,
            generation=self._generation if self._generation >= 0 else first.generation,
            evaluations=self._evaluations,
            seconds=self._earlier_seconds + elapsed,
            best=self._best,
            metrics=self._all_metrics(),
            note=note,
            updated=self._updated,
        )

    def _next_entry(self, record: RunRecord) -> RunEntry:
        return replace(self._entry, record=record, revision=self._entry.revision + 1)
