"""The campaign: many runs of one set-up, each capped by what the earlier ones showed."""

import random
import secrets
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from stopgen import _checks
from stopgen._campaign.changes import ON_CHANGE, OnChange
from stopgen._campaign.coordinator import Coordinator
from stopgen._campaign.run import Run
from stopgen._campaign.starter import checked_id
from stopgen._criteria.criterion import (
    GoalName,
    Method,
    StoppingCriterion,
    has_target,
    in_whole_numbers,
    unit_of,
)
from stopgen._criteria.own_rule import Stagnation, StopRule, name_of
from stopgen._curves.curve import DIRECTIONS, Direction
from stopgen._errors import warn
from stopgen._measures import warnings_of
from stopgen._measures.facts import CampaignFacts
from stopgen._measures.support import support_of
from stopgen._persistence.settings import Settings
from stopgen._runs import set_up
from stopgen._runs.record import RunRecord, as_reported
from stopgen._runs.run_set import Runs, run_set_of
from stopgen._statistics.estimates import Estimates, is_precise
from stopgen._statistics.estimator import Estimator, estimator_of
from stopgen._statistics.types import Error
from stopgen._stores import Location, resolve
from stopgen._summary.summarise import summarise
from stopgen._summary.summary import Summary, summary_html
from stopgen._units import UnitName, in_public_unit

RunId = str | int

_RunHook = TypeVar("_RunHook", bound=Callable[[RunRecord], object])
_CapHook = TypeVar("_CapHook", bound=Callable[[int, str], object])


