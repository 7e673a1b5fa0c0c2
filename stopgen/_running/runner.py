"""`run_campaign`, and the schedule that it shares with `Study.run`: set-ups take turns."""

import heapq
import math
import sys
import time
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from concurrent.futures import Executor
from contextlib import closing, suppress
from typing import Any, Literal, TypeVar

from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._errors import logger
from stopgen._measures.facts import CampaignFacts
from stopgen._measures.search import search_of
from stopgen._running.fingerprinting import fingerprinted
from stopgen._running.quota import Limits, Quota, checked_seeds
from stopgen._running.scheduler import Done, Scheduler, Start, Wait
from stopgen._running.task import LiveSetUp
from stopgen._runs.record import Outcome
from stopgen._summary.colours import COLOURS
from stopgen._text import plural, printable

_Result = TypeVar("_Result")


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
    timeout: float | None = None,
    on_error: Literal["raise", "continue"] = "raise",
    progress: bool = True,
) -> dict[int, _Result]:
    """Call `function(campaign, seed)` for each unfinished seed, and return the results by seed.

    The function makes one run, with `campaign.start_run()` or an adapter, and that run is named
    after the seed. Once a limit is reached no run starts, and those in flight finish.

    A seed is done when its function has returned. If that raised or was killed after the run, it is
    called again, and the run counts once. Seeds that another worker has are waited for.

    Ctrl-C records the runs in flight as interrupted. So does SIGTERM, unless you handle it
    yourself, and the call then raises SystemExit(143).

    Args:
        seeds: A number N for 0..N−1, the seeds themselves, or None to go on until a limit.
        workers: How many runs may be in flight. Without `executor`, more than one means processes.
        executor: Any `concurrent.futures` executor, such as Dask's `client.get_executor()`.
        until_successes: Stop at this many successes in the campaign.
        until_mu_within, until_success_rate_within: Stop once those given are known to ± so much.
        max_evaluations, max_seconds: Stop once the campaign's runs have spent this much in all.
            Either can be the only limit, and the curve method then plans its runs from it.
        timeout: Seconds of wall-clock time for this call. Then no run starts, and those in flight
            end at their next report, as interrupted. The next call makes those again, but under
            `goal="restart"`, which keeps them for their best.
        on_error: "raise" passes on the first exception, after the runs in flight. "continue" warns
            and goes on, unless your executor breaks, or the last 20 seeds all failed (or twice
            `workers`, if that is more).
        progress: Show a progress bar on standard error, and then how many seeds ran and how many
            were skipped. If False, that line goes to the logger.

    Returns:
        What the function returned, by seed, for the seeds that this call ran, also in part.
    """
    limits = Limits(
        until_successes, until_mu_within, until_success_rate_within, max_evaluations, max_seconds
    )
    if limits.needs_successes and not coordinator_of(campaign).settings.goal.has_target:
        raise ValueError(
            "the until_ limits need successes, and this campaign has no target: give seeds, "
            "timeout, max_evaluations or max_seconds"
        )
    if seeds is None and not limits and timeout is None:
        raise ValueError("say when to stop: give seeds, timeout, or an until_ or max_ limit")
    listed = None if seeds is None else checked_seeds(seeds)
    scheduler = Scheduler(campaign, workers, executor, on_error, timeout)
    set_up = LiveSetUp(campaign, function)
    with fingerprinted(set_up), closing(Quota(set_up, listed, limits)) as quota:
        return TakingTurns([quota]).run(scheduler, progress)[0]


