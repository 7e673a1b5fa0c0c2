"""IOHprofiler's and COCO's logs: .dat files of improvements, and an index that describes them."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, repeat
from pathlib import Path
from typing import Any, NamedTuple

from stopgen._curves.curve import Direction
from stopgen._errors import InputError
from stopgen._readers.cells import number_in
from stopgen._readers.formats.json_lines import document
from stopgen._readers.options import Options
from stopgen._readers.table import Origin, RawTable, Row, table_of_rows
from stopgen._readers.text_file import TextFile, TextRow
from stopgen._text import printable

IOH_HEADER = r'^\s*(evaluations\s+raw_y|"function evaluation")'
_COCO_HEADER = r"^% *(f evaluations|function evaluation) *\|.*"
_COCO_VALUE = "best noise-free fitness|indicator value"
COCO_MARK = f"{_COCO_HEADER}({_COCO_VALUE})"

_FACTORS = ("algorithm", "function", "dimension")
# COCO's word for each factor, and that of its suite bbob-biobj.
_COCO_KEYS = ("algId", "algorithm"), ("funcId", "function"), ("DIM", "dim")
_INDEXES = {"IOHprofiler": "IOHprofiler_*.json", "COCO": "*.info"}


class _IndexedRun(NamedTuple):
    """What an index says about one run."""

    evaluations: int
    best: float = math.nan


class _IndexEntry(NamedTuple):
    """What an index says about one .dat file."""

    levels: tuple[object, ...]  # of `_FACTORS`
    direction: Direction | None = None
    runs: list[_IndexedRun] | None = None


def indexed_logs(files: list[Path]) -> list[Path]:
    """The logs that any indexes among the files describe."""
    indexes = ((name, file) for name in _INDEXES for file in files if file.match(_INDEXES[name]))
    return [log for platform, index in indexes for log in _read_index(platform, index)]


def _read_index(platform: str, path: Path) -> dict[Path, _IndexEntry]:
    """The .dat files that an index lists. Any failure to make sense of it becomes one error."""
    origin = Origin(printable(str(path)), Options())
    try:
        return (_coco_index if platform == "COCO" else _ioh_index)(TextFile(path, origin))
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        problem = f"this is not as {platform} writes it ({printable(str(error))})"
        raise origin.error(f"{problem}: restore the file", 1) from None


def _inside(folder: Path, written: str) -> Path:
    """The file that an index names."""
    relative = Path(written.strip().replace("\\", "/"))
    if relative.is_absolute() or ".." in relative.parts:
        raise ValueError("its data lie outside its folder")
    return folder / relative


def _entry_for(path: Path, platform: str) -> _IndexEntry:
    """From the index that lists a file, or else as far as its path tells."""
    path = path.resolve()
    folder, function = path.parent.parent, path.parent.name.removeprefix("data_")
    indexes = folder.glob(_INDEXES[platform])
    for index in sorted(indexes, key=lambda each: not each.stem.endswith(function)):
        for data, entry in _read_index(platform, index).items():
            if data.resolve() == path:
                return entry
    dimension = match[1] if (match := re.search(r"DIM(\d+)", path.name)) else "unknown"
    return _IndexEntry((folder.name, function, dimension))


def _runs_in(file: TextFile, header: str, width: Callable[[str], int]) -> Iterator[list[TextRow]]:
    """The rows after each header, which says how many cells they need."""
    rows, least = list[TextRow](), 2
    for number, line in enumerate(file.lines(), 1):
        if (cells := line.split()) and cells[0][0].isdigit():
            if len(cells) < least:
                raise file.origin.error("the row is cut off: remove it", number)
            rows.append((number, cells))
        elif re.match(header, line):
            yield from filter(None, [rows])
            rows, least = [], max(width(line), 2)
    yield from filter(None, [rows])


def _table_of(file: TextFile, entry: _IndexEntry, runs: Iterable[list[TextRow]]) -> RawTable:
    """From each run's rows, which start with the evaluations and the value."""
    listed, origin = entry.runs, file.origin

    def rows() -> Iterator[Row]:
        count = line = 0
        for count, run in enumerate(runs, 1):
            for line, cells in run:
                yield line, [str(count), *cells[:2]]
            if listed and count <= len(listed):  # it may have ended long after its last row
                yield line, [str(count), str(listed[count - 1].evaluations), "nan"]
        if listed is None:
            origin.note("Without its index file, each run is taken to end at its last row.")
        elif count and count != len(listed):
            problem = f"the file holds {count} runs, but its index file lists {len(listed)}"
            advice = "remove the unfinished run, or restore the missing ones"
            raise origin.error(f"{problem}: {advice}", line)

    set_up = dict(zip(_FACTORS, map(str, entry.levels), strict=True))
    origin.labels |= set_up
    origin.indexed_set_up = ", ".join(f"{name} {text}" for name, text in set_up.items())
    facts = {"rows": "evaluations", "direction": entry.direction, "header_line": 1}
    return table_of_rows(origin, ["run", "evaluations", "value"], rows(), separator=",", **facts)


