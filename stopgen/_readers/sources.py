"""Finds the files, stores and objects that a source stands for, and reads the runs of each."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from stopgen._campaign.campaign import Campaign
from stopgen._errors import InputError
from stopgen._readers import limits, names
from stopgen._readers.campaigns import apply_goal, from_run_set, read_campaign, read_store
from stopgen._readers.exported import is_exported_store, runs_from_export, set_ups_in
from stopgen._readers.formats import ECJ_FORMATS, read_file, suffix
from stopgen._readers.formats.deap import is_logbook, read_logbook
from stopgen._readers.formats.platforms import indexed_logs
from stopgen._readers.formats.tables import is_frame, read_frame
from stopgen._readers.joining import joined
from stopgen._readers.logs import runs_from_log, settle_logs
from stopgen._readers.options import Options
from stopgen._readers.per_run import runs_from_rows
from stopgen._readers.roles import KnownColumns
from stopgen._readers.shapes import rows_by_run, split_arrays, stacked
from stopgen._readers.source_runs import FAILED, SourceRuns
from stopgen._readers.table import IN_EVERY_EXPORT, Note, Origin, RawTable, listed, shown
from stopgen._runs.run_set import Runs, RunSet, run_set_of
from stopgen._stores import is_mistyped_url, is_server, is_store
from stopgen._text import printable

_SUFFIXES = re.compile(r"\.(csv|tsv|tab|txt|log|out|stats?|dat|jsonl?|ndjson|xls[xm])")
_NEVER_RUNS = re.compile(r"\.|~\$|(readme|licen[cs]e|requirements)\b|__|thumbs\.db", re.I)

Source = Runs | Campaign | str | os.PathLike[str] | Iterable[Any]  # a DataFrame is iterable too


class Reading:
    """Reads all that a source holds, into one `SourceRuns` for each file, store or object."""

    def __init__(self, source: Source, options: Options, whole_stores: bool = False) -> None:
        self._options, self._whole_stores = options, whole_stores
        self._parts: list[SourceRuns] = []
        self.files: set[Path] = set()
        self.found_set_ups = False  # a store of several campaigns, or its export
        self._runs = 0
        self._ecj_forms: dict[str, Path] = {}
        if not (items := list(_items(source))):
            raise InputError("there are no sources to read")
        notes: list[Note] = []
        found = {item: _files_meant(item, notes) for item in items if isinstance(item, str)}
        files = {path.resolve() for path in chain(*found.values())}
        self._file_names = _short_names(files, _stem)  # in run ids, and in the names of groups
        self._folder_names = _short_names((file.parent for file in files), lambda each: each.name)
        for number, item in enumerate(items, 1):
            if isinstance(item, str):
                self._read_location(item, found[item])
            else:
                self._read_object(item, f" {number}" if len(items) > 1 else "")
        for part in self._parts:
            part.origin.notes[:0] = notes
        self._parts = settle_logs(self._parts)
        apply_goal(self._parts, options)
        has_none = not all(part.has_target for part in self._parts)
        options.use("tolerance", has_none or options.target is not None)

    def run_set(self) -> RunSet:
        self._options.refuse_unused()  # only now, as other readings may share them
        return joined(self._name(), self._parts, self._options)

    def run_sets(self, apart: bool) -> list[RunSet]:
        """One set for each group. With `apart`, two campaigns are never in the same."""
        self._options.refuse_unused()
        groups = defaultdict(list)
        for part in self._parts:
            is_own = apart and part.lines is None  # a campaign, or runs that were read before
            own = (part.name, repr(part.set_up), repr(part.levels)) if is_own else ()
            for levels, runs in part.split() if len(part) or own else ():
                groups[own, levels].append(runs)
        named = ((self._group_name(*key, group[0]), group) for key, group in groups.items())
        return [joined(name, group, self._options) for name, group in named]

    def _group_name(self, own: Sequence[str], levels: Sequence[str], first: SourceRuns) -> str:
        if own:  # the campaign's name, and the levels that it does not imply
            return ", ".join([own[0], *map(str, first.levels.values())]) if levels else own[0]
        return ", ".join(levels) or self._name()

    def _name(self) -> str:
        first, *others = dict.fromkeys(part.name for part in self._parts)
        if others and len(self.files) == len(self._parts):
            return Path(os.path.commonpath(list(self.files))).name or "runs"
        rest = "".join(f" + {name}" for name in others)
        return first + (rest if len(others) < 3 else f" and {len(others)} more")

    def _read_object(self, item: Any, number: str) -> None:
        if isinstance(item, Runs | Campaign):
            runs = run_set_of(item) if isinstance(item, Runs) else read_campaign(item)
            self._add(from_run_set(runs, self._options))
        else:
            kind, read = ("DataFrame", read_frame) if is_frame(item) else ("logbook", read_logbook)
            table = read(item, Origin(kind + number, self._options))
            self._add_table(kind, table, kind + number)

    def _read_location(self, text: str, files: list[Path]) -> None:
        if is_server(text):
            self._read_store(text)
        given, kinds = Path(text).expanduser(), dict[str, Path]()
        for path in files:
            if (real := path.resolve()) in self.files:
                continue
            self.files.add(real)
            labels = {"file": self._file_names[real], "folder": self._folder_names[real.parent]}
            if is_store(str(path)):
                self._read_store(str(path), labels["file"])
                continue
            kind, table = read_file(path, Origin(printable(str(path)), self._options, labels))
            name = _stem(given if given.exists() else path)
            self._add_table(given.resolve().name if given.is_dir() else name, table, labels["file"])
            _refuse_second(kinds, kind, path)
            if kind in ECJ_FORMATS:
                _refuse_second(self._ecj_forms, kind, path)

    def _read_store(self, location: str, label: str = "") -> None:
        self._options.use("name")
        every = self._whole_stores or bool(self._options.group_by)
        for number, runs in enumerate(read_store(location, self._options.name, every)):
            self.found_set_ups |= number > 0
            self._add(replace(from_run_set(runs, self._options), label=label or runs.name))

    def _add_table(self, name: str, table: RawTable, label: str) -> None:
        _drop_ignored(table)
        if is_exported_store(table):
            self._options.used.update(["name", "decimal"])
            self.found_set_ups |= self._options.name is None
            for runs in set_ups_in(table, self._whole_stores):
                self._add(from_run_set(runs, self._options))
        else:
            self._add(replace(_runs_in(table), name=name, label=label))

    def _add(self, part: SourceRuns) -> None:
        self._runs += len(part)
        limits.check("the input", self._runs, limits.MAX_ROWS, "runs")
        self._parts.append(part)


def _drop_ignored(table: RawTable) -> None:
    table.options.use("ignore_column")
    for unwanted in table.options.ignore_column:
        name = names.named(table, unwanted, "--ignore-column")
        if name == table.fitness or (table.is_export and name in IN_EVERY_EXPORT):
            raise table.error(f"this format needs {shown(name)}: leave out that --ignore-column")
        del table.columns[name]


def _runs_in(table: RawTable) -> SourceRuns:
    if table.is_export:
        return runs_from_export(table)
    table = stacked(stacked(table, "run"), "generation")
    split_arrays(table)
    known = KnownColumns(table)
    by_run = rows_by_run(table, known)
    part = runs_from_rows(table, known) if by_run is None else runs_from_log(table, known, by_run)
    table.options.use("gave_up", "outcome" not in known.used or FAILED in part.columns.outcome)
    if not known.has_target and known.fitness and known.fitness.direction:
        part.set_up = {"direction": known.fitness.direction}
    return replace(part, has_target=known.has_target)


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
        kinds = "a path, a Campaign, Runs, a DataFrame, a Logbook or a list of these"
        raise TypeError(f"a source is {kinds}, got a {type(source).__name__}")


def _refuse_second(kinds: dict[str, Path], kind: str, path: Path) -> None:
    """Files of two formats side by side are often the same runs twice."""
    kinds.setdefault(kind, path)
    if len(kinds) > 1:
        found = " and ".join(f"{printable(str(file))} is {name}" for name, file in kinds.items())
        advice = "choose one format with a glob, or name each file"
        raise InputError(f"{found}, and they may hold the same runs: {advice}")


def _files_meant(text: str, notes: list[Note]) -> list[Path]:
    """The files that a path, a folder or a glob stands for. A server's URL has none."""
    if is_server(text):
        return []
    if is_mistyped_url(text):  # not repeated, as it may hold a password
        raise InputError("a source is a path, or a URL that starts with postgresql://")
    path = Path(text).expanduser()
    if text and path.exists():
        return _files(path, notes)
    if not glob.has_magic(text):
        raise InputError(f"{printable(text) or 'an empty path'}: there is no such file or folder")
    # Brackets in the name of a folder that exists are no wildcards.
    base = next((parent for parent in path.parents if parent.is_dir()), Path())
    found = glob.iglob(str(path.relative_to(base)), root_dir=base, recursive=True)  # noqa: PTH207
    if not (matches := _limited(text, map(base.joinpath, found))):
        raise InputError(f"{printable(text)}: no file matches")
    return [file for match in matches for file in _files(match, notes)]


