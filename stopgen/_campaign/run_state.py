"""Keeps one run's record up to date as it reports."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from msgspec import structs

from stopgen import _checks
from stopgen._campaign.changes import INFERRED
from stopgen._campaign.referee import Referee
from stopgen._curves.curve import Direction, cut_at
from stopgen._curves.recorder import Recorder, marks
from stopgen._errors import RunFinishedError, warn
from stopgen._passwords import without_passwords
from stopgen._persistence.entries import RunEntry
from stopgen._persistence.journal import Journal
from stopgen._persistence.settings import Settings
from stopgen._runs.breaks import Rerun
from stopgen._runs.copies import path_text
from stopgen._runs.record import (
    FINAL,
    Metric,
    Outcome,
    RunRecord,
    at_its_end,
    checked_metrics,
    with_success,
)
from stopgen._runs.solution import solution_text
from stopgen._units import Unit, milliseconds

# A run publishes its progress after a tenth of its age, but within these limits.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.5, 60.0

# So many steps of the latest runs' best, all one way, show the direction.
_FEWEST_STEPS, _RUNS_TO_TELL = 8, 32

_ASK_FOR_BEST = "pass the best fitness so far, as in run.report(generation, solved, best=...)"
ASK_FOR_DIRECTION = 'say which fitness is better, with Campaign(direction="min") or "max"'


class RunState:
    """The state behind a `Run`, to which a `Tracker` reports too.

    Attributes:
        entry: As the run started, as last written while it runs on, or as it `ended`.
        success: The record at the first success, if the run went on after it.
        generation: The last one reported, or -1, as a resumed run may go back to its checkpoint.
        position: The same in the campaign's unit, and never past the horizon.
        direction: This run's own, for its curve, where the campaign has declared none.
        deadline: The `time.monotonic()` from which a report ends the run, which `is_out_of_time`.
        test: Gives more metrics, from the record of the run as it ends.
    """

    def __init__(
        self, journal: Journal, entry: RunEntry, referee: Referee, settings: Settings
    ) -> None:
        record = at_its_end(entry.record)
        self.success = entry.record if entry.record.solved else None
        if self.success is not None:
            referee.let_run_on()
        self.entry, self.generation, self.position, self.ended = entry, -1, -1, False
        self.unit = settings.unit
        self._counts_generations = self.unit is Unit.GENERATIONS
        self.direction: Direction | None = None
        self.deadline, self.is_out_of_time = math.inf, False
        self.test: Callable[[RunRecord], Mapping[str, object]] | None = None
        self._journal, self._referee, self._settings = journal, referee, settings
        self._recorder: Recorder | None = None
        self._rerun: Rerun | None = None
        self._horizon = settings.criterion.horizon
        self._marks = frozenset(marks(self._horizon))
        self._earlier_curve, self._earlier_stop = record.curve, record.proposed_stop
        self._longest_pause = min(_LONGEST_PAUSE, settings.lost_after / 4)
        self._evaluations, self._best = record.evaluations, record.best
        self._solution: str | None = record.solution or None
        self._wants_solution, self._has_warned = self._solution is None, False
        # A validation score may get worse, and so may the fitness that comes with a solution.
        self._keeps_best_so_far = not settings.goal.needs_target or bool(self._solution)
        self._metrics: Mapping[str, Metric] = {}
        self._earlier_metrics, self._earlier_seconds = record.metrics, record.seconds or 0.0
        self._own_seconds: float | None = None
        self._began = self._reported_at = time.monotonic()
        self._updated = record.updated  # by the wall clock, which other machines can compare
        self._publish_at = self._began + min(_SHORTEST_PAUSE, self._longest_pause)
        self._recorded = False

    @property
    def record(self) -> RunRecord:
        return self.entry.record if self.ended else self._current(Outcome.RUNNING)

    def report(
        self,
        generation: int,
        solved: bool,
        evaluations: int | None,
        best: float | None,
        median: float | None,
        metrics: Mapping[str, object] | None,
        seconds: float | None,
        solution: object,
    ) -> bool:
        """Check a generation and take it in. True means that the run has ended, and is recorded."""
        if self.ended:
            raise RunFinishedError(
                f"run {self.record.id!r} has ended ({self.record.outcome}): stop when report() "
                "returns True, and call start_run() for the next run"
            )
        if (generation := _checks.generation("generation", generation)) < self.generation:
            raise ValueError(
                f"generation {generation} was reported after generation {self.generation}: "
                "count upwards, and call start_run() for each new run"
            )
        if solved is not False:  # here and below, a call would cost more than the test
            solved = _checks.flag("solved", solved)
        if evaluations is not None:
            evaluations = _checks.evaluations(evaluations)
        if type(best) is not float and best is not None:
            best = _checks.number("best", best)
        if type(median) is not float:
            median = math.nan if median is None else _checks.number("median", median)
        if metrics is not None:
            self.log(checked_metrics(metrics))
        if seconds is not None and not 0 <= (seconds := _checks.number("seconds", seconds)) < 1e9:
            raise ValueError(f"seconds must be from 0 to a billion, got {seconds!r}")

        now, position = time.monotonic(), generation
        if not self._counts_generations:
            position = self._position_at(generation, evaluations, seconds, now)
        if self._recorder is None:
            if self.generation < 0:
                if best is None and not solved:
                    self._refuse_if_curves_are_read(has_best=False)
                self._take_up_at(generation, position)
            if best is not None:
                self._begin_curve(has_fitness=best == best, solved=solved)
        self.generation, self.position, self._own_seconds = generation, position, seconds
        self._reported_at, self._updated = now, time.time()
        if evaluations is not None:
            self._evaluations = evaluations
        best, so_far = math.nan if best is None else best, math.nan
        if self._recorder is not None:
            if seconds is None:
                seconds = self._earlier_seconds + now - self._began
            so_far = self._recorder.add(position, best, median, (generation, evaluations, seconds))
        # What is found past the horizon does not count, or longer generations would look better.
        if position <= self._horizon or self._best is None:
            new_best = so_far if self._keeps_best_so_far and so_far == so_far else best
            if new_best != self._best and new_best == new_best:  # NaN differs from itself
                self._solution, self._wants_solution, self._best = None, True, new_best
            is_wanted = self._wants_solution or (solved and self.success is None)
            if is_wanted and solution is not None and self._best in (None, best):
                self.keep(solution)
        if solved and self._runs_on(position):
            solved = False
        if verdict := self._referee.verdict(generation, position, solved, so_far, median):
            self.position = verdict.position
            if self._counts_generations:
                self.generation = verdict.position
            self._end(verdict.outcome, verdict.note, verdict.solved_late)
            return True
        if now >= self.deadline:
            self.time_out()
            return True
        if now < self._publish_at:
            self._journal.moved.add(self)
        else:
            pause = min(max((now - self._began) / 10, _SHORTEST_PAUSE), self._longest_pause)
            self._publish_at = now + pause
            self._publish()
        return False

    def keep(self, solution: object) -> None:
        """Take this, or what it returns, for the solution that has the best fitness."""
        self._keeps_best_so_far = True
        self._wants_solution = self._best is None  # with nothing to rank them, the latest holds
        try:
            self._solution = solution_text(solution() if callable(solution) else solution)
        except Exception as error:  # a solution must not cost the user a run
            self._solution, is_news, self._has_warned = None, not self._has_warned, True
            if is_news:
                _only_warn(
                    f"a solution is not stored ({type(error).__name__}: {error}): pass numbers, "
                    "text or lists as solution=, or give the adapter a keep= that returns them"
                )

    def wants_median(self, generation: int) -> bool:
        """Whether a rule would see the median of this generation, or the curve might keep it."""
        return (
            not self._counts_generations
            or generation != self.generation + 1  # a run that skips may skip the next mark too
            or generation in self._marks
            or (generation >= self.entry.record.cap and self.success is None)
            or self._settings.rule is not None
        )

    def log(self, metrics: Mapping[str, Metric]) -> None:
        self._metrics = {**self._metrics, **metrics}
        if self.ended:
            self.entry = self._next_entry(replace(self.record, metrics=self._all_metrics()))
            self._journal.write(self.entry)

    def finish(self, outcome: Outcome, note: str = "") -> None:
        """End the run where it stands, unless it has ended already."""
        if not self.ended:
            if self._was_left_behind():
                self.entry = structs.replace(self.entry, attempt=None)
            self._reported_at, self._updated = time.monotonic(), time.time()
            self._end(outcome, note)
        elif not self._recorded:  # Ctrl-C came between the end and its record
            self._journal.write(self.entry)

    def time_out(self) -> None:
        """End the run as the clock censors it: it has neither failed nor reached a result."""
        self.is_out_of_time = True
        self.finish(Outcome.INTERRUPTED, "the time was up")

    def leave(self, error: BaseException | None) -> None:
        """End the run as the user's code left it: by this exception, or by giving up."""
        if error is None or isinstance(error, GeneratorExit):
            self.finish(Outcome.GAVE_UP)
        elif isinstance(error, Exception):
            self.finish(
                Outcome.CRASHED, without_passwords(f"{type(error).__name__}: {error}")[:500]
            )
        else:
            self.finish(Outcome.INTERRUPTED, type(error).__name__)

    def add_seconds(self, seconds: float) -> None:
        """Count work that had to be done before the run could start."""
        self._began -= seconds

    def starts_afresh(self, first_generation: int) -> bool:
        """Whether a resumed run goes back to its beginning, which some loops number 1."""
        reached = at_its_end(self.entry.record).generation or 0
        return first_generation == 0 or first_generation == 1 < reached

    def progress(self) -> RunEntry:
        first = self.entry  # read once: another thread may end the run meanwhile
        if self.ended:
            return first
        return structs.replace(first, record=self._current(Outcome.RUNNING))

    def _position_at(
        self, generation: int, evaluations: int | None, seconds: float | None, now: float
    ) -> int:
        if self.unit is Unit.MILLISECONDS:
            if seconds is None:
                is_afresh = self.generation < 0 and self.starts_afresh(generation)
                seconds = (0.0 if is_afresh else self._earlier_seconds) + now - self._began
            position = int(milliseconds(seconds))
        elif (position := evaluations) is None:  # type: ignore[assignment]
            raise ValueError(
                "this campaign counts evaluations: pass the total so far, as in "
                "run.report(generation, solved, evaluations=...)"
            )
        if position < self.position:
            raise ValueError(
                f"{self.unit.at(position)} came after {self.unit.at(self.position)}: report the "
                "run's total so far, not that of one generation"
            )
        return position

    def _runs_on(self, position: int) -> bool:
        """Whether the run goes on after this success. The first is saved at once."""
        if self.success is None:
            if self._settings.stop_at_success or position > self._horizon:
                return False
            self.success = self._current(Outcome.SOLVED)
            self._referee.let_run_on()
            if self._recorder is not None:
                self._recorder.keep(position)
            self._publish_at = -math.inf
        return True

    def _publish(self) -> None:
        if self.success is None:
            self._journal.write(self.progress())
        else:  # its time stays that of the success, so only its revision shows that it is news
            self.entry = structs.replace(self._next_entry(self.record), rule=None)
            self._journal.write(self.entry)

    def _take_up_at(self, generation: int, position: int) -> None:
        """At the first report, keep only what an earlier attempt did before this generation."""
        self._rerun = Rerun.of(self.entry.record, position)
        if self.starts_afresh(generation):
            self._evaluations = self._best = self._solution = self._earlier_curve = None
            self._wants_solution = True
            self._earlier_metrics, self._earlier_seconds = {}, 0.0
        if self._earlier_curve is not None:
            self._earlier_curve = cut_at(self._earlier_curve, position - 1)
        if self._earlier_curve is None or (self._earlier_stop or 0) >= position:
            self._earlier_stop = None

    def _begin_curve(self, has_fitness: bool, solved: bool) -> None:
        direction = self._direction()
        if direction is None and not has_fitness:
            return  # an adapter may learn the direction only from the first fitness
        if direction is None and not solved:
            self._refuse_if_curves_are_read(has_best=True)
        recorder = Recorder(self._horizon, direction, str(self.unit.public))
        if self.success is not None:
            recorder.keep(self.success.position or 0)
        if self._earlier_curve is not None:
            recorder.extend(self._earlier_curve)
        if direction is not None:
            self._referee.begin(direction, recorder.curve(), self._earlier_stop)
        if self.success is not None:
            self._referee.let_run_on()
        self._recorder = recorder

    def _refuse_if_curves_are_read(self, has_best: bool) -> None:
        if not self._settings.goal.needs_fitness:
            return
        missing = [] if has_best else [_ASK_FOR_BEST]
        if self._direction() is None and self._journal.was_read:  # else the store may yet tell
            missing.append(ASK_FOR_DIRECTION)
        if missing:
            raise ValueError(f"this campaign stops runs by their fitness: {', and '.join(missing)}")

    def _direction(self) -> Direction | None:
        return self._journal.ledger.declared("direction") or self.direction

    def _infer_direction(self) -> None:
        """A best so far moves only the better way, so a search need not be told which that is."""
        with self._journal.locked():
            curves = (entry.record.curve for entry in self._journal.ledger.runs.last(_RUNS_TO_TELL))
            steps = [step for curve in curves if curve for step in pairwise(curve.best.tolist())]
            falls, rises = sum(a > b for a, b in steps), sum(a < b for a, b in steps)
            if falls + rises >= _FEWEST_STEPS and not (falls and rises):
                self._journal.declare(INFERRED, True)
                self._journal.declare("direction", "min" if falls else "max")
        if falls and rises:
            warn(f"runs are restarted at caps, as their best goes up and down: {ASK_FOR_DIRECTION}")

    def _end(self, outcome: Outcome, note: str, solved_late: bool = False) -> None:
        """Test the solution, and record the run whatever comes of that."""
        test, self.test = self.test, None
        try:
            if test is not None and self.generation >= 0:
                if not isinstance(metrics := test(self._current(outcome, note)), Mapping):
                    raise TypeError(f"test= must return a dict of metrics, got {metrics!r}")
                self._metrics = {**self._metrics, **checked_metrics(metrics)}
                earlier = self._earlier_metrics.items()  # now a NaN, they must not show through
                self._earlier_metrics = {k: v for k, v in earlier if k not in metrics}
        except Exception as error:
            if outcome not in (Outcome.CRASHED, Outcome.INTERRUPTED) or self.is_out_of_time:
                raise
            _only_warn(f"test= failed too, as the run broke off: {error!r}")
        finally:
            self._record_end(outcome, note, solved_late)

    def _record_end(self, outcome: Outcome, note: str, solved_late: bool) -> None:
        record = self._current(outcome, note)
        entry = self._next_entry(replace(record, solved_late=True) if solved_late else record)
        if entry.record.outcome in FINAL and entry.rule is not None:
            entry = structs.replace(entry, rule=None)
        if entry.record.outcome is Outcome.BUDGET and self._later_attempt(sync=True):
            entry = structs.replace(entry, is_first=True)  # or that one's success would count
        entry.path = path_text(record, self._horizon)
        self.ended, self.entry = True, entry
        self._journal.write(entry)
        self._recorded = True
        lacks_direction = record.curve and self._direction() is None and self._journal.was_read
        if lacks_direction and self._settings.goal.is_search:
            self._infer_direction()
        is_at_its_cap = self.position == entry.record.cap
        if entry.record.last_outcome is Outcome.GAVE_UP and is_at_its_cap:
            warn(
                f"run {entry.record.id!r} was to go on after its success, but its loop ended at "
                "its cap: loop up to campaign.horizon, and stop when report() returns True"
            )

    def _later_attempt(self, sync: bool = False) -> RunEntry | None:
        """The entry of an attempt at this run that began while this one was in flight."""
        if self.entry.attempt is None:
            return None
        with self._journal.locked():
            if sync:
                self._journal.sync(self._settings)
            known: RunEntry | None = self._journal.ledger.runs.get(self.entry.record.id)
        return known if known and (known.attempt or 0.0) > self.entry.attempt else None

    def _was_left_behind(self) -> bool:
        """Whether the caller dropped this attempt for a later one, and only now closes it."""
        if (later := self._later_attempt()) is None:
            return False
        is_own = (later.worker, later.origin) == (self.entry.worker, self.entry.origin)
        return is_own and (later.attempt or 0.0) >= self._updated

    def _current(self, outcome: Outcome, note: str = "") -> RunRecord:
        success, known = self.success, self.entry.record
        if success is None:
            return self._at_last_report(outcome, note)
        if self.position < (success.position or 0):  # resumed, and not back there yet
            return replace(known, last_outcome=outcome, note=note)
        return with_success(self._at_last_report(outcome, note), success)

    def _at_last_report(self, outcome: Outcome, note: str) -> RunRecord:
        first, elapsed = self.entry.record, self._reported_at - self._began
        recorder = self._recorder
        curve = self._earlier_curve if recorder is None else recorder.curve()
        if (seconds := self._own_seconds) is None:
            seconds = self._earlier_seconds + elapsed
        if self._rerun is not None:
            abandoned = self._rerun.abandoned(curve, solved=outcome is Outcome.SOLVED)
            first = replace(first, abandoned=abandoned)
        if not self._counts_generations:  # a budget's position is known only once it is reached
            first = replace(first, budget=self.position if outcome is Outcome.BUDGET else None)
        return replace(
            first,
            outcome=outcome,
            generation=self.generation if self.generation >= 0 else first.generation,
            position=self.position if self.generation >= 0 else first.position,
            evaluations=self._evaluations,
            seconds=seconds,
            best=self._best,
            solution=self._solution,
            metrics=self._all_metrics(),
            note=note,
            updated=self._updated,
            proposed_stop=self._earlier_stop if recorder is None else self._referee.proposed_stop,
            curve=curve if curve is None else cut_at(curve, self._horizon),
        )

    def _all_metrics(self) -> Mapping[str, Metric]:
        return {**self._earlier_metrics, **self._metrics}

    def _next_entry(self, record: RunRecord) -> RunEntry:
        heard = time.time() if self.entry.call and self.success else None
        return structs.replace(
            self.entry, record=record, revision=self.entry.revision + 1, heard=heard
        )


def _only_warn(message: str) -> None:
    with suppress(Warning):  # raised only where warnings are errors, and it has been logged
        warn(message)
