"""A table from rows that are mappings, as JSON objects and a logbook's entries are."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np

from stopgen._errors import InputError
from stopgen._readers import limits
from stopgen._readers.cells import CHUNK, Cells
from stopgen._readers.spelling import Value
from stopgen._readers.table import Table

_PLAIN = frozenset({str, float, int, bool, type(None)})
_MOST_OBJECTIVES = 8


def table_of_records(origin: str, records: Iterable[tuple[int, Mapping[Any, Any]]]) -> Table:
    columns: dict[str, Cells] = {}
    lines, total, records = [], 0, iter(records)
    while chunk := [(line, _flat(record)) for line, record in islice(records, CHUNK)]:
        names = dict.fromkeys([*columns, *(name for _, row in chunk for name in row)])
        limits.check_shape(origin, total + len(chunk), len(names))
        for name in names:
            if name not in columns:
                columns[name] = Cells(np.full(total, np.nan))
            columns[name].extend([row.get(name) for _, row in chunk])
        lines.append(np.array([line for line, _ in chunk], dtype=np.int64))
        total += len(chunk)
    if not total:
        raise InputError(f"{origin} holds no runs")
    return Table(origin, columns, np.concatenate(lines))


def plain(value: Any) -> Value:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple) and len(value) == 1:  # a fitness with one objective
        return plain(value[0])
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    return str(value)


def _flat(record: Mapping[Any, Any]) -> Mapping[str, Value]:
    if all(type(name) is str and type(value) in _PLAIN for name, value in record.items()):
        return record
    return dict(_leaves("", record))


def _leaves(prefix: str, record: Mapping[Any, Any]) -> Iterator[tuple[str, Value]]:
    for name, value in record.items():
        value = value.tolist() if isinstance(value, np.ndarray) else value
        if isinstance(value, list | tuple) and 1 < len(value) <= _MOST_OBJECTIVES:
            value = dict(enumerate(value))
        if isinstance(value, Mapping):
            yield from _leaves(f"{prefix}{name}.", value)
        else:
            yield f"{prefix}{name}", plain(value)
