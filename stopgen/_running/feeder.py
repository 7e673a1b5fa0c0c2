"""Feeds the seeds of one or more campaigns to an executor, a few at a time."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import nullcontext
from operator import attrgetter

from stopgen import _checks
from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._errors import CannotRunError, StopgenError, warn
from stopgen._running.executors import InThisThread, LocalProcesses
from stopgen._running.lane import Lane
from stopgen._running.progress import progress_bar
from stopgen._running.sigterm import sigterm_as_ctrl_c
from stopgen._running.task import Done

_MOST_FAILURES_IN_A_ROW = 20


class Feeder:
    """Keeps `workers` runs in flight, each from the lane that is furthest behind. It serves once.

    The arguments are those of `run_campaign`. Making it checks them, and starts nothing.
    """

    def __init__(
        self, campaign: Campaign, workers: int | None, executor: Executor | None, on_error: str
    ) -> None:
        self._keeps_going = _checks.choice("on_error", on_error, ("raise", "continue")) != "raise"
        if executor is not None and workers is None:
            raise ValueError(
                "give workers= with an executor: runs that start together cannot learn from each "
                "other"
            )
        self._workers = 1 if workers is None else _checks.whole("workers", workers, minimum=1)
        self._given, self._serial = executor, executor is None and self._workers == 1
        if executor is None and not self._serial and coordinator_of(campaign).location is None:
            raise ValueError('worker processes need a store to share, such as "runs.db"')
        self._open: list[Lane] = []
        self._in_flight: dict[Future[Done | str], tuple[Lane, int]] = {}
        self._error: Exception | None = None

    def run(self, lanes: Sequence[Lane], status: Callable[[], str] | None) -> None:
        """Work until the lanes are empty. `status` words the progress bar, and None hides it."""
        self._open = list(lanes)
        pool = self._given or (InThisThread() if self._serial else LocalProcesses(self._workers))
        total = sum(lane.total or 0 for lane in lanes) or lanes[0].total
        with (
            sigterm_as_ctrl_c() as was_terminated,
            progress_bar(lambda: sum(x.done for x in lanes), total, status, self._serial) as show,
            nullcontext() if self._given else pool,
        ):
            try:
                while self._open or self._in_flight:
                    self._fill(pool)
                    self._collect_finished()
                    if was_terminated():
                        raise KeyboardInterrupt
                    show()
            except BaseException:
                self._abandon(pool)
                raise
        if self._error is not None:
            raise self._error

    def _fill(self, pool: Executor) -> None:
        while self._open and len(self._in_flight) < self._workers:
            lane = min(self._open, key=attrgetter("lead"))
            if started := lane.start_next(pool):
                future, seed = started
                self._in_flight[future] = lane, seed
            else:
                self._open.remove(lane)
                if not lane.in_flight:
                    lane.rest()

    def _collect_finished(self) -> None:
        finished, _ = wait(self._in_flight, timeout=0.5, return_when=FIRST_COMPLETED)
        for lane in {lane for lane, _ in self._in_flight.values()}:
            coordinator_of(lane.campaign).sync()
        for future in finished:
            lane, seed = self._in_flight.pop(future)
            lane.land()
            self._collect(future, lane, seed)
            if not lane.in_flight:
                lane.rest()

    def _collect(self, future: Future[Done | str], lane: Lane, seed: int) -> None:
        which = f"seed {seed} of {lane.label}" if lane.label else f"seed {seed}"
        try:
            done = future.result()
        except Exception as error:
            if lane.label and not isinstance(error, BrokenExecutor):  # add_note needs Python 3.11
                error.__dict__.setdefault("__notes__", []).append(f"This was {which}.")
            lane.failures += 1
            is_broken = self._given is not None and isinstance(error, BrokenExecutor)
            if not self._keeps_going or is_broken or isinstance(error, CannotRunError):
                self._close(self._open, error)
            # One killed process fails every seed in flight.
            elif lane.failures >= max(_MOST_FAILURES_IN_A_ROW, 2 * self._workers):
                self._close([lane], error)
            else:
                cause = str(error) if isinstance(error, StopgenError) else repr(error)
                warn(f"{which} failed, and the campaign goes on: {cause}")
            return
        try:
            lane.keep(seed, done)
        except StopgenError as error:
            self._close(self._open, error)

    def _close(self, lanes: Sequence[Lane], error: Exception) -> None:
        """Start nothing more from these lanes. The first error is raised when all have landed."""
        self._open = [lane for lane in self._open if lane not in lanes]
        self._error = self._error or error

    def _abandon(self, pool: Executor) -> None:
        if isinstance(pool, LocalProcesses):
            pool.interrupt()
        else:
            for future in self._in_flight:
                future.cancel()


def listed_seeds(seeds: int | Iterable[int]) -> list[int]:
    if not isinstance(seeds, Iterable):
        return list(range(_checks.whole("seeds", seeds)))
    return list(dict.fromkeys(_checks.whole("a seed", seed) for seed in seeds))
