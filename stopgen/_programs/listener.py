"""Follows a started program until its run is over, and says how it ended."""

import math
import signal
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NoReturn

from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._campaign.run import Run
from stopgen._errors import CannotRunError, StopgenError, warn
from stopgen._programs.output import FollowedFile, Lines
from stopgen._programs.process import Process
from stopgen._programs.reporter import Reporter
from stopgen._runs.record import FINAL, Outcome, RunRecord
from stopgen._text import printable

# How much may come before the first generation, in case the program never ends by itself.
_MOST_LINES, _MOST_BYTES = 100_000, 100_000_000
_SECONDS_BEFORE_A_HINT = 30
_LONGEST_NOTE = 500


@dataclass
class Listener:
    """One run of a program.

    Attributes:
        file: Holds the generations, if the program's own output does not.
        timeout: Seconds that it may take over one generation.
    """

    campaign: Campaign
    run: Run
    process: Process
    file: FollowedFile | None
    reporter: Reporter
    timeout: float | None
    _printed: Lines = field(default_factory=Lines)

    def __post_init__(self) -> None:
        self._read = self._printed if self.file is None else Lines()
        self._has_hinted = False

    def listen(self) -> RunRecord:
        """Return the run's record once it has ended. A crash is recorded, and raised."""
        reporter = self.reporter
        for chunk in self._chunks():
            for line in self._read.add(chunk):
                self._hear(line)
                if reporter.is_over:
                    return self.run.record
            if (silence := time.monotonic() - reporter.advanced_at) > (self.timeout or math.inf):
                return self._end(f"printed no generation for {self.timeout:g} s")
            if not reporter.has_matched:
                self._doubt_the_pattern(silence)
        if isinstance(status := self.process.status, str):
            self._refuse(f"{self.process.name!r} cannot start: {status}")
        if status == 0:  # or else the last line may have been cut off within a number
            self._hear(self._read.unfinished)
        return self._end(_failure(status) if status else None)

    def _chunks(self) -> Iterator[bytes]:
        if self.file is None:
            yield from self.process.output()
            return
        for chunk in self.process.output():
            self._printed.add(chunk)
            yield from self.file.news()
            yield b""
        yield from self.file.news()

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
    return any(outcomes[outcome] for outcome in (*FINAL, Outcome.BUDGET))


def _failure(status: int) -> str:
    if status > 0:
        return f"exited with status {status}"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"
