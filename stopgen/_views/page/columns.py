"""The overview's columns, and how each sorts the campaigns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from stopgen._text import natural_order
from stopgen._views.overview import Standing


@dataclass(frozen=True)
class Column:
    """`value` is what a campaign is sorted by. If it `starts_descending`, the best come first."""

    key: str
    title: str
    value: Callable[[Standing], Any]
    is_words: bool = True
    starts_descending: bool = False


def columns_of(rows: Sequence[Standing]) -> list[Column]:
    factors = rows[0].factors if rows else ()
    columns = [
        Column("name", "Campaign", lambda row: natural_order(row.name)),
        *(Column(f"factor.{key}", key, partial(_factor, key)) for key in factors),
        Column("progress", "Runs", lambda row: row.ended, True, True),
    ]
    if any(row.has_target for row in rows):
        columns += [
            Column("success_rate", "Success rate", lambda row: row.success_rate, True, True)
        ]
    if any(row.cost_per_success for row in rows):
        columns += [Column("cost", "Per success", lambda row: row.cost_per_success, False)]
    if any(row.has_target is False for row in rows):
        is_max = all(row.direction != "min" for row in rows)
        columns += [
            Column("best", "Best", lambda row: row.best, False, is_max),
            Column("median", "Median", lambda row: row.median, False, is_max),
        ]
    return [
        *columns,
        Column("saved", "Saved", lambda row: row.share_saved, False, True),
        Column("warnings", "Warnings", _trouble, True, True),
    ]


def sorted_by(column: Column, rows: Sequence[Standing], descending: bool) -> list[Standing]:
    """Campaigns without a value come last, either way."""
    known = [row for row in rows if column.value(row) is not None]
    unknown = [row for row in rows if column.value(row) is None]
    return sorted(known, key=column.value, reverse=descending) + unknown


def _factor(key: str, row: Standing) -> tuple[bool, Any] | None:
    """Numbers by size, and then text in natural order."""
    if (value := row.factors[key]) is None:
        return None
    return (False, value) if isinstance(value, int | float) else (True, natural_order(str(value)))


def _trouble(row: Standing) -> tuple[int, int]:
    return sum(row.troubles().values()), len(row.warnings)
