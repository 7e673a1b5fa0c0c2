"""Writes runs as a table that reads back the same."""

import csv
import json
import math
import os
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from stopgen._errors import InputError, NotEnoughDataError, warn
from stopgen._readers import limits, names
from stopgen._readers.cells import CHUNK
from stopgen._readers.options import Options
from stopgen._readers.quoting import quote
from stopgen._readers.sources import Reading, Source
from stopgen._readers.spelling import Value, plain_number
from stopgen._readers.workbook import import_openpyxl
from stopgen._runs.columns import OPTIONAL_FIELDS, OUTCOMES, Column, is_missing
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._text import printable

_SUFFIXES = (".csv", ".tsv", ".jsonl", ".xlsx")
_TEXT_FIELDS = ("run", "outcome", "reason", "note", "curve", "last_outcome")
_OWN_FIELDS = (
    *names.EXPORT_FIELDS,
    *names.CURVE_FIELDS,
    *names.RUN_ON_FIELDS,
    names.NO_TARGET,
    "population",
)
_NEED_CURVES = (*names.CURVE_FIELDS, names.NO_TARGET)
_LONGEST_SHEET_TEXT = 32_767


def export(source: Source, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write one row a run, so that `read_runs(path)` gives the same runs.

    The file appears whole or not at all.

    Args:
        source: As for `read_runs`. To give options, pass its result.
        path: Its suffix sets the format: .csv, .tsv, .jsonl or .xlsx.
        overwrite: Replace a file that is already there, unless it is being read.
    """
    path = Path(path).expanduser()
    shown_path, suffix = printable(str(path)), path.suffix.lower()
    if suffix not in _SUFFIXES:
        raise ValueError(f"{shown_path} must end in one of {', '.join(_SUFFIXES)}")
    reading = Reading(source, Options())
    if path.resolve() in reading.files:
        raise InputError(f"{shown_path} is one of the sources: export to another file")
    if path.exists() and not overwrite:
        advice = "replace it with --overwrite (overwrite=True)"
        raise FileExistsError(f"{shown_path} already exists: {advice}")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"{shown_path} cannot be written: its folder does not exist")
    runs = reading.run_set()
    if not len(runs):
        raise NotEnoughDataError(f"{printable(runs.name)} has no runs to export")
    with TemporaryDirectory(".part", ".", path.resolve().parent) as folder:
        draft = Path(folder, path.name)
        (_write_workbook if suffix == ".xlsx" else _write_text)(draft, _columns(runs))
        with draft.open("rb+") as stream:
            os.fsync(stream.fileno())
        draft.replace(path.resolve())
    for warning in runs.warnings:  # the table will not repeat them
        warn(warning)


def _columns(runs: RunSet) -> dict[str, Column]:
    source, size = runs.columns, len(runs)
    ids = source.optional.get("id", np.arange(1, size + 1))
    columns: dict[str, Column] = {
        "run": np.where(is_missing(ids), np.arange(1, size + 1), ids),
        "solved": source.ended_as(Outcome.SOLVED).astype(np.int8),
        "generation": np.where(source.generation < 0, np.nan, source.generation),
        "outcome": np.array([outcome.value for outcome in OUTCOMES], dtype=object)[source.outcome],
        "cap": source.cap,
        "horizon": np.broadcast_to(runs.horizon, size),
    }
    if runs.population is not None:
        columns["population"] = np.broadcast_to(runs.population, size)
    for name in OPTIONAL_FIELDS:
        column = source.optional.get(name)
        if name != "id" and column is not None:
            if name in _TEXT_FIELDS and column.dtype == object:
                column = np.where(column == "", np.array(None), column)
            if not is_missing(column).all():
                columns[name] = column
    if not runs.has_target:
        columns[names.NO_TARGET] = np.full(size, runs.direction or "any", dtype=object)
    # Even if it is empty, this column tells a reader that the others of its kind are no metrics.
    if any(curves := source.curves()) or not columns.keys().isdisjoint(_NEED_CURVES):
        columns["curve"] = np.array([curve and curve.to_text() for curve in curves], dtype=object)
    return columns | {_title(name): column for name, column in source.metrics.items()}


def _title(metric: str) -> str:
    """A metric's name, marked if a reader could take it for something else."""
    is_plain = (
        re.fullmatch(r"[A-Za-z][A-Za-z0-9_.]*", metric)
        and quote(metric, formulas=True, numbers=True) == metric
        and names.key(metric) not in map(names.key, _OWN_FIELDS)
        and names.role_of(metric, Options()) is None
    )
    return metric if is_plain else names.METRIC_PREFIX + quote(metric)


def _rows(columns: dict[str, Column], formulas: bool = False) -> Iterator[tuple[Value, ...]]:
    def cells(name: str, part: Column) -> Any:
        if part.dtype.kind == "i":
            return part.tolist()
        return [_cell(value, formulas, name not in _TEXT_FIELDS) for value in part.tolist()]

    for start in range(0, len(columns["run"]), CHUNK):
        parts = (cells(name, column[start : start + CHUNK]) for name, column in columns.items())
        yield from zip(*parts, strict=True)


def _cell(value: Value, formulas: bool, numbers: bool) -> Value:
    if isinstance(value, str):
        return quote(value, formulas=formulas, numbers=numbers)
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)  # JSON and xlsx have no infinity
    return plain_number(value) if isinstance(value, float) else value


def _write_text(path: Path, columns: dict[str, Column]) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        if separator := {".csv": ",", ".tsv": "\t"}.get(path.suffix.lower()):
            writer = csv.writer(stream, delimiter=separator, lineterminator="\n")
            writer.writerows(chain([columns], _rows(columns, formulas=True)))
        else:
            objects = (dict(zip(columns, row, strict=True)) for row in _rows(columns))
            stream.writelines(json.dumps(item, ensure_ascii=False) + "\n" for item in objects)


def _write_workbook(path: Path, columns: dict[str, Column]) -> None:
    if len(columns["run"]) >= limits.MAX_SHEET_ROWS:
        raise ValueError(f"a sheet holds {limits.MAX_SHEET_ROWS - 1:,} runs at most: use .csv")
    openpyxl = import_openpyxl(printable(path.name))
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("runs")

    def cell(value: Value) -> Any:
        if len(str(value)) > _LONGEST_SHEET_TEXT:
            raise ValueError(f"a cell holds {_LONGEST_SHEET_TEXT:,} characters at most: use .csv")
        # Left to itself, openpyxl takes "=..." for a formula and rounds to 16 digits.
        result = openpyxl.cell.WriteOnlyCell(sheet, str(value))
        result.data_type = "s" if isinstance(value, str) else "n"
        return result

    try:
        for row in chain([tuple(columns)], _rows(columns)):
            sheet.append([None if value is None else cell(value) for value in row])
    finally:
        book.save(path)  # also removes openpyxl's own temporary file
