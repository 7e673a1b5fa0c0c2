"""One seed's task: handing it out, doing it wherever it runs, and taking in its result."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._campaign.seed import CURRENT_SEED, CurrentSeed, OutOfTimeError
from stopgen._errors import RunFinishedError, StopgenError, warn
from stopgen._persistence.calls import CALLS_IN_THIS_PROCESS, new_call
from stopgen._persistence.entries import CallEntry, RunEntry
from stopgen._running.workers import make_picklable, sigterm_as_ctrl_c
from stopgen._runs.record import Outcome

RunFunction = Callable[[Campaign, int], Any]


class TimeLeft(NamedTuple):
    """A deadline that can travel: so many seconds from the `time.time()` at which it was `sent`."""

    seconds: float
    sent: float

    def deadline(self) -> float:
        """As this machine's `time.monotonic()`, less the wait in any queue."""
        return time.monotonic() + self.seconds - max(time.time() - self.sent, 0)


@dataclass(frozen=True)
class Finished:
    """A seed that has come back without an error.

    Attributes:
        entries: Those of its runs and its return, in case its worker could not reach the store.
            There are none if it did not run, as it was done already or `is_taken` by a worker.
        has_strayed: Its run was made again, and ended otherwise than it first had.
        is_out_of_time: The deadline ended its run, or came before that could start.
    """

    run_id: str
    entries: tuple[RunEntry | CallEntry, ...] = ()
    value: Any = None
    has_strayed: bool = False
    is_taken: bool = False
    is_out_of_time: bool = False


class LiveSetUp:
    """A set-up that is being run: its campaign, its function, and what its seeds have come to.

    Attributes:
        in_a_study: Messages then name it. It also holds its store only while it has a run in
            flight, as there may be hundreds like it.
        results: What the function returned, by seed.
        taken: The run's id for each seed that came back because another worker had it.
        failures: How many seeds in a row have failed.
        is_hopeless: So many did that no more should start.
        may_fail_alone: A program that cannot run is then a crash, as other set-ups may well run.
        outcomes: Of the campaign's runs, when it last let go of its store.
    """

    def __init__(self, campaign: Campaign, function: RunFunction, in_a_study: bool = False) -> None:
        self.campaign, self.function, self.in_a_study = campaign, function, in_a_study
        self.results: dict[int, Any] = {}
        self.taken: dict[int, str] = {}
        self.in_flight, self.failures, self.is_hopeless = 0, 0, False
        self.may_fail_alone = False
        self.outcomes: Counter[Outcome] = Counter()
        self._seed_of_run: dict[str, int] = {}

    def task(self, seed: int, in_this_thread: bool, left: TimeLeft) -> Callable[[], Finished]:
        """What a worker is to do for this seed."""
        run = _run_seed if in_this_thread else partial(_run_in_a_worker, self.in_a_study)
        settings = coordinator_of(self.campaign).settings
        is_search = settings.criterion.goal == "restart" and not self.in_a_study
        terms = new_call(seed), settings.planned_runs, left, is_search
        return partial(run, self.campaign, self.function, seed, *terms)

    def keep(self, seed: int, finished: Finished) -> None:
        """Take in a seed's result, or refuse it if its run is another seed's too."""
        self.failures = 0
        if finished.entries:
            self.results[seed] = finished.value
            coordinator_of(self.campaign).adopt(finished.entries)
        if finished.is_taken:
            self.taken[seed] = finished.run_id
        if finished.has_strayed:
            warn(
                f"{self.name_of(seed)} was run again, as its function had not returned, and took "
                "another path. Its first outcome stands, without the new metrics, and what the "
                "function saved or returned is of the other path: draw all chance from the seed"
            )
        if (first := self._seed_of_run.setdefault(finished.run_id, seed)) != seed:
            raise StopgenError(
                f"seeds {first} and {seed} both came to run {finished.run_id!r}, which counts "
                "once: give each seed a run_id of its own, or none, and a new algorithm or "
                "population"
            )

    def name_of(self, seed: int) -> str:
        return f"seed {seed} of {self.campaign.name}" if self.in_a_study else f"seed {seed}"

    def let_go(self) -> None:
        """Close the connection to the store, if it is one of a study's and no run needs it."""
        if self.in_a_study and not self.in_flight:
            self.outcomes = coordinator_of(self.campaign).let_go()


def is_done(campaign: Campaign, seed: int) -> bool:
    """Reads the store only for a seed that is not known to be done, as a read can be slow."""
    coordinator = coordinator_of(campaign)
    if not coordinator.is_done(str(seed)):
        coordinator.glance()
    return coordinator.is_done(str(seed))


def _run_in_a_worker(in_a_study: bool, campaign: Campaign, *arguments: Any) -> Finished:
    try:
        return _run_seed(campaign, *arguments)
    except Exception as error:
        make_picklable(error)
        raise
    finally:
        if in_a_study:
            coordinator_of(campaign).let_go()
            if (coordinator := coordinator_of(campaign)).is_copy:
                _set_ups_of(coordinator.location)[campaign.name] = campaign


@lru_cache(maxsize=4)
def _set_ups_of(store: str) -> dict[str, Campaign]:
    """Keeps a worker's copies alive while they take turns, or each run would read its whole log."""
    return {}


def _run_seed(
    campaign: Campaign,
    function: RunFunction,
    seed: int,
    call: str,
    planned_runs: int | None,
    left: TimeLeft,
    is_search: bool,
) -> Finished:
    """Call the user's function, and see to it that its run is recorded however it ends.

    `call` also makes the task a new one, or Dask would answer it with an earlier failure.
    `planned_runs` comes along, as a worker keeps the campaign that it got first.
    """
    if is_done(campaign, seed):
        return Finished(str(seed))
    coordinator = coordinator_of(campaign)
    coordinator.follow_plan(planned_runs)
    current = CurrentSeed(coordinator.identity, str(seed), call, left.deadline(), is_search)
    value = None
    # The signal is still unhandled only in a process of the user's own executor.
    with sigterm_as_ctrl_c(then_die=True), ExitStack() as cleanup:
        cleanup.callback(CURRENT_SEED.reset, CURRENT_SEED.set(current))
        cleanup.callback(CALLS_IN_THIS_PROCESS.discard, call)
        CALLS_IN_THIS_PROCESS.add(call)
        try:
            with suppress(OutOfTimeError):
                current.refuse_if_late()
                value = function(campaign, seed)
            coordinator.write(words := current.end(None))
        except BaseException as error:
            coordinator.write(current.end(error))
            if current.state or not (isinstance(error, RunFinishedError) and current.refused_id):
                raise
    if current.state is not None:
        has_strayed = any(repeat.has_strayed for repeat in current.repeats.values())
        return Finished(
            current.state.record.id,
            (*current.entries(), *words),
            value,
            has_strayed,
            is_out_of_time=current.is_out_of_time,
        )
    if current.is_out_of_time:
        return Finished(str(seed), is_out_of_time=True)
    if current.refused_id is not None:
        return Finished(current.refused_id, is_taken=current.is_taken)
    raise StopgenError(
        f"the function started no run for seed {seed}: it must call campaign.start_run(), or "
        "an adapter, with the campaign that it is given"
    )
