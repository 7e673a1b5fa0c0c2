"""From a file, a folder or a glob to the files that are meant."""

import glob
import os
import re
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

from stopgen._errors import InputError
from stopgen._readers import limits
from stopgen._readers.formats import coco, ioh
from stopgen._readers.table import Note, listed
from stopgen._stores import is_store
from stopgen._text import printable

POOLED_FOLDERS = "The runs come from several folders."

_SUFFIXES = re.compile(r"\.(csv|tsv|tab|txt|log|out|stats?|dat|jsonl?|ndjson|xls[xm])")
_NEVER_RUNS = re.compile(r"\.|~\$|(readme|licen[cs]e|requirements)\b|__|thumbs\.db", re.I)


def expand(text: str, notes: list[Note]) -> list[Path]:
    path = Path(text).expanduser()
    if text and path.exists():
        return _files(path, notes)
    if not glob.has_magic(text):
        raise InputError(f"{printable(text) or 'an empty path'}: there is no such file or folder")
    matches = _limited(text, map(Path, glob.iglob(_pattern(path), recursive=True)))  # noqa: PTH207
    if not matches:
        raise InputError(f"{printable(text)}: no file matches")
    files = [file for match in matches for file in _files(match, notes)]
    _note_pooled_folders(printable(text), files, notes)
    return files


def labels(files: set[Path]) -> dict[Path, dict[str, str]]:
    """What each file and its folder are called, in run ids and in the names of groups."""
    own = _short_names(files, stem)
    folders = _short_names((file.parent for file in files), lambda folder: folder.name)
    return {file: {"file": own[file], "folder": folders[file.parent]} for file in files}


def _short_names(paths: Iterable[Path], short: Callable[[Path], str]) -> dict[Path, str]:
    """A short name for each path, or where two would share one, as much of the path as differs."""
    names = {path: short(path) for path in paths}
    if len(set(names.values())) == len(names):
        return names
    root = os.path.commonpath([path.parent for path in names])
    return {path: path.relative_to(root).as_posix() for path in names}


def suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def stem(path: Path) -> str:
    return Path(re.sub(r"(?i)\.gz$", "", path.name)).stem


def _pattern(path: Path) -> str:
    """Brackets in the name of a folder that exists are no wildcards."""
    base = next((parent for parent in path.parents if parent.is_dir()), Path())
    return str(Path(glob.escape(str(base))) / path.relative_to(base))


def _files(path: Path, notes: list[Note]) -> list[Path]:
    if is_store(str(path)):
        return [path]
    if not path.is_dir():
        return _listed_in([path]) or [path]
    origin = printable(str(path))
    below = [
        entry
        for entry in _limited(origin, path.rglob("*"))
        if entry.is_file() and not any(map(_NEVER_RUNS.match, entry.relative_to(path).parts))
    ]
    if {".dat", ".json"} & set(map(suffix, below)) and (indexed := _listed_in(below)):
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
        notes.append(Note(origin, f"Not read: {left_out}. A glob chooses the files exactly."))
    _note_pooled_folders(origin, files, notes)
    return files


def _listed_in(files: list[Path]) -> list[Path]:
    """The logs that any indexes among the files describe."""
    indexes = ((each, file) for each in (ioh, coco) for file in files if file.match(each.INDEXES))
    return [log for platform, index in indexes for log in platform.scenarios(index)]


def _note_pooled_folders(origin: str, files: list[Path], notes: list[Note]) -> None:
    if 1 < len({file.parent for file in files}) < len(files):
        advice = "If they are different set-ups, use --group-by=folder."
        notes.append(Note(origin, f"{POOLED_FOLDERS} {advice}"))


def _limited(origin: str, paths: Iterable[Path]) -> list[Path]:
    """In the order in which people count: run2 before run10."""
    found = list(islice(paths, limits.MAX_FILES + 1))
    limits.check(printable(origin), len(found), limits.MAX_FILES, "files")
    return sorted(found, key=lambda p: re.sub(r"\d+", lambda m: m[0].zfill(20), str(p)))
