"""The columns of a table, and the order that a click on one asks for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Column:
    """A column, and the `value` by which it sorts a row.

    A first click puts the best first, so the column `starts_descending` if higher is better.
    If it `is_words`, it is aligned to the left.
    """

    key: str
    title: str
    value: Callable[[Any], Any]
    is_words: bool = True
    starts_descending: bool = False

    def rank(self, row: object, descending: bool) -> tuple[bool, Any]:
        """Rows without a value come last, either way."""
        value = self.value(row)
        return (value is None) != descending, 0 if value is None else value

    def order_of(self, rows: Sequence[object], descending: bool) -> list[int]:
        """The places of the rows, as they are to be shown."""
        ranks = [self.rank(row, descending) for row in rows]
        return sorted(range(len(rows)), key=ranks.__getitem__, reverse=descending)


def chosen_column(columns: Sequence[Column], sort: str) -> tuple[Column | None, bool]:
    """`sort` is a column's key, after a minus for the descending order, which this also returns."""
    chosen = (column for column in columns if column.key == sort.removeprefix("-"))
    return next(chosen, None), sort.startswith("-")
