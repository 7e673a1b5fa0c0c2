"""Feeds seeds to an executor, a few at a time."""

import itertools
import math
import secrets
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import nullcontext
from typing import Any, Literal, TypeVar

from stopgen import _checks
from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._errors import StopgenError, warn
from stopgen._running.executors import InThisThread, LocalProcesses
from stopgen._running.limits import Limits
from stopgen._running.planning import plan_from_budget
from stopgen._running.progress import progress_bar
from stopgen._running.task import Done, RunFunction, is_done, run_seed

_Result = TypeVar("_Result")

_MOST_FAILURES_IN_A_ROW = 20


def run_campaign(
    campaign: Campaign,
    function: Callable[[Campaign, int], _Result],
    seeds: int | Iterable[int] | None = None,
    *,
    workers: int | None = None,
    executor: Executor | None = None,
    until_successes: int | None = None,
    until_mu_within: float | None = None,
    until_success_rate_within: float | None = None,
    max_evaluations: int | None = None,
    max_seconds: float | None = None,
    on_error: Literal["raise", "continue"] = "raise",
    progress: bool = True,
) -> dict[int, _Result]:
    """Call `function(campaign, seed)` for each unfinished seed, and return the results by seed.

    The function makes one run, with `campaign.start_run()` or an adapter, and that run is named
    after the seed. Once a limit is reached no run starts, and those in flight finish.

    Args:
        seeds: A number N for 0..N−1, the seeds themselves, or None to go on until a limit.
        workers: How many runs may be in flight. Without `executor`, more than one means processes.
        executor: Any `concurrent.futures` executor, such as Dask's `client.get_executor()`.
        until_successes: Stop at this many successes in the campaign.
        until_mu_within, until_success_rate_within: Stop once those given are known to ± so much.
        max_evaluations, max_seconds: Stop once the campaign's runs have spent this much in all.
            Either can be the only limit, and the curve method then plans its runs from it.
        on_error: "raise" passes on the first exception, after the runs in flight. "continue" warns
            and goes on, unless your executor breaks, or the last 20 seeds all failed (or twice
            `workers`, if that is more).
        progress: Show a progress bar on standard error.
    """
    limits = Limits(
        until_successes, until_mu_within, until_success_rate_within, max_evaluations, max_seconds
    )
    if limits.needs_successes and not coordinator_of(campaign).settings.goal.has_target:
        raise ValueError(
            "the until_ limits need successes, and this campaign has no target: give seeds, "
            "max_evaluations or max_seconds"
        )
    listed = _listed(seeds, limits)
    keep_going = _checks.choice("on_error", on_error, ("raise", "continue")) == "continue"
    if executor is not None and workers is None:
        raise ValueError(
            "give workers= with an executor: runs that start together cannot learn from each other"
        )
    workers = 1 if workers is None else _checks.whole("workers", workers, minimum=1)
    serial = executor is None and workers == 1
    if executor is None and not serial and coordinator_of(campaign).location is None:
        raise ValueError('worker processes need a store to share, as in Campaign("runs.db", ...)')
    if listed and not limits and not isinstance(seeds, Iterable):  # a list may be one job's share
        coordinator_of(campaign).plan(len(listed))

    pool = executor or (InThisThread() if serial else LocalProcesses(workers))
    total = None if listed is None else len(listed)
    most_runs = math.inf if total is None or isinstance(seeds, Iterable) else total
    with (
        plan_from_budget(campaign, limits, most_runs) as replan,
        progress_bar(campaign, total, progress, serial) as show,
        nullcontext() if executor else pool,
    ):
        # One killed process fails every seed in flight.
        tolerated = max(_MOST_FAILURES_IN_A_ROW, 2 * workers) if keep_going else 1
        feeder = _Feeder(campaign, function, pool, tolerated, replan)
        try:
            feeder.run(iter(itertools.count() if listed is None else listed), workers, limits, show)
        except BaseException:
            feeder.abandon()
            raise
    if feeder.error is not None:
        raise feeder.error
    return dict(sorted(feeder.results.items()))


class _Feeder:
    def __init__(
        self,
        campaign: Campaign,
        function: RunFunction,
        executor: Executor,
        tolerated: int,
        replan: Callable[[], None],
    ) -> None:
        self.results: dict[int, Any] = {}
        self.error: Exception | None = None
        self._campaign, self._function, self._executor = campaign, function, executor
        self._tolerated, self._replan = tolerated, replan
        self._in_flight: dict[Future[Done | str], int] = {}
        self._seed_of_run: dict[str, int] = {}
        self._done = self._failures = 0

    def run(
        self, seeds: Iterator[int], workers: int, limits: Limits, show: Callable[[int], None]
    ) -> None:
        starting = True
        while starting or self._in_flight:
            while starting and len(self._in_flight) < workers:
                starting = not self.error and not limits.reached(self._campaign)
                starting = starting and self._start_next(seeds)
            finished, _ = wait(self._in_flight, timeout=0.5, return_when=FIRST_COMPLETED)
            coordinator_of(self._campaign).sync()
            for future in finished:
                self._collect(future, self._in_flight.pop(future))
            show(self._done)

    def abandon(self) -> None:
        for future in self._in_flight:
            future.cancel()
        if isinstance(self._executor, LocalProcesses):
            self._executor.interrupt()

    def _start_next(self, seeds: Iterator[int]) -> bool:
        for seed in seeds:
            if not is_done(self._campaign, seed):
                self._replan()
                planned = coordinator_of(self._campaign).settings.planned_runs
                future = self._executor.submit(
                    run_seed, self._campaign, self._function, seed, secrets.token_hex(8), planned
                )
                self._in_flight[future] = seed
                return True
            self._done += 1
        return False

    def _collect(self, future: Future[Done | str], seed: int) -> None:
        self._done += 1
        try:
            done = future.result()
        except Exception as error:
            self._failures += 1
            recovers = isinstance(self._executor, LocalProcesses)
            if self._failures >= self._tolerated or (
                isinstance(error, BrokenExecutor) and not recovers
            ):
                self.error = self.error or error
            else:
                warn(f"seed {seed} failed, and the campaign goes on: {error!r}")
            return
        self._failures = 0
        run_id = done.entry.record.id if isinstance(done, Done) else done
        if (first := self._seed_of_run.setdefault(run_id, seed)) != seed:
            self.error = self.error or StopgenError(
                f"seeds {first} and {seed} both came to run {run_id!r}, which counts once: give "
                "each seed a run_id of its own, or none, and a new algorithm or population"
            )
        if isinstance(done, Done):
            self.results[seed] = done.value
            coordinator_of(self._campaign).adopt(done.entry)


def _listed(seeds: int | Iterable[int] | None, limits: Limits) -> list[int] | None:
    if seeds is None:
        if not limits:
            raise ValueError("say when to stop: give seeds, or one of the until_ and max_ limits")
        return None
    if not isinstance(seeds, Iterable):
        return list(range(_checks.whole("seeds", seeds)))
    return list(dict.fromkeys(_checks.whole("a seed", seed) for seed in seeds))
