"""Tells a file's format by its content, and turns any table into runs."""

import zlib
from collections.abc import Mapping
from pathlib import Path

from stopgen._errors import InputError
from stopgen._readers import ecj, ioh, logbooks, names, paths
from stopgen._readers.batch import Batch
from stopgen._readers.delimited import read_delimited
from stopgen._readers.json_lines import is_json, read_json
from stopgen._readers.layout import layout_of
from stopgen._readers.options import Options, option
from stopgen._readers.per_generation import runs_from_log
from stopgen._readers.per_run import runs_from_rows
from stopgen._readers.roles import roles_of
from stopgen._readers.table import Table
from stopgen._readers.text_file import TextFile
from stopgen._readers.workbook import read_workbook
from stopgen._text import printable


def read_file(path: Path, places: Mapping[str, str], options: Options) -> tuple[str, Batch]:
    """The name of the file's format, and its runs. `places` is as for `roles_of`."""
    try:
        if not path.is_file():
            problem = "is not a regular file: save it first" if path.exists() else "is missing"
            raise InputError(f"{printable(str(path))} {problem}")
        if paths.suffix(path) in (".xlsx", ".xlsm"):
            return "xlsx", runs_from_table(read_workbook(path, options), places, options)
        file = TextFile.at(path)
        head = file.head()
        if ioh.is_data(head):
            return "IOHprofiler", ioh.read_data(file, places, options)
        kind, table = _read_text(file, head, options)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{printable(str(path))} cannot be read: {reason}") from None
    if file.encoding == "cp1252":
        table.note(None, "The file is not UTF-8, so its text is read as Windows-1252.")
    return kind, runs_from_table(table, places, options)


def runs_from_table(table: Table, places: Mapping[str, str], options: Options) -> Batch:
    roles, layout = roles_of(table, places, options), None
    if not names.is_export(table):
        layout = layout_of(table, roles.generation, roles.solved, roles.ids, roles.groups, options)
    if layout is None:
        batch = runs_from_rows(table, roles, options)
    else:
        batch = runs_from_log(table, roles, layout, options)
    batch.notes = table.notes
    return batch


def _read_text(file: TextFile, head: list[str], options: Options) -> tuple[str, Table]:
    if not any(line.strip() for line in head) and file.line_count <= len(head):
        raise InputError(f"{file.origin} is empty: remove it, or leave it out with a glob")
    if is_json(head):
        return "JSON", read_json(file)
    if ecj.is_long(head):
        return "ECJ's long statistics", ecj.read_long(file)
    if ecj.is_short(head):
        table = ecj.read_short(file)
        if table.ideal is not None and options.target is None:
            advice = f"For another, give {option('target')}."
            table.note(None, f"Success is taken to be Koza's adjusted fitness 1. {advice}")
        return "ECJ's short statistics", table
    if logbooks.is_printed_logbook(head, options):
        return "a printed logbook", logbooks.read_printed_logbook(file)
    return "delimited text", read_delimited(file, options)
