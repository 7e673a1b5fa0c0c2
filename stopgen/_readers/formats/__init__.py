"""Tells the format of a file, and reads its cells into a `RawTable`."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from stopgen._errors import InputError
from stopgen._readers.formats import deap, ecj, json_lines, patterned, platforms, tables
from stopgen._readers.formats.patterned import printed
from stopgen._readers.table import Origin, RawTable
from stopgen._readers.text_file import TextFile


class Format(NamedTuple):
    """A format of text files. Its `mark` is a pattern for one of the first lines, or a test."""

    name: str  # completes "the file is ..."
    mark: str | Callable[[TextFile], bool]
    read: Callable[[TextFile], RawTable]

    def fits(self, file: TextFile) -> bool:
        return self.mark(file) if callable(self.mark) else file.search(self.mark) is not None


_ECJ_LONG = Format("ECJ's long statistics", ecj.is_long, ecj.read_long)
_ECJ_SHORT = Format("ECJ's short statistics", ecj.is_short, ecj.read_short)
_ECJ_CONSOLE = Format("ECJ's output", printed(ecj.CONSOLE), ecj.read_console)
ECJ_FORMATS = (_ECJ_LONG.name, _ECJ_SHORT.name, _ECJ_CONSOLE.name)  # one run may write them all

# The first that fits a file reads it.
FORMATS = (
    Format("read by the pattern", lambda file: bool(file.options.pattern), patterned.read_users),
    Format("IOHprofiler", platforms.IOH_HEADER, platforms.read_ioh),
    Format("COCO", platforms.COCO_MARK, platforms.read_coco),
    _ECJ_LONG,
    _ECJ_SHORT,
    Format("pymoo's output", printed(patterned.PYMOO), patterned.read_pymoo),
    Format("gplearn's output", printed(patterned.GPLEARN), patterned.read_gplearn),
    Format("pycma's fit.dat", printed(patterned.PYCMA), patterned.read_pycma),
    _ECJ_CONSOLE,
    Format("a printed logbook", deap.is_printed, deap.read_printed),
    Format("JSON", json_lines.is_json, json_lines.read_json),
    Format("delimited text", lambda _: True, tables.read_delimited),
)


def read_file(path: Path, origin: Origin) -> tuple[str, RawTable]:
    """The name of a file's format, and its table."""
    try:
        if not path.is_file():
            problem = "is not a regular file: save it first" if path.exists() else "is missing"
            raise InputError(f"{origin.name} {problem}")
        if suffix(path) in (".xlsx", ".xlsm"):
            return "xlsx", tables.read_workbook(path, origin)
        file = TextFile(path, origin)
        name, _, read = next(each for each in FORMATS if each.fits(file))
        table = read(file)
        table.may_be_cut_off = file.may_be_cut_off(table.lines[-1])
        return name, table
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{origin.name} cannot be read: {reason}") from None


def suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix
