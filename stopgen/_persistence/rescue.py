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
    """The rescue files of one campaign. A file is written whole, and never changed.

    They lie in a folder for the store's location. Their names begin with a key to the campaign
    itself, which finds them after the store has moved, or under another spelling of its URL.

    Attributes:
        unsaved: The ids of those of their runs that the store lacks.
    """

    def __init__(self, store: Store) -> None:
        state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
        self.folder = Path(state, "stopgen", "unsaved", _key(store.location, store.campaign))
        self.unsaved: set[str] = set()
        self._campaign = store.campaign
        self._created: float | None = None
        self._taken: dict[Path, set[str]] = {}  # with the ids of the runs in each
        self._outdated: set[Path] = set()

    @property
    def notice(self) -> str | None:
        """Tells users of the runs that only these files hold."""
        if not (files := [file for file, ids in self._taken.items() if ids & self.unsaved]):
            return None
        runs = self.unsaved & set().union(*self._taken.values())
        return (
            f"The figures include {plural(len(runs), 'run')} that the store could not take, from "
            f"the rescue files in {files[0].parent}. Opening the campaign with Campaign() moves "
            "them into the store. Other machines may hold more."
        )

    @property
    def has_own(self) -> bool:
        """Whether `clear` would delete any."""
        return any(file.parent == self.folder for file in self._taken)

    def keep(self, entries: Sequence[Entry], founding: bool = False) -> None:
        """Write a new file, or raise `OSError`."""
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self.folder / f"{_key(self._campaign, self._created)}-{secrets.token_hex(8)}.draft"
        with draft.open("w", encoding="ascii") as file:
            file.writelines(f"{encode(entry)}\n" for entry in entries)
            file.flush()
            os.fsync(file.fileno())
        kept = draft.replace(draft.with_suffix(_FOUNDING if founding else ".jsonl"))
        self._taken[kept] = _ids(entries)
        self.unsaved |= _ids(entries)

    def take_new(self, created: float | None) -> list[Entry]:
        """The entries not seen before, in start order, less those of an earlier store here.

        `created` is when the campaign began, or None if nothing is known of it.
        """
        self._created = created
        files = self._files()
        self._taken = {file: ids for file, ids in self._taken.items() if file in files}
        found: list[Entry] = []
        for file in files - self._taken.keys() - self._outdated:
            with suppress(OSError):  # another process has just delivered it
                lines = file.read_text("ascii", "replace").splitlines()
                entries = [entry for line in lines if (entry := decode(line))]
                if entries and entries[0].time >= (created or 0.0):
                    self._taken[file] = _ids(entries)
                    found += entries
                else:
                    self._outdated.add(file)
        return sorted(found, key=lambda e: e.record.started if isinstance(e, RunEntry) else 0.0)

    def rewind(self) -> None:
        """Make the next `take_new` give every file again. Until then none is deleted."""
        self._taken = {}

    def clear(self) -> None:
        """Note that the store holds all that was taken or written, and delete those files.

        Files for another location stay, as a copy of the store there may still lack them.
        """
        for file in [file for file in self._taken if file.parent == self.folder]:
            del self._taken[file]
            with suppress(OSError):
                file.unlink()
        self.unsaved = set()

    def _files(self) -> set[Path]:
        try:
            if self._created is None:
                return {*self.folder.glob(f"*{_FOUNDING}")}
            anywhere = f"*/{_key(self._campaign, self._created)}-*.jsonl"
            return {*self.folder.glob("*.jsonl"), *self.folder.parent.glob(anywhere)}
        except OSError:
            return set()


def _key(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


def _ids(entries: Sequence[Entry]) -> set[str]:
    return {entry.record.id for entry in entries if isinstance(entry, RunEntry)}
