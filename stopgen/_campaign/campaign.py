"""The campaign: many runs of one set-up, each capped by what the earlier ones showed."""

import random
import secrets
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from stopgen import _checks
from stopgen._campaign import identity
from stopgen._campaign.hooks import Hooks
from stopgen._campaign.journal import Journal
from stopgen._campaign.pilot import new_pilot_entries
from stopgen._campaign.record import RunRecord
from stopgen._campaign.run import Run
from stopgen._campaign.settings import Settings
from stopgen._campaign.slot import slot_of
from stopgen._campaign.starter import Starter, checked_id
from stopgen._campaign.summarise import summarise
from stopgen._campaign.summary import Summary
from stopgen._criteria.criterion import Goal, StoppingCriterion
from stopgen._criteria.decision import plural
from stopgen._criteria.keep import Method
from stopgen._errors import NotEnoughDataError, RunFinishedError, SetupMismatchError, warn
from stopgen._statistics.estimator import Estimator, estimator_of
from stopgen._statistics.precision import is_precise
from stopgen._statistics.types import Error
from stopgen._stores import Location, open_store, resolve

RunId = str | int

_RunHook = TypeVar("_RunHook", bound=Callable[[RunRecord], object])
_CapHook = TypeVar("_CapHook", bound=Callable[[int, str], object])


