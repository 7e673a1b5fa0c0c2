"""The study: set-ups × seeds, run together and compared in one table."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from stopgen._analysis.compare import compare
from stopgen._analysis.comparison import StudyComparison
from stopgen._analysis.design import Factors as Names
from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._measures import Metrics
from stopgen._races.answer import replayed
from stopgen._races.plan import declared_in, latest_plan, new_plan
from stopgen._races.race import Race
from stopgen._races.result import RaceResult
from stopgen._readers.campaigns import read_campaign
from stopgen._readers.exported import settings_cell
from stopgen._readers.read import SetUps, read_set_ups
from stopgen._running.fingerprinting import fingerprinted
from stopgen._running.quota import Limits, Quota, checked_seeds
from stopgen._running.runner import TakingTurns
from stopgen._running.scheduler import Scheduler
from stopgen._running.task import LiveSetUp
from stopgen._runs.run_set import SET_UP, SETTINGS, runs_frame
from stopgen._stores import Location
from stopgen._studies.grid import Combination, Factors, Grid, Level
from stopgen._studies.racing import Racing
from stopgen._text import plural
from stopgen._units import UnitName

if TYPE_CHECKING:
    import pandas

_Result = TypeVar("_Result")

_OF_STOPS = "method", "epsilon", "error", "min_cap", "frozen_cap", "rule", "top", "tolerance"


@dataclass(frozen=True)
class _SetUp:
    campaign: Campaign
    keywords: dict[str, Any]  # for the user's function

    def live(self, function: Callable[..., Any]) -> LiveSetUp:
        try:
            inspect.signature(function).bind(None, 0, **self.keywords)
        except TypeError as error:
            raise TypeError(
                f"the function must take (campaign, seed, {', '.join(self.keywords)}): {error}"
            ) from None
        return LiveSetUp(self.campaign, partial(function, **self.keywords), in_a_study=True)


class Study(SetUps):
    """Every combination of some factors' levels, each as a campaign of one store.

    It cuts no run short, as that would blur the comparison, unless you ask for stops: with
    `observe=False`, `goal="restart"` or an option that sets them, such as `method`. Each set-up
    then learns from its own runs alone, and so keeps its own promise.

    A set-up's `config` holds its levels. Iterating yields the campaigns, and a study serves
    wherever a source does.

    Args:
        store: As for `Campaign`. The set-ups that are already there are continued.
        factors: Each factor's name, and its levels: text, numbers, True, False or None. For
            anything else, give a dict from the name of each level to what it stands for.
        options: Those of `Campaign` but `name`, and `target`, which is kept in `config` and
            passed to your function. To let one differ by set-up, give a dict by the levels of one
            factor, or a function whose arguments are named after factors.

    >>> def evolve(campaign, seed, problem, tournament):
    ...     with campaign.start_run() as run:
    ...         run.report(seed + tournament, solved=True)
    >>> factors = {"problem": ["trap", "queens"], "tournament": [2, 3, 7]}
    >>> study = Study(None, factors, horizon={"trap": 200, "queens": 50})
    >>> results = study.run(evolve, seeds=10, progress=False)
    >>> study.campaign(problem="queens", tournament=3).summary().successes
    10
    """

    def __init__(self, store: Location | None, factors: Factors, **options: Any) -> None:
        self._grid = Grid(factors)
        set_ups = [(each, self._grid.options_of(each, options)) for each in self._grid]
        for each, own in set_ups:  # in memory first, so that a bad option leaves the store alone
            _opened(None, each, **own)
        self._set_ups = {
            tuple(each.levels.values()): _opened(store, each, **own) for each, own in set_ups
        }
        self._planned_runs = [own.get("planned_runs") or 0 for _, own in set_ups]

    @property
    def factors(self) -> dict[str, list[Level]]:
        """Each factor's levels."""
        return {name: list(levels) for name, levels in self._grid.factors.items()}

    def campaign(self, /, **levels: Level) -> Campaign:
        """Returns the campaign of the set-up that has these levels, one for each factor."""
        key = tuple(levels.get(name) for name in self._grid.factors)
        if levels.keys() != self._grid.factors.keys() or key not in self._set_ups:
            raise ValueError(f"{levels} is no set-up: give one level of each of {self.factors}")
        return self._set_ups[key].campaign

    def run(
        self,
        function: Callable[..., _Result],
        seeds: int | Iterable[int],
        *,
        workers: int | None = None,
        executor: Executor | None = None,
        timeout: float | None = None,
        on_error: Literal["raise", "continue"] = "raise",
        progress: bool = True,
    ) -> dict[tuple[Level, ...], dict[int, _Result]]:
        """Call `function(campaign, seed, **factors)` for each set-up's unfinished seeds.

        The set-ups take turns, so that few runs of one are in flight together and each can learn
        from those before it. Run it again to go on after a break, or with more seeds or levels.

        Args:
            function: Makes one run, as for `run_campaign`. It also gets `target=`, if the study
                has one.
            seeds: A number N for 0..N−1, which is also each set-up's `planned_runs` unless you
                gave more; or the seeds themselves.
            workers, executor, progress: As for `run_campaign`.
            timeout: Seconds of wall-clock time for this call. The runs that it cuts short are
                interrupted, and the next call makes them again.
            on_error: "raise" passes on the first exception, after the runs in flight. "continue"
                warns and goes on. A set-up whose last 20 seeds all failed is then left, and its
                exception is raised once the others are done.

        Returns:
            For each set-up's levels, in the order of the factors, what the function returned by
            seed, for the seeds that this call ran.
        """
        listed = checked_seeds(seeds)
        scheduler = Scheduler(next(iter(self)), workers, executor, on_error, timeout)
        live = [set_up.live(function) for set_up in self._set_ups.values()]
        with ExitStack() as stack:
            quotas = []
            for set_up, least_plan in zip(live, self._planned_runs, strict=True):
                stack.enter_context(fingerprinted(set_up))
                quotas.append(Quota(set_up, listed, Limits(), least_plan))
            results = TakingTurns(quotas).run(scheduler, progress)
        if not scheduler.is_out_of_time:
            self._end_any_race(listed)
        return dict(zip(self._set_ups, results, strict=True))

    def race(
        self,
        function: Callable[..., object],
        by: Names = None,
        seeds: int | Iterable[int] = 100,
        *,
        within: Names = None,
        across: Names = None,
        control: object = None,
        metric: Metrics = None,
        margin: float = 0.06,
        alpha: float = 0.05,
        unit: UnitName | None = None,
        cap: float | None = None,
        max_evaluations: int | None = None,
        max_seconds: float | None = None,
        timeout: float | None = None,
        workers: int | None = None,
        executor: Executor | None = None,
        on_error: Literal["raise", "continue"] = "continue",
        progress: bool = True,
    ) -> RaceResult:
        """Find the best set-up, or those that differ from a control, with only the runs it takes.

        No run is cut short. The answer does not depend on the workers. Call it again to go on after
        a break, or with more seeds or levels.

        Args:
            function: As for `run`.
            by: The factors whose levels are raced. By default all but the problem.
            seeds: The most that a set-up may get, or the seeds themselves.
            within: The factors for whose every level there is a race. By default all the others.
            across: Those over which one winner is sought, from ranks within each level.
            control: A level of `by`. Each other is then tested against it.
            metric: One of yours, or a dict such as `{"accuracy": "max"}`. By default the time to
                success, or without a target the final fitness.
            margin, alpha: With a chance of 1 − `alpha`, some set-up that is not called behind is
                within `margin` of the best, in Vargha and Delaney's A. With a control, `alpha` is
                the chance of any verdict on a set-up that equals it.
            unit, cap: As for `compare`.
            max_evaluations, max_seconds, timeout: As for `run_campaign`, over all set-ups. Each
                ends the race with the answer so far.
            workers, executor, progress: As for `run_campaign`.
            on_error: "continue" warns of a crash, and leaves out a set-up whose seeds mostly crash.
                "raise" passes on the first exception.

        Returns:
            A `RaceResult`, which prints as the answer in plain words.

        >>> def evolve(campaign, seed, tournament):
        ...     with campaign.start_run() as run:
        ...         run.report(seed % 9 + 70 // tournament, solved=True)
        >>> study = Study(None, {"tournament": [2, 3, 7]}, horizon=50)
        >>> result = study.race(evolve, by="tournament", seeds=30, progress=False)
        >>> [(row.factors["tournament"], row.standing) for row in result.rows]
        [(7, 'leads'), (3, 'behind'), (2, 'behind')]
        """
        scheduler = Scheduler(next(iter(self)), workers, executor, on_error, timeout)
        budget = Limits(max_evaluations=max_evaluations, max_seconds=max_seconds)
        live = [set_up.live(function) for set_up in self._set_ups.values()]
        plan = new_plan(
            [*map(read_campaign, self)],
            checked_seeds(seeds),
            by,
            within,
            across,
            control=control,
            metric=metric,
            margin=margin,
            alpha=alpha,
            unit=unit,
            cap=cap,
            factors=self.factors,
        )
        with ExitStack() as stack:
            for set_up in live:
                stack.enter_context(fingerprinted(set_up))
                set_up.let_go()
            runs = [*map(read_campaign, self)]  # a changed function may have set some aside
            race = Race(plan.after(last := latest_plan(runs)), runs)
            race.refuse_runs_cut_short()
            done = (coordinator_of(each).is_done(str(s)) for each in self for s in plan.listed)
            if not last and all(done):
                return replayed(race)  # which leaves a full study its usual tests
            return Racing(race, live, scheduler, budget).run(progress)

    def compare(
        self, by: str | Sequence[str], within: str | Sequence[str] | None = None, **options: Any
    ) -> StudyComparison:
        """Compare the levels of a factor, in one table with a row for each set-up.

        Args:
            by: The factor whose levels are compared, or several whose combinations are.
            within: The factors whose levels are never compared, such as the problem. By default,
                all the others that have several levels.
            options: As for `stopgen.compare`, such as `control` and `metric`.

        Returns:
            A `StudyComparison`, which prints as tables and has `to_latex()`.
        """
        if within is None:
            compared = [*map(str.strip, by.split(","))] if isinstance(by, str) else by
            within = [f for f, levels in self.factors.items() if f not in compared and levels[1:]]
        return compare(*self, by=by, within=within, **options)

    def to_dataframe(self) -> "pandas.DataFrame":
        """Returns one row a run, with its set-up's name and its factors as the first columns."""
        frame = runs_frame(set_ups := read_set_ups(self), with_levels=True)
        if latest_plan(set_ups):  # as in an export, so that `compare` knows of the race
            cells = {runs.name: settings_cell(runs, with_config=False) for runs in set_ups}
            frame[SETTINGS] = frame[SET_UP].map(cells)
        return frame

    def close(self) -> None:
        """Save anything still unsaved and let go of the store. This also happens at exit."""
        for campaign in self:
            campaign.close()

    def _end_any_race(self, seeds: Sequence[int]) -> None:
        """Once every set-up has tried all of a race's seeds, the usual tests hold again."""
        for coordinator in map(coordinator_of, self):
            part = declared_in(coordinator.declared_set_up)
            if part and {*part.plan.listed}.issubset(seeds):
                coordinator.declare_race(None)
                coordinator.let_go()

    def __iter__(self) -> Iterator[Campaign]:
        return (set_up.campaign for set_up in self._set_ups.values())

    def __len__(self) -> int:
        return len(self._set_ups)

    def __repr__(self) -> str:
        where = coordinator_of(next(iter(self))).shown_location
        return f"<Study of {', '.join(self.factors)} ({where}), {plural(len(self), 'set-up')}>"


def _opened(store: Location | None, own: Combination, target: Any = None, **options: Any) -> _SetUp:
    sets_stops = any(options.get(name) is not None for name in _OF_STOPS)
    asks_for_stops = sets_stops or options.get("goal") == "restart"
    default: dict[str, Any] = {} if asks_for_stops or "observe" in options else {"observe": True}
    campaign = Campaign(store, **default, **options)
    if default and coordinator_of(campaign).was_stored_with_stops:  # it goes on as it began
        campaign.close()
        campaign = Campaign(store, **options)
    coordinator_of(campaign).let_go()
    return _SetUp(campaign, own.values | ({} if target is None else {"target": target}))
