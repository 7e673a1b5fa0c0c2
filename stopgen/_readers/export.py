"""Writes runs as a table that reads back the same."""

import csv
import json
import math
import os
import re
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from stopgen._errors import InputError, NotEnoughDataError, warn
from stopgen._readers import limits, names
from stopgen._readers.assemble import assemble
from stopgen._readers.cells import CHUNK
from stopgen._readers.options import Options
from stopgen._readers.quoting import quote
from stopgen._readers.sources import Reading, Source
from stopgen._readers.spelling import Value, plain_number
from stopgen._readers.values import is_missing
from stopgen._readers.workbook import import_openpyxl
from stopgen._runs.columns import OPTIONAL_FIELDS, OUTCOMES, Column
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._text import printable

_Rows = Iterator[tuple[Value, ...]]
_TEXT_FIELDS = ("run", "outcome", "reason", "note")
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
    shown_path, write = printable(str(path)), _WRITERS.get(path.suffix.lower())
    if write is None:
        raise ValueError(f"{shown_path} must end in one of {', '.join(_WRITERS)}")
    reading = Reading(source, Options())
    if path.resolve() in reading.files:
        raise InputError(f"{shown_path} is one of the sources: export to another file")
    if path.exists() and not overwrite:
        raise FileExistsError(
            f"{shown_path} already exists: replace it with --overwrite (overwrite=True)"
        )
    if not path.parent.is_dir():
        raise FileNotFoundError(f"{shown_path} cannot be written: its folder does not exist")
    runs = assemble(reading.name, reading.batches, reading.notes, Options())
    if not len(runs):
        raise NotEnoughDataError(f"{printable(runs.name)} has no runs to export")
    if write is _write_workbook and len(runs) >= limits.MAX_SHEET_ROWS:
        raise ValueError(f"a sheet holds {limits.MAX_SHEET_ROWS - 1:,} runs at most: use .csv")
    if write is _write_workbook:
        import_openpyxl(shown_path)
    columns = _columns(runs)
    draft = path.resolve().with_name(f".{secrets.token_hex(8)}.part")
    try:
        write(draft, list(columns), _rows(columns, path.suffix.lower() in (".csv", ".tsv")))
        with draft.open("rb+") as stream:
            os.fsync(stream.fileno())
        draft.replace(path.resolve())
    finally:
        draft.unlink(missing_ok=True)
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
    return columns | {_title(name): column for name, column in source.metrics.items()}


def _title(metric: str) -> str:
    reserved = {names.key(name) for name in (*names.EXPORT_FIELDS, "population")}
    is_plain = (
        re.fullmatch(r"[A-Za-z][A-Za-z0-9_.]*", metric)
        and quote(metric, formulas=True, numbers=True) == metric
        and names.key(metric) not in reserved
        and names.role_of(metric, Options()) is None
    )
    return (
        metric if is_plain else names.METRIC_PREFIX + quote(metric, formulas=False, numbers=False)
    )


def _rows(columns: dict[str, Column], formulas: bool) -> _Rows:
    def cells(name: str, part: Column) -> list[Value]:
        if part.dtype.kind == "i":
            return list(part.tolist())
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


def _write_csv(path: Path, titles: list[str], rows: _Rows, separator: str = ",") -> None:
    with path.open("x", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, delimiter=separator, lineterminator="\n")
        writer.writerow(titles)
        writer.writerows(rows)


def _write_tsv(path: Path, titles: list[str], rows: _Rows) -> None:
    _write_csv(path, titles, rows, "\t")


def _write_json_lines(path: Path, titles: list[str], rows: _Rows) -> None:
    with path.open("x", encoding="utf-8", newline="") as stream:
        for row in rows:
            stream.write(json.dumps(dict(zip(titles, row, strict=True)), ensure_ascii=False) + "\n")


def _write_workbook(path: Path, titles: list[str], rows: _Rows) -> None:
    openpyxl = import_openpyxl(str(path))
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("runs")

    def cell(value: Value) -> Any:
        if value is None:
            return None
        if len(str(value)) > _LONGEST_SHEET_TEXT:
            raise ValueError(f"a cell holds {_LONGEST_SHEET_TEXT:,} characters at most: use .csv")
        # Left to itself, openpyxl takes "=..." for a formula and rounds to 16 digits.
        result = openpyxl.cell.WriteOnlyCell(sheet, str(value))
        result.data_type = "s" if isinstance(value, str) else "n"
        return result

    try:
        sheet.append(list(map(cell, titles)))
        for row in rows:
            sheet.append(list(map(cell, row)))
    finally:
        book.save(path)  # also removes openpyxl's own temporary file


_WRITERS: dict[str, Callable[[Path, list[str], _Rows], None]] = {
    ".csv": _write_csv,
    ".tsv": _write_tsv,
    ".jsonl": _write_json_lines,
    ".xlsx": _write_workbook,
}