class Campaign:
    """Runs of one set-up, each capped by what the earlier ones showed.

    Args:
        store: None for memory, a path ending in .db or .sqlite for SQLite, any other path for a
            folder, or a postgresql:// URL. An existing campaign there is continued.
        horizon, epsilon, confidence, goal, method, error, min_cap: As for `StoppingCriterion`.
        seed: Sets which runs are audit runs, so that a serial campaign repeats exactly.
        name: Tells this campaign from others in the same store.
        config: Whatever defines your set-up. Reopening with a different one is refused.
        observe: Stop no run early, and show in the summary what the caps would have done.
        frozen_cap: Give every run this cap, as after `freeze`.
        planned_runs: How many runs you intend. It changes no cap, and serves the time left and
            the warning that a campaign is too small to be capped.
        lost_after: Seconds without a report after which a run counts as lost.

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
        horizon: int,
        epsilon: float = 0.05,
        confidence: float = 0.9,
        goal: Goal = "keep",
        method: Method = "guarded",
        error: Error = "relative",
        min_cap: int = 0,
        seed: int | None = None,
        name: str = "default",
        config: Mapping[str, object] | None = None,
        observe: bool = False,
        frozen_cap: int | None = None,
        planned_runs: int | None = None,
        lost_after: float = 600.0,
    ) -> None:
        criterion = StoppingCriterion(
            horizon=horizon,
            epsilon=epsilon,
            confidence=confidence,
            goal=goal,
            method=method,
            error=error,
            min_cap=min_cap,
        )
        settings = Settings(
            criterion,
            _checks.flag("observe", observe),
            None if planned_runs is None else _checks.whole("planned_runs", planned_runs, 1),
            _checks.positive("lost_after", lost_after),
        )
        frozen_cap = None if frozen_cap is None else _checked_cap(frozen_cap, criterion.horizon)
        plain_config = None if config is None else identity.plain_config(config)
        self._assemble(
            secrets.token_hex(6),
            None if store is None else resolve(store),
            identity.checked_name(name),
            settings,
            random.Random(None if seed is None else _checks.whole("seed", seed)).random(),
        )
        self._open(plain_config)
        if frozen_cap is not None:
            self.freeze(frozen_cap)

    @property
    def name(self) -> str:
        return self._name

    @property
    def horizon(self) -> int:
        return self.criterion.horizon

    @property
    def criterion(self) -> StoppingCriterion:
        """The campaign's rule. Used alone, it gives the standalone cap."""
        return self._settings.criterion

    @property
    def estimator(self) -> Estimator:
        """A copy of what all runs show now. Those in flight are censored where they stand."""
        with self._journal.locked():
            self._sync()
            return estimator_of(self._journal.ledger.totals.counts.copy(), self.horizon)

    def start_run(self, run_id: RunId | None = None, *, budget: int | None = None) -> Run:
        """Start a run and fix its cap.

        Args:
            run_id: Names the run. An unfinished run of that name is resumed, with its cap, and a
                finished one raises `RunFinishedError`.
            budget: The last generation that your own loop will reach, if that is below the
                horizon. A run that gets there unsolved is censored, and has not given up.
        """
        budget = None if budget is None else _checks.generation("budget", budget)
        name = None if run_id is None else checked_id(run_id)
        if (slot := slot_of(self)) and name is None:
            name = slot.run_id
        with self._journal.locked():
            self._sync()
            try:
                entry = self._starter.entry(self._journal, name, budget)
            except RunFinishedError:
                if slot:
                    slot.refused_id = name
                raise
            if self._journal.home or not entry.revision:  # a checkpoint may hold old settings
                self._announce()
            self._journal.append([entry])
        run = Run(self._journal, entry, self.horizon, self._settings.lost_after)
        if slot:
            slot.run = run
        return run

    def records(self) -> list[RunRecord]:
        """Every run, in start order."""
        with self._journal.locked():
            self._sync(thorough=True)
            return [entry.record for entry in self._journal.ledger.runs.values()]

    def record(self, run_id: RunId) -> RunRecord | None:
        """The run of this name, if one was started."""
        with self._journal.locked():
            self._sync()
            entry = self._journal.ledger.runs.get(checked_id(run_id))
        return None if entry is None else entry.record

    def summary(self) -> Summary:
        """The campaign as it stands. Print it, or read its fields."""
        with self._journal.locked():
            self._sync(thorough=True)
            return summarise(self._name, self._settings, self._journal)

    def has_enough(self, *, mu: float | None = None, success_rate: float | None = None) -> bool:
        """Whether μ and P(H), those that are given, are known to within ± so much."""
        return is_precise(self._evidence(), self.criterion.confidence, mu, success_rate)

    def freeze(self, cap: int | None = None) -> int:
        """Give all later runs one cap, with no audit runs, and return it.

        The default is the standalone cap, or for restarts the best cap. It holds for every worker,
        and after reopening.
        """
        if cap is None:
            restarts = self.criterion.goal == "restart"
            criterion = self.criterion if restarts else self.criterion._guarded
            decision = criterion.decide(self._evidence())
            if decision.successes_needed if restarts else decision.cap == self.horizon:
                raise NotEnoughDataError(f"there is nothing to freeze ({decision.reason})")
            cap = decision.cap
        cap = _checked_cap(cap, self.horizon)
        with self._journal.locked():
            self._announce()
            self._journal.declare("frozen_cap", cap)
        return cap

    def unfreeze(self) -> None:
        """Go back to learned caps."""
        with self._journal.locked():
            self._sync()
            self._journal.declare("frozen_cap", None)

    def declare_target(self, target: str) -> None:
        """Say what counts as success, so that runs with another target are refused.

        The adapters call this for you.
        """
        with self._journal.locked():
            self._declare_once("target", str(target))

    def add_pilot(self, runs: Iterable[RunRecord]) -> None:
        """Learn from earlier runs of the same set-up, as `read_runs` or `records` give them.

        They are evidence, but earn no credit for later caps. Adding the same records or the same
        table again changes nothing. Runs that started after one still in flight are left out.
        Where `read_runs` read a campaign, this one must have its target and `config` too.
        """
        set_up = getattr(runs, "_set_up", {})
        with self._journal.locked():
            self._sync()
            entries = new_pilot_entries(runs, self._journal.ledger.runs)
            if difference := identity.conflict(set_up, self._journal.ledger.set_up()):
                raise SetupMismatchError(f"the pilot is of another set-up: {difference}")
            for key, value in set_up.items():
                self._declare_once(key, value)
            self._announce()
            self._journal.append(entries)

    def on_run_end(self, hook: _RunHook) -> _RunHook:
        """Call `hook(record)` whenever one of this object's runs, or its workers', ends."""
        self._journal.hooks.run_ended.append(hook)
        return hook

    def on_cap_change(self, hook: _CapHook) -> _CapHook:
        """Call `hook(cap, reason)` for the first cap and each change. Audit runs are no change."""
        self._journal.hooks.cap_changed.append(hook)
        return hook

    def close(self) -> None:
        """Save anything still unsaved and let go of the store. This also happens at exit."""
        self._journal.close()

    def __repr__(self) -> str:
        where = "in memory" if self._journal.link is None else self._journal.link.store.location
        return f"<Campaign {self._name!r} ({where}), horizon {self.horizon}>"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def __reduce__(self) -> tuple[object, ...]:
        return _same_campaign, (
            self._origin,
            self._location,
            self._name,
            self._settings,
            self._phase,
            self._last_known_cap(),
        )

    def _assemble(
        self, origin: str, location: str | None, name: str, settings: Settings, phase: float
    ) -> None:
        self._origin, self._location, self._name = origin, location, name
        self._settings, self._phase = settings, phase
        store = None if location is None else open_store(location, name)
        self._journal = Journal(store, Hooks(origin), as_proposed=settings.observe)
        self._starter = Starter(settings, phase, origin, shared=store is not None)
        self._announced: Settings | None = None
        _CAMPAIGNS[origin] = self

    def _open(self, config: dict[str, Any] | None) -> None:
        with self._journal.locked():
            self._journal.read()
            ledger = self._journal.ledger
            identity.check_horizon(ledger.totals.furthest, self.horizon)
            unchecked = ledger.totals.outcomes.total() if ledger.declared("config") is None else 0
            if config is not None:
                self._declare_once("config", config)
            if not ledger.runs or ledger.declared("settings") is None:
                self._announce()
            self._sync()
        if config is not None and unchecked:
            warn(f"this config is taken to be that of {plural(unchecked, 'run')} made without one")

    def _announce(self) -> None:
        """Make these settings the stored ones. Opening a campaign only to look must not."""
        ledger, settings = self._journal.ledger, self._settings
        is_news = self._announced is not settings or not settings.has_rule_of(
            ledger.declared("settings")
        )
        if is_news and ledger.totals.furthest <= self.horizon:
            self._announced = settings
            self._journal.declare("settings", settings.to_dict())

    def _last_known_cap(self) -> int | None:
        frozen: int | None = self._journal.ledger.declared("frozen_cap")
        return self._journal.hooks.cap if frozen is None else frozen

    def _plan(self, runs: int) -> None:
        self._settings = replace(self._settings, planned_runs=runs)
        self._starter = Starter(
            self._settings, self._phase, self._origin, self._location is not None
        )
        with self._journal.locked():
            self._sync()
            identity.check_horizon(self._journal.ledger.totals.furthest, self.horizon)
            self._announce()

    def _sync(self, thorough: bool = False) -> None:
        self._journal.sync(self._settings.lost_after, thorough)

    def _evidence(self) -> Estimator:
        with self._journal.locked():
            self._sync()
            ledger = self._journal.ledger  # when observing, its evidence is cut at proposed caps
            counts = ledger.totals.counts if self._settings.observe else ledger.evidence
            return estimator_of(counts.copy(), self.horizon)

    def _declare_once(self, key: str, value: object) -> None:
        journal = self._journal
        if journal.ledger.declared(key) is None:
            self._sync()
        if journal.ledger.declared(key) is None:
            journal.declare(key, value)
            self._sync()  # another worker may have been first
        identity.check_same(key, journal.ledger.declared(key), value)

    def _is_same(self, other: "Campaign") -> bool:
        place = self._location, self._name
        return self is other or (place[0] is not None and place == (other._location, other._name))


_CAMPAIGNS: "weakref.WeakValueDictionary[str, Campaign]" = weakref.WeakValueDictionary()

# A worker gets its campaign anew with every task. Keeping it alive in between spares a full read.
_RECENT_VISITORS: deque[Campaign] = deque(maxlen=16)


def _same_campaign(
    origin: str, location: str | None, name: str, settings: Settings, phase: float, cap: int | None
) -> Campaign:
    """Unpickle or copy. Errors wait for the first use, since one raised here hangs a pool.

    Users' checkpoints call this, so its name and arguments must stay.
    """
    if (campaign := _CAMPAIGNS.get(origin)) is None:
        campaign = Campaign.__new__(Campaign)
        campaign._assemble(origin, location, name, settings, phase)
        campaign._journal.home = None
        _RECENT_VISITORS.append(campaign)
    campaign._starter.cap_until_read = cap
    return campaign


def _checked_cap(cap: object, horizon: int) -> int:
    result = _checks.generation("the frozen cap", cap)
    if result > horizon:
        raise ValueError(f"the frozen cap ({result}) must not exceed the horizon ({horizon})")
    return result
