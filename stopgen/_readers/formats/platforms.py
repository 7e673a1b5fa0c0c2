"""IOHprofiler's and COCO's logs: .dat files of improvements, and an index that describes them."""

import math
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stopgen._curves.curve import Direction
from stopgen._errors import InputError
from stopgen._readers import names
from stopgen._readers.cells import RawColumn, number_in
from stopgen._readers.formats.json_lines import document
from stopgen._readers.options import Options
from stopgen._readers.table import Origin, RawTable, Row, listed, table_of_rows
from stopgen._readers.text_file import TextFile, TextRow
from stopgen._statistics.types import Floats
from stopgen._text import printable

IOH_HEADER = r'^\s*(evaluations\s+raw_y|"function evaluation")'
_COCO_HEADER = r"^% *(f evaluations|function evaluation) *\|.*"
_COCO_VALUE = "best noise-free fitness|indicator value"
COCO_MARK = f"{_COCO_HEADER}({_COCO_VALUE})"

_FACTORS = ("algorithm", "function", "dimension")
# COCO's word for each factor, and that of its suite bbob-biobj.
_COCO_KEYS = ("algId", "algorithm"), ("funcId", "function"), ("DIM", "dim")
_MAXIMIZATION: dict[str, Direction] = {"T": "max", "F": "min"}
_INDEXES = ("IOHprofiler_*.json", "*.info")  # older releases of IOHprofiler write the second too
_TITLE = re.compile(r'"([^"]*)"|(\S+)')

_IndexedRun = tuple[int, float]  # its evaluations, and its best value or NaN
_Runs = Iterable[list[TextRow]]  # the rows of each


class _IndexEntry(NamedTuple):
    """What an index says about one .dat file."""

    levels: tuple[object, ...]  # of `_FACTORS`
    direction: Direction | None = None
    runs: list[_IndexedRun] | None = None


def indexed_logs(files: list[Path]) -> list[Path]:
    """The logs that any indexes among the files describe."""
    return [log for file in files if any(map(file.match, _INDEXES)) for log in _read_index(file)]


def _read_index(path: Path) -> dict[Path, _IndexEntry]:
    """The .dat files that an index lists. Any failure to make sense of it becomes one error."""
    origin = Origin(printable(str(path)), Options())
    try:
        return (_info_index if path.suffix == ".info" else _json_index)(TextFile(path, origin))
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        problem = f"this is not as COCO or IOHprofiler writes it ({printable(str(error))})"
        raise origin.error(f"{problem}: restore the file", 1) from None


def _inside(folder: Path, written: str) -> Path:
    """The file that an index names."""
    relative = Path(written.strip().replace("\\", "/"))
    if relative.is_absolute() or ".." in relative.parts:
        raise ValueError("its data lie outside its folder")
    return folder / relative


def _entry_for(path: Path) -> _IndexEntry:
    """From the index that lists a file, or else as far as its path tells."""
    path = path.resolve()
    folder, function = path.parent.parent, path.parent.name.removeprefix("data_")
    indexes = (index for name in _INDEXES for index in folder.glob(name))
    for index in sorted(indexes, key=lambda each: not each.stem.endswith(function)):
        if entry := {log.resolve(): entry for log, entry in _read_index(index).items()}.get(path):
            return entry
    dimension = match[1] if (match := re.search(r"DIM(\d+)", path.name)) else "unknown"
    return _IndexEntry((folder.name, function, dimension))


def _runs_in(file: TextFile, header: str, width: int) -> _Runs:
    """The rows after each header, which need so many cells."""
    rows = list[TextRow]()
    for number, line in enumerate(file.lines(), 1):
        if (cells := line.split()) and cells[0][0].isdigit():
            if len(cells) < width:
                raise file.origin.error("the row is cut off: remove it", number)
            rows.append((number, cells))
        elif re.match(header, line):
            yield from filter(None, [rows])
            rows = []
    yield from filter(None, [rows])


def _table_of(file: TextFile, entry: _IndexEntry, runs: _Runs, title: str, place: int) -> RawTable:
    """From each run's rows, which start with the evaluations and have the fitness at `place`."""
    ends, origin = [end for end, _ in entry.runs or ()], file.origin

    def rows() -> Iterator[Row]:
        count = line = 0
        for count, run in enumerate(runs, 1):
            for line, cells in run:
                yield line, [str(count), cells[0], cells[place]]
            # It may have ended long after its last row.
            if count <= len(ends) and ends[count - 1] > (number_in(cells[0]) or 0):
                yield line, [str(count), str(ends[count - 1]), cells[place]]
        if entry.runs is None:
            origin.note("Without its index file, each run is taken to end at its last row.")
        elif count and count != len(ends):
            problem = f"the file holds {count} runs, but its index file lists {len(ends)}"
            raise origin.error(f"{problem}: remove an unfinished run, or restore a lost one", line)

    origin.labels |= zip(_FACTORS, map(str, entry.levels), strict=True)
    origin.indexed_set_up = ", ".join(f"{name} {origin.labels[name]}" for name in _FACTORS)
    facts: Any = {"fitness": title, "direction": entry.direction, "header_line": 1}
    facts |= {"separator": ",", "rows": "evaluations", "has_totals": True, "has_ends": True}
    return table_of_rows(origin, ["run", "evaluations", title], rows(), **facts)


