"""A text file in any common encoding, measured against the limits before it is parsed."""

import codecs
import gzip
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, cast

from stopgen._errors import InputError
from stopgen._readers import limits
from stopgen._readers.spelling import without_colours
from stopgen._text import printable

_BLOCK = 2**20
_HEAD_LINES = 1_000
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05", b"(lp0\n", b"(dp0\n")
_PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib", ".dill")
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected workbook",
    b"PK\x03\x04": "a zip archive",
    b"PAR1": "a Parquet file",
    b"\x89HDF": "an HDF5 file",
    b"\x93NUMPY": "a NumPy file",
}


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    size: int
    line_count: int
    needs_cleaning: bool
    may_be_cut_off: bool  # the last line has no end, and is shorter than the one before

    @classmethod
    def at(cls, path: Path) -> "TextFile":
        origin = printable(str(path))
        limits.check(origin, path.stat().st_size, limits.MAX_FILE, "bytes")
        with _open(path) as stream:
            block = stream.read(_BLOCK)
            encoding = _encoding(path, block)
            decoder = codecs.getincrementaldecoder(encoding)()
            size = feeds = returns = open_line = 0
            needs_cleaning, text = False, ""
            while block:
                try:
                    text = decoder.decode(block)
                except UnicodeError:
                    if encoding not in ("utf-8-sig", "cp1252"):
                        raise InputError(f"{origin} is damaged {encoding.upper()} text") from None
                    encoding, text = "cp1252", block.decode("latin-1")
                size += len(block)
                feeds, returns = feeds + text.count("\n"), returns + text.count("\r")
                needs_cleaning |= any(stray in text for stray in "\0\x1b\ufeff")
                ends = [end for end in (text.find("\n"), text.find("\r")) if end >= 0]
                longest = open_line + min(ends, default=len(text))
                limits.check(origin, longest, limits.MAX_LINE, "characters in one line")
                last_end = max(text.rfind("\n"), text.rfind("\r"))
                open_line = len(text) - last_end - 1 if ends else longest
                limits.check(origin, max(feeds, returns), limits.MAX_ROWS, "lines")
                limits.check(origin, size, limits.MAX_FILE, "bytes")
                block = stream.read(_BLOCK)
        before, last = ["", "", *text[-2000:].splitlines()][-2:]
        may_be_cut_off = 0 < open_line == len(last) < len(before)
        return cls(path, encoding, size, max(feeds, returns), needs_cleaning, may_be_cut_off)

    @property
    def origin(self) -> str:
        return printable(str(self.path))

    def lines(self) -> Iterator[str]:
        with io.TextIOWrapper(_open(self.path), self.encoding, errors="replace") as stream:
            yield from map(_cleaned, stream) if self.needs_cleaning else stream

    def head(self) -> list[str]:
        return [line[:100_000] for line in islice(self.lines(), _HEAD_LINES)]


def _cleaned(line: str) -> str:
    return without_colours(line).replace("\0", "").replace("\ufeff", "")


def _open(path: Path) -> IO[bytes]:
    with path.open("rb") as stream:
        is_compressed = stream.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], gzip.open(path)) if is_compressed else path.open("rb")


def _encoding(path: Path, start: bytes) -> str:
    origin = printable(str(path))
    is_pickle = start.startswith((*_PICKLE_STARTS, b"ccopy_reg\n"))
    if is_pickle or path.suffix.lower() in _PICKLE_SUFFIXES:
        raise InputError(
            f"{origin} is a pickle, which stopgen never opens, as that can run any code: if you "
            "trust it, load it yourself and pass the logbooks or the DataFrame to read_runs()"
        )
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    sample = start[:2000]
    for offset, encoding in enumerate(("utf-16-be", "utf-16-le")):
        if sample[offset::2].count(0) > len(sample) / 3 and 0 not in sample[1 - offset : 40 : 2]:
            return encoding
    kind = next((kind for mark, kind in _OTHER_FORMATS.items() if start.startswith(mark)), None)
    if kind or sum(byte < 8 for byte in sample) > len(sample) / 50 + 4:
        raise InputError(
            f"{origin} is {kind or 'not text'}, which stopgen cannot read: save it as CSV or xlsx"
        )
    return "utf-8-sig"