def _short_names(paths: Iterable[Path], short: Callable[[Path], str]) -> dict[Path, str]:
    """A short name for each path, or where two would share one, as much of the path as differs."""
    names = {path: short(path) for path in paths}
    if len(set(names.values())) == len(names):
        return names
    root = os.path.commonpath([path.parent for path in names])
    return {path: path.relative_to(root).as_posix() for path in names}


def _stem(path: Path) -> str:
    return Path(re.sub(r"(?i)\.gz$", "", path.name)).stem


def _files(path: Path, notes: list[Note]) -> list[Path]:
    if is_store(str(path)):
        return [path]
    if not path.is_dir():
        return indexed_logs([path]) or [path]
    origin = printable(str(path))
    entries = filter(Path.is_file, _limited(origin, path.rglob("*")))
    below = [e for e in entries if not any(map(_NEVER_RUNS.match, e.relative_to(path).parts))]
    if {".dat", ".json"} & set(map(suffix, below)) and (indexed := indexed_logs(below)):
        return indexed
    if any(entry.name.endswith("xrecentbest.dat") for entry in below):  # among pycma's many files
        return [entry for entry in below if entry.name.endswith("fit.dat")] or below
    readable = [entry for entry in below if _SUFFIXES.fullmatch(suffix(entry))]
    readable = [entry for entry in readable if suffix(entry) != ".json"] or readable
    files = [entry for entry in readable if entry.parent == path] or readable
    if not files:
        found = f", only {listed((entry.name for entry in below), 5)}" if below else ""
        raise InputError(f"{origin} holds no tables or logs{found}: name the files, or use a glob")
    if skipped := sorted(set(below) - set(files)):
        left_out = listed((str(entry.relative_to(path)) for entry in skipped), 5)
        notes.append((origin, f"Not read: {left_out}. A glob chooses the files exactly."))
    return files


def _limited(origin: str, paths: Iterable[Path]) -> list[Path]:
    """In the order in which people count: run2 before run10."""
    found = list(islice(paths, limits.MAX_FILES + 1))
    limits.check(printable(origin), len(found), limits.MAX_FILES, "files")
    return sorted(found, key=lambda p: re.sub(r"\d+", lambda m: m[0].zfill(20), str(p)))
