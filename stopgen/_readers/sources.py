"""Reads each of the things that a source may be or hold."""

import os
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

from stopgen._campaign.campaign import Campaign
from stopgen._errors import InputError
from stopgen._readers import limits, names, paths
from stopgen._readers.arrays import split_arrays
from stopgen._readers.batch import Batch
from stopgen._readers.exported import runs_from_export
from stopgen._readers.exported_store import is_exported_store, set_ups_in
from stopgen._readers.formats import format_of
from stopgen._readers.in_unit import joined
from stopgen._readers.layout import layout_of
from stopgen._readers.objects import is_frame, is_logbook, read_frame, read_logbook
from stopgen._readers.options import Options
from stopgen._readers.per_evaluation import runs_from_evaluations
from stopgen._readers.per_generation import runs_from_log
from stopgen._readers.per_run import runs_from_rows
from stopgen._readers.recorded import settle_recorded
from stopgen._readers.roles import Roles
from stopgen._readers.running_totals import settle_costs
from stopgen._readers.stored import batch_of, read_campaign, read_store
from stopgen._readers.table import IN_EVERY_EXPORT, Note, Origin, Table, shown
from stopgen._readers.text_file import TextFile
from stopgen._readers.workbook import read_workbook
from stopgen._runs.run_set import Runs, RunSet, run_set_of
from stopgen._stores import is_server, is_store
from stopgen._text import printable


class Frame(Protocol):
    @property
    def iloc(self) -> Any: ...


Source = Runs | Campaign | str | os.PathLike[str] | Frame | Iterable[Any]

_CONNECTION = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:/|.*\bpassword\s*=")


class Reading:
    """Reads all that a source holds, into one batch for each file, store or object."""

    def __init__(self, source: Source, options: Options, whole_stores: bool = False) -> None:
        self._options, self._whole_stores = options, whole_stores
        self.batches: list[Batch] = []
        self.notes: list[Note] = []
        self.files: set[Path] = set()
        self.found_set_ups = False  # a store of several campaigns, or its export
        self._runs = 0
        self._ecj_forms: dict[str, Path] = {}
        if not (items := list(_items(source))):
            raise InputError("there are no sources to read")
        found = {item: self._expanded(item) for item in items if isinstance(item, str)}
        self._labels = paths.labels({path.resolve() for path in chain(*found.values())})
        for number, item in enumerate(items, 1):
            if isinstance(item, str):
                self._read_location(item, found[item])
            else:
                self._read_object(item, f" {number}" if len(items) > 1 else "")
        settle_costs(self.batches, options)
        settle_recorded(self.batches, options)

    def run_set(self) -> RunSet:
        return joined(self._name(), self.batches, self.notes, self._options)

    def run_sets(self, apart: bool) -> list[RunSet]:
        """One set for each group. With `apart`, two campaigns are never in the same."""
        groups = defaultdict(list)
        for batch in self.batches:
            is_own = apart and batch.lines is None  # a campaign, or runs that were read before
            own = (batch.name, repr(batch.set_up), repr(batch.levels)) if is_own else ()
            for levels, part in batch.split() if len(batch) or own else ():
                groups[own, levels].append(part)
        notes = self.notes
        if any(batch.groups.keys() & {"file", "folder"} for batch in self.batches):
            notes = [note for note in notes if not note.text.startswith(paths.POOLED_FOLDERS)]
        return [
            joined(self._group_name(own, levels, part), part, notes, self._options)
            for (own, levels), part in groups.items()
        ]

    def _group_name(self, own: Sequence[str], levels: Sequence[str], part: list[Batch]) -> str:
        if own:  # the campaign's name, and the levels that it does not imply
            return ", ".join([own[0], *map(str, part[0].levels.values())]) if levels else own[0]
        return ", ".join(levels) or self._name()

    def _name(self) -> str:
        first, *others = dict.fromkeys(batch.name for batch in self.batches)
        if others and len(self.files) == len(self.batches):
            return Path(os.path.commonpath(list(self.files))).name or "runs"
        rest = "".join(f" + {name}" for name in others)
        return first + (rest if len(others) < 3 else f" and {len(others)} more")

    def _read_object(self, item: Any, number: str) -> None:
        if isinstance(item, Runs | Campaign):
            runs = run_set_of(item) if isinstance(item, Runs) else read_campaign(item)
            self._add(batch_of(runs, self._options))
        else:
            kind, read = ("DataFrame", read_frame) if is_frame(item) else ("logbook", read_logbook)
            table = read(item, Origin(kind + number, self._options))
            self._add_table(kind, table, kind + number)

    def _expanded(self, text: str) -> list[Path]:
        if is_server(text):
            return []
        if _CONNECTION.match(text) and not os.path.lexists(text):
            # The text is not repeated, as it may hold a password.
            raise InputError("a source is a path, or a URL that starts with postgresql://")
        return paths.expand(text, self.notes)

    def _read_location(self, text: str, files: list[Path]) -> None:
        if is_server(text):
            self._read_store(text)
        kinds: dict[str, Path] = {}
        for path in files:
            if (real := path.resolve()) in self.files:
                continue
            self.files.add(real)
            if is_store(str(path)):
                self._read_store(str(path), self._labels[real]["file"])
                continue
            origin = Origin(printable(str(path)), self._options, self._labels[real])
            kind, table = _read_file(path, origin)
            self._add_table(_name(Path(text).expanduser(), path), table, self._labels[real]["file"])
            _refuse_second(kinds, kind, path)
            if kind.startswith("ECJ"):
                _refuse_second(self._ecj_forms, kind, path)

    def _read_store(self, location: str, label: str = "") -> None:
        every = self._whole_stores or bool(self._options.group_by)
        for number, runs in enumerate(read_store(location, self._options.name, every)):
            self.found_set_ups |= number > 0
            self._add(replace(batch_of(runs, self._options), label=label or runs.name))

    def _add_table(self, name: str, table: Table, label: str) -> None:
        if table.rows != "evaluations":
            _drop_ignored(table)
        if is_exported_store(table):
            self.found_set_ups |= self._options.name is None
            for runs in set_ups_in(table, self._whole_stores):
                self._add(batch_of(runs, self._options))
        else:
            self._add(replace(_runs_in(table), name=name, label=label))

    def _add(self, batch: Batch) -> None:
        self._runs += len(batch)
        limits.check("the input", self._runs, limits.MAX_ROWS, "runs")
        self.batches.append(batch)


def _read_file(path: Path, origin: Origin) -> tuple[str, Table]:
    """The name of a file's format, and its table."""
    try:
        if not path.is_file():
            problem = "is not a regular file: save it first" if path.exists() else "is missing"
            raise InputError(f"{origin.name} {problem}")
        if paths.suffix(path) in (".xlsx", ".xlsm"):
            return "xlsx", read_workbook(path, origin)
        file = TextFile(path, origin)
        table = (known := format_of(file)).read(file)
        table.may_be_cut_off = file.may_be_cut_off and table.lines[-1] > file.line_count
        return known.NAME, table
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{origin.name} cannot be read: {reason}") from None


def _drop_ignored(table: Table) -> None:
    for unwanted in table.options.ignore_column:
        name = names.named(table, unwanted, "--ignore-column")
        if name == table.fitness or (table.is_export and name in IN_EVERY_EXPORT):
            raise table.error(f"this format needs {shown(name)}: leave out that --ignore-column")
        del table.columns[name]


def _runs_in(table: Table) -> Batch:
    if table.rows == "evaluations":
        return runs_from_evaluations(table)
    if table.is_export:
        return runs_from_export(table)
    split_arrays(table)
    roles = Roles(table)
    layout = layout_of(table, roles)
    batch = runs_from_rows(table, roles) if layout is None else runs_from_log(table, roles, layout)
    if not roles.has_target:
        batch.lacks_target(roles.fitness.direction if roles.fitness else None)
    return batch


def _items(source: object) -> Iterator[object]:
    """The sources in a list at any depth, with each path as text."""
    is_raw_data = isinstance(source, bytes | dict) or hasattr(source, "read")
    if isinstance(source, str | os.PathLike):
        yield os.fspath(source)
    elif isinstance(source, Runs | Campaign) or is_frame(source) or is_logbook(source):
        yield source
    elif isinstance(source, Iterable) and not is_raw_data:
        for item in source:
            yield from _items(item)
    else:
        raise TypeError(
            "a source is a path, a Campaign, Runs, a DataFrame, a Logbook or a list of these, "
            f"got a {type(source).__name__}"
        )


def _name(given: Path, file: Path) -> str:
    if given.is_dir():
        return given.resolve().name
    return paths.stem(given if given.exists() else file)


def _refuse_second(kinds: dict[str, Path], kind: str, path: Path) -> None:
    """Files of two formats side by side are often the same runs twice."""
    kinds.setdefault(kind, path)
    if len(kinds) > 1:
        found = " and ".join(f"{printable(str(file))} is {name}" for name, file in kinds.items())
        advice = "choose one format with a glob, or name each file"
        raise InputError(f"{found}, and they may hold the same runs: {advice}")
