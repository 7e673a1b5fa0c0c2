"""The two kinds of entry in a campaign's log, and their form as JSON (see docs/stores.md)."""

import json
from dataclasses import dataclass, fields, replace
from typing import Any

from stopgen._persistence.settings import Settings
from stopgen._runs.record import FINAL, Outcome, RunRecord


@dataclass(frozen=True, slots=True)
class RunEntry:
    """A run's whole state. Entries may arrive twice or in any order: the highest rank wins.

    `account` names the promise that the run's cap was given under, and is None for a pilot run.
    `origin` names the Campaign object that started it, and `worker` the process. `price` is what
    its rule is charged against ε, and `rule` is that rule as JSON, until the run is final.
    """

    record: RunRecord
    revision: int = 0
    account: str | None = None
    origin: str = ""
    worker: str = ""
    price: float | None = None
    rule: Any = None

    @property
    def time(self) -> float:
        return self.record.updated

    @property
    def rank(self) -> tuple[bool, float, int, float]:
        return rank_of(self.record, self.revision)


def rank_of(record: RunRecord, revision: int) -> tuple[bool, float, int, float]:
    """The first final outcome beats all else. Short of that, the newest news does."""
    final = record.outcome in FINAL
    return final, -record.updated if final else 0.0, revision, record.updated


@dataclass(frozen=True, slots=True)
class Declaration:
    """A fact about the whole campaign: its settings, target, configuration or frozen cap."""

    key: str
    value: Any
    time: float


Entry = RunEntry | Declaration

_RECORD_FIELDS = tuple(field.name for field in fields(RunRecord))
_ENTRY_FIELDS = tuple(field.name for field in fields(RunEntry)[1:])
_to_json = json.JSONEncoder(separators=(",", ":")).encode


def encode(entry: Entry) -> str:
    if isinstance(entry, Declaration):
        return _to_json({"declare": entry.key, "value": entry.value, "time": entry.time})
    run = {name: v for name in _RECORD_FIELDS if (v := getattr(entry.record, name)) is not None}
    if entry.record.curve is not None:
        run["curve"] = entry.record.curve.to_text()
    rest = {name: v for name in _ENTRY_FIELDS if (v := getattr(entry, name)) is not None}
    return _to_json({"run": run, "account": None, **rest})


def without_curve(entry: RunEntry) -> RunEntry:
    return replace(entry, record=replace(entry.record, curve=None))


def format_of(entry: Entry) -> int:
    """The oldest store format whose readers understand this entry. They may pass over a curve."""
    if isinstance(entry, Declaration):
        if entry.key != "settings":
            return 1
        settings = Settings.from_dict(entry.value)
        is_new = settings.goal.reads_curves or settings.unit != "generations"
        return 2 if is_new or not settings.stop_at_success else 1
    record = entry.record
    had_a_rule = record.audit_rate is not None or record.outcome is Outcome.STOPPED
    return 2 if had_a_rule or record.last_outcome is not None or record.unit else 1
