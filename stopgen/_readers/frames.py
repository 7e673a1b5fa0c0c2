"""A pandas DataFrame, known without importing pandas."""

from typing import Any

import numpy as np

from stopgen._errors import InputError
from stopgen._readers import limits, names
from stopgen._readers.cells import Cells
from stopgen._readers.options import Options
from stopgen._readers.records import plain
from stopgen._readers.table import Table, distinct
from stopgen._statistics.types import Ints


def is_frame(source: object) -> bool:
    return all(hasattr(type(source), name) for name in ("columns", "iloc", "index"))


def read_frame(frame: Any, origin: str, options: Options) -> Table:
    limits.check_shape(origin, *frame.shape)
    titles = [_title(name) for name in frame.columns]
    series = [frame.iloc[:, position] for position in range(len(titles))]
    for level, name in enumerate(frame.index.names):
        if name is not None and str(name) not in titles:
            titles.append(str(name))
            series.append(frame.index.get_level_values(level))
    rows: Ints = np.arange(len(frame))
    if any(names.role_of(title, options) in ("run", "solved") for title in titles):
        # Without such a column, a row of nothing but NaN is a run that found nothing.
        rows = rows[np.any([~np.asarray(column.isna()) for column in series], axis=0)]
    if not len(rows):
        raise InputError(f"{origin} holds no runs")
    columns = {name: _cells(s, rows) for name, s in zip(distinct(titles), series, strict=True)}
    return Table(origin, columns, rows, unit="row at position", separator=",")


def _title(name: object) -> str:
    parts = name if isinstance(name, tuple) else (name,)
    return ".".join(text for part in parts if (text := str(part).strip()))


def _cells(series: Any, rows: Any) -> Cells:
    if series.dtype.kind == "m":
        return Cells(np.asarray(series / np.timedelta64(1, "s"), dtype=np.float64)[rows])
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        values = series.to_numpy()[rows]
        if values.dtype.kind == "f" or np.abs(values.astype(np.float64)).max() < 2**53:
            return Cells(values.astype(np.float64))
    pairs = zip(series.to_numpy(dtype=object)[rows], np.asarray(series.isna())[rows], strict=True)
    return Cells([None if missing else plain(value) for value, missing in pairs])