class TakingTurns:
    """The schedule that gives each free worker to the set-up that is least far through its seeds.

    Runs in flight count twice, to spread them over the set-ups. Of equals, the first goes first.
    """

    def __init__(self, quotas: Sequence[Quota]) -> None:
        self._quotas = quotas
        self._numbers = {quota.set_up: number for number, quota in enumerate(quotas)}
        # For each set-up: the seeds that it has started, plus those in flight.
        self._counts = [0] * len(quotas)
        # A set-up that moves leaves its old place here, to be dropped when that comes up.
        self._heap = [self._place(number) for number in range(len(quotas))]
        self._waiting: set[int] = set()  # those that have only seeds of other workers left
        self._in_flight = 0

    def run(self, scheduler: Scheduler, progress: bool) -> list[dict[int, Any]]:
        """Returns each set-up's results by seed."""
        try:
            if error := scheduler.run(self, progress):
                raise error
        finally:
            self._tell_what_ran(progress, scheduler.is_out_of_time)
        return [dict(sorted(quota.set_up.results.items())) for quota in self._quotas]

    def next(self, can_start: bool) -> Start | Wait | Done:
        if not can_start:
            return Wait()
        for number in [n for n in self._waiting if self._quotas[n].look_at <= time.monotonic()]:
            self._move(number, by=0)
        while self._heap:
            _, number = place = heapq.heappop(self._heap)
            if place == self._place(number):
                self._waiting.discard(number)
                if (seed := (quota := self._quotas[number]).next_seed()) is not None:
                    self._move(number, by=2)
                    self._in_flight += 1
                    return Start(quota.set_up, seed)
                if quota.passed_over:
                    self._waiting.add(number)
        until = min((self._quotas[number].look_at for number in self._waiting), default=math.inf)
        return Wait(until) if self._waiting or self._in_flight else Done()

    def hear(self, start: Start, error: Exception | None) -> None:
        number = self._numbers[start.set_up]
        self._quotas[number].hear(start.seed, error)
        self._in_flight -= 1
        self._move(number, by=-1)

    def progress(self) -> tuple[int, int | None, str]:
        quotas, first = self._quotas, self._quotas[0]
        taken = sum(len(quotas[number].passed_over) for number in self._waiting)
        waiting = f", waiting for {plural(taken, 'seed')} of other workers" if taken else ""
        if not first.set_up.in_a_study:
            return first.done, first.total, campaign_status(first.set_up.campaign) + waiting
        outcomes = Counter[Outcome]()
        for quota in quotas:
            outcomes.update(quota.set_up.outcomes)
        finished = sum(quota.done == quota.total for quota in quotas)
        status = ", ".join([f"{finished:,} of {len(quotas):,} set-ups", *_counted(outcomes)])
        status += waiting
        return sum(each.done for each in quotas), sum(each.total or 0 for each in quotas), status

    def _tell_what_ran(self, progress: bool, is_out_of_time: bool) -> None:
        quotas = self._quotas
        failed, skipped = sum(each.failed for each in quotas), sum(each.skipped for each in quotas)
        ran = failed + sum(len(each.set_up.results) for each in quotas)
        cut_short = sum(each.cut_short for each in quotas)
        cut = f", which cut {plural(cut_short, 'run')} short" if cut_short else ""
        ending = f" The time was up{cut}."
        tell_what_ran(ran, failed, skipped, progress, ending * bool(cut_short or is_out_of_time))

    def _place(self, number: int) -> tuple[float, int]:
        return self._counts[number] / max(self._quotas[number].to_do, 1), number

    def _move(self, number: int, by: int) -> None:
        self._counts[number] += by
        heapq.heappush(self._heap, self._place(number))


def tell_what_ran(ran: int, failed: int, skipped: int, progress: bool, ending: str = "") -> None:
    """Under the progress bar, or without one to the logger."""
    of_which = f", of which {failed:,} failed," if failed else ""
    line = f"Ran {plural(ran, 'seed')}{of_which} and skipped {skipped:,} already done.{ending}"
    if not progress:
        logger.info("%s", line)
    else:
        with suppress(Exception):  # a broken terminal, or none
            sys.stderr.write(f"{line}\n")


def campaign_status(campaign: Campaign) -> str:
    """The words beside the progress bar of one campaign."""
    coordinator = coordinator_of(campaign)
    snapshot, goal = coordinator.snapshot(), coordinator.settings.goal
    cap, by_curves = coordinator.hooks.cap, goal.reads_curves
    always = [Outcome.STOPPED if by_curves else Outcome.CAPPED]
    parts = _counted(snapshot.totals.outcomes, always + [Outcome.SOLVED] * goal.needs_target)
    if search := search_of(CampaignFacts(snapshot)) if goal.is_search else None:
        run = printable(search.best_run).replace("[", "(")  # which would begin Rich's markup
        found = f"run {run} at {goal.unit.brief(search.found_at)}, {search.matched:,} matched"
        parts.insert(0, f"best {search.best:.6g} ({found})")
    elif not goal.has_target and snapshot.best and snapshot.best.best is not None:
        parts.insert(0, f"best {snapshot.best.best:.6g}")
    if cap not in (None, snapshot.settings.criterion.horizon):
        parts.append(f"cap {snapshot.settings.unit.brief(cap or 0)}")
    elif not by_curves:
        parts.append("no cap")
    return ", ".join(parts)


def _counted(outcomes: Counter[Outcome], always: Container[Outcome] = ()) -> list[str]:
    """The outcomes that are worth a place in the bar, in Rich's markup."""
    return [
        f"[{COLOURS[outcome]}]{outcomes[outcome]:,} {outcome}[/]"
        for outcome in (Outcome.SOLVED, Outcome.CAPPED, Outcome.STOPPED, Outcome.CRASHED)
        if outcomes[outcome] or outcome in always
    ]
