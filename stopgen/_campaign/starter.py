"""Makes the entry with which a run starts or resumes."""

import secrets
import time
from dataclasses import replace

from msgspec import structs

from stopgen import _checks
from stopgen._criteria.goal import CurrentPolicy
from stopgen._criteria.policy import Decision, Orders, Rule, frozen_at
from stopgen._errors import RunFinishedError, warn
from stopgen._persistence.entries import RunEntry, this_worker
from stopgen._persistence.ledger import Ledger
from stopgen._persistence.settings import Settings
from stopgen._runs.breaks import PAUSED
from stopgen._runs.record import (
    FINAL,
    UNNAMED,
    Outcome,
    RunRecord,
    at_its_end,
    latest_outcome,
    with_success,
)
from stopgen._runs.set_up import RACE
from stopgen._summary.summarise import with_wait
from stopgen._units import Unit


class Starter:
    """Gives each new run its id and its orders, and a resumed run those that it had.

    Args:
        shared: Whether other workers name runs too, so that a counter would not be unique.
    """

    def __init__(self, settings: Settings, phase: float, origin: str, shared: bool) -> None:
        self._settings, self._origin, self._shared = settings, origin, shared
        self._policy = CurrentPolicy(settings.goal, settings.planned_runs, phase)

    def start(
        self,
        ledger: Ledger,
        run_id: str | None,
        own_limit: int | None,
        fallback: int | None,
        call: str | None = None,
    ) -> tuple[RunEntry, Orders]:
        """The run's first entry and its orders. `fallback` is the cap while the store is down."""
        if run_id is not None and run_id in ledger.runs:
            return self.resume(ledger.runs[run_id], own_limit, call)
        orders = self._orders(ledger, fallback)
        observe, unit, now = self._settings.observe, self._settings.unit, time.time()
        record = RunRecord(
            id=self._free_id(ledger) if run_id is None else run_id,
            outcome=Outcome.RUNNING,
            generation=None,
            cap=self._settings.criterion.horizon if observe else orders.ceiling,
            reason=f"observing only; otherwise {orders.reason}" if observe else orders.reason,
            audit=orders.audit,
            budget=own_limit,
            proposed_cap=orders.ceiling if observe else None,
            started=now,
            updated=now,
            audit_rate=orders.audit_rate,
            stop_risk=orders.stop_risk,
            stop_rule=orders.stop_rule,
            no_target=None if self._settings.goal.has_target else True,  # None is not stored
            unit=None if unit is Unit.GENERATIONS else str(unit),
        )
        rule = None if orders.rule is None else orders.rule.to_json()
        account, price = self._settings.account, orders.price or None
        entry = RunEntry(
            record, 0, account, self._origin, this_worker(), price, rule, now, call=call
        )
        return entry, orders

    def resume(
        self, known: RunEntry, own_limit: int | None, call: str | None = None
    ) -> tuple[RunEntry, Orders]:
        """The same for a run that has an entry, or `RunFinishedError`."""
        old = known.record
        if latest_outcome(old) in FINAL or known.account is None:
            raise RunFinishedError(
                f"run {old.id!r} has already finished ({old.outcome} at generation "
                f"{old.generation}) and counts once: skip it, or give the new run another id"
            )
        cap, now = min(old.cap, self._settings.criterion.horizon), time.time()
        record = replace(
            at_its_end(old),
            outcome=Outcome.RUNNING,
            cap=cap,
            budget=own_limit,
            note="",
            updated=now,
        )
        if old.outcome in PAUSED and old.position is not None:
            record = replace(record, resumed_from=old.position)
        if old.solved:
            record = with_success(record, old)
        rule = self._restored_rule(known)
        if rule is None and known.rule is not None and old.proposed_stop is None:
            record = replace(record, audit=False, audit_rate=None, stop_risk=None, stop_rule=None)
            known = structs.replace(known, rule=None)
        keeps_its_place = old.solved or known.is_first
        later = max(now, (known.attempt or 0.0) + 1e-6)  # clocks differ
        entry = structs.replace(
            known,
            record=record,
            revision=known.revision + 1,
            origin=self._origin,
            worker=this_worker(),
            attempt=known.attempt if keeps_its_place else later,
            call=call,
            heard=now if call and old.solved else None,
        )
        ceiling = cap if old.proposed_cap is None else old.proposed_cap
        return entry, Orders(ceiling, old.reason, rule, record.audit)

    def _restored_rule(self, known: RunEntry) -> Rule | None:
        """None if the run had none, or one that these settings cannot apply."""
        try:
            return None if known.rule is None else self._settings.goal.restored_rule(known.rule)
        except (TypeError, ValueError, LookupError):
            return None

    def _orders(self, ledger: Ledger, fallback: int | None) -> Orders:
        if ledger.declared(RACE):  # a stop would put the run's rank in doubt
            return Orders(self._settings.criterion.horizon, "no cap: it is part of a race")
        if (cap := ledger.declared("frozen_cap")) is not None:
            return Orders(cap, frozen_at(cap, unit=self._settings.unit).reason)
        if fallback is not None:
            return Orders(fallback, "the last known cap: the store is down")
        try:
            orders = self._policy.orders(ledger.evidence, ledger.accounts[self._settings.account])
        except Exception as error:  # a fault in the fitting must not cost the user a run
            warn(f"no cap could be chosen, so this run goes to the horizon: {error!r}")
            return Orders(self._settings.criterion.horizon, "no cap: the fit failed")
        awaits_a_success = self._settings.goal.has_target and not ledger.evidence.counts.solved
        if orders.audit or orders.rule or not (awaits_a_success and ledger.awaited):
            return orders
        decision, seen = Decision(orders.ceiling, None, orders.reason), ledger.totals.counts.solved
        return replace(orders, reason=with_wait(decision, ledger.awaited, 0, seen.total()).reason)

    def _free_id(self, ledger: Ledger) -> str:
        if self._shared:
            return f"{UNNAMED}{secrets.token_hex(8)}"
        number = len(ledger.runs) + 1
        while f"{UNNAMED}{number}" in ledger.runs:
            number += 1
        return f"{UNNAMED}{number}"


def checked_id(run_id: object) -> str:
    if not isinstance(run_id, str):
        try:
            return str(_checks.whole("run_id", run_id, minimum=-(2**256)))
        except (TypeError, ValueError):
            raise TypeError(f"run_id must be text or a whole number, got {run_id!r}") from None
    if not 0 < len(run_id) <= 1000:
        raise ValueError(f"run_id must have 1 to 1,000 characters, got {len(run_id):,}")
    return str(run_id)