def read_ioh(file: TextFile) -> RawTable:
    options, entry = file.options, _entry_for(file.path)
    header = (file.search(f"{IOH_HEADER}.*") or "").replace('"No parameters"', "")
    titles = [*map("".join, _TITLE.findall(header))]
    chosen = names.matching(titles[1:], options.columns.get("fitness") or "".join(titles[1:2]))
    if len(chosen) != 1:
        raise file.origin.error(f"give --fitness-column one of {listed(titles[1:])}", 1)
    title, runs = chosen[0], partial(_runs_in, file, IOH_HEADER, len(titles))
    told = title != titles[1] and (options.direction or names.direction_of(title))
    ends = None if entry.runs is None else _with_unlisted(file, entry.runs, runs())
    entry = entry._replace(direction=told or entry.direction, runs=ends)
    table = _table_of(file, entry, runs(), title, titles.index(title))
    if entry.runs and title == "raw_y" and "F2" not in titles:  # a front has no best
        _hold_against_index(table, np.array([best for _, best in entry.runs]))
    if options.target is not None and 0 < options.target < 5e-11:
        text = "The log keeps ten decimals, too few to tell whether the target was met."
        table.note(text, np.flatnonzero(table.numbers(title) == 0))
    return table


def _json_index(file: TextFile) -> dict[Path, _IndexEntry]:
    content, found = document(file), {}
    for part in content["scenarios"]:
        levels = content["algorithm"]["name"], content["function_name"], part["dimension"]
        runs = [(int(r["evals"]), float(r.get("best", {}).get("y", "nan"))) for r in part["runs"]]
        direction: Direction = "max" if content["maximization"] else "min"
        found[_inside(file.path.parent, part["path"])] = _IndexEntry(levels, direction, runs)
    return found


def _with_unlisted(file: TextFile, listed: list[_IndexedRun], logged: _Runs) -> list[_IndexedRun]:
    """A run with no feasible point logs its first evaluation alone, and is not in the index."""
    runs, lone = list(listed), [len(rows) == 1 and rows[0][0] for rows in logged]
    for position, line in enumerate(lone):
        is_listed = position < len(runs) and runs[position][0] == 1
        if line and len(runs) < len(lone) and not is_listed:
            runs.insert(position, (1, math.inf))
            file.origin.note("The run found no feasible point, and its end is not logged.", line)
    return runs


def _hold_against_index(table: RawTable, bests: Floats) -> None:
    """raw_y has no penalty, so a value that beats the index's best is of an infeasible point."""
    values, best = table.numbers("raw_y"), bests[table.numbers("run").astype(int) - 1]
    slack, lead = 1e-5 * np.abs(best) + 1e-9, best - values
    beaten = {"min": lead > slack, "max": -lead > slack}
    own, other = ("min", "max") if table.direction == "min" else ("max", "min")
    if beaten[own].any() and not beaten[other].any():  # the best of every run would be its worst
        if table.options.direction is None:
            raise table.error(
                f"the index says {own}, but each run's best is its {other}, as where raw_y is the "
                f"distance to the optimum. If so, say --direction={other} and give such a target. "
                f"If the other points are infeasible, say --direction={own}"
            )
        own = table.direction = table.options.direction
    is_infeasible = beaten[own] | np.isinf(best)
    table.columns["raw_y"] = RawColumn([np.where(is_infeasible, np.nan, values)])
    text = "A raw_y that beats the best in the .json file is left out, as infeasible."
    doubt = "Others may be infeasible too, so a success may be shown too early."
    table.note(f"{text} {doubt}", np.flatnonzero(is_infeasible))


def read_coco(file: TextFile) -> RawTable:
    header = file.search(_COCO_HEADER) or ""
    place = re.split(_COCO_VALUE, header)[0].count("|")

    def counted(row: TextRow) -> TextRow:
        line, (spent, second, *rest) = row
        if "g evaluations" in header and spent.isdecimal() and second.isdecimal():
            spent = f"{float(spent) + float(second):.0f}"  # constraints count too, as in cocopp
        return line, [spent, second, *rest[:place]]

    runs = (list(map(counted, rows)) for rows in _runs_in(file, _COCO_HEADER, place + 2))
    return _table_of(file, _entry_for(file.path)._replace(direction="min"), runs, "value", place)


def _info_index(file: TextFile) -> dict[Path, _IndexEntry]:
    """One .dat file may stand in several of its lines."""
    found: dict[Path, _IndexEntry] = {}
    stated, runs = {"folder": "."}, dict[Path, list[_IndexedRun]]()
    for line in (line for line in file.lines() if not line.startswith("%")):
        pairs = re.findall(r"""\b(\w+) *= *('[^']*'|"[^"]*"|[^\s,]+)""", line)
        stated |= {key: text.strip("'\"") for key, text in pairs}
        if data := re.search(r"(?:^|,) *([^,]+\.dat),", line):
            path = _inside(file.path.parent, f"{stated['folder']}/{data[1]}")
            levels = tuple(stated[key if key in stated else other] for key, other in _COCO_KEYS)
            counts = re.findall(r"\d:(\d+)\|", line)
            runs.setdefault(path, []).extend((int(count), math.nan) for count in counts)
            direction = _MAXIMIZATION.get(stated.get("maximization", "")[:1].upper())
            found[path] = _IndexEntry(levels, direction, runs[path])
    return found
