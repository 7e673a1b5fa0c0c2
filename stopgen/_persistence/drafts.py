"""Reads the text of entries. A run's becomes a draft first, which is far cheaper than an entry."""

import json
import sys
from dataclasses import MISSING, fields
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any

import msgspec

from stopgen._curves.curve import Curve, Direction
from stopgen._persistence.entries import Declaration, Entry, RunEntry
from stopgen._runs.record import Outcome, RunRecord

_Count = Annotated[int, msgspec.Meta(ge=0)]

# An entry is sound if these fields are. The others are taken as they come.
_CHECKED: dict[str, Any] = {
    "id": str,
    "outcome": Outcome,
    "generation": _Count | None,
    "cap": _Count,
    "reason": str,
    "evaluations": _Count | None,
    "updated": Annotated[float, msgspec.Meta(ge=0)],
    "proposed_stop": _Count | None,
    "curve": str | None,
    "last_generation": _Count | None,
    "last_outcome": Outcome | None,
    "last_evaluations": _Count | None,
}
_DEFAULTS = {field.name: field.default for field in fields(RunRecord)}
_DEFAULTS |= {"generation": None, "metrics": {}}

if TYPE_CHECKING:
    _RecordDraft = RunRecord
else:
    _RecordDraft = msgspec.defstruct(
        "_RecordDraft",
        [
            (name, _CHECKED.get(name, Any), msgspec.NODEFAULT if default is MISSING else default)
            for name, default in _DEFAULTS.items()
        ],
        kw_only=True,
        gc=False,
    )


class Draft(msgspec.Struct, gc=False):
    """The fields of a `RunEntry`, the `text` that they came from, and its curve's `direction`.

    Its record has no methods, and holds the curve as text.
    """

    record: _RecordDraft = msgspec.field(name="run")
    revision: _Count = 0
    account: str | None = None
    origin: str = ""
    worker: str = ""
    price: float | None = None
    rule: Any = None
    text: str = msgspec.field(default="", name="not stored")
    direction: Direction | None = msgspec.field(default=None, name="not stored either")


_decode = msgspec.json.Decoder(Draft).decode


def draft_of(text: str) -> Draft | Declaration | None:
    """None if the text is not an entry. Keys that a later release adds are passed over."""
    try:
        try:
            draft = _decode(text)
        except ValueError:  # a declaration, or what strict JSON lacks, such as Infinity
            body = json.loads(text)
            if "declare" in body:
                return Declaration(str(body["declare"]), body["value"], float(body["time"]))
            draft = msgspec.convert(body, Draft)
        if (curve := draft.record.curve) is not None:
            draft.direction = _direction_of(str(curve))
    except (ValueError, TypeError, KeyError, AttributeError):
        return None
    draft.text = text
    return draft


def entry_of(draft: Draft, **changes: Any) -> RunEntry:
    """The entry, with any `changes` to its record."""
    values = msgspec.structs.asdict(draft.record) | changes  # type: ignore[arg-type]
    if values["curve"] is not None:
        values["curve"] = Curve.from_text(values["curve"])
    # These repeat from run to run, and would otherwise take much of a campaign's memory.
    values["reason"] = sys.intern(values["reason"])
    if type(values["audit_rate"]) is type(values["stop_risk"]) is float:
        values.update({name: _interned(values[name]) for name in ("audit_rate", "stop_risk")})
    return RunEntry(
        RunRecord(**values),
        draft.revision,
        draft.account and sys.intern(draft.account),
        sys.intern(draft.origin),
        sys.intern(draft.worker),
        draft.price and _interned(draft.price),
        draft.rule,
    )


def completed(draft: Draft | Declaration) -> Entry:
    return entry_of(draft) if isinstance(draft, Draft) else draft


def decode(text: str) -> Entry | None:
    """The entry, or None if the text is not one."""
    return None if (draft := draft_of(text)) is None else completed(draft)


def text_without_curve(draft: Draft) -> str:
    """The text of a draft that has a curve, with null in its place."""
    text, curve = draft.text, str(draft.record.curve)
    start = text.rfind('"curve":"') + len('"curve":"')
    if not text.startswith(curve, start):
        return text
    return f"{text[: start - 1]}null{text[start + len(curve) + 1 :]}"


def _direction_of(curve: str) -> Direction | None:
    """What stands before the data is all that is checked before use, and it repeats."""
    try:
        return _direction_in(curve[: curve.rfind(":") + 1])
    except ValueError:  # no curve, or one that names a unit and is unpacked at once
        return Curve.from_text(curve).direction


@lru_cache(maxsize=256)
def _direction_in(head: str) -> Direction | None:
    return Curve.from_text(head).direction


@lru_cache(maxsize=64)
def _interned(number: float) -> float:
    return number
