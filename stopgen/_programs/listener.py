"""Listens to a started program: reports the generations that it prints, and says how it ended."""

import math
import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._campaign.run import Run, state_of
from stopgen._curves.curve import Direction
from stopgen._errors import CannotRunError, StopgenError, warn
from stopgen._kit.target import is_better
from stopgen._kit.tracker import Tracker
from stopgen._patterns import Generation, Patterns
from stopgen._programs.process import FollowedFile, Lines, Process
from stopgen._runs.record import FINISHED, Outcome, RunRecord, latest_outcome
from stopgen._text import printable

# How much may come before the first generation, in case the program never ends by itself.
_MOST_LINES, _MOST_BYTES = 100_000, 100_000_000
_SECONDS_BEFORE_A_HINT = 30
_LEAST_WAIT_FOR_A_SIGNAL, _MOST_WAIT_FOR_A_SIGNAL = 0.1, 0.5
_NATURAL_ENDS = Outcome.SOLVED, Outcome.HORIZON, Outcome.BUDGET
_LONGEST_NOTE = 500
_GENERATIONS_BEFORE_A_DOUBT = 20
_ASK_FOR_A_TOTAL = "the group must hold the total so far. If there is none, give the population"


class Reporter:
    """Reports each generation as soon as it is whole. A ValueError says what is wrong with a line.

    Attributes:
        count: How many generations have been reported.
        has_matched: Whether one has come with its fitness. None is reported before that.
        advanced_at: When the program started, or last began a generation.
        is_over: Whether the run has ended, so that the program must stop.
    """

    def __init__(
        self,
        tracker: Tracker,
        patterns: Patterns,
        direction: Direction | None,
        *,
        first_generation: int | None,
        population: int | None,
        counts_seconds: bool,
    ) -> None:
        self.count, self.has_matched, self.is_over = 0, False, False
        self.advanced_at = self._began = self._heard_at = time.monotonic()
        self._tracker, self._parser = tracker, patterns.parser(direction)
        self._first_generation, self._population = first_generation, population
        self._direction, self._counts_seconds = direction, counts_seconds
        self._reported: tuple[object, ...] = ()
        self._evaluations = self._rises = self._free_gains = 0
        tracker.evaluations = 0  # a program that is tried again counts from its own beginning

    @property
    def missing_group(self) -> str:
        """What has kept every generation so far from being reported."""
        return "generation" if self._parser.current is None else "best"

    def hear(self, line: str) -> None:
        parser, before = self._parser, self._parser.current
        ended, current = parser.feed(line), parser.current
        if current is None or parser.last_used < parser.line:
            return
        now = time.monotonic()
        if ended:
            self._report(ended)
            if current.number < ended.number and not self.is_over:
                raise ValueError(
                    f"generation {current.number} came after {ended.number}: the command must make "
                    "one run, and the pattern match only its progress"
                )
        self._heard_at = now
        self.has_matched |= parser.is_scored or current.solved
        if parser.is_complete:
            self._report(current)
        if current is not before:
            self.advanced_at = time.monotonic()

    def goes_on(self, line: str | None) -> bool:
        """Once the run is over: whether the program has begun a further generation."""
        if line is not None:
            self._parser.feed(line)
        return self._parser.current is None or self._parser.current.number != self._reported[0]

    def finish(self) -> None:
        """Report the last generation, unless only its heading was printed."""
        if (last := self._parser.current) and (last.solved or self._parser.is_scored):
            self._report(last)

    def _report(self, generation: Generation) -> None:
        metrics = dict(generation.metrics)
        solution = metrics.pop("solution", None)
        news = generation.number, repr(generation.best), generation.solved, solution
        if self.is_over or news == self._reported or not self.has_matched:
            return
        tracker, number = self._tracker, self._counted_from_0(generation.number)
        assert tracker.run is not None
        tracker.run.log(**metrics)
        self.is_over = tracker.report(
            number,
            [generation.best],
            [solution],
            total_evaluations=self._total_evaluations(number, generation),
            population=[generation.median],
            solved=(generation.solved and tracker.has_target) or None,
            # Dated by its last line, as it may be known to be whole only when the next begins.
            seconds=self._heard_at - self._began if self._counts_seconds else None,
        )
        self.count, self._reported = self.count + 1, news

    def _counted_from_0(self, number: int) -> int:
        if self._first_generation is None and number == 1 and not self.count:
            warn(
                "the program's first generation is 1, which is taken to follow the initial "
                "population. Give the first generation as 1 if it is that population, or else as 0"
            )
        if number < (self._first_generation or 0):
            raise ValueError("the program prints generation 0, so its first generation is not 1")
        return number - (self._first_generation or 0)

    def _total_evaluations(self, number: int, generation: Generation) -> int:
        if self._population is not None:
            return self._population * (number + 1)
        before, printed = self._evaluations, generation.evaluations
        if printed is None:
            return before
        if printed < before:
            raise ValueError(f"evaluations went from {before} to {printed}: {_ASK_FOR_A_TOTAL}")
        if printed > before:
            self._rises += 1
        elif self._rises == 1:
            self._doubt_the_total(generation)
        self._evaluations = printed
        return printed

    def _doubt_the_total(self, generation: Generation) -> None:
        """It has never moved, so it may be the count of one generation.

        A true total stands still too while offspring equal their parents, but then nothing
        improves, or only once if the total is printed a generation behind.
        """
        problem = f"evaluations stay at {self._evaluations}"
        if generation.number != self._reported[0]:
            self._free_gains += is_better(generation.best, self._tracker.best, self._direction)
        if self._free_gains > 1:
            raise ValueError(f"{problem} while the fitness improves: {_ASK_FOR_A_TOTAL}")
        if self.count == _GENERATIONS_BEFORE_A_DOUBT:
            warn(f"{problem}: {_ASK_FOR_A_TOTAL}")


