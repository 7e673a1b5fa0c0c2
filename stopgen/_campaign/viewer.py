"""A stored campaign, seen from outside. Nothing here writes."""

from stopgen._campaign.hooks import Hooks
from stopgen._campaign.journal import Journal
from stopgen._campaign.record import RunRecord
from stopgen._campaign.settings import Settings
from stopgen._campaign.summarise import summarise
from stopgen._campaign.summary import Summary
from stopgen._errors import StoreError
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


class Viewer:
    """Follows one campaign. Each `refresh` reads only what is new."""

    def __init__(self, location: str, name: str) -> None:
        self.name = name
        self._store = open_store(location, name, read_only=True)
        self.journal = Journal(self._store, Hooks(origin="a viewer"))

    @property
    def settings(self) -> Settings:
        try:
            return Settings.from_dict(self.journal.ledger.declared("settings"))
        except (TypeError, ValueError, KeyError):
            raise StoreError(
                f"{self._store.location} has no readable settings for campaign {self.name!r}: "
                "opening it with Campaign() writes them"
            ) from None

    def refresh(self) -> None:
        """Catch up, or raise `StoreError` and keep what was known."""
        with self.journal.locked():
            self.journal.read()
            settings, ledger = self.settings, self.journal.ledger
            if ledger.as_proposed != settings.observe:
                ledger.as_proposed = settings.observe
                self.journal.ledger = ledger = ledger.rebuilt()
            ledger.mark_lost(settings.lost_after)
            ledger.learn()

    def records(self) -> list[RunRecord]:
        return [entry.record for entry in self.journal.ledger.runs.values()]

    def summary(self) -> Summary:
        with self.journal.locked():
            return summarise(self.name, self.settings, self.journal)

    def close(self) -> None:
        self._store.close()
