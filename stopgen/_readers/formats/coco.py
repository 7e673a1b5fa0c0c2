"""COCO's logs: .dat files of the targets that were hit, and an .info index that describes them."""

import re
from collections import defaultdict
from pathlib import Path

from stopgen._readers.formats import improvements
from stopgen._readers.formats.improvements import Listed, Scenario
from stopgen._readers.table import Table
from stopgen._readers.text_file import TextFile, TextRow

NAME = "COCO"
INDEXES = "*.info"

_HEADER = r"% *(f evaluations|function evaluation) *\|.*"
_KEYS = ("algId", "algorithm"), ("funcId", "function"), ("DIM", "dim")  # each, then bbob-biobj's
_VALUE = "best noise-free fitness|indicator value"


def recognises(file: TextFile) -> bool:
    return file.search(f"^{_HEADER}({_VALUE})") is not None


def read(file: TextFile) -> Table:
    header = file.search(f"^{_HEADER}") or ""
    value = re.split(_VALUE, header)[0].count("|")

    def cells(row: TextRow) -> TextRow:
        line, (spent, second, *_) = row
        if "g evaluations" in header and spent.isdecimal() and second.isdecimal():
            spent = f"{float(spent) + float(second):.0f}"  # constraints count too, as in cocopp
        return line, [spent, row[1][value]]

    runs = improvements.runs_in(file, _HEADER, lambda _: value + 2)
    scenario = improvements.scenario_of(file.path, INDEXES, scenarios)._replace(direction="min")
    return improvements.table_of(file, scenario, (list(map(cells, rows)) for rows in runs))


def scenarios(index: Path) -> dict[Path, Scenario]:
    """The .dat files that an index lists. One may stand in several of its entries."""
    found: dict[Path, Scenario] = {}
    stated, runs = {"folder": "."}, defaultdict[Path, list[Listed]](list)
    with improvements.index_file(index, NAME) as file:
        for line in (line for line in file.lines() if not line.startswith("%")):
            pairs = re.findall(r"\b(\w+) *= *(?:'([^']*)'|([^\s,]+))", line)
            stated |= {key: quoted or bare for key, quoted, bare in pairs}
            if data := re.search(r"(?:^|,) *([^,]+\.dat),", line):
                path = improvements.inside(index.parent, f"{stated['folder']}/{data[1]}")
                levels = tuple(stated[key if key in stated else other] for key, other in _KEYS)
                runs[path] += [Listed(int(count)) for count in re.findall(r"\d:(\d+)\|", line)]
                found[path] = Scenario(levels, "min", runs[path])
    return found
