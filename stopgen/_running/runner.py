"""`run_campaign`: a campaign's seeds, until they are done or a limit is reached."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from functools import partial
from typing import Literal, TypeVar

from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._running.feeder import Feeder, listed_seeds
from stopgen._running.lane import Lane
from stopgen._running.limits import Limits, LimitWatch
from stopgen._running.planning import plan_from_budget
from stopgen._running.progress import campaign_status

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
    on_error: Literal["raise", "continue"] = "raise",
    progress: bool = True,
) -> dict[int, _Result]:
    """Call `function(campaign, seed)` for each unfinished seed, and return the results by seed.

    The function makes one run, with `campaign.start_run()` or an adapter, and that run is named
    after the seed. Once a limit is reached no run starts, and those in flight finish.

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
        on_error: "raise" passes on the first exception, after the runs in flight. "continue" warns
            and goes on, unless your executor breaks, or the last 20 seeds all failed (or twice
            `workers`, if that is more).
        progress: Show a progress bar on standard error.

    Returns:
        What the function returned, by seed, for the seeds that this call ran.
    """
    limits = Limits(
        until_successes, until_mu_within, until_success_rate_within, max_evaluations, max_seconds
    )
    if limits.needs_successes and not coordinator_of(campaign).settings.goal.has_target:
        raise ValueError(
            "the until_ limits need successes, and this campaign has no target: give seeds, "
            "max_evaluations or max_seconds"
        )
    if seeds is None and not limits:
        raise ValueError("say when to stop: give seeds, or one of the until_ and max_ limits")
    listed = None if seeds is None else listed_seeds(seeds)
    feeder = Feeder(campaign, workers, executor, on_error)
    # A list may be one job's share, so only a number tells how many runs there will be.
    most_runs = None if listed is None or isinstance(seeds, Iterable) else len(listed)
    if most_runs and not limits:
        coordinator_of(campaign).plan(most_runs)
    with plan_from_budget(campaign, limits, most_runs or math.inf) as replan:
        lane = Lane(campaign, function, listed, LimitWatch(campaign, limits).allows_more, replan)
        feeder.run([lane], partial(campaign_status, campaign) if progress else None)
    return dict(sorted(lane.results.items()))
