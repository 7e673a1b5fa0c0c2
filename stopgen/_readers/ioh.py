"""IOHprofiler's logs. They count evaluations, which a population size turns into generations."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from stopgen._errors import InputError
from stopgen._readers import limits, values
from stopgen._readers.batch import UNKNOWN_CAP, Batch, outcomes
from stopgen._readers.json_lines import parsed
from stopgen._readers.options import Direction, Options, option
from stopgen._readers.roles import joined_labels
from stopgen._readers.success import meets
from stopgen._readers.table import Row, Table, listed, shown, table_of
from stopgen._readers.text_file import TextFile
from stopgen._runs.columns import Columns
from stopgen._statistics.types import Ints
from stopgen._text import printable

INDEX_PATTERN = "IOHprofiler_*.json"
_HEADER = re.compile(r'\s*(evaluations\s+raw_y|"function evaluation")')


@dataclass(frozen=True)
class _Scenario:
    path: Path
    set_up: dict[str, str]
    direction: Direction | None = None
    evaluations: list[int] | None = None


def is_data(head: list[str]) -> bool:
    return _HEADER.match("".join(head[:5])) is not None


def data_files(index: Path) -> list[Path]:
    return [scenario.path for scenario in _scenarios(index)]


def read_data(file: TextFile, places: Mapping[str, str], options: Options) -> Batch:
    scenario = _scenario_of(file.path)
    direction = options.direction or scenario.direction
    place = f"{file.origin}, line 1"
    if options.population is None or options.target is None or direction is None:
        needs = {"population": options.population, "target": options.target, "direction": direction}
        raise InputError(
            f"{place}: IOHprofiler logs evaluations and values, not generations and successes: "
            f"give {' and '.join(option(name) for name, value in needs.items() if value is None)}"
        )
    table = table_of(file.origin, ["run", "evaluations", "value"], _rows(file))
    if scenario.direction not in (None, direction):
        raise table.error(
            0, f"the log's direction is {scenario.direction}: leave out {option('direction')}"
        )
    table.separator = ","
    run, counts, value = (values.numbers(table, name, "", options) for name in table.columns)
    values.check_counts(table, "evaluations", "", np.nan_to_num(counts, nan=-1), most=2.0**53)
    evaluations, starts = counts.astype(np.int64), np.flatnonzero(np.diff(run, prepend=0))
    spent = _spent(table, scenario, np.maximum.reduceat(evaluations, starts))
    allowed = spent
    if options.horizon is not None:
        allowed = np.minimum(spent, min((options.horizon + 1) * options.population, 2**53))
    lengths = np.diff(starts, append=len(run))
    hit = meets(value, options.target, options.tolerance, direction)
    first_hit = np.minimum.reduceat(np.where(hit, evaluations, 2**62), starts)
    used = np.minimum(first_hit, allowed)
    seen = np.where(evaluations <= np.repeat(used, lengths), value, np.nan)
    best = (np.fmin if direction == "min" else np.fmax).reduceat(seen, starts)
    if (unclear := ~np.isnan(seen) & (value == 0) & (0 < options.target < 5e-11)).any():
        table.note(
            unclear, "The log keeps ten decimals, too few to tell whether the target was met."
        )

    def generation(count: Ints, size: int = options.population) -> Ints:
        generations: Ints = np.maximum(count - 1, 0) // size
        return generations

    columns = Columns(
        outcomes(first_hit <= allowed),
        generation(used),
        np.full(len(starts), UNKNOWN_CAP),
        {"evaluations": used.astype(np.float64), "best": best},
    )
    batch = Batch(file.origin, columns, generation(spent), table.lines[starts], notes=table.notes)
    batch.scenario = ", ".join(f"{name} {text}" for name, text in scenario.set_up.items())
    if options.group_by is not None:
        known = {**scenario.set_up, **places}
        wanted = [part.strip().lower() for part in options.group_by.split(",")]
        if unknown := [name for name in wanted if name not in known]:
            raise InputError(
                f"{place}: there is no {shown(unknown[0])}: give {option('group_by')} one or more "
                f"of {listed(known)}"
            )
        batch.groups = joined_labels([np.full(len(batch), known[n], dtype=object) for n in wanted])
    return batch


def _rows(file: TextFile) -> Iterator[Row]:
    run, width = 0, 0
    for number, line in enumerate(file.lines(), 1):
        cells = line.split()
        if _HEADER.match(line):
            run, width = run + 1, len(re.findall(r'"[^"]*"|\S+', line))
        elif cells:
            if len(cells) < width:
                raise InputError(f"{file.origin}, line {number}: the row is cut off: remove it")
            yield number, [run, *cells[:2]]


def _spent(table: Table, scenario: _Scenario, logged: Ints) -> Ints:
    """Each run's evaluations. Its rows are improvements, so the last may be far from its end."""
    if scenario.evaluations is None:
        table.note(None, "Without its .json file, each run is taken to end at its last row.")
        return logged
    if len(scenario.evaluations) != len(logged):
        raise table.error(
            len(table) - 1,
            f"the file holds {len(logged)} runs, but its .json file lists "
            f"{len(scenario.evaluations)}: remove the unfinished run, or restore the missing ones",
        )
    return np.maximum(logged, scenario.evaluations)


def _scenario_of(path: Path) -> _Scenario:
    folder = path.resolve().parent
    function = folder.name.removeprefix("data_")
    for index in sorted(folder.parent.glob(INDEX_PATTERN), key=lambda p: function not in p.name):
        for scenario in _scenarios(index):
            if scenario.path.resolve() == path.resolve():
                return scenario
    dimension = re.search(r"DIM(\d+)", path.name)
    set_up = {"algorithm": folder.parent.name, "function": function}
    return _Scenario(path, {**set_up, "dimension": dimension[1] if dimension else "unknown"})


def _scenarios(index: Path) -> list[_Scenario]:
    file = TextFile.at(index)
    limits.check(file.origin, file.size, limits.MAX_JSON_DOCUMENT, "bytes")
    content = parsed(file.origin, "".join(file.lines()))
    try:
        return [_scenario(index, content, part) for part in content["scenarios"]]
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(
            f"{file.origin}, line 1: this is not as IOHprofiler writes it "
            f"({printable(str(error))}): restore the file"
        ) from None


def _scenario(index: Path, content: Any, part: Any) -> _Scenario:
    relative = Path(part["path"].replace("\\", "/"))
    if relative.is_absolute() or ".." in relative.parts:
        raise ValueError("its data lie outside its folder")
    set_up = {
        "algorithm": str(content["algorithm"]["name"]),
        "function": str(content["function_name"]),
        "dimension": str(part["dimension"]),
    }
    direction: Direction = "max" if content["maximization"] else "min"
    evaluations = [min(int(run["evals"]), 2**53) for run in part["runs"]]
    return _Scenario(index.parent / relative, set_up, direction, evaluations)
