"""A program's bytes as lines, in bounded memory, from its terminal or a file that it writes."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from stopgen._patterns import without_codes
from stopgen._programs.process import CHUNK
from stopgen._text import printable

LONGEST_LINE = 1 << 16

_SHOWN_LINES, _SHOWN_WIDTH = 10, 200


class Lines:
    """Cuts chunks into lines, and remembers the first and the last few for messages.

    Attributes:
        count, size: The lines and the bytes so far.
    """

    def __init__(self) -> None:
        self.count = self.size = 0
        self._rest = b""
        self._first: list[str] = []
        self._last: deque[str] = deque(maxlen=_SHOWN_LINES)

    @property
    def first(self) -> list[str]:
        return _shown([*self._first, self.unfinished])[:_SHOWN_LINES]

    @property
    def last(self) -> list[str]:
        return _shown([*self._last, self.unfinished])

    @property
    def unfinished(self) -> str:
        """What has come since the last line ended."""
        return _decoded(self._rest)

    def add(self, chunk: bytes) -> list[str]:
        """The lines that this chunk completes."""
        self.size += len(chunk)
        pieces = chunk.replace(b"\r", b"\n").split(b"\n")  # a progress bar ends lines with \r alone
        *ended, rest = self._rest + pieces[0], *pieces[1:]
        self._rest = rest[: LONGEST_LINE + 1]
        lines = [_decoded(line) for line in ended if line]
        self.count += len(lines)
        self._first += lines[: _SHOWN_LINES - len(self._first)]
        self._last.extend(lines)
        return lines


class FollowedFile:
    """A file that a program is about to write. One that is there already is renamed to *.old."""

    def __init__(self, path: Path) -> None:
        self._path, self._offset = path, 0
        if path.exists():
            if not path.is_file():
                raise ValueError(f"{str(path)!r} cannot be followed, as it is no ordinary file")
            path.replace(f"{path}.old")

    def __str__(self) -> str:
        return str(self._path)

    def news(self) -> Iterator[bytes]:
        """What has been added. It is opened anew, as some programs replace it each time."""
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self._offset)
            while chunk := file.read(CHUNK):
                self._offset += len(chunk)
                yield chunk


def _decoded(line: bytes) -> str:
    if len(line) > LONGEST_LINE:  # cut at a space, so that no number loses its end
        kept = line[:LONGEST_LINE]
        line = kept.rpartition(b" ")[0] or kept[:_SHOWN_WIDTH] + b"..."
    return line.decode("utf-8-sig", errors="replace")


def _shown(lines: list[str]) -> list[str]:
    clean = (without_codes(line).expandtabs().rstrip() for line in lines)
    return [printable(line)[:_SHOWN_WIDTH] for line in clean if line]
