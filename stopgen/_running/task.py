"""One seed's work, wherever it runs."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from stopgen._campaign.campaign import Campaign
from stopgen._campaign.entries import RunEntry
from stopgen._campaign.record import FINAL, Outcome
from stopgen._campaign.slot import Slot, open_slot
from stopgen._errors import RunFinishedError, StopgenError

RunFunction = Callable[[Campaign, int], Any]


@dataclass(frozen=True)
class Done:
    """The run's entry comes back too, in case its worker could not reach the store."""

    value: Any
    entry: RunEntry


def is_done(campaign: Campaign, seed: int) -> bool:
    record = campaign.record(seed)
    return record is not None and (record.outcome in FINAL or record.outcome is Outcome.BUDGET)


def run_seed(campaign: Campaign, function: RunFunction, seed: int, attempt: str) -> Done | str:
    """Only the run's id if it had finished already, as when a cluster repeats a dead worker's task.

    `attempt` makes the call a new one, or Dask would answer it with an earlier failure.
    """
    if is_done(campaign, seed):
        return str(seed)
    slot = Slot(campaign, str(seed))
    with ExitStack() as cleanup:
        cleanup.callback(open_slot.reset, open_slot.set(slot))
        cleanup.callback(campaign._journal.flush)
        cleanup.push(lambda *error: slot.run.__exit__(*error) if slot.run else None)
        try:
            value = function(campaign, seed)
        except BaseException as error:
            if slot.run is not None:
                slot.run._reopen()
            elif isinstance(error, RunFinishedError) and slot.refused_id is not None:
                return slot.refused_id  # the function gave the run a name of its own
            raise
    if slot.run is None:
        raise StopgenError(
            f"the function started no run for seed {seed}: it must call campaign.start_run(), or "
            "an adapter, with the campaign that it is given"
        )
    return Done(value, slot.run._entry)