def read_ioh(file: TextFile) -> RawTable:
    entry = _entry_for(file.path, "IOHprofiler")
    if entry.runs is not None:
        entry = entry._replace(runs=_with_unlisted(file, entry.runs))
    return _table_of(file, entry, _feasible(file, entry))


def _ioh_index(file: TextFile) -> dict[Path, _IndexEntry]:
    content = document(file)
    parts = content["scenarios"]
    return {_inside(file.path.parent, part["path"]): _ioh_entry(content, part) for part in parts}


def _ioh_entry(content: Any, part: Any) -> _IndexEntry:
    levels = content["algorithm"]["name"], content["function_name"], part["dimension"]
    runs = [
        _IndexedRun(int(r["evals"]), float(r.get("best", {}).get("y", "nan"))) for r in part["runs"]
    ]
    return _IndexEntry(levels, "max" if content["maximization"] else "min", runs)


def _ioh_runs(file: TextFile) -> Iterator[list[TextRow]]:
    return _runs_in(file, IOH_HEADER, lambda line: len(re.findall(r'"[^"]*"|\S+', line)))


def _with_unlisted(file: TextFile, listed: list[_IndexedRun]) -> list[_IndexedRun]:
    """A run with no feasible point logs its first evaluation alone, and is not in the index."""
    runs, lone = list(listed), [len(rows) == 1 and rows[0][0] for rows in _ioh_runs(file)]
    for position, line in enumerate(lone):
        is_listed = position < len(runs) and runs[position].evaluations == 1
        if line and len(runs) < len(lone) and not is_listed:
            runs.insert(position, _IndexedRun(1, math.inf))
            file.origin.note("The run found no feasible point, and its end is not logged.", line)
    return runs


def _feasible(file: TextFile, entry: _IndexEntry) -> Iterator[list[TextRow]]:
    """raw_y has no penalty, so a value that beats the index's best is of an infeasible point."""
    sign = -1 if entry.direction == "max" else 1
    bests = chain((run.best for run in entry.runs or []), repeat(math.nan))
    for rows, best in zip(_ioh_runs(file), bests, strict=False):
        limit = math.inf if math.isinf(best) else sign * best - 1e-5 * abs(best) - 1e-9
        for line, cells in rows if not math.isnan(best) else ():
            if (value := number_in(cells[1])) is not None and sign * value < limit:
                cells[1] = "nan"
                file.origin.note(
                    "A raw_y that beats the best in the .json file is left out, as infeasible. "
                    "Others may be infeasible too, so a success may be shown too early.",
                    line,
                )
        yield rows


def read_coco(file: TextFile) -> RawTable:
    header = file.search(_COCO_HEADER) or ""
    value = re.split(_COCO_VALUE, header)[0].count("|")

    def cells(row: TextRow) -> TextRow:
        line, (spent, second, *_) = row
        if "g evaluations" in header and spent.isdecimal() and second.isdecimal():
            spent = f"{float(spent) + float(second):.0f}"  # constraints count too, as in cocopp
        return line, [spent, row[1][value]]

    runs = _runs_in(file, _COCO_HEADER, lambda _: value + 2)
    entry = _entry_for(file.path, "COCO")._replace(direction="min")
    return _table_of(file, entry, (list(map(cells, rows)) for rows in runs))


def _coco_index(file: TextFile) -> dict[Path, _IndexEntry]:
    """One .dat file may stand in several of its lines."""
    found: dict[Path, _IndexEntry] = {}
    stated, runs = {"folder": "."}, defaultdict[Path, list[_IndexedRun]](list)
    for line in (line for line in file.lines() if not line.startswith("%")):
        pairs = re.findall(r"\b(\w+) *= *(?:'([^']*)'|([^\s,]+))", line)
        stated |= {key: quoted or bare for key, quoted, bare in pairs}
        if data := re.search(r"(?:^|,) *([^,]+\.dat),", line):
            path = _inside(file.path.parent, f"{stated['folder']}/{data[1]}")
            levels = tuple(stated[key if key in stated else other] for key, other in _COCO_KEYS)
            runs[path] += [_IndexedRun(int(count)) for count in re.findall(r"\d:(\d+)\|", line)]
            found[path] = _IndexEntry(levels, "min", runs[path])
    return found
