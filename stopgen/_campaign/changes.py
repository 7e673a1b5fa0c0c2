"""Holds a campaign to the set-up that made its runs, and deals with a change as the user chose."""

import os
import time
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from stopgen._errors import SetupMismatchError, logger
from stopgen._fingerprints.words import Fingerprint, changes, fit_to_keep, looks_drawn
from stopgen._persistence.entries import Declaration
from stopgen._persistence.journal import Journal
from stopgen._runs.record import FINISHED
from stopgen._text import plural

OnChange = Literal["refuse", "keep", "redo"]
ON_CHANGE: tuple[OnChange, ...] = ("refuse", "keep", "redo")

_MOST_SHOWN = 6
_OUTLAST_A_REDO = "settings", "frozen_cap", "config", "direction"
INFERRED = "direction_was_inferred"  # from the runs, and so it is set aside with them

# An object's first runs show which of an optimiser's parts vary. Later ones are spared the time.
_RUNS_TO_LOOK_AT = 32


class ChangeGuard:
    """Compares what one `Campaign` object is about to run with the store's fingerprint.

    Its methods need the journal locked and up to date.

    Attributes:
        edition: The one whose runs this object makes. Each redo begins a new one.
        held: The parts that this object has shown. Its copies get them, with the edition.
    """

    def __init__(self, journal: Journal, origin: str) -> None:
        self.on_change: OnChange = "refuse"
        self.edition = 0
        self.held: Fingerprint = {}
        self._journal, self._origin = journal, origin
        self._runs_seen = 0

    @property
    def wants_optimiser(self) -> bool:
        return self._runs_seen < _RUNS_TO_LOOK_AT

    def follow(self, on_change: OnChange, edition: int, held: Fingerprint) -> None:
        """In a copy, take on what the original knew when it was pickled. This needs no lock."""
        if self._journal.home != os.getpid() and edition >= self.edition:
            self.on_change, self.edition, self.held = on_change, edition, held

    def check_function(self, parts: Fingerprint) -> None:
        """Take the parts that must be the same for all runs: a function's, or a command."""
        self.edition, self.held = self._journal.ledger.edition, dict(parts)
        self._settle(parts, self._declared().get("origin"))

    def check_optimiser(self, parts: Fingerprint, in_a_seed: bool, may_vary: bool) -> None:
        """Take an adapter's parts. If they `may_vary`, those that do are no part of the set-up."""
        if self.held:
            self.check_edition()
        self.edition = self._journal.ledger.edition
        is_own = self._runs_seen > 0 or self._declared().get("origin") == self._origin
        stored = self._stored()
        for name in changes(stored, parts) if may_vary else ():
            is_drawn = in_a_seed or (looks_drawn(stored[name]) and looks_drawn(parts[name]))
            # One earlier run cannot show that a value is fixed, where no edit accounts for it.
            if is_own or (is_drawn and self._finished_runs() < 2):
                parts = parts | {name: None}
        self._settle(parts, self._origin)
        self.held = self.held | parts
        self._runs_seen += 1

    def check_edition(self) -> None:
        """Refuse to go on once another set-up has taken the campaign over."""
        if (edition := self._journal.ledger.edition) > self.edition:
            if changed := changes(self.held, self._stored()):
                raise SetupMismatchError(
                    f"another script is redoing this campaign, in which {_listed(changed)}: end "
                    "this one, or give it another `name`"
                )
            self.edition = edition

    def drop(self, names: Iterable[str]) -> None:
        """Say that these parts are no part of the set-up after all."""
        if self.edition == self._journal.ledger.edition:
            self._declare(self._stored() | dict.fromkeys(names), self._declared().get("origin"))

    def redo(self, **declarations: object) -> None:
        """Set all runs aside, with their target, and begin again with these declarations."""
        journal = self._journal
        logger.info("the set-up has changed: %s set aside", plural(len(journal.ledger.runs), "run"))
        self.edition, self._runs_seen = journal.ledger.edition + 1, 0
        kept = {k: v for k in _OUTLAST_A_REDO if (v := journal.ledger.declared(k)) is not None}
        if journal.ledger.declared(INFERRED):
            kept.pop("direction", None)
        values, now = kept | declarations | {"fingerprint": {"parts": self.held}}, time.time()
        journal.append([Declaration(key, each, now, self.edition) for key, each in values.items()])

    def _settle(self, parts: Fingerprint, origin: str | None) -> None:
        stored = self._stored()
        varying: Fingerprint = {name: None for name, value in stored.items() if value is None}
        if changed := changes(stored, parts):
            if self.on_change == "redo":
                self.held = self.held | parts
                self.redo()
                varying = {}
            elif self.on_change == "refuse" and (runs := self._finished_runs()):
                raise SetupMismatchError(
                    f"the set-up has changed since campaign {self._journal.name!r} made its "
                    f"{plural(runs, 'run')}: {_listed(changed)}. If that cannot affect a result, "
                    'keep the runs with on_change="keep". To set them aside and run again, use '
                    'on_change="redo". Both are options of Campaign and Study, and --on-change of '
                    "`stopgen run`. To have both set-ups, use another `name` or store"
                )
            # What an adapter saw of the old set-up must not be held against the new one.
            stored, self._runs_seen = self.held, 0
        if (merged := stored | parts | varying) != self._stored():
            self._declare(merged, origin)

    def _declare(self, parts: Fingerprint, origin: str | None) -> None:
        self._journal.declare("fingerprint", {"parts": parts, "origin": origin})

    def _declared(self) -> Mapping[str, Any]:
        declared = self._journal.ledger.declared("fingerprint")
        return declared if isinstance(declared, dict) else {}

    def _stored(self) -> Fingerprint:
        command = self._journal.ledger.declared("command")  # as 0.2.0 kept it
        old: Fingerprint = {} if command is None else {"command": fit_to_keep(str(command))}
        return old | dict(self._declared().get("parts", {}))

    def _finished_runs(self) -> int:
        """Less those after which the function failed, as that has to be mended."""
        ledger = self._journal.ledger
        finished = sum(ledger.totals.outcomes[outcome] for outcome in FINISHED)
        return max(finished - len(ledger.calls.unfinished_seeds()), 0)


def _listed(changed: Mapping[str, str]) -> str:
    shown, more = list(changed.values())[:_MOST_SHOWN], len(changed) - _MOST_SHOWN
    return "; ".join(shown) + (f"; and {more} more" if more > 0 else "")
