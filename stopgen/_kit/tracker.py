"""Turns each generation's fitness values into one report."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from functools import partial
from typing import Any, TypeVar

import numpy as np

from stopgen import _checks
from stopgen._campaign.campaign import Campaign, RunId, coordinator_of
from stopgen._campaign.run import Run, state_of
from stopgen._campaign.starter import checked_id
from stopgen._curves.curve import Direction
from stopgen._errors import warn
from stopgen._fingerprints.parts import of_optimiser
from stopgen._kit import starting
from stopgen._kit.lineage import LINEAGES, Lineage, Stage
from stopgen._kit.starting import Advice, NoOffset
from stopgen._kit.target import Keep, NoTarget, Objectives, checked_target, is_better, with_options
from stopgen._runs.record import FINAL, RunRecord, latest_outcome

_Result = TypeVar("_Result")

_NO_DIRECTION = 'the direction is not known: call start("min") or start("max")'
_OWN_WHEN_TAKING_OVER = "_campaign", "_target", "has_target", "has_predicate"


class Tracker:
    """Follows one run of any optimiser: it takes each generation's fitness and says when to stop.

    It checks the target, keeps the best fitness so far, counts evaluations, and carries both on
    when the run is resumed. It gives the campaign the direction and the population's median too.
    A copy or a pickle resumes the run at its next `start`.

    Args:
        campaign, options: As for `Adapter`.
        run_id: Names the run, or resumes an unfinished one.
        offset: Added to every generation, for a resumed loop that counts from 0 again. If it is
            None, a population that another run of the campaign has evolved is refused.

    Attributes:
        run: The `Run`, or None before `start`.
        best, evaluations: So far, or None. If a checkpoint knows them better than the run's
            record does, set both before the first report.
        offset: As given, or 0.
        has_target: Whether anything can be a success.
        has_predicate: Whether a function decides what success is.

    >>> tracker = Tracker(Campaign(horizon=50), target=9)
    >>> with tracker.start("max") as run:
    ...     for generation, values in enumerate([[3, 5], [8, 4], [7, 9], [9, 9]]):
    ...         if tracker.report(generation, values, individuals="ab"):
    ...             break
    >>> print(run.record.outcome, run.record.generation, run.record.evaluations, tracker.winner)
    solved 2 6 b
    """

    _stage: Stage | None = None  # stays in this process
    _is_described = False
    # For `test`, by fitness: the best individual and the one before, as the last may come too late.
    _untested: tuple[tuple[float | None, Any], ...] = ()

    @with_options
    def __init__(
        self,
        campaign: Campaign,
        *,
        run_id: RunId | None = None,
        offset: int | None = None,
        **options: Any,
    ) -> None:
        self._campaign = starting.checked_campaign(campaign)
        self._target = checked_target(campaign, **options)
        self._run_id, self.offset = run_id, starting.checked_offset(offset, run_id)
        self.has_target = not isinstance(self._target, NoTarget)
        self.has_predicate = self._target.predicate is not None
        self.run: Run | None = None
        self.best: float | None = None
        self.evaluations: int | None = None
        self._objectives: Objectives | None = None
        self._carries_on = self.offset > 0
        self._last_total = 0
        self._direction: Direction | None = None  # of `best`
        self._winner: Any = None
        self._winners_fitness: float | None = None
        self._advice: Advice | None = None
        self._has_won = False  # and runs on, with no more use for the target

    @property
    def winner(self) -> Any:
        """A copy of the first success, or without a target of the best individual; else None.

        A store keeps no individuals, so a resumed run warns if it has not seen its best again.
        """
        if self.has_target and self.finished and self.run and not self.run.record.solved:
            return None  # it came past the horizon
        if not self.has_target and self._winners_fitness not in (None, self.best):
            warn(
                f"the winner has a fitness of {self._winners_fitness:g}: the run's best, with "
                f"{self.best:g}, came before it was resumed and was not seen again"
            )
        return self._winner

    @property
    def finished(self) -> bool:
        """Whether the run is over for good. One that crashed or ran out of budget is not."""
        state = self.run and state_of(self.run)
        return state is not None and state.ended and latest_outcome(state.record) in FINAL

    @property
    def needs_fitness(self) -> bool:
        """Whether the campaign stops runs by their fitness, and so can do nothing without it."""
        return coordinator_of(self._campaign).settings.goal.needs_fitness or not self.has_target

    def describe(self, parts: Mapping[str, object], *, may_vary: bool = True) -> None:
        """Say, before `start`, what the optimiser is made of, so that a change is noticed.

        A part that differs among the runs of one `Campaign` object is taken to be drawn for each
        run. A resumed run is not checked, as its optimiser may have adapted itself.

        Args:
            parts: Numbers, text, functions or objects, each under the name that a refusal should
                give it. Leave out what only says how long the run is, or what it shows.
            may_vary: False refuses a change among those runs too, as in a search over parameters.

        >>> Tracker(Campaign(horizon=50), target=0).describe({"population": 100, "select": max})
        """
        self._is_described = True
        if self._target.test is not None:  # the metrics of two tests must not be pooled
            parts = {**parts, "test": self._target.test}
        if parts and self.run is None and not self._carries_on:
            coordinator_of(self._campaign).check_optimiser(lambda: of_optimiser(parts), may_vary)

    def start(
        self,
        direction: Direction | Sequence[Direction] | None = None,
        *,
        budget: int | None = None,
        advice: Advice | None = None,
        weights: Sequence[float] | None = None,
        description: str | None = None,
        seconds: float = 0,
    ) -> Run:
        """Start or resume the run, after declaring the target and the direction to the campaign.

        Args:
            direction: "min" or "max", or a list with one for each objective. If it is not known
                yet, leave it out and call again: a run that is under way only takes the direction.
            budget: The last generation that the optimiser's own limit allows, before the offset.
                It is a generation whatever the campaign's unit.
            advice: Turns the budget that would reach the horizon into the setting to use, as in
                `lambda last: f"steps={last + 1}"`. With it, a shorter budget warns, once: at the
                start, or in a campaign of evaluations or seconds when it has ended a run.
            weights: In place of a direction, if each value that you report has been multiplied by
                its objective's weight so that greater is better. Target and record stay raw.
            description: The target as the campaign stores it, if "at most 0.1" says too little.
            seconds: Time that the run has taken already.

        Returns:
            The run. In a `with` block it records giving up, a crash and Ctrl-C too.

        >>> Tracker(Campaign(horizon=50), target=(0.1, 20)).start(["min", "max"], budget=30).cap
        50
        """
        objectives = leading = None
        if direction is not None or weights is not None:
            objectives = Objectives(self._target, direction, weights)
            description, leading = description or objectives.description, objectives.direction
            leading = leading if self._target.score is None else self._campaign.direction
        if self.run is None or self.run.ended:
            if self._run_id is not None:
                checked_id(self._run_id)  # refuses a bad id before the target is stored
            if not self._is_described:
                self.describe({})
            last = starting.own_limit(self._campaign, self.offset, budget, advice)
            starting.declare(self._campaign, description, leading)
            self.run = self._campaign.start_run(self._run_id, budget=last)
            self._run_id = self.run.id
            state_of(self.run).add_seconds(seconds)
        else:
            starting.declare(self._campaign, description, leading)
        self._advice = advice or self._advice
        self._objectives = objectives or self._objectives
        self._direction = leading or self._direction
        state_of(self.run).direction = self._direction
        state_of(self.run).test = self._target.test and self._test
        return self.run

    def report(
        self,
        generation: int,
        values: Iterable[Any],
        individuals: Sequence[Any] | None = None,
        *,
        evaluations: int | None = None,
        total_evaluations: int | None = None,
        seconds: float | None = None,
        population: Iterable[Any] | None = None,
        solved: bool | None = None,
        metrics: Callable[[Any], Mapping[str, object] | None] | None = None,
        copy: Callable[[Any], Any] = deepcopy,
        plain: Callable[[Any], object] = lambda individual: individual,
        front: Any = None,
    ) -> bool:
        """Show the fitness of all that a generation evaluated, in however many batches.

        Args:
            generation: 0 is the initial population. The offset is added.
            values: A number for each individual, or a row for several objectives, of which the
                first ranks. NaN is never best and never succeeds, so use it for the infeasible.
            individuals: In the same order, for the predicate, the winner and the solution. The
                default is the values themselves, of which no solution is stored.
            evaluations: How many this generation took, if not one for each value.
            total_evaluations: In place of that, the optimiser's own running count. It stays at 0
                if nobody counts.
            seconds: The run's time so far, as for `Run.report`, if you have a better clock.
            population: The values of those that live on, if they are not `values`, or `()` if
                they are unknown. A generator saves time, as it is read only where the campaign has
                a use for their median.
            solved: Your own verdict on the best individual, in place of the target's.
            metrics: Gives the run's metrics from each new best individual, and from the winner.
            copy: Makes `winner` from the individual, which the optimiser may yet change.
            plain: Makes `record.solution` from the individual, unless the user gave `keep`.
            front: What the run returns short of a success, where no value ranks the individuals.

        Returns:
            Whether to stop. The run has then been recorded.

        >>> tracker = Tracker(Campaign(horizon=50), target=0)
        >>> run = tracker.start("min")
        >>> tracker.report(0, [4.0, 2.5], ["x+x", "x"], metrics=lambda tree: {"size": len(tree)})
        False
        >>> tracker.report(1, [3.0], evaluations=20), run.record.best, run.record.metrics
        (False, 2.5, {'size': 1})
        """
        run, objectives, target = self.run, self._objectives, self._target
        if run is None:
            raise RuntimeError("the run has not started: call start() before report()")
        generation = self.offset + _checks.generation("generation", generation)
        if objectives is not None:
            values = objectives.listed(values)
        elif values := list(values):
            raise RuntimeError(_NO_DIRECTION)
        members = individuals if isinstance(individuals, list) else ()
        if individuals is None:
            individuals, plain = values, lambda value: None
        elif len(individuals) != len(values):
            raise ValueError(f"{len(values)} value(s) came with {len(individuals)} individual(s)")
        if total_evaluations is None:
            added = _checks.whole(
                "evaluations", len(values) if evaluations is None else evaluations
            )
        elif evaluations is None:
            total_evaluations = _checks.whole("total_evaluations", total_evaluations)
            added = total_evaluations - self._last_total
        else:
            raise TypeError("give evaluations or total_evaluations, not both")

        state, count, best, is_first = state_of(run), self.evaluations, self.best, False
        is_counted = total_evaluations is None  # a total of 0 means that nobody counts
        if count is None:
            count, best = self._recorded(run, generation, evaluated_none=evaluations == 0)
            is_first = not generation
            is_counted |= self._campaign.unit == "evaluations"  # it may have come evaluated
        count += added
        leader, fitness, median, solution = None, math.nan, math.nan, None
        if objectives and (leader := objectives.best_index(values)) is not None:
            if target.score is None:
                fitness = objectives.unweighted(values[leader])
            else:
                fitness = _checks.number("the score", target.score(individuals[leader]))
        notable = hit = self._hit(values, individuals, leader, solved)
        if is_better(fitness, best, self._direction):
            best, notable = fitness, leader if hit is None else hit
        is_level = hit is not None and objectives and objectives.unweighted(values[hit]) == fitness
        if leader is None or is_level:
            leader = hit
        if best is None or best == fitness:
            found = front if leader is None else individuals[leader]
            solution = None if found is None else self._solution(run, best, found, plain, copy)
        if objectives and (is_first or hit is not None or state.wants_median(generation)):
            population = values if population is None else objectives.listed(population)
            if target.score is None:  # a score has another scale
                median = objectives.median(population)
            if is_first:
                stage = Stage(run.id, population, fitness, objectives.unweighted)
                self._begin_stage(run, stage, members, median)
            if self._stage is not None:
                self._stage.see(population, members)
        winner = hit
        if not self.has_target and is_better(fitness, self._winners_fitness, self._direction):
            winner = leader
        if winner is not None:  # now, for the hooks that hear of the run's end
            earlier_winner = self._winner, self._winners_fitness
            self._winner, self._winners_fitness = copy(individuals[winner]), fitness
        try:
            stop = state.report(
                generation,
                hit is not None,
                count if count or is_counted else None,
                math.nan if best is None else best,
                median,
                None if notable is None or metrics is None else metrics(individuals[notable]),
                seconds,
                solution,
            )
        except (TypeError, ValueError):  # a refused report changes nothing
            if winner is not None and not run.ended:
                self._winner, self._winners_fitness = earlier_winner
            raise
        self.evaluations, self.best, self._last_total = count, best, self._last_total + added
        self._has_won |= hit is not None
        if stop:
            if objectives and self._stage is not None:
                last = objectives.listed(values if population is None else population)
                self._stage.see(last, members)
            starting.review_budget(self._campaign, run, self.offset, self._advice)
        return stop

    def meets_target(self, value: Any, individual: Any = None) -> bool:
        """Return whether this is a success, for an adapter that gives `report` its own verdict.

        In a run that goes on after its success, nothing is a success again.

        Args:
            value: One fitness, as for `report`. A target looks only at this.
            individual: A predicate looks only at this.

        >>> tracker = Tracker(Campaign(horizon=50), target=0, tolerance=0.1)
        >>> run = tracker.start("min")
        >>> tracker.meets_target(0.1), tracker.meets_target(0.2)
        (True, False)
        """
        if self._has_won:
            return False
        if self.has_predicate:
            return self._target.accepts(individual)
        if self._objectives is None:
            raise RuntimeError(_NO_DIRECTION)
        return self._objectives.is_within_bounds(value)

    def resume(self, name: str) -> None:
        """Say, before `start`, that the optimiser has evolved already and knows its generation.

        Its run's best and evaluations then carry on. If there is no such run, this refuses.

        Args:
            name: What the user calls the optimiser, for the error.

        >>> Tracker(Campaign(horizon=50), target=0).resume("GA")  # doctest: +ELLIPSIS
        Traceback (most recent call last):
        ValueError: this GA has evolved already: give the run_id ...
        """
        if starting.earlier_record(self._campaign, self._run_id) is None:
            raise ValueError(
                f"this {name} has evolved already: give the run_id of the campaign's run that it "
                f"resumes, or make a new {name} for a new run"
            )
        self._carries_on = True

    def require_offset(self, evaluated: bool | None, *, certain: bool = True) -> None:
        """Say, before `start`, whether the population came with its fitness.

        Counting such a population from generation 0 would put its success too early. So unless the
        user gave an offset, this refuses to carry on an unfinished run.

        Args:
            evaluated: Whether most of it did. If that is unknown (None), only a second start for
                one seed of `run_campaign` is taken to carry on.
            certain: False if a run that starts again could look the same. It then gets a warning
                in place of the refusal.

        >>> Tracker(Campaign(horizon=50), target=0, offset=0).require_offset(evaluated=True)
        """
        if isinstance(self.offset, NoOffset) and starting.check_before_start(
            self._campaign, self._run_id, evaluated, certain
        ):
            self.offset = 0  # so that its fitness brings no second warning

    def take_over(self, other: Tracker) -> None:
        """Go on where another tracker stands, but with this one's campaign object and predicate.

        Args:
            other: A tracker of the same campaign, such as one that came in a checkpoint.

        >>> campaign = Campaign(horizon=50)
        >>> saved, new = Tracker(campaign, target=0), Tracker(campaign, target=0)
        >>> run = saved.start("min")
        >>> new.take_over(saved)
        >>> new.run is run
        True
        """
        if coordinator_of(other._campaign).identity != coordinator_of(self._campaign).identity:
            raise ValueError(
                f"this algorithm's run belongs to {other._campaign!r}: resume it there, or start "
                "with a new algorithm"
            )
        own = {name: vars(self)[name] for name in _OWN_WHEN_TAKING_OVER}
        vars(self).update(vars(other) | own)
        if self.run is not None and not self.run.ended:
            state_of(self.run).test = self._target.test and self._test

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "_stage"}
        return state | {"run": None, "_advice": None}

    def __repr__(self) -> str:
        return f"<Tracker of {self.run or 'a run to come'}>"

    def _solution(
        self, run: Run, best: float | None, individual: Any, plain: Keep, copy: Callable[[Any], Any]
    ) -> Callable[[], object]:
        """Note an individual that has the best fitness, and return what would make plain data."""
        keep, noted = self._target.keep, self._untested[:1]
        solution = partial(plain, individual) if keep is None else partial(_aside, keep, individual)
        if self._target.test is not None and (best is None or not noted or noted[0][0] != best):
            self._untested = (best, copy(individual)), *noted
            if not noted and best is not None and best == run.record.best:
                state_of(run).keep(solution)  # resumed: an equal fitness is not the same individual
        return solution

    def _test(self, record: RunRecord) -> Mapping[str, object]:
        assert self._target.test is not None
        if record.solved and record.last_outcome is None:
            return _aside(self._target.test, self._winner)
        for fitness, individual in self._untested:
            if fitness == record.best:
                return _aside(self._target.test, individual)
        if record.best is not None:
            warn(
                f"run {record.id!r} found its best before it was resumed, and has not seen it "
                "again, so test= is not called: any of its metrics are from that earlier time"
            )
        return {}

    def _begin_stage(self, run: Run, stage: Stage, members: Sequence[Any], median: float) -> None:
        """Check the initial population, and remember it for the check of later runs."""
        campaign = self._campaign
        if isinstance(self.offset, NoOffset) and not self._carries_on:
            starting.check_generation_0(campaign, run, stage, members, median, self._direction)
        LINEAGES.setdefault(campaign, Lineage()).add(stage)
        self._stage = stage

    def _recorded(
        self, run: Run, generation: int, evaluated_none: bool
    ) -> tuple[int, float | None]:
        """What to count on from. A run that starts again from nothing counts from nothing."""
        record = starting.record_so_far(run)
        repeats_generation_0 = evaluated_none and not record.generation
        if self._carries_on or repeats_generation_0 or not state_of(run).starts_afresh(generation):
            return record.evaluations or 0, record.best
        return 0, None

    def _hit(
        self, values: list[Any], individuals: Sequence[Any], leader: int | None, solved: bool | None
    ) -> int | None:
        """The index of the best individual that is a success."""
        if solved is not None:
            if solved and not values:
                raise ValueError("a success needs a value: give NaN if its fitness is unknown")
            return (leader or 0) if not self._has_won and _checks.flag("solved", solved) else None
        objectives = self._objectives
        if leader is None or objectives is None or self._has_won or not self.has_target:
            return None
        if objectives.count == 1 and not self.has_predicate:  # only the best can succeed
            return leader if objectives.is_within_bounds(values[leader]) else None
        ranking = objectives.ranking(values)
        return next((i for i in ranking if self.meets_target(values[i], individuals[i])), None)


def _aside(function: Callable[[Any], _Result], individual: Any) -> _Result:
    """Call a function of the user's, and put back any random numbers that it draws."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        return function(individual)
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
