"""One seed's task: handing it out, doing it wherever it runs, and taking in its result."""

import secrets
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._campaign.coordinator import CURRENT_SEED, CurrentSeed
from stopgen._errors import RunFinishedError, StopgenError
from stopgen._persistence.entries import RunEntry
from stopgen._running.workers import sigterm_as_ctrl_c
from stopgen._runs.record import Outcome

RunFunction = Callable[[Campaign, int], Any]


@dataclass(frozen=True)
class Finished:
    """A seed whose run has finished.

    Attributes:
        entry: The run's, in case its worker could not reach the store. None if it had finished
            already, as when a cluster repeats a dead worker's task.
    """

    run_id: str
    entry: RunEntry | None = None
    value: Any = None


class LiveSetUp:
    """A set-up that is being run: its campaign, its function, and what its seeds have come to.

    Attributes:
        in_a_study: Messages then name it. It also holds its store only while it has a run in
            flight, as there may be hundreds like it.
        results: What the function returned, by seed.
        failures: How many seeds in a row have failed.
        is_hopeless: So many did that no more should start.
        outcomes: Of the campaign's runs, when it last let go of its store.
    """

    def __init__(self, campaign: Campaign, function: RunFunction, in_a_study: bool = False) -> None:
        self.campaign, self._function, self.in_a_study = campaign, function, in_a_study
        self.results: dict[int, Any] = {}
        self.in_flight, self.failures, self.is_hopeless = 0, 0, False
        self.outcomes: Counter[Outcome] = Counter()
        self._seed_of_run: dict[str, int] = {}

    def task(self, seed: int, in_this_thread: bool) -> Callable[[], Finished]:
        """What a worker is to do for this seed."""
        run = _run_and_let_go if self.in_a_study and not in_this_thread else _run_seed
        planned = coordinator_of(self.campaign).settings.planned_runs
        return partial(run, self.campaign, self._function, seed, secrets.token_hex(8), planned)

    def keep(self, seed: int, finished: Finished) -> None:
        """Take in a seed's result, or refuse it if its run is another seed's too."""
        self.failures = 0
        if finished.entry is not None:
            self.results[seed] = finished.value
            coordinator_of(self.campaign).adopt(finished.entry)
        if (first := self._seed_of_run.setdefault(finished.run_id, seed)) != seed:
            raise StopgenError(
                f"seeds {first} and {seed} both came to run {finished.run_id!r}, which counts "
                "once: give each seed a run_id of its own, or none, and a new algorithm or "
                "population"
            )

    def let_go(self) -> None:
        """Close the connection to the store, if it is one of a study's and no run needs it."""
        if self.in_a_study and not self.in_flight:
            self.outcomes = let_go(self.campaign)


def let_go(campaign: Campaign) -> Counter[Outcome]:
    """Close the connection, which its next use opens again, and return the outcomes so far."""
    snapshot = coordinator_of(campaign).snapshot()
    if snapshot.outage is None:  # closing would wait for the store
        campaign.close()
    return snapshot.totals.outcomes


def is_done(campaign: Campaign, seed: int) -> bool:
    """Reads the store only for a seed that is not known to be done, as a read can be slow."""
    coordinator = coordinator_of(campaign)
    if not coordinator.has_finished(str(seed)):
        coordinator.sync()
    return coordinator.has_finished(str(seed))


def _run_and_let_go(campaign: Campaign, *arguments: Any) -> Finished:
    try:
        return _run_seed(campaign, *arguments)
    finally:
        let_go(campaign)


def _run_seed(
    campaign: Campaign, function: RunFunction, seed: int, attempt: str, planned_runs: int | None
) -> Finished:
    """Call the user's function, and see to it that its run is recorded however it ends.

    `attempt` makes the call a new one, or Dask would answer it with an earlier failure.
    `planned_runs` comes along, as a worker keeps the campaign that it got first.
    """
    if is_done(campaign, seed):
        return Finished(str(seed))
    coordinator = coordinator_of(campaign)
    coordinator.follow_plan(planned_runs)
    # The signal is still unhandled only in a process of the user's own executor.
    with sigterm_as_ctrl_c(then_die=True), ExitStack() as cleanup:
        current = CurrentSeed(coordinator.identity, str(seed))
        cleanup.callback(CURRENT_SEED.reset, CURRENT_SEED.set(current))
        cleanup.callback(coordinator.flush)
        cleanup.push(lambda _, error, __: current.state.leave(error) if current.state else None)
        try:
            value = function(campaign, seed)
        except BaseException as error:
            if current.state is not None:
                current.state.reopen()
            elif isinstance(error, RunFinishedError) and current.refused_id is not None:
                return Finished(current.refused_id)  # the function gave the run a name of its own
            raise
    if current.state is None:
        raise StopgenError(
            f"the function started no run for seed {seed}: it must call campaign.start_run(), or "
            "an adapter, with the campaign that it is given"
        )
    return Finished(current.state.entry.record.id, current.state.entry, value)
