"""The scheduler, which keeps workers busy with the seeds that a schedule asks for.

It looks after the executor, signals, errors and the progress bar. Which seed comes next, and when
enough have run, is the schedule's business.
"""

import math
import random
import sys
import time
from collections.abc import Callable, Container, Iterator
from concurrent import futures
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Protocol

from stopgen import _checks
from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._errors import CannotRunError, SetupMismatchError, StopgenError, warn
from stopgen._running.task import Finished, LiveSetUp, TimeLeft
from stopgen._running.workers import InThisThread, LocalProcesses, sigterm_as_ctrl_c
from stopgen._text import plural

_ALIKE_FOR_ALL = CannotRunError, SetupMismatchError  # other seeds would fail in the same way
_MOST_FAILURES_IN_A_ROW = 20
_SECONDS_BETWEEN_SYNCS = 0.5
_SECONDS_BETWEEN_REDRAWS = 0.1
_MOST_SHARE_FOR_THE_BAR = 0.02  # of the time, as the status of thousands of set-ups is slow to sum
_SECONDS_IN_A_QUEUE = 1.0  # past the deadline, before seeds that have not begun are withdrawn


@dataclass(frozen=True)
class Start:
    """Run this seed of this set-up."""

    set_up: LiveSetUp
    seed: int


@dataclass(frozen=True)
class Wait:
    """Ask again when a seed has come back, or at this `time.monotonic()` if that is sooner."""

    until: float = math.inf


@dataclass(frozen=True)
class Cancel:
    """Withdraw these seeds if they have not begun, and ask again. Each is still heard of.

    A run that has begun is interrupted in stopgen's own processes, and goes on elsewhere.
    """

    starts: Container[Start]


class Done:
    """Ask no more, and return once the seeds in flight have come back."""


class Schedule(Protocol):
    """Decides which seeds run, and in what order."""

    def next(self, can_start: bool) -> Start | Wait | Cancel | Done:
        """What to do now. Nothing can start while all workers are busy, or after an error."""

    def hear(self, start: Start, error: Exception | None) -> None:
        """A seed has come back, with its result in its set-up or with an error.

        `CancelledError` says that it was cancelled or ran out of time. Only the store can then
        tell whether its run had finished.
        """

    def progress(self) -> tuple[int, int | None, str]:
        """For the bar: the seeds that are done, how many there are if known, and a status."""