@dataclass
class ProgramRun:
    """One run of a program.

    Attributes:
        file: Holds the generations, if the program's own output does not.
        timeout: Seconds that it may take over one generation.
        grace: Seconds that it gets to end by itself, once its run has come to a natural end.
    """

    campaign: Campaign
    run: Run
    process: Process
    file: FollowedFile | None
    reporter: Reporter
    timeout: float | None
    grace: float

    def __post_init__(self) -> None:
        self._printed = Lines()
        self._read = self._printed if self.file is None else Lines()  # those with the generations
        self._has_hinted = False

    def listen(self) -> RunRecord:
        """Return the run's record once it has ended. A crash is recorded, and raised."""
        reporter, state, began = self.reporter, state_of(self.run), time.monotonic()
        for line in (lines := self._lines()):
            if line is not None:
                self._hear(line)
                if reporter.is_over:
                    self._let_it_end(lines, min(time.monotonic() + self.grace, state.deadline))
                    return self.run.record
            elif time.monotonic() >= state.deadline:
                self._hear(None)
                if not reporter.is_over:
                    state.time_out()
                return self.run.record
            elif (silence := time.monotonic() - reporter.advanced_at) > (self.timeout or math.inf):
                return self._end(f"printed no generation for {self.timeout:g} s")
            elif not reporter.has_matched:
                self._doubt_the_pattern(silence)
        if self.process.start_error:
            self._refuse(f"{self.process.name!r} cannot start: {self.process.start_error}")
        if not (status := self.process.status):  # a crash may cut off a line within a number
            self._hear(self._read.unfinished)
        self._hear(None)
        if not reporter.is_over:
            # A job's SIGTERM may have reached the program first, and then interrupts this wait.
            age = time.monotonic() - began
            time.sleep(wait := min(max(age, _LEAST_WAIT_FOR_A_SIGNAL), _MOST_WAIT_FOR_A_SIGNAL))
            state.add_seconds(-wait)
        return self._end(_failure(status) if status else None)

    def _lines(self) -> Iterator[str | None]:
        """Those with the generations. None comes often, also while there are none."""
        try:
            for chunk in self._chunks():
                yield from self._read.add(chunk)
                yield None
        except ValueError as error:
            if not self.reporter.is_over:
                self._fail(str(error), [])

    def _chunks(self) -> Iterator[bytes]:
        if self.file is None:
            yield from self.process.output()
            return
        for chunk in self.process.output():
            self._printed.add(chunk)
            yield from self.file.news()
            yield b""
        yield from self.file.news(is_final=True)

    def _let_it_end(self, lines: Iterator[str | None], until: float) -> None:
        """Wait while the program may be saving its answer."""
        if latest_outcome(self.run.record) in _NATURAL_ENDS:
            with suppress(ValueError):
                for line in lines:
                    if self.reporter.goes_on(line) or time.monotonic() >= until:
                        return

    def _hear(self, line: str | None) -> None:
        """None is the end of the lines."""
        try:
            if line is None:
                self.reporter.finish()
            else:
                self.reporter.hear(line)
        except ValueError as error:
            shown = self._read.last[-1:] if line is None else [printable(line)[:200]]
            self._fail(f"the program's output cannot be read: {error}. The line was:", shown)

    def _end(self, failure: str | None) -> RunRecord:
        self._hear(None)
        if self.reporter.is_over:
            return self.run.record
        if not self.reporter.count:
            if failure is None:
                self._refuse(*self._no_match("before the program ended"))
            if not has_results(self.campaign):
                self._refuse(*self._no_match(f"before the program {failure}"))
        if failure is not None:
            self._crash(f"the program {failure}:", self._printed.last)
        self.run.finish("gave_up", "the program ended by itself")
        if not self.run.record.solved:  # a success that was to run on stays a success
            warn(
                "the program ended by itself before its cap, which counts as giving up. "
                "If it has a limit of its own, raise that, or give it as the budget"
            )
        return self.run.record

    def _doubt_the_pattern(self, seconds: float) -> None:
        if self._read.count > _MOST_LINES or self._read.size > _MOST_BYTES:
            self._fail(*self._no_match(f"in {self._read.size:,} bytes"))
        if seconds > _SECONDS_BEFORE_A_HINT and self._read.size and not self._has_hinted:
            self._has_hinted = True
            message, lines = self._no_match(f"in {_SECONDS_BEFORE_A_HINT} s")
            warn(f"still waiting: {message} {' | '.join(lines[:3])}")

    def _no_match(self, when: str) -> tuple[str, list[str]]:
        problem = f"no line matched the pattern for `{self.reporter.missing_group}` {when}."
        if self.file is not None:
            if self._read.size:
                return f"{problem} {self.file} began:", self._read.first
            problem += f" It wrote nothing to {self.file}."
        lines = self._printed.first
        return f"{problem} {'Its output began:' if lines else 'It printed nothing.'}", lines

    def _fail(self, message: str, lines: list[str]) -> NoReturn:
        """Blame the pattern, unless it has served other runs."""
        (self._crash if has_results(self.campaign) else self._refuse)(message, lines)

    def _crash(self, message: str, lines: list[str]) -> NoReturn:
        message = printable(message)[: _LONGEST_NOTE // 2]
        note = f"{message} {' | '.join(lines)[len(message) + 1 - _LONGEST_NOTE :]}".rstrip(": ")
        self.run.finish("crashed", note)
        raise StopgenError(note)

    def _refuse(self, message: str, lines: list[str] | None = None) -> NoReturn:
        self.run.finish("crashed", printable(message)[:_LONGEST_NOTE])
        raise CannotRunError("\n    ".join([printable(message), *(lines or ())]))


def has_results(campaign: Campaign) -> bool:
    """Whether any of its runs has ended well."""
    outcomes = coordinator_of(campaign).snapshot().totals.outcomes
    return any(outcomes[outcome] for outcome in FINISHED)


def _failure(status: int) -> str:
    if status > 0:
        return f"exited with status {status}"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"
