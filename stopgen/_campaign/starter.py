"""Makes the entry with which a run starts or resumes."""

import secrets
import time
from dataclasses import replace

from stopgen import _checks
from stopgen._campaign.entries import RunEntry
from stopgen._campaign.journal import Journal
from stopgen._campaign.ledger import Ledger
from stopgen._campaign.record import FINAL, Outcome, RunRecord
from stopgen._campaign.settings import Settings
from stopgen._campaign.summarise import frozen_decision
from stopgen._campaign.workers import this_worker
from stopgen._criteria.decision import Decision
from stopgen._criteria.live import LivePolicy
from stopgen._errors import RunFinishedError, warn


class Starter:
    """`shared` means that other workers name runs too."""

    def __init__(self, settings: Settings, phase: float, origin: str, shared: bool) -> None:
        self._settings, self._origin, self._shared = settings, origin, shared
        self._policy = LivePolicy(settings.criterion, settings.planned_runs, phase)
        self.cap_until_read: int | None = None  # the sender's, for a worker whose store is down

    def entry(self, journal: Journal, run_id: str | None, budget: int | None) -> RunEntry:
        ledger = journal.ledger
        if run_id is not None and run_id in ledger.runs:
            return self._resumed(ledger.runs[run_id], budget)
        decision, audit = self._assign(ledger, journal.link is None or journal.link.was_read)
        observe, now = self._settings.observe, time.time()
        record = RunRecord(
            id=self._free_id(ledger) if run_id is None else run_id,
            outcome=Outcome.RUNNING,
            generation=None,
            cap=self._settings.criterion.horizon if observe else decision.cap,
            reason=f"observing only; otherwise {decision.reason}" if observe else decision.reason,
            audit=audit,
            budget=budget,
            proposed_cap=decision.cap if observe else None,
            started=now,
            updated=now,
        )
        return RunEntry(record, 0, self._settings.account, self._origin, this_worker())

    def _resumed(self, known: RunEntry, budget: int | None) -> RunEntry:
        old = known.record
        if old.outcome in FINAL or known.account is None:
            raise RunFinishedError(
                f"run {old.id!r} has already finished ({old.outcome} at generation "
                f"{old.generation}) and counts once: skip it, or give the new run another id"
            )
        cap, now = min(old.cap, self._settings.criterion.horizon), time.time()
        record = replace(old, outcome=Outcome.RUNNING, cap=cap, budget=budget, note="", updated=now)
        return RunEntry(record, known.revision + 1, known.account, self._origin, this_worker())

    def _assign(self, ledger: Ledger, was_read: bool) -> tuple[Decision, bool]:
        if frozen := frozen_decision(ledger):
            return frozen, False
        if self.cap_until_read is not None and not was_read:
            reason = "the last known cap: the store is down"
            return Decision(self.cap_until_read, None, reason), False
        try:
            account = ledger.accounts[self._settings.account]
            return self._policy.assign(ledger.evidence, ledger.learned, account)
        except Exception as error:  # a fault in the fitting must not cost the user a run
            warn(f"no cap could be chosen, so this run goes to the horizon: {error!r}")
            return Decision(self._settings.criterion.horizon, None, "no cap: the fit failed"), False

    def _free_id(self, ledger: Ledger) -> str:
        if self._shared:
            return f"run-{secrets.token_hex(8)}"
        number = len(ledger.runs) + 1
        while f"run-{number}" in ledger.runs:
            number += 1
        return f"run-{number}"


def checked_id(run_id: object) -> str:
    if not isinstance(run_id, str):
        try:
            return str(_checks.whole("run_id", run_id, minimum=-(2**256)))
        except (TypeError, ValueError):
            raise TypeError(f"run_id must be text or a whole number, got {run_id!r}") from None
    if not 0 < len(run_id) <= 1000:
        raise ValueError(f"run_id must have 1 to 1,000 characters, got {len(run_id):,}")
    return str(run_id)
