"""A campaign's table of runs: sorted, filtered and paged, at a cost that does not grow with it."""

from bisect import bisect_left, insort
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from stopgen._curves.curve import Direction
from stopgen._persistence.journal import Follower
from stopgen._text import natural_order
from stopgen._units import Unit
from stopgen._views.roster import PAGE_SIZE, Listing, RunRow, paging, row_of
from stopgen._views.sorting import Column, chosen_column

_KEPT_ORDERS = 4  # as several pages may be open


def run_columns(position: str = "", direction: Direction | None = None) -> list[Column]:
    """`position` is the heading for how far a run got."""
    return [
        Column("id", "Seed", lambda row: natural_order(row.id)),
        Column("outcome", "Outcome", lambda row: row.outcome.value),
        Column("position", position, lambda row: row.position, False),
        Column("best", "Fitness", lambda row: row.best, False, direction == "max"),
        Column("reason", "Reason", lambda row: natural_order(row.reason)),
    ]


class Query(NamedTuple):
    """Which runs the table shows. By default all, and the last to start first.

    Attributes:
        sort: As for `chosen_column`.
        find: Text in a run's id or its reason. A number is sought only in the id.
    """

    sort: str = ""
    outcome: str = ""
    find: str = ""

    def admits(self, row: RunRow) -> bool:
        text = row.id if self.find.isdecimal() else f"{row.id} {row.reason}"
        return self.outcome in ("", row.outcome) and self.find.lower() in text.lower()


class RunIndex:
    """Goes through all runs at the first query that needs it, and then only those that change."""

    def __init__(self, follower: Follower) -> None:
        self._follower = follower
        self._rows: dict[str, tuple[int, RunRow]] = {}  # by id, with the place in the start order
        self._orders: dict[Query, _Order] = {}

    def page(self, query: Query, number: int, runs: int, unit: Unit) -> Listing:
        """One page of the runs that the query admits, of so many `runs` in all."""
        if query == Query() and number <= 1:
            latest = islice(self._follower.own_runs(), PAGE_SIZE)
            rows = tuple(row_of(entry, unit) for _, entry in latest)
            return replace(paging(runs, 1, PAGE_SIZE), rows=rows)
        self._catch_up(unit)
        order = self._orders.pop(query, None) or _Order(query, self._rows)
        self._orders = dict([*self._orders.items(), (query, order)][-_KEPT_ORDERS:])
        return order.page(number)

    def _catch_up(self, unit: Unit) -> None:
        if (changed := self._follower.changed_runs()) is None:
            self._rows, self._orders = {}, {}
        for run_id in (changed or set()) & self._rows.keys():
            old = self._rows.pop(run_id)
            for order in self._orders.values():
                order.remove(*old)
        for place, entry in self._follower.own_runs(changed):
            new = self._rows[entry.record.id] = place, row_of(entry, unit)
            for order in self._orders.values():
                order.add(*new)


class _Order:
    """The rows that one query admits, always sorted."""

    def __init__(self, query: Query, rows: dict[str, tuple[int, RunRow]]) -> None:
        self._column, descending = chosen_column(run_columns(), query.sort)
        self._admits, self._descending = query.admits, descending or self._column is None
        self._items = sorted(self._item(*each) for each in rows.values() if query.admits(each[1]))

    def add(self, place: int, row: RunRow) -> None:
        if self._admits(row):
            insort(self._items, self._item(place, row))

    def remove(self, place: int, row: RunRow) -> None:
        if self._admits(row):
            del self._items[bisect_left(self._items, self._item(place, row))]

    def page(self, number: int) -> Listing:
        listing, places = paging(len(self._items), number, PAGE_SIZE), range(len(self._items))
        shown = places[:: -1 if self._descending else 1][listing.skipped :][:PAGE_SIZE]
        return replace(listing, rows=tuple(self._items[place][-1] for place in shown))

    def _item(self, place: int, row: RunRow) -> tuple[Any, int, RunRow]:
        return self._column and self._column.rank(row, self._descending), place, row
