"""IOHprofiler's logs: .dat files of improvements, and a .json index that describes them."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from stopgen._curves.curve import Direction
from stopgen._readers.formats.json_lines import document
from stopgen._readers.options import Options
from stopgen._readers.table import Origin, Row, Table, table_of_rows
from stopgen._readers.text_file import TextFile
from stopgen._text import printable

NAME = "IOHprofiler"
INDEX_PATTERN = "IOHprofiler_*.json"

_HEADER = re.compile(r'\s*(evaluations\s+raw_y|"function evaluation")')


class Scenario(NamedTuple):
    """What an index says about one .dat file."""

    set_up: dict[str, str]
    direction: Direction | None = None
    evaluations: list[int] | None = None  # of each run


def recognises(file: TextFile) -> bool:
    return _HEADER.match("".join(file.head[:5])) is not None


def read(file: TextFile) -> Table:
    set_up, direction, evaluations = _scenario_of(file.path.resolve())
    file.origin.labels |= set_up
    if evaluations is None:
        file.origin.note("Without its .json file, each run is taken to end at its last row.")
    rows = _rows(file) if evaluations is None else _with_ends(file, evaluations)
    table = table_of_rows(file.origin, ["run", "evaluations", "value"], rows, separator=",")
    table.rows, table.direction, table.header_line = "evaluations", direction, 1
    table.scenario = ", ".join(f"{name} {text}" for name, text in set_up.items())
    return table


def scenarios(index: Path) -> dict[Path, Scenario]:
    """The .dat files that an index lists."""
    origin = Origin(printable(str(index)), Options())
    content = document(TextFile(index, origin))
    try:
        return dict(_scenario(index, content, part) for part in content["scenarios"])
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        problem = f"this is not as IOHprofiler writes it ({printable(str(error))})"
        raise origin.error(f"{problem}: restore the file", 1) from None


def _rows(file: TextFile) -> Iterator[Row]:
    run, width = "0", 2
    for number, line in enumerate(file.lines(), 1):
        if not line[:1].isdigit() and _HEADER.match(line):
            run, width = str(int(run) + 1), max(len(re.findall(r'"[^"]*"|\S+', line)), 2)
        elif cells := line.split():
            if len(cells) < width:
                raise file.origin.error("the row is cut off: remove it", number)
            yield number, (run, cells[0], cells[1])


def _with_ends(file: TextFile, evaluations: list[int]) -> Iterator[Row]:
    """Add a row for each run's last evaluation, which may come long after its last improvement."""
    runs = line = 0
    for runs, (run, rows) in enumerate(groupby(_rows(file), key=lambda row: row[1][0]), 1):
        for line, cells in rows:
            yield line, cells
        if runs <= len(evaluations):
            yield line, [run, str(evaluations[runs - 1]), "nan"]
    if runs and runs != len(evaluations):
        problem = f"the file holds {runs} runs, but its .json file lists {len(evaluations)}"
        advice = "remove the unfinished run, or restore the missing ones"
        raise file.origin.error(f"{problem}: {advice}", line)


def _scenario_of(path: Path) -> Scenario:
    folder, function = path.parent.parent, path.parent.name.removeprefix("data_")
    for index in sorted(folder.glob(INDEX_PATTERN), key=lambda p: function not in p.name):
        for data, scenario in scenarios(index).items():
            if data.resolve() == path:
                return scenario
    dimension = match[1] if (match := re.search(r"DIM(\d+)", path.name)) else "unknown"
    return Scenario({"algorithm": folder.name, "function": function, "dimension": dimension})


def _scenario(index: Path, content: Any, part: Any) -> tuple[Path, Scenario]:
    relative = Path(part["path"].replace("\\", "/"))
    if relative.is_absolute() or ".." in relative.parts:
        raise ValueError("its data lie outside its folder")
    set_up = {
        "algorithm": str(content["algorithm"]["name"]),
        "function": str(content["function_name"]),
        "dimension": str(part["dimension"]),
    }
    direction: Direction = "max" if content["maximization"] else "min"
    evaluations = [min(max(int(run["evals"]), 0), 2**53) for run in part["runs"]]
    return index.parent / relative, Scenario(set_up, direction, evaluations)
