"""Follows the campaigns of a store that may be missing, empty or down. It never writes."""

from dataclasses import dataclass
from pathlib import Path

from stopgen._errors import StoreError
from stopgen._persistence.follower import Follower, campaign_names
from stopgen._stores import Location, is_server, is_store, open_store, resolve
from stopgen._stores.base import StoreReplacedError
from stopgen._summary.summarise import summarise
from stopgen._views.figures import Figures, campaign_figures


@dataclass(frozen=True)
class CampaignView:
    """A campaign as last seen. `notice` says why there are no figures, or why they are old."""

    name: str | None
    names: tuple[str, ...]
    figures: Figures | None
    notice: str | None


class Watcher:
    def __init__(self, location: Location) -> None:
        self._location = resolve(location)
        self.title = open_store(self._location, "").location
        if not is_server(self._location):
            self.title = Path(self._location).name
            if Path(self._location).is_file() and not is_store(self._location):
                raise StoreError(f"{self.title} is not a store: for a table, use `stopgen report`")
        self._followers: dict[str, Follower] = {}
        self._figures: dict[str, Figures] = {}
        self._names: tuple[str, ...] = ()

    def look(self, name: str | None = None) -> CampaignView:
        """The named campaign, or else the store's first."""
        notice = None
        try:
            self._names = tuple(campaign_names(self._location))
            if not self._names or (name is not None and name not in self._names):
                wanted = "no campaign" if name is None else f"no campaign {name!r}"
                others = f", only {', '.join(map(repr, self._names))}" if self._names else ""
                raise StoreError(f"{self.title} holds {wanted} yet{others}")
            self._refresh(name or self._names[0])
        except StoreError as error:
            notice = str(error)
        name = name or next(iter(self._names), None)
        figures = self._figures.get(name or "")
        if notice is not None:
            notice = f"{'These figures may be out of date' if figures else 'Waiting'}: {notice}"
        return CampaignView(name, self._names, figures, notice)

    def _refresh(self, name: str) -> None:
        if name not in self._followers:
            self._followers[name] = Follower(self._location, name)
        try:
            snapshot = self._followers[name].snapshot()
        except StoreReplacedError:
            del self._followers[name]
            return self._refresh(name)
        summary, known = summarise(snapshot), self._figures.get(name)
        if known is None or known.summary != summary:
            self._figures[name] = campaign_figures(summary, snapshot)
