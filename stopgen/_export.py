"""Writes runs as a table that reads back the same."""

import csv
import json
import math
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from stopgen._drafts import draft_of
from stopgen._errors import InputError, NotEnoughDataError, warn
from stopgen._readers import limits, names
from stopgen._readers.cells import CHUNK, Value, plain_number, quote
from stopgen._readers.exported import RESUME_FIELDS, STOP_FIELDS, curve_mark, settings_cell
from stopgen._readers.formats.tables import import_openpyxl
from stopgen._readers.options import Options
from stopgen._readers.read import set_ups_of
from stopgen._readers.sources import Reading, Source
from stopgen._runs.columns import Column
from stopgen._runs.run_set import (
    METRIC_PREFIX,
    NO_TARGET,
    OWN_TITLES,
    SET_UP,
    SETTINGS,
    RunSet,
    level_cells,
    own_columns,
    titles_of,
)
from stopgen._text import printable

_SUFFIXES = (".csv", ".tsv", ".jsonl", ".xlsx")
_TEXT_FIELDS = (
    *(SET_UP, "run", "outcome", "reason", "note", "curve"),
    *("last_outcome", "abandoned", "stop_rule", SETTINGS),
)
_NEED_CURVES = (*STOP_FIELDS, *RESUME_FIELDS, NO_TARGET)
_LONGEST_SHEET_TEXT = 32_767


def export(source: Source, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write one row a run, so that reading the file gives the same runs.

    The file appears whole or not at all. It is read back first, and refused if that fails.

    Args:
        source: As for `read_runs`; to give options, pass its result. A `Study`, or a store of
            several campaigns, gives one table with each run's set-up and factors as columns.
        path: Its suffix sets the format: .csv, .tsv, .jsonl or .xlsx.
        overwrite: Replace a file that is already there, unless it is being read.
    """
    path = Path(path).expanduser()
    shown_path, suffix = printable(str(path)), path.suffix.lower()
    if suffix not in _SUFFIXES:
        raise ValueError(f"{shown_path} must end in one of {', '.join(_SUFFIXES)}")
    reading = Reading(source, Options(), whole_stores=True)
    if path.resolve() in reading.files:
        raise InputError(f"{shown_path} is one of the sources: export to another file")
    if path.exists() and not overwrite:
        advice = "replace it with --overwrite (overwrite=True)"
        raise FileExistsError(f"{shown_path} already exists: {advice}")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"{shown_path} cannot be written: its folder does not exist")
    found = set_ups_of(source, reading)
    is_whole, found = bool(found), found or [reading.run_set()]
    if not (set_ups := [runs for runs in found if len(runs)]):
        raise NotEnoughDataError(f"{printable(found[0].name)} has no runs to export")
    if suffix == ".xlsx" and sum(map(len, set_ups)) >= limits.MAX_SHEET_ROWS:
        raise ValueError(f"a sheet holds {limits.MAX_SHEET_ROWS - 1:,} runs at most: use .csv")
    if suffix == ".xlsx":
        set_ups = list(map(_without_long_solutions, set_ups))
    with draft_of(path) as draft:
        (_write_workbook if suffix == ".xlsx" else _write_text)(draft, _tables(set_ups, is_whole))
        _refuse_if_unreadable(draft, shown_path)
    for runs in found:  # the table will not repeat these
        for warning in runs.warnings if len(runs) else ["It has no runs, and is left out."]:
            warn(f"{printable(runs.name)}: {warning}" if is_whole else warning)


def _without_long_solutions(runs: RunSet) -> RunSet:
    texts = runs.columns.optional.get("solution", np.array([]))
    if not any(is_long := [len(_quoted(text or "")) > _LONGEST_SHEET_TEXT for text in texts]):
        return runs
    warn(f"solutions of more than {_LONGEST_SHEET_TEXT:,} characters are left out: use .csv")
    kept = np.where(is_long, np.array(None), texts)
    return replace(runs, columns=runs.columns.with_fields({"solution": kept}))


def _refuse_if_unreadable(draft: Path, shown_path: str) -> None:
    try:
        Reading(draft, Options(), whole_stores=True)
    except InputError as error:
        cause = str(error).replace(printable(str(draft)), "the table")
        raise InputError(
            f"{shown_path} is not written, as it would not read back: {cause}"
        ) from None


def _tables(set_ups: Sequence[RunSet], with_levels: bool) -> list[dict[str, Column]]:
    """Each set-up's rows. All have the same titles."""
    tables = [_columns(runs, with_levels) for runs in set_ups]
    titles = titles_of(tables)
    levels = level_cells(set_ups, titles, _quoted) if with_levels else [{}] * len(set_ups)
    return [
        {
            title: table[title]
            if title in table
            else np.broadcast_to(np.array(cells.get(title), dtype=object), len(table["run"]))
            for title in (*cells, *titles)
        }
        for cells, table in zip(levels, tables, strict=True)
    ]


def _columns(runs: RunSet, with_levels: bool) -> dict[str, Column]:
    columns, curves = own_columns(runs), runs.columns.curves()
    # Even if it is empty, this column tells a reader that the others of its kind are no metrics.
    if any(curves) or not columns.keys().isdisjoint(_NEED_CURVES):
        mark = curve_mark(runs.unit)
        columns["curve"] = np.array([c and mark + c.to_text() for c in curves], dtype=object)
    if settings := settings_cell(runs, with_config=not with_levels):
        columns[SETTINGS] = np.full(len(runs), settings, dtype=object)
    return columns | {_title(name): column for name, column in runs.columns.metrics.items()}


def _quoted(name: str) -> str:
    return quote(name, formulas=True, numbers=True)


def _title(metric: str) -> str:
    """A metric's name, marked if a reader could take it for something else."""
    is_plain = (
        re.fullmatch(r"[A-Za-z][A-Za-z0-9_.]*", metric)
        and _quoted(metric) == metric
        and names.key(metric) not in map(names.key, OWN_TITLES)
        and names.role_of(metric, Options()) is None
    )
    return metric if is_plain else METRIC_PREFIX + quote(metric)


def _rows(tables: list[dict[str, Column]], formulas: bool = False) -> Iterator[tuple[Value, ...]]:
    def cells(name: str, part: Column) -> Any:
        if part.dtype.kind == "i":
            return part.tolist()
        return [_cell(value, formulas, name not in _TEXT_FIELDS) for value in part.tolist()]

    for table in tables:
        for start in range(0, len(table["run"]), CHUNK):
            parts = (cells(name, column[start : start + CHUNK]) for name, column in table.items())
            yield from zip(*parts, strict=True)


def _cell(value: Value, formulas: bool, numbers: bool) -> Value:
    if isinstance(value, str):
        return quote(value, formulas=formulas, numbers=numbers)
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)  # JSON and xlsx have no infinity
    return plain_number(value) if isinstance(value, float) else value


