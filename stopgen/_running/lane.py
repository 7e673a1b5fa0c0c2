"""One campaign's share of the work: the seeds that are left, and what the others came to."""

import itertools
import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from typing import Any

from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._errors import StopgenError
from stopgen._running.task import Done, RunFunction, is_done, run_seed, was_done


class Lane:
    """Starts a campaign's unfinished seeds in order, and keeps their results.

    Args:
        seeds: None for 0, 1, 2 and so on.
        may_start: Asked before each start. Once it says no, the lane starts nothing more.
        before_start: Called when a seed is about to start.

    Attributes:
        label: Names the campaign in messages, where there are several.
        done: How many seeds were skipped, or have come back.
        failures: How many in a row have failed.
    """

    label = ""
    task = staticmethod(run_seed)

    def __init__(
        self,
        campaign: Campaign,
        function: RunFunction,
        seeds: list[int] | None,
        may_start: Callable[[], bool] = lambda: True,
        before_start: Callable[[], None] = lambda: None,
    ) -> None:
        self.campaign, self._function = campaign, function
        self._may_start, self._before_start = may_start, before_start
        coordinator_of(campaign).sync()
        left = [seed for seed in seeds or () if not was_done(campaign, seed)]
        self._seeds: Iterator[int] = itertools.count() if seeds is None else iter(left)
        self._to_do, self._started = len(left), 0
        self._seed_of_run: dict[str, int] = {}
        self.results: dict[int, Any] = {}
        self.total = None if seeds is None else len(seeds)
        self.done = len(seeds or ()) - len(left)
        self.in_flight = self.failures = 0

    @property
    def lead(self) -> float:
        """How far it has got through its work. Runs in flight count twice, to spread them out."""
        return (self._started + self.in_flight) / max(self._to_do, 1)

    def start_next(self, executor: Executor) -> tuple[Future[Done | str], int] | None:
        """The next seed and its future, or None if there is no more to start."""
        if not self._may_start():
            return None
        for seed in self._seeds:
            if not is_done(self.campaign, seed):
                self._before_start()
                planned = coordinator_of(self.campaign).settings.planned_runs
                self._started += 1
                self.in_flight += 1
                arguments = self.campaign, self._function, seed, secrets.token_hex(8), planned
                return executor.submit(self.task, *arguments), seed
            self.done += 1
        return None

    def land(self) -> None:
        """Note that a seed has come back, well or not."""
        self.in_flight -= 1
        self.done += 1

    def keep(self, seed: int, done: Done | str) -> None:
        """Take in a seed's result, or refuse it if its run is another seed's too."""
        self.failures = 0
        if isinstance(done, Done):
            self.results[seed] = done.value
            coordinator_of(self.campaign).adopt(done.entry)
        run_id = done.entry.record.id if isinstance(done, Done) else done
        if (first := self._seed_of_run.setdefault(run_id, seed)) != seed:
            raise StopgenError(
                f"seeds {first} and {seed} both came to run {run_id!r}, which counts once: give "
                "each seed a run_id of its own, or none, and a new algorithm or population"
            )

    def rest(self) -> None:
        """Called whenever the lane is left with no run in flight."""
