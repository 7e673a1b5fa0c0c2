"""A text file in any common encoding, measured against the limits before it is parsed."""

import gzip
import math
import re
from collections import deque
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import chain, islice
from pathlib import Path

from charset_normalizer import from_bytes

from stopgen._errors import InputError
from stopgen._patterns import without_codes
from stopgen._readers import limits
from stopgen._readers.table import Origin

TextRow = tuple[int, list[str]]  # a line's number and its cells
NO_ROW = "The line is no row of the table, and is left out."

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]
_NOISE = re.compile("[\0\ufeff]")
_PICKLE_STARTS = re.compile(rb"\x80[\x02-\x05]|\([ld]p0\n|ccopy_reg\n")
_PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib", ".dill")
_BINARY_STARTS = (b"\xd0\xcf\x11\xe0", b"PK\x03\x04", b"PAR1", b"\x89HDF", b"\x93NUMPY")


class TextFile:
    """The lines of a file, plain or gzipped. `head` holds the first, to tell the format by."""

    def __init__(self, path: Path, origin: Origin) -> None:
        self.path, self.origin, self.options = path, origin, origin.options
        self.size = self.line_count = 0
        self.options.used.update(["encoding", "pattern"])
        with path.open("rb") as stream:
            self._open = gzip.open if stream.read(2) == b"\x1f\x8b" else open
        sample = self._measure()
        self._encoding = origin.options.encoding or _encoding_of(sample)
        self._refuse_binary(sample)
        if not origin.options.encoding and not self._encoding.startswith("utf"):
            advice = "For another encoding, give --encoding."
            origin.note(f"The file is not UTF-8, so it is read as Windows-1252. {advice}")
        first = chain.from_iterable(islice(self._batches(), 100))  # of long lines, only so many
        self.head = [line[:100_000] for line in islice(first, 1_000)]
        if not any(map(str.strip, self.lines())):
            raise InputError(f"{origin.name} is empty: remove it, or leave it out with a glob")
        if re.match(r'\s*\{\s*"(cells|nbformat)":', "".join(self.head[:3])):
            advice = "save the cell's output as a text file, or pass read_runs() the objects"
            raise InputError(f"{origin.name} is a notebook, and notebooks are not read: {advice}")
        before, last = deque(chain([""], self.lines()), maxlen=2)
        self.ends_short = not last.endswith("\n") and len(last) < len(before) - 1

    def lines(self) -> Iterator[str]:
        """Each line, without colours, NULs or byte order marks."""
        return chain.from_iterable(self._batches())

    def _batches(self) -> Iterator[list[str]]:
        with self._open(self.path, "rt", encoding=self._encoding, errors="replace") as stream:
            while text := stream.read(2**16) + stream.readline(limits.MAX_LINE + 1):
                longest = len(max(lines := StringIO(text).readlines(), key=len).rstrip("\n"))
                limits.check(self.origin.name, longest, limits.MAX_LINE, "characters in one line")
                is_noisy = any(stray in text for stray in "\0\x1b\ufeff")
                yield [_NOISE.sub("", without_codes(line)) for line in lines] if is_noisy else lines

    def search(self, pattern: str) -> str | None:
        """What a pattern first finds in the lines of `head`."""
        return next((m[0] for m in map(re.compile(pattern).search, self.head) if m), None)

    def lacks_end(self, line: int) -> bool:
        """Whether this is the last line, and has no line break, as when a run is killed."""
        return line > self.line_count

    def complete_rows(self, rows: Iterable[TextRow], width: int = 0) -> Iterator[TextRow]:
        """The rows of a log, of which only the last may lack cells, as when a run is killed."""
        for line, cells in (rest := iter(rows)):
            if len(cells) == (width := width or len(cells)):
                yield line, cells
            elif next(rest, None):
                raise self.origin.error(f"the row does not have {width} columns", line)
            else:
                self.break_off(line)

    def break_off(self, line: int) -> None:
        """Note that the last line is cut off, and so is the last run."""
        self.origin.note("The last row is cut off, and is left out.", line)
        self.origin.is_unfinished = True

    def _measure(self) -> bytes:
        """Refuse a file that is too large. Returns its first block, and its first past ASCII."""
        name, sample, feeds, returns = self.origin.name, b"", 0, 0
        limits.check(name, self.path.stat().st_size, limits.MAX_FILE, "bytes")
        with self._open(self.path, "rb") as stream:
            while block := stream.read(2**20):
                if not sample or (not block.isascii() and sample.isascii()):
                    block += stream.readline(4 * limits.MAX_LINE)  # so that no character is split
                    sample += block
                self.size += len(block)
                feeds, returns = feeds + block.count(b"\n"), returns + block.count(b"\r")
                self.line_count = max(feeds, returns)
                limits.check(name, self.size, limits.MAX_FILE, "bytes")
                limits.check(name, self.line_count, limits.MAX_ROWS, "lines")
        return sample

    def _refuse_binary(self, sample: bytes) -> None:
        if _PICKLE_STARTS.match(sample) or self.path.suffix.lower() in _PICKLE_SUFFIXES:
            problem = "is a pickle, which stopgen never opens, as that can run any code"
            advice = "if you trust it, load it yourself and pass read_runs() the objects"
            raise InputError(f"{self.origin.name} {problem}: {advice}")
        controls = 0 if self._encoding.startswith("utf") else sum(0 < b < 8 for b in sample[:2000])
        if sample.startswith(_BINARY_STARTS) or controls > 30:
            raise InputError(f"{self.origin.name} is not text: save it as CSV or xlsx")


def _encoding_of(sample: bytes) -> str:
    """The likeliest encoding. Valid UTF-8 ranks first, so that an export always reads back."""
    whole = sample + b" " * (len(sample) % 2)  # a killed run may leave half a UTF-16 character
    # Logs and tables are no prose, so no reading is ruled out for being a mess.
    matches = from_bytes(whole, cp_isolation=_ENCODINGS, threshold=math.inf)
    return min(matches, key=lambda m: m.encoding != "utf_8" or b"\0" in sample[:4]).encoding