def _write_text(path: Path, tables: list[dict[str, Column]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        if separator := {".csv": ",", ".tsv": "\t"}.get(path.suffix.lower()):
            writer = csv.writer(stream, delimiter=separator, lineterminator="\n")
            writer.writerows(chain([tables[0]], _rows(tables, formulas=True)))
        else:
            objects = (dict(zip(tables[0], row, strict=True)) for row in _rows(tables))
            stream.writelines(json.dumps(item, ensure_ascii=False) + "\n" for item in objects)


def _write_workbook(path: Path, tables: list[dict[str, Column]]) -> None:
    openpyxl = import_openpyxl(printable(path.name))
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("runs")

    def cell(value: Value) -> Any:
        if len(str(value)) > _LONGEST_SHEET_TEXT:
            raise ValueError(f"a cell holds {_LONGEST_SHEET_TEXT:,} characters at most: use .csv")
        # Left to itself, openpyxl takes "=..." for a formula and rounds to 16 digits.
        result = openpyxl.cell.WriteOnlyCell(sheet, str(value))
        # A spreadsheet would round a whole number of more than 15, unless it is text.
        is_text = isinstance(value, str | bool) or (isinstance(value, int) and abs(value) >= 1e15)
        result.data_type = "s" if is_text else "n"
        return result

    try:
        for row in chain([tuple(tables[0])], _rows(tables)):
            sheet.append([None if value is None else cell(value) for value in row])
    finally:
        book.save(path)  # also removes openpyxl's own temporary file