class Campaign:
    """Runs of one set-up, each capped by what the earlier ones showed.

    Args:
        store: None for memory, a path ending in .db or .sqlite for SQLite, any other path for a
            folder, or a postgresql:// URL. An existing campaign there is continued.
        horizon, epsilon, confidence, goal, method, error, min_cap, top, tolerance: As for
            `StoppingCriterion`.
        seed: Sets which runs are audit runs, so that a serial campaign repeats exactly.
        name: Tells this campaign from others in the same store.
        config: Whatever defines your set-up. Reopening with a different one is refused.
        observe: Stop no run early, and show in the summary what the caps would have done.
        frozen_cap: Give every run this cap, as after `freeze`.
        planned_runs: How many runs you intend. It lets `method="curves"` stop runs sooner. It
            changes no cap, but serves the time left and the warning that none will come.
        lost_after: Seconds without a report after which a run counts as lost.
        direction: "min" or "max": whether a lower or a higher fitness is better. Stopping runs by
            their curves needs it. The adapters supply it.
        rule: Your own stopping rule, in place of a method: `Stagnation`, or any object with its
            `should_stop(curve)`. Some of its stops are overruled, to measure what it loses.
        stop_at_success: If False, a run's first success is recorded and the run goes on to the
            horizon, so that its `best` and its metrics are those of a whole run.
        unit: "generations", "evaluations" or "seconds": what the horizon, the caps, the curves and
            the model count. A run ends with the first generation that reaches its cap.
        on_change: What to do if the code, its constants or the optimiser are not those that made
            the earlier runs: "refuse" to go on, "keep" those runs, or set them aside and "redo".

    >>> campaign = Campaign(horizon=200)
    >>> with campaign.start_run() as run:
    ...     for generation in range(run.cap + 1):
    ...         if run.report(generation, solved=generation == 17):
    ...             break
    >>> print(run.record.outcome, run.record.generation)
    solved 17
    """

    def __init__(
        self,
        store: Location | None = None,
        *,
        horizon: float,
        epsilon: float = 0.05,
        confidence: float = 0.9,
        goal: GoalName = "keep",
        method: Method | None = None,
        error: Error = "relative",
        min_cap: float = 0,
        seed: int | None = None,
        name: str = "default",
        config: Mapping[str, object] | None = None,
        observe: bool = False,
        frozen_cap: float | None = None,
        planned_runs: int | None = None,
        lost_after: float = 600.0,
        direction: Direction | None = None,
        rule: StopRule | None = None,
        top: float = 0.25,
        tolerance: float | None = None,
        stop_at_success: bool = True,
        unit: UnitName = "generations",
        on_change: OnChange = "refuse",
    ) -> None:
        criterion = StoppingCriterion(
            horizon=horizon,  # type: ignore[arg-type]  # seconds have fractions
            epsilon=epsilon,
            confidence=confidence,
            goal=goal,
            method=method,
            error=error,
            min_cap=min_cap,  # type: ignore[arg-type]
            top=top,
            tolerance=tolerance,
            unit=unit,
        )
        criterion = in_whole_numbers(criterion)
        if has_target(goal) and (top, tolerance) != (StoppingCriterion.top, None):
            raise ValueError(
                'top and tolerance are for goal="best". The tolerance of a target goes with that '
                "target, to the adapter"
            )
        settings = Settings(
            criterion,
            _checks.flag("observe", observe),
            None if planned_runs is None else _checks.whole("planned_runs", planned_runs, 1),
            _checks.positive("lost_after", lost_after),
            None if rule is None else name_of(_checked_rule(rule, criterion)),
            rule,
            _checks.flag("stop_at_success", stop_at_success),
        )
        if not (settings.stop_at_success or settings.goal.has_target):
            raise ValueError(f"goal={goal!r} needs no success: leave out stop_at_success")
        if direction is not None:  # these two are checked before the store is touched
            _checks.choice("direction", direction, DIRECTIONS)
        if frozen_cap is not None:
            _checked_cap(frozen_cap, criterion)
        _checks.choice("on_change", on_change, ON_CHANGE)
        plain_config = None if config is None else set_up.plain_config(config)
        self._coordinator = Coordinator(
            secrets.token_hex(6),
            None if store is None else resolve(store),
            set_up.checked_name(name),
            settings,
            random.Random(None if seed is None else _checks.whole("seed", seed)).random(),
        )
        _CAMPAIGNS[self._coordinator.origin] = self
        self._coordinator.guard.on_change = on_change
        self._coordinator.open(plain_config)
        if direction is not None:
            self.declare_direction(direction)
        if frozen_cap is not None:
            self.freeze(frozen_cap)

    @property
    def name(self) -> str:
        return self._coordinator.name

    @property
    def horizon(self) -> int:
        """Where a run ends if nothing ends it sooner, in `unit`."""
        horizon: int = self._coordinator.settings.unit.shown(self._criterion.horizon)
        return horizon

    @property
    def unit(self) -> str:
        """What the horizon and the caps count: "generations", "evaluations" or "seconds"."""
        return str(self._coordinator.settings.unit.public)

    @property
    def direction(self) -> Direction | None:
        """Whether a lower ("min") or a higher ("max") fitness is better; None if not yet told."""
        return self._coordinator.direction

    @property
    def criterion(self) -> StoppingCriterion:
        """The campaign's rule. Used alone, it gives the standalone cap."""
        return in_public_unit(self._criterion, unit_of(self._criterion))

    @property
    def estimator(self) -> Estimator:
        """A copy of what all runs show now. Those in flight are censored where they stand."""
        facts = CampaignFacts(self._coordinator.snapshot())
        return estimator_of(
            facts.estimates.counts, facts.criterion.horizon, facts.unit, facts.parts
        )

    def start_run(self, run_id: RunId | None = None, *, budget: int | None = None) -> Run:
        """Start a run, fix its cap, and return the `Run` through which it reports.

        Args:
            run_id: Names the run. An unfinished run of that name is resumed, with its cap, and a
                finished one raises `RunFinishedError`.
            budget: The last generation that your own loop will reach, if that may come before
                the horizon. It is a generation in any unit. A run that gets there unsolved is
                censored, and has not given up.
        """
        own_limit = None if budget is None else _checks.generation("budget", budget)
        name = None if run_id is None else checked_id(run_id)
        return Run(self._coordinator.start(name, own_limit))

    def records(self) -> list[RunRecord]:
        """Returns every run's record, in start order."""
        snapshot = self._coordinator.snapshot(thorough=True, with_records=True)
        return list(map(as_reported, snapshot.records))

    def record(self, run_id: RunId) -> RunRecord | None:
        """Returns the record of the run of this name, or None if none was started."""
        record = self._coordinator.record(checked_id(run_id), with_curve=True)
        return None if record is None else as_reported(record)

    def best(self) -> RunRecord | None:
        """Returns the best run's record, with its `solution`, or None while there is no result.

        A success comes first, then the best fitness, then the earliest start. Runs in flight count,
        as do killed runs and what a run found before it started again. Pilot runs do not.
        """
        record = self._coordinator.best()
        return None if record is None else as_reported(record)

    def summary(self) -> Summary:
        """Returns the campaign as it stands. Print it, or read its fields."""
        return summarise(self._coordinator.snapshot(thorough=True))

    def has_enough(self, *, mu: float | None = None, success_rate: float | None = None) -> bool:
        """Returns whether μ and P(H), those that are given, are known to within ± so much."""
        if not self._coordinator.settings.goal.has_target:
            raise ValueError("has_enough needs successes, and this campaign has no target")
        if not is_precise(self._evidence(), self.criterion.confidence, mu, success_rate):
            return False
        return support_of(CampaignFacts(self._coordinator.snapshot())).allows(success_rate)

    def freeze(self, cap: float | None = None) -> int:
        """Give all later runs one cap, with no audit runs and no other stops, and return it.

        The default is the standalone cap, or for restarts the best cap. It holds for every worker,
        and after reopening. A learned cap comes with the summary's warnings, as `StopgenWarning`.
        """
        if cap is None:
            frozen = self._coordinator.settings.goal.cap_to_freeze(self._evidence())
            for warning in warnings_of(CampaignFacts(self._coordinator.snapshot(thorough=True))):
                warn(warning)
        else:
            frozen = _checked_cap(cap, self._criterion)
        self._coordinator.freeze(frozen)
        shown: int = unit_of(self._criterion).shown(frozen)
        return shown

    def unfreeze(self) -> None:
        """Go back to learned caps."""
        self._coordinator.freeze(None)

    def declare_target(self, target: str) -> None:
        """Say what counts as success, so that runs with another target are refused.

        The adapters call this for you.
        """
        self._coordinator.declare_once("target", str(target))

    def declare_direction(self, direction: Direction) -> None:
        """Say whether a lower ("min") or a higher ("max") fitness is better, once and for all.

        The adapters call this for you, if the campaign stops runs by their curves.
        """
        checked = _checks.choice("direction", direction, DIRECTIONS)
        self._coordinator.declare_once("direction", checked)

    def add_pilot(self, runs: Iterable[RunRecord]) -> None:
        """Learn from earlier runs of the same set-up, as `read_runs` or `records` give them.

        They are evidence, but earn no credit for later caps. Adding the same records or the same
        table again changes nothing. Runs that started after one still in flight are left out.
        Where `read_runs` read a campaign, this one must have its target and `config` too.
        """
        self._coordinator.add_pilot(runs, run_set_of(runs).set_up if isinstance(runs, Runs) else {})

    def on_run_end(self, hook: _RunHook) -> _RunHook:
        """Call `hook(record)` whenever one of this object's runs, or its workers', ends.

        It returns the hook, so that it can serve as a decorator.
        """
        self._coordinator.hooks.run_ended.append(hook)
        return hook

    def on_cap_change(self, hook: _CapHook) -> _CapHook:
        """Call `hook(cap, reason)` for the first cap and each change. Audit runs are no change.

        It returns the hook, so that it can serve as a decorator.
        """
        self._coordinator.hooks.cap_changed.append(hook)
        return hook

    def close(self) -> None:
        """Save anything still unsaved and let go of the store. This also happens at exit."""
        self._coordinator.close()

    def __repr__(self) -> str:
        where, criterion = self._coordinator.shown_location, self._criterion
        horizon = unit_of(criterion).brief(criterion.horizon)
        return f"<Campaign {self.name!r} ({where}), horizon {horizon}>"

    def _repr_html_(self) -> str:
        return summary_html(self.summary())

    def __copy__(self) -> "Campaign":
        return self

    def __deepcopy__(self, memo: object) -> "Campaign":
        return self

    @property
    def _criterion(self) -> StoppingCriterion:
        """As it is used inside: with milliseconds for seconds."""
        return self._coordinator.settings.criterion

    def _evidence(self) -> Estimates:
        snapshot = self._coordinator.snapshot()
        # When observing, the evidence is cut at the proposed caps, and the totals know more.
        source = snapshot.totals if snapshot.settings.observe else snapshot.evidence
        return Estimates(source.counts, self._criterion.horizon)


