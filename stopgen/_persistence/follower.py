"""A stored campaign, seen from outside. Nothing here writes."""

from itertools import islice

from stopgen._errors import StoreError
from stopgen._persistence.entries import RunEntry
from stopgen._persistence.journal import Journal, Listener
from stopgen._persistence.settings import Settings
from stopgen._persistence.snapshot import Snapshot
from stopgen._runs.record import Outcome
from stopgen._stores import open_store


def campaign_names(location: str) -> list[str]:
    store = open_store(location, "", read_only=True)
    try:
        return store.campaigns()
    finally:
        store.close()


def chosen_name(location: str, name: str | None) -> str:
    """The campaign that is meant: the one named, or else the only one."""
    names = campaign_names(location)
    if name in names or (name is None and len(names) == 1):
        return name or names[0]
    where = open_store(location, "").location
    if not names:
        raise StoreError(f"{where} holds no campaign yet")
    problem = "several campaigns" if name is None else f"no campaign {name!r}"
    raise StoreError(
        f"{where} holds {problem}: choose from {', '.join(map(repr, names))} with --name"
    )


class Follower:
    """Follows one stored campaign. Each `snapshot` reads only what is new."""

    def __init__(self, location: str, name: str) -> None:
        self._name = name
        self._store = open_store(location, name, read_only=True)
        self._journal = Journal(self._store, Listener())
        self._last: tuple[object, Snapshot] | None = None

    def snapshot(self, with_records: bool = False) -> Snapshot:
        """Catch up, or raise `StoreError` and keep what was known.

        Where nothing has changed, it returns the very same snapshot as before.
        """
        journal = self._journal
        try:
            with journal.locked():
                if with_records:
                    journal.keep_all_curves()
                journal.read()
                settings = self._settings()
                if journal.ledger.as_proposed != settings.observe:
                    journal.ledger.as_proposed = settings.observe
                    if journal.ledger.evidence.runs:
                        journal.ledger = journal.ledger.rebuilt()
                if not settings.goal.has_target and journal.ledger.finals is None:
                    journal.keep_finals()
                    journal.read()
                journal.ledger.mark_lost(settings.lost_after)
                journal.ledger.learn()
            state = journal.state, with_records
            if self._last is None or self._last[0] != state:
                self._last = state, journal.snapshot(self._name, settings, with_records)
            return self._last[1]
        finally:
            self._store.close()  # or SQLite could not fold in its log when the last worker leaves

    def count(self, outcome: Outcome) -> int:
        """How many runs `latest` can give."""
        return len(self._journal.ledger.activity.listed[outcome])

    def latest(self, outcome: Outcome, count: int, skip: int = 0) -> list[RunEntry]:
        """The campaign's own runs of a latest outcome in `LISTED`, the last to come to it first."""
        ledger = self._journal.ledger
        ids = islice(reversed(ledger.activity.listed[outcome]), skip, skip + count)
        return [ledger.runs[run_id] for run_id in ids]

    def last_started(self, count: int) -> list[RunEntry]:
        """The last runs in start order, less pilot runs. Up to 600 have their curves."""
        return [
            entry for entry in self._journal.ledger.runs.last(count) if entry.account is not None
        ]

    def _settings(self) -> Settings:
        try:
            return Settings.from_dict(self._journal.ledger.declared("settings"))
        except (TypeError, ValueError, KeyError):
            raise StoreError(
                f"{self._store.location} has no readable settings for campaign {self._name!r}: "
                "opening it with Campaign() writes them"
            ) from None
