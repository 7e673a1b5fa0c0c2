"""The kinds of entry in a campaign's log, and their form as JSON (see docs/stores.md)."""

import json
import math
import os
import socket
import sys
from dataclasses import MISSING, dataclass, fields
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec

from stopgen._curves.curve import Curve
from stopgen._persistence.settings import Settings
from stopgen._runs.record import FINAL, Outcome, RunRecord, old_stop_rule
from stopgen._runs.run_set import AS_GENERATIONS
from stopgen._runs.set_up import RACE

_Count = Annotated[int, msgspec.Meta(ge=0)]

# An entry is sound if these fields are. The others are taken as they come.
_CHECKED: dict[str, Any] = {
    "id": str,
    "outcome": Outcome,
    "position": _Count | None,
    "cap": _Count,
    "reason": str,
    "evaluations": _Count | None,
    "solution": str | None,
    "updated": Annotated[float, msgspec.Meta(ge=0)],
    "proposed_stop": _Count | None,
    "curve": Curve | None,
    "last_position": _Count | None,
    "last_outcome": Outcome | None,
    "last_evaluations": _Count | None,
    "stop_rule": str | None,
    "no_target": bool | None,
    "solved_late": bool | None,
}
_DEFAULTS = {field.name: field.default for field in fields(RunRecord)}
_DEFAULTS |= {"generation": None, "metrics": {}}

# A store's key for a position is "generation". In another unit, the generation has a key too.
_REPORTED = {"generation": "reported_generation", "last_generation": "last_reported_generation"}
_KEYS_IN_A_UNIT = {name: name for name in _DEFAULTS} | AS_GENERATIONS | _REPORTED
_KEYS = {name: key for name, key in _KEYS_IN_A_UNIT.items() if name not in _REPORTED}

# A `RunRecord` takes several times as long to make as its text takes to decode, and most of those
# in a log are never looked at. So decoding gives only a record's fields, without its methods.
if TYPE_CHECKING:
    _RecordFields = RunRecord
else:
    _RecordFields = msgspec.defstruct(
        "_RecordFields",
        [
            (name, _CHECKED.get(name, Any), msgspec.NODEFAULT if default is MISSING else default)
            for name, default in _DEFAULTS.items()
        ],
        module=__name__,
        rename=_KEYS_IN_A_UNIT,
        kw_only=True,
        gc=False,
    )


class RunEntry(msgspec.Struct, eq=False, gc=False):
    """A run's whole state. Entries may arrive twice or in any order: the highest rank wins.

    Attributes:
        record: Fresh from `decode`, it has only the fields of a `RunRecord`: see `completed`.
        account: Names the promise that the run's cap was given under. A pilot run has none.
        origin, worker: Name the Campaign object and the process that started it.
        price: What its rule is charged against ε.
        rule: That rule as JSON, until the run is final.
        attempt: When it started or last resumed. Of attempts that overlap, the first counts.
        is_first: It ended at its budget, ahead of a later attempt, and so keeps its place.
        call: Marks the run of a seed, which is done once a `CallEntry` says that this returned.
        heard: When such a run wrote this, if the record keeps the time of its success.
        edition: How often the campaign had been redone when the run started.
        path: The digest of its curve, once it has ended.
    """

    record: _RecordFields = msgspec.field(name="run")
    revision: _Count = 0
    account: str | None = None
    origin: str = ""
    worker: str = ""
    price: float | None = None
    rule: Any = None
    attempt: float | None = None
    is_first: bool | None = None
    call: str | None = None
    heard: float | None = None
    edition: _Count = 0
    path: str | None = None

    @property
    def time(self) -> float:
        return self.record.updated

    @property
    def rank(self) -> tuple[float, bool, float, int, float]:
        """The first attempt with a result beats all else. Short of that, the newest news does.

        The first to finish would too often be a success. Older entries can go only by that.
        """
        final, updated = self.record.outcome in FINAL, self.record.updated
        began = (self.attempt or updated) if final or self.is_first else math.inf
        return -began, final, -updated if final else 0.0, self.revision, updated

    def completed(self) -> "RunEntry":
        """This entry, now with a real `RunRecord`. A ledger hands out no other kind."""
        if isinstance(decoded := self.record, msgspec.Struct):
            values = msgspec.structs.asdict(decoded)
            # These repeat from run to run, and would otherwise take much of a campaign's memory.
            values["reason"] = sys.intern(values["reason"])
            if type(values["audit_rate"]) is type(values["stop_risk"]) is float:
                values |= {name: _interned(values[name]) for name in ("audit_rate", "stop_risk")}
            self.origin, self.worker = sys.intern(self.origin), sys.intern(self.worker)
            self.account = self.account and sys.intern(self.account)
            self.price = self.price and _interned(self.price)
            self.record = RunRecord(**values)
        return self