def coordinator_of(campaign: Campaign) -> Coordinator:
    """The inside of a campaign."""
    return campaign._coordinator  # noqa: SLF001  # the one way in, so that users see none of it


_CAMPAIGNS: "weakref.WeakValueDictionary[str, Campaign]" = weakref.WeakValueDictionary()

# A worker gets its campaign anew with every task. Keeping it alive in between spares a full read.
_RECENT_COPIES: deque[Campaign] = deque(maxlen=16)


def copy_of_campaign(
    origin: str,
    location: str | None,
    name: str,
    settings: Callable[[], Settings],
    phase: float,
    cap: int | None,
) -> Campaign:
    """This process's one object for a pickled campaign.

    Trouble with its store waits for the first use, since an error raised here hangs a pool.
    """
    if (campaign := _CAMPAIGNS.get(origin)) is None:
        campaign = Campaign.__new__(Campaign)
        campaign._coordinator = Coordinator(origin, location, name, settings(), phase)  # noqa: SLF001
        coordinator_of(campaign).mark_as_copy()
        _CAMPAIGNS[origin] = campaign
        _RECENT_COPIES.append(campaign)
    coordinator_of(campaign).cap_until_read = cap
    return campaign


def _checked_rule(rule: StopRule, criterion: StoppingCriterion) -> StopRule:
    if isinstance(rule, type) or not callable(getattr(rule, "should_stop", None)):
        raise TypeError(
            f"rule needs a method should_stop(curve), as stopgen.Stagnation(30) has: got {rule!r}"
        )
    c = criterion
    if not has_target(c.goal):
        raise ValueError(
            "your own rule is measured by the successes that it loses, so it needs a target. To "
            "score a patience without one, record runs with observe=True, and use `stopgen replay "
            "--patience`"
        )
    if isinstance(rule, Stagnation):
        unit_of(c).checked("patience", rule.patience, minimum=1)
    if (c.goal, c.method, c.error, c.min_cap) != ("keep", "guarded", "relative", 0):
        raise ValueError(
            "your rule alone stops the runs: leave out goal, method, error and min_cap"
        )
    return rule


def _checked_cap(cap: object, criterion: StoppingCriterion) -> int:
    unit = unit_of(criterion)
    if (result := unit.checked("the frozen cap", cap)) > criterion.horizon:
        raise ValueError(
            f"the frozen cap ({unit.brief(result)}) must not exceed the horizon "
            f"({unit.brief(criterion.horizon)})"
        )
    return result
