"""Reports the generations in a program's lines to its run."""

import time

from stopgen._curves.curve import Direction
from stopgen._errors import warn
from stopgen._kit.objectives import is_better
from stopgen._kit.tracker import Tracker
from stopgen._patterns import Generation, Parser, Patterns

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
        self._tracker, self._parser = tracker, Parser(patterns, direction)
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

    def finish(self) -> None:
        """Report the last generation, unless only its heading was printed."""
        if (last := self._parser.current) and (last.solved or self._parser.is_scored):
            self._report(last)

    def _report(self, generation: Generation) -> None:
        news = generation.number, repr(generation.best), generation.solved
        if self.is_over or news == self._reported or not self.has_matched:
            return
        tracker, number = self._tracker, self._counted_from_0(generation.number)
        assert tracker.run is not None
        tracker.run.log(**generation.metrics)
        self.is_over = tracker.report(
            number,
            [generation.best],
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
