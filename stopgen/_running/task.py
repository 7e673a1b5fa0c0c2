"""One seed's work, wherever it runs."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._campaign.current_seed import CurrentSeed, working_on
from stopgen._errors import RunFinishedError, StopgenError
from stopgen._persistence.entries import RunEntry
from stopgen._running.sigterm import sigterm_as_ctrl_c
from stopgen._runs.record import FINAL, Outcome, latest_outcome

RunFunction = Callable[[Campaign, int], Any]


@dataclass(frozen=True)
class Done:
    """The run's entry comes back too, in case its worker could not reach the store."""

    value: Any
    entry: RunEntry


def was_done(campaign: Campaign, seed: int) -> bool:
    """Whether the seed had finished when the store was last read."""
    record = coordinator_of(campaign).known_record(str(seed))
    return record is not None and latest_outcome(record) in (*FINAL, Outcome.BUDGET)


def is_done(campaign: Campaign, seed: int) -> bool:
    """Reads the store only for a seed that is not known to be done, as a read can be slow."""
    if not was_done(campaign, seed):
        coordinator_of(campaign).sync()
    return was_done(campaign, seed)


def run_seed(
    campaign: Campaign, function: RunFunction, seed: int, attempt: str, planned_runs: int | None
) -> Done | str:
    """Only the run's id if it had finished already, as when a cluster repeats a dead worker's task.

    `attempt` makes the call a new one, or Dask would answer it with an earlier failure.
    `planned_runs` comes along, as a worker keeps the campaign that it got first.
    """
    if is_done(campaign, seed):
        return str(seed)
    coordinator = coordinator_of(campaign)
    coordinator.follow_plan(planned_runs)
    # The signal is still unhandled only in a process of the user's own executor.
    with sigterm_as_ctrl_c(then_die=True), ExitStack() as cleanup:
        current = cleanup.enter_context(working_on(CurrentSeed(coordinator.identity, str(seed))))
        cleanup.callback(coordinator.flush)
        cleanup.push(lambda _, error, __: current.state.leave(error) if current.state else None)
        try:
            value = function(campaign, seed)
        except BaseException as error:
            if current.state is not None:
                current.state.reopen()
            elif isinstance(error, RunFinishedError) and current.refused_id is not None:
                return current.refused_id  # the function gave the run a name of its own
            raise
    if current.state is None:
        raise StopgenError(
            f"the function started no run for seed {seed}: it must call campaign.start_run(), or "
            "an adapter, with the campaign that it is given"
        )
    return Done(value, current.state.entry)
