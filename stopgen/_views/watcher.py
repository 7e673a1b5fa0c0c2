"""Follows the campaigns of a store that may be missing, empty or down. It never writes."""

from dataclasses import dataclass
from pathlib import Path

from stopgen._campaign.viewer import Viewer, campaign_names
from stopgen._errors import StoreError
from stopgen._stores import Location, is_server, is_store, open_store, resolve
from stopgen._stores.base import StoreReplacedError
from stopgen._views.snapshot import Snapshot, campaign_snapshot


@dataclass(frozen=True)
class Sighting:
    """A campaign as last seen. `notice` says why there is no snapshot, or why it is an old one."""

    name: str | None
    names: tuple[str, ...]
    snapshot: Snapshot | None
    notice: str | None


class Watcher:
    def __init__(self, location: Location) -> None:
        self._location = resolve(location)
        self.title = open_store(self._location, "").location
        if not is_server(self._location):
            self.title = Path(self._location).name
            if Path(self._location).is_file() and not is_store(self._location):
                raise StoreError(f"{self.title} is not a store: for a table, use `stopgen report`")
        self._viewers: dict[str, Viewer] = {}
        self._snapshots: dict[str, Snapshot] = {}
        self._names: tuple[str, ...] = ()

    def look(self, name: str | None = None) -> Sighting:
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
        snapshot = self._snapshots.get(name or "")
        if notice is not None:
            notice = f"{'These figures may be out of date' if snapshot else 'Waiting'}: {notice}"
        return Sighting(name, self._names, snapshot, notice)

    def _refresh(self, name: str) -> None:
        if name not in self._viewers:
            self._viewers[name] = Viewer(self._location, name)
        viewer = self._viewers[name]
        try:
            viewer.refresh()
        except StoreReplacedError:
            del self._viewers[name]
            return self._refresh(name)
        finally:
            viewer.close()  # or SQLite could not fold in its log when the last worker leaves
        summary, known = viewer.summary(), self._snapshots.get(name)
        if known is None or known.summary != summary:
            self._snapshots[name] = campaign_snapshot(summary, viewer.journal)