@dataclass(frozen=True, slots=True)
class Declaration:
    """A fact about the whole campaign: its settings, target, configuration or frozen cap."""

    key: str
    value: Any
    time: float
    edition: int = 0


class CallEntry(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """How the call that marked the run `id` stands.

    Its function has "returned", or was "left" with the seed undone, or `worker` is at it "again".
    """

    call: str
    id: str
    state: Literal["returned", "left", "again"]
    time: float
    worker: str = ""

    @property
    def rank(self) -> tuple[bool, float, bool]:
        return self.state == "returned", self.time, self.state == "left"


Entry = RunEntry | CallEntry | Declaration

_to_json = json.JSONEncoder(separators=(",", ":")).encode
_from_json = msgspec.json.Decoder(RunEntry, dec_hook=lambda _, text: Curve.from_text(text))
_call_from_json = msgspec.json.Decoder(CallEntry)


def encode(entry: Entry) -> str:
    if isinstance(entry, CallEntry):
        return _to_json(msgspec.to_builtins(entry))
    if isinstance(entry, Declaration):
        body = {"declare": entry.key, "value": entry.value, "time": entry.time}
        return _to_json(body | {"edition": entry.edition} if entry.edition else body)
    keys = _KEYS_IN_A_UNIT if entry.record.unit else _KEYS
    run = {key: v for name, key in keys.items() if (v := getattr(entry.record, name)) is not None}
    if entry.record.curve is not None:
        run["curve"] = entry.record.curve.to_text()
    rest = {name: v for name, v in msgspec.structs.asdict(entry).items() if v is not None}
    del rest["record"]
    if not entry.edition:
        del rest["edition"]
    return _to_json({"run": run, "account": None, **rest})


def decode(text: str) -> Entry | None:
    """None if the text is not an entry. Keys that a later release adds are passed over."""
    try:
        if text.startswith('{"call":'):
            return _call_from_json.decode(text)
        try:
            entry = _from_json.decode(text)
        except ValueError:  # a declaration, or what strict JSON lacks, such as Infinity
            body = json.loads(text)
            if "declare" in body:
                when, edition = float(body["time"]), int(body.get("edition", 0))
                return Declaration(str(body["declare"]), body["value"], when, edition)
            if "run" not in body:
                return msgspec.convert(body, CallEntry)
            entry = msgspec.convert(body, RunEntry, dec_hook=_from_json.dec_hook)
    except (ValueError, TypeError, KeyError, AttributeError):
        return None
    record: Any = entry.record
    if record.unit is None:
        record.generation, record.last_generation = record.position, record.last_position
    if record.audit_rate is not None and record.stop_rule is None:
        record.stop_rule = old_stop_rule(record.reason, record.audit_rate)
    return entry


def format_of(entry: Entry) -> int:
    """The oldest store format whose readers understand this entry. They may pass over a curve."""
    if not isinstance(entry, CallEntry) and entry.edition:
        return 3
    if isinstance(entry, Declaration):
        if entry.key != "settings":
            return 3 if entry.key == RACE else 1
        settings = Settings.from_dict(entry.value)
        is_new = settings.goal.reads_curves or settings.unit != "generations"
        return 2 if is_new or not settings.stop_at_success else 1
    if isinstance(entry, CallEntry) or entry.call is not None or entry.is_first:
        return 3
    record = entry.record
    had_a_rule = record.audit_rate is not None or record.outcome is Outcome.STOPPED
    return 2 if had_a_rule or record.last_outcome is not None or record.unit else 1


def this_worker() -> str:
    """A name for this process, by which others on its machine can tell that it has died."""
    return f"{_machine()}/{os.getpid()}"


def has_died(worker: str) -> bool:
    """True only where it is certain: on this machine, and among the same process ids."""
    machine, _, pid = worker.rpartition("/")
    if os.name != "posix" or machine != _machine() or not pid.isdecimal():
        return False
    try:
        os.kill(int(pid), 0)  # signal 0 only asks whether the process exists
    except (OSError, OverflowError) as error:
        if not isinstance(error, PermissionError):  # which only says that it is another user's
            return isinstance(error, ProcessLookupError)
    return _is_zombie(pid)


def _is_zombie(pid: str) -> bool:
    """A dead process goes on existing until its parent reaps it. Linux tells."""
    try:
        return b"\nState:\tZ" in Path("/proc", pid, "status").read_bytes()
    except OSError:
        return False


@cache
def _machine() -> str:
    namespace = Path("/proc/self/ns/pid")  # containers may share a host name, but not this
    return f"{socket.gethostname()}/{namespace.stat().st_ino if namespace.exists() else 0}"


@lru_cache(maxsize=64)
def _interned(number: float) -> float:
    return number
