"""The two kinds of entry in a campaign's log, and their form as JSON (see docs/stores.md)."""

import json
import sys
from dataclasses import dataclass, fields
from functools import lru_cache
from operator import attrgetter
from typing import Any

from stopgen._curves.curve import Curve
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
        """The first final outcome beats all else. Short of that, the newest news does."""
        final = self.record.outcome in FINAL
        return final, -self.time if final else 0.0, self.revision, self.time


@dataclass(frozen=True, slots=True)
class Declaration:
    """A fact about the whole campaign: its settings, target, configuration or frozen cap."""

    key: str
    value: Any
    time: float


Entry = RunEntry | Declaration

_RECORD_FIELDS = tuple(field.name for field in fields(RunRecord))
_KNOWN_FIELDS = frozenset(_RECORD_FIELDS)
_ENTRY_FIELDS = tuple(field.name for field in fields(RunEntry)[1:])
_record_values, _entry_values = attrgetter(*_RECORD_FIELDS), attrgetter(*_ENTRY_FIELDS)
_OUTCOMES = {outcome.value: outcome for outcome in Outcome}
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
    """A copy that has none. Opening a store makes one for most runs, and `replace` is slow."""
    values = dict(zip(_RECORD_FIELDS, _record_values(entry.record), strict=True))
    values["curve"] = None
    return RunEntry(RunRecord(**values), *_entry_values(entry))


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


def decode(text: str) -> Entry | None:
    """The entry, or None if the text is not one. Keys that a later release adds are passed over."""
    try:
        body = json.loads(text)
        if "declare" in body:
            return Declaration(str(body["declare"]), body["value"], float(body["time"]))
        run = body.pop("run")
        run["outcome"] = _OUTCOMES[run["outcome"]]
        # These repeat from run to run, and would otherwise take much of a campaign's memory.
        run["reason"] = sys.intern(run.get("reason", ""))
        body = {
            k: sys.intern(v) if type(v) is str else v for k, v in body.items() if k in _ENTRY_FIELDS
        }
        if "audit_rate" in run:
            for values, key in (run, "audit_rate"), (run, "stop_risk"), (body, "price"):
                values[key] = _interned(values.get(key))
        if "last_outcome" in run:
            run["last_outcome"] = _OUTCOMES[run["last_outcome"]]
        if "curve" in run:
            run["curve"] = Curve.from_text(run["curve"])
        if not run.keys() <= _KNOWN_FIELDS:
            run = {key: value for key, value in run.items() if key in _KNOWN_FIELDS}
        record = RunRecord(generation=run.pop("generation", None), **run)
        entry = RunEntry(record, **body)
        counts: tuple[int, ...] = (
            record.generation or 0,
            record.cap,
            record.evaluations or 0,
            entry.revision,
        )
        counts += (
            record.proposed_stop or 0,
            record.last_generation or 0,
            record.last_evaluations or 0,
        )
        sound = all(type(count) is int and count >= 0 for count in counts)
        return entry if sound and entry.time >= 0 and type(record.id) is str else None
    except (ValueError, TypeError, KeyError, AttributeError):
        return None


@lru_cache(maxsize=64, typed=True)
def _interned(number: float | None) -> float | None:
    return number
