"""What the logs of benchmarking platforms share: rows of evaluations, and an index beside them."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from stopgen._curves.curve import Direction
from stopgen._errors import InputError
from stopgen._readers.options import Options
from stopgen._readers.table import Origin, Row, Table, table_of_rows
from stopgen._readers.text_file import TextFile, TextRow
from stopgen._text import printable

FACTORS = ("algorithm", "function", "dimension")


class Listed(NamedTuple):
    """What an index says about one run."""

    evaluations: int
    best: float = math.nan


class Scenario(NamedTuple):
    """What an index says about one .dat file."""

    levels: tuple[object, ...]  # of `FACTORS`
    direction: Direction | None = None
    runs: list[Listed] | None = None


@contextmanager
def index_file(path: Path, platform: str) -> Iterator[TextFile]:
    """Opens an index, and turns any failure to make sense of it into one error."""
    origin = Origin(printable(str(path)), Options())
    try:
        yield TextFile(path, origin)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        problem = f"this is not as {platform} writes it ({printable(str(error))})"
        raise origin.error(f"{problem}: restore the file", 1) from None


def inside(folder: Path, written: str) -> Path:
    """The file that an index names."""
    relative = Path(written.strip().replace("\\", "/"))
    if relative.is_absolute() or ".." in relative.parts:
        raise ValueError("its data lie outside its folder")
    return folder / relative


def scenario_of(path: Path, indexes: str, read: Callable[[Path], dict[Path, Scenario]]) -> Scenario:
    """From the index that lists a file, or else as far as its path tells."""
    path = path.resolve()
    folder, function = path.parent.parent, path.parent.name.removeprefix("data_")
    for index in sorted(folder.glob(indexes), key=lambda p: not p.stem.endswith(function)):
        for data, scenario in read(index).items():
            if data.resolve() == path:
                return scenario
    dimension = match[1] if (match := re.search(r"DIM(\d+)", path.name)) else "unknown"
    return Scenario((folder.name, function, dimension))


def runs_in(file: TextFile, header: str, width: Callable[[str], int]) -> Iterator[list[TextRow]]:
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


def table_of(file: TextFile, scenario: Scenario, runs: Iterable[list[TextRow]]) -> Table:
    """From each run's rows, which start with the evaluations and the value."""
    listed, origin = scenario.runs, file.origin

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

    set_up = dict(zip(FACTORS, map(str, scenario.levels), strict=True))
    origin.labels |= set_up
    table = table_of_rows(origin, ["run", "evaluations", "value"], rows(), separator=",")
    table.rows, table.direction, table.header_line = "evaluations", scenario.direction, 1
    table.scenario = ", ".join(f"{name} {text}" for name, text in set_up.items())
    return table
