"""IOHprofiler's logs: .dat files of improvements, and a .json index that describes them."""

import math
import re
from collections.abc import Iterator
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from stopgen._readers import spelling
from stopgen._readers.formats import improvements
from stopgen._readers.formats.improvements import Listed, Scenario
from stopgen._readers.formats.json_lines import document
from stopgen._readers.table import Table
from stopgen._readers.text_file import TextFile, TextRow

NAME = "IOHprofiler"
INDEXES = "IOHprofiler_*.json"

_HEADER = r'\s*(evaluations\s+raw_y|"function evaluation")'


def recognises(file: TextFile) -> bool:
    return file.search(f"^{_HEADER}") is not None


def read(file: TextFile) -> Table:
    scenario = improvements.scenario_of(file.path, INDEXES, scenarios)
    if scenario.runs is not None:
        scenario = scenario._replace(runs=_with_unlisted(file, scenario.runs))
    return improvements.table_of(file, scenario, _feasible(file, scenario))


def scenarios(index: Path) -> dict[Path, Scenario]:
    """The .dat files that an index lists."""
    with improvements.index_file(index, NAME) as file:
        content = document(file)
        return {
            improvements.inside(index.parent, part["path"]): _scenario(content, part)
            for part in content["scenarios"]
        }


def _scenario(content: Any, part: Any) -> Scenario:
    levels = content["algorithm"]["name"], content["function_name"], part["dimension"]
    runs = [Listed(int(r["evals"]), float(r.get("best", {}).get("y", "nan"))) for r in part["runs"]]
    return Scenario(levels, "max" if content["maximization"] else "min", runs)


def _runs(file: TextFile) -> Iterator[list[TextRow]]:
    return improvements.runs_in(file, _HEADER, lambda line: len(re.findall(r'"[^"]*"|\S+', line)))


def _with_unlisted(file: TextFile, listed: list[Listed]) -> list[Listed]:
    """A run with no feasible point logs its first evaluation alone, and is not in the index."""
    runs, lone = list(listed), [len(rows) == 1 and rows[0][0] for rows in _runs(file)]
    for position, line in enumerate(lone):
        is_listed = position < len(runs) and runs[position].evaluations == 1
        if line and len(runs) < len(lone) and not is_listed:
            runs.insert(position, Listed(1, math.inf))
            file.origin.note("The run found no feasible point, and its end is not logged.", line)
    return runs


def _feasible(file: TextFile, scenario: Scenario) -> Iterator[list[TextRow]]:
    """raw_y has no penalty, so a value that beats the index's best is of an infeasible point."""
    sign = -1 if scenario.direction == "max" else 1
    bests = chain((run.best for run in scenario.runs or []), repeat(math.nan))
    for rows, best in zip(_runs(file), bests, strict=False):
        limit = math.inf if math.isinf(best) else sign * best - 1e-5 * abs(best) - 1e-9
        for line, cells in rows if not math.isnan(best) else ():
            if (value := spelling.number(cells[1])) is not None and sign * value < limit:
                cells[1] = "nan"
                file.origin.note(
                    "A raw_y that beats the best in the .json file is left out, as infeasible. "
                    "Others may be infeasible too, so a success may be shown too early.",
                    line,
                )
        yield rows
