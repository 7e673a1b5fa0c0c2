"""Tables from pandas' DataFrames and DEAP's Logbooks, known without importing either."""

from typing import Any

import numpy as np

from stopgen._readers import limits, names
from stopgen._readers.cells import Cells, packed
from stopgen._readers.table import Origin, Table, distinct, plain, table_of_records


def is_frame(source: object) -> bool:
    return all(hasattr(type(source), name) for name in ("columns", "iloc", "index"))


def is_logbook(source: object) -> bool:
    return isinstance(source, list) and hasattr(source, "chapters")


def read_frame(frame: Any, origin: Origin) -> Table:
    limits.check_shape(origin.name, *frame.shape)
    origin.unit = "row at position"
    titles = [_title(name) for name in frame.columns]
    series = [frame.iloc[:, position] for position in range(len(titles))]
    for level, name in enumerate(frame.index.names):
        if name is not None and str(name) not in titles:
            titles.append(str(name))
            series.append(frame.index.get_level_values(level))
    rows: Any = np.arange(len(frame))
    if any(names.role_of(title, origin.options) in ("run", "solved") for title in titles):
        # Without such a column, a row of nothing but NaN is a run that found nothing.
        rows = rows[np.any([~np.asarray(column.isna()) for column in series], axis=0)]
    cells = (Cells([_chunk(column.take(rows))]) for column in series)
    return Table(origin, dict(zip(distinct(titles), cells, strict=True)), rows, separator=",")


def read_logbook(logbook: Any, origin: Origin) -> Table:
    origin.unit = "entry"
    return table_of_records(origin, enumerate(_entries(logbook, origin)), rows="generations")


def _title(name: object) -> str:
    parts = name if isinstance(name, tuple) else (name,)
    return ".".join(text for part in parts if (text := str(part).strip()))


def _chunk(series: Any) -> Any:
    if series.dtype.kind == "m":
        return np.asarray(series / np.timedelta64(1, "s"), dtype=np.float64)
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        values = series.to_numpy(dtype=np.float64)
        if series.dtype.kind == "f" or (np.abs(values) < 2**53).all():
            return values
    pairs = zip(series.to_numpy(dtype=object), np.asarray(series.isna()), strict=True)
    return packed([None if missing else plain(value) for value, missing in pairs])


def _entries(logbook: Any, origin: Origin) -> list[dict[str, Any]]:
    entries = [dict(entry) for entry in logbook]
    for title, chapter in logbook.chapters.items():
        if len(chapter) not in (0, len(entries)):
            raise origin.error(
                f"there are {len(entries)} entries, but the chapter {title!r} has {len(chapter)}: "
                "record every chapter in every generation"
            )
        for entry, own, part in zip(entries, logbook, _entries(chapter, origin), strict=False):
            entry[title] = {name: value for name, value in part.items() if name not in own}
    return entries