class Scheduler:
    """Follows one schedule, with up to `workers` runs in flight.

    The arguments are those of `run_campaign`. Making it checks them, and starts only the clock.
    Once the `timeout` is over, the schedule is asked no more, and hears of the seeds in flight.
    """

    def __init__(
        self,
        campaign: Campaign,
        workers: int | None,
        executor: Executor | None,
        on_error: str,
        timeout: float | None = None,
    ) -> None:
        seconds = math.inf if timeout is None else _checks.positive("timeout", timeout)
        self._deadline = time.monotonic() + seconds
        self._keeps_going = _checks.choice("on_error", on_error, ("raise", "continue")) != "raise"
        if executor is not None and workers is None:
            raise ValueError(
                "give workers= with an executor: runs that start together cannot learn from each "
                "other"
            )
        self.workers = 1 if workers is None else _checks.whole("workers", workers, minimum=1)
        self._executor, self._serial = executor, executor is None and self.workers == 1
        if executor is None and not self._serial and coordinator_of(campaign).location is None:
            raise ValueError('worker processes need a store to share, such as "runs.db"')
        self._in_flight: dict[Future[Finished], Start] = {}
        self._cancelled: set[Future[Finished]] = set()
        self._first_error: Exception | None = None
        self._has_failed = False

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() >= self._deadline

    def run(self, schedule: Schedule, progress: bool) -> Exception | None:
        """Work until the schedule is done, or raise an error once the runs in flight have ended.

        Returns:
            The exception of the first set-up that was found hopeless, which ended only that one.
        """
        pool = self._executor or (InThisThread() if self._serial else LocalProcesses(self.workers))
        with (
            sigterm_as_ctrl_c() as was_terminated,
            _progress_bar(schedule, self._serial) if progress else nullcontext() as redraw,
            nullcontext() if self._executor else pool,
        ):
            try:
                for _ in self._follow(schedule, pool):
                    if was_terminated():
                        raise KeyboardInterrupt
                    if redraw:
                        redraw()
            except BaseException:
                self._cancel(set(self._in_flight.values()), pool)
                raise
        if self._has_failed and self._first_error:
            raise self._first_error
        return self._first_error

    def _follow(self, schedule: Schedule, pool: Executor) -> Iterator[None]:
        """Do as the schedule says, and yield after every pause."""
        while (self._in_flight or not self._has_failed) and not self.is_out_of_time:
            can_start = len(self._in_flight) < self.workers and not self._has_failed
            match schedule.next(can_start):
                case Start(set_up) as start if can_start:
                    self._submit(start, pool, time.time())
                    set_up.in_flight += 1
                case Cancel(starts):
                    self._cancel(starts, pool)
                case Wait(until) if self._in_flight or until < math.inf:
                    yield from self._wait(schedule, pool, min(until, self._deadline))
                case Done():
                    break
                case answer:
                    runs = plural(len(self._in_flight), "run")
                    raise RuntimeError(f"{answer} cannot be followed with {runs} in flight")
        while self._in_flight and time.monotonic() < self._deadline + _SECONDS_IN_A_QUEUE:
            yield from self._wait(schedule, pool, self._deadline + _SECONDS_IN_A_QUEUE)
        if self._executor is not None:  # Dask would also let go of a seed that is at work
            self._cancel({s for s in self._in_flight.values() if not _is_at_work(s)}, pool)
        while self._in_flight:
            yield from self._wait(schedule, pool, math.inf)

    def _submit(self, start: Start, pool: Executor, sent: float) -> None:
        left = TimeLeft(self._deadline - time.monotonic(), sent)
        self._in_flight[pool.submit(start.set_up.task(start.seed, self._serial, left))] = start

    def _cancel(self, starts: Container[Start], pool: Executor) -> None:
        for future, start in self._in_flight.items():
            if start in starts:
                self._cancelled.add(future)
                if isinstance(pool, LocalProcesses):
                    pool.interrupt(future)
                else:
                    future.cancel()

    def _wait(self, schedule: Schedule, pool: Executor, until: float) -> Iterator[None]:
        """Sleep until a seed has come back or the time has come, and keep up with the stores."""
        while True:
            pause = max(0, min(until - time.monotonic(), _SECONDS_BETWEEN_SYNCS))
            # `futures.wait` sees a withdrawn seed only when a worker is free to drop it.
            back = {future for future in self._cancelled if future.cancelled()}
            if not self._in_flight:
                time.sleep(pause)
            elif not back:
                back = futures.wait(self._in_flight, pause, futures.FIRST_COMPLETED).done
            if not self._serial:  # or the ledger has the runs already
                for set_up in {start.set_up for start in self._in_flight.values()}:
                    coordinator_of(set_up.campaign).sync()
            for future in back:
                start = self._in_flight.pop(future)
                if self._was_wrongly_late(future):
                    self._submit(start, pool, sent=math.inf)  # which no clock is ahead of
                    continue
                error = self._collect(future, start)
                self._cancelled.discard(future)
                start.set_up.in_flight -= 1
                start.set_up.let_go()
                schedule.hear(start, error)
            yield
            if back or time.monotonic() >= until:
                return

    def _was_wrongly_late(self, future: Future[Finished]) -> bool:
        """Whether a seed did not start only because its worker's clock is ahead of this one."""
        if (
            self.is_out_of_time
            or future in self._cancelled
            or future.cancelled()
            or future.exception()
        ):
            return False
        return future.result().is_out_of_time and not future.result().entries

    def _collect(self, future: Future[Finished], start: Start) -> Exception | None:
        if future in self._cancelled and (
            future.cancelled() or isinstance(future.exception(), KeyboardInterrupt)
        ):
            return CancelledError()
        try:
            finished = future.result()
        except Exception as error:
            self._count_failure(start, error)
            return error
        try:
            start.set_up.keep(start.seed, finished)
        except StopgenError as error:
            self._has_failed, self._first_error = True, self._first_error or error
            return error
        return CancelledError() if finished.is_out_of_time else None

    def _count_failure(self, start: Start, error: Exception) -> None:
        set_up, which = start.set_up, start.set_up.name_of(start.seed)
        if set_up.in_a_study and not isinstance(error, BrokenExecutor):  # add_note needs 3.11
            error.__dict__.setdefault("__notes__", []).append(f"This was {which}.")
        set_up.failures += 1
        is_broken = self._executor is not None and isinstance(error, BrokenExecutor)
        is_for_all = isinstance(
            error, SetupMismatchError if set_up.may_fail_alone else _ALIKE_FOR_ALL
        )
        if not self._keeps_going or is_broken or is_for_all:
            self._has_failed = True
        # In some executors, one killed process fails every seed in flight.
        elif set_up.failures >= max(_MOST_FAILURES_IN_A_ROW, 2 * self.workers):
            set_up.is_hopeless = True
        else:
            cause = str(error) if isinstance(error, StopgenError) else repr(error)
            warn(f"{which} failed, and the campaign goes on: {cause}")
            return
        self._first_error = self._first_error or error


def _is_at_work(start: Start) -> bool:
    return start.seed in coordinator_of(start.set_up.campaign).seeds_at_work()


@contextmanager
def _progress_bar(schedule: Schedule, serial: bool) -> Iterator[Callable[[], None]]:
    """Yields a function that redraws the bar. A broken terminal is ignored."""
    state = random.getstate()  # importing Rich draws from it
    from rich import progress  # slow to import, and workers never need it
    from rich.console import Console

    random.setstate(state)

    bar = progress.Progress(
        progress.BarColumn(bar_width=24),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.description}"),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        # What runs print goes through this console, and must stay as it is.
        console=Console(stderr=True, markup=False, emoji=False, highlight=False),
        auto_refresh=False,  # a drawing thread must not be alive at a fork
        redirect_stdout=serial and sys.stdout is not None and sys.stdout.isatty(),
        redirect_stderr=serial,
    )
    task, redraw_at = bar.add_task("", total=None), 0.0

    def update(refresh: bool) -> None:
        with suppress(Exception):
            done, total, status = schedule.progress()
            bar.update(task, completed=done, total=total, description=status, refresh=refresh)

    def redraw() -> None:
        nonlocal redraw_at
        if time.monotonic() >= redraw_at:
            began = time.thread_time()
            update(refresh=True)
            pause = (time.thread_time() - began) / _MOST_SHARE_FOR_THE_BAR
            redraw_at = time.monotonic() + max(pause, _SECONDS_BETWEEN_REDRAWS)

    update(refresh=False)
    with suppress(Exception):
        bar.start()
    try:
        yield redraw
    finally:
        update(refresh=False)
        with suppress(Exception):
            bar.stop()
