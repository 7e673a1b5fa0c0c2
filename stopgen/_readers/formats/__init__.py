"""Tells the format of a file, and reads its cells into a `RawTable`."""

import zlib
from collections.abc import Callable
from pathlib import Path

from stopgen._errors import InputError
from stopgen._readers.formats import deap, ecj, json_lines, patterned, platforms, tables
from stopgen._readers.table import Origin, RawTable
from stopgen._readers.text_file import TextFile

Mark = str | Callable[[TextFile], bool]  # a pattern for one of the first lines, or a test

# The first format whose mark a file has reads it. Its name completes "the file is ...".
FORMATS: dict[str, tuple[Mark, Callable[[TextFile], RawTable]]] = {
    "read by the pattern": (lambda file: bool(file.options.pattern), patterned.read_by_patterns),
    "IOHprofiler": (platforms.IOH_HEADER, platforms.read_ioh),
    "COCO": (platforms.COCO_MARK, platforms.read_coco),
    "ECJ's long statistics": (ecj.is_long, ecj.read_long),
    "ECJ's short statistics": (ecj.is_short, ecj.read_short),
    "pymoo's output": (patterned.printed(patterned.PYMOO), patterned.read_pymoo),
    "gplearn's output": (patterned.printed(patterned.GPLEARN), patterned.read_gplearn),
    "pycma's fit.dat": (patterned.printed(patterned.PYCMA), patterned.read_pycma),
    "ECJ's output": (patterned.printed(ecj.CONSOLE), ecj.read_console),
    "a printed logbook": (deap.is_printed, deap.read_printed),
    "JSON": (json_lines.is_json, json_lines.read_json),
    "delimited text": (lambda _: True, tables.read_delimited),
}
ECJ_FORMATS = [name for name in FORMATS if name.startswith("ECJ")]  # one run may write them all


def read_file(path: Path, origin: Origin) -> tuple[str, RawTable]:
    """The name of a file's format, and its table."""
    try:
        if not path.is_file():
            problem = "is not a regular file: save it first" if path.exists() else "is missing"
            raise InputError(f"{origin.name} {problem}")
        if suffix(path) in (".xlsx", ".xlsm"):
            return "xlsx", tables.read_workbook(path, origin)
        file = TextFile(path, origin)
        marks = ((name, mark) for name, (mark, _) in FORMATS.items())
        name = next(k for k, mark in marks if (mark(file) if callable(mark) else file.search(mark)))
        table = FORMATS[name][1](file)
        table.may_be_cut_off = file.ends_short and file.lacks_end(table.lines[-1])
        return name, table
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{origin.name} cannot be read: {reason}") from None


def suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix
