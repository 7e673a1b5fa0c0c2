"""Files on this machine that hold what a store could not take."""

import hashlib
import os
import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from stopgen._persistence.drafts import decode
from stopgen._persistence.entries import Entry, RunEntry, encode
from stopgen._stores.base import Store
from stopgen._text import plural

# Marks the declarations of a campaign that has never reached its store.
_FOUNDING = ".founding.jsonl"


class RescueFiles:
    """The rescue files of one campaign. A file is written whole, and never changed."""

    def __init__(self, store: Store) -> None:
        state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
        key = hashlib.sha256(ascii((store.location, store.campaign)).encode()).hexdigest()[:16]
        self.folder = Path(state, "stopgen", "unsaved", key)
        self._taken: dict[str, set[str]] = {}  # the ids of the runs in each file, by its name
        self._foreign: set[str] = set()
        self.unsaved: set[str] = set()  # the ids of the runs that the store lacks

    @property
    def notice(self) -> str | None:
        """Tells users of the runs that only these files hold."""
        if not (runs := len(self.unsaved & set().union(*self._taken.values()))):
            return None
        return (
            f"The figures include {plural(runs, 'run')} that the store could not take, from the "
            f"rescue files in {self.folder}. Opening the campaign with Campaign() moves them into "
            "the store. Other machines may hold more."
        )

    def keep(self, entries: Sequence[Entry], founding: bool = False) -> None:
        """Write a new file, or raise `OSError`."""
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self.folder / f"{secrets.token_hex(8)}.draft"
        with draft.open("w", encoding="ascii") as file:
            file.writelines(f"{encode(entry)}\n" for entry in entries)
            file.flush()
            os.fsync(file.fileno())
        name = draft.replace(draft.with_suffix(_FOUNDING if founding else ".jsonl")).name
        self._taken[name] = _ids(entries)
        self.unsaved |= _ids(entries)

    def take_new(self, created: float | None) -> list[Entry]:
        """The entries not seen before, in start order, less those of an earlier store here.

        `created` is when the campaign began, or None if nothing is known of it.
        """
        try:
            names = {name for name in os.listdir(self.folder) if name.endswith(".jsonl")}  # noqa: PTH208
        except OSError:
            names = set()
        self._taken = {name: ids for name, ids in self._taken.items() if name in names}
        found: list[Entry] = []
        for name in names - self._taken.keys() - self._foreign:
            if created is None and not name.endswith(_FOUNDING):
                continue
            with suppress(OSError):  # another process has just delivered it
                lines = (self.folder / name).read_text("ascii", "replace").splitlines()
                entries = [entry for line in lines if (entry := decode(line))]
                if entries and entries[0].time >= (created or 0.0):
                    self._taken[name] = _ids(entries)
                    found += entries
                else:
                    self._foreign.add(name)
        return sorted(found, key=lambda e: e.record.started if isinstance(e, RunEntry) else 0.0)

    def rewind(self) -> None:
        """Make the next `take_new` give every file again. Until then none is deleted."""
        self._taken = {}

    def clear(self) -> None:
        """Delete the files that were taken or written, as the store now holds all of that."""
        for name in self._taken:
            with suppress(OSError):
                (self.folder / name).unlink()
        self._taken, self.unsaved = {}, set()


def _ids(entries: Sequence[Entry]) -> set[str]:
    return {entry.record.id for entry in entries if isinstance(entry, RunEntry)}
