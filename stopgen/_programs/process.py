"""One start of a program: its terminal, its keeper, and its output as lines."""

import os
import selectors
import struct
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any

from stopgen._errors import warn
from stopgen._patterns import without_codes
from stopgen._text import printable

_CHUNK = _LONGEST_LINE = 1 << 16
_SHOWN_LINES, _SHOWN_WIDTH = 10, 200
_KEEPER = Path(__file__).with_name("keeper.py")
_PAUSE = 0.05
_BYTES_READ_AGAIN = 4096
_ROWS, _COLUMNS = 50, 500  # wide, as some programs fold their lines to fit
_MOST_READS_AFTER_THE_END = 256  # more than a terminal holds, but a stray process may print on


class Process:
    """A program that runs from `start` until it ends or is closed. Its keeper starts at once.

    Attributes:
        name: The command's first word.
        status: Once it has ended: its exit status, or minus its signal.
        start_error: Why it could not start.
    """

    def __init__(self, command: Sequence[str], folder: Path | None, grace: float) -> None:
        self.name, self.start_error = command[0], ""
        self.status: int | None = None
        self._copy: IO[bytes] | None = None
        self._keeper: Any  # its pipes are never None
        with ExitStack() as stack:
            # Both ends stay open here, as some systems drop unread output with the last writer.
            self._terminal, programs_end = _new_terminal()
            stack.callback(os.close, self._terminal)
            stack.callback(os.close, programs_end)
            os.set_blocking(self._terminal, False)
            self._keeper = stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-I", "-S", _KEEPER, str(grace), *command],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=programs_end,
                    cwd=folder,
                    start_new_session=True,  # out of reach of Ctrl-C, which stopgen passes on
                )
            )
            while self._keeper.stdout.readline().strip():  # its start is no part of the run's time
                pass
            os.set_blocking(self._keeper.stdout.fileno(), False)
            self._stack = stack.pop_all()

    def close(self) -> None:
        with self._stack:
            self._tell(b"s")
            for _chunk in self.output():  # a program that cannot print its last words would hang
                pass

    def start(self, copy_to: Path | None) -> None:
        """Start the program, and perhaps keep all that it prints in a file."""
        if copy_to is not None:
            self._copy = self._stack.enter_context(copy_to.open("wb", buffering=0))
        self._tell(b"g")

    def output(self) -> Iterator[bytes]:
        """What it prints, to its very end. An empty chunk comes often while it is silent."""
        # Not `poll`: Ctrl-C within that can leave its lock held, and `wait` then never returns.
        while (answer := self._keeper.stdout.read(_CHUNK)) is None:
            yield (chunk := self._read())
            if not chunk:
                self._wait()
        for _ in range(_MOST_READS_AFTER_THE_END):
            if not (chunk := self._read()):
                break
            yield chunk
        if self.status is None:
            try:
                self.status = int(answer or self._keeper.wait())
            except ValueError:
                self.status, self.start_error = 1, answer.decode(errors="replace")

    def _tell(self, order: bytes) -> None:
        with suppress(OSError):  # the keeper has ended
            self._keeper.stdin.write(order)

    def _read(self) -> bytes:
        try:
            chunk = os.read(self._terminal, _CHUNK)
        except BlockingIOError:
            return b""
        if (copy := self._copy) is not None:
            try:
                copy.write(chunk)
            except OSError as error:
                self._copy = None
                warn(f"the rest of the output is not kept in {copy.name}: {error.strerror}")
        return chunk

    def _wait(self) -> None:
        if sys.platform == "win32":
            time.sleep(_PAUSE)
            return
        with selectors.DefaultSelector() as selector:
            for source in self._terminal, self._keeper.stdout:
                selector.register(source, selectors.EVENT_READ)
            selector.select(_PAUSE)


class Lines:
    """Cuts chunks into lines, in bounded memory, and keeps the first and last few for messages.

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
        self._rest = rest[: _LONGEST_LINE + 1]
        lines = [_decoded(line) for line in ended if line]
        self.count += len(lines)
        self._first += lines[: _SHOWN_LINES - len(self._first)]
        self._last.extend(lines)
        return lines


class FollowedFile:
    """A file that a program is about to write. One that is there already is renamed to *.old."""

    def __init__(self, path: Path) -> None:
        self._path, self._offset, self._tail = path, 0, b""
        if path.exists():
            if not path.is_file():
                raise ValueError(f"{str(path)!r} cannot be followed, as it is no ordinary file")
            path.replace(f"{path}.old")

    def __str__(self) -> str:
        return str(self._path)

    def news(self, is_final: bool = False) -> Iterator[bytes]:
        """What has been added, or a ValueError if what was read before has changed.

        It is opened anew, as some programs write all of it again each time.
        """
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self._offset - len(self._tail))
            if (again := file.read(len(self._tail))) != self._tail:
                if self._tail.startswith(again) and not is_final:
                    return
                raise ValueError(
                    f"{self._path} was overwritten, so generations may be missed: let the program "
                    "add to it, or print them"
                )
            while chunk := file.read(_CHUNK):
                self._offset += len(chunk)
                self._tail = (self._tail + chunk)[-_BYTES_READ_AGAIN:]
                yield chunk


def _decoded(line: bytes) -> str:
    if len(line) > _LONGEST_LINE:  # cut at a space, so that no number loses its end
        kept = line[:_LONGEST_LINE]
        line = kept.rpartition(b" ")[0] or kept[:_SHOWN_WIDTH] + b"..."
    return line.decode("utf-8-sig", errors="replace")


def _shown(lines: list[str]) -> list[str]:
    clean = (without_codes(line).expandtabs().rstrip() for line in lines)
    return [printable(line)[:_SHOWN_WIDTH] for line in clean if line]


def _new_terminal() -> tuple[int, int]:
    """The ends to read and to write. Most programs hold back what they print to a mere pipe."""
    if sys.platform == "win32":
        return os.pipe()
    import fcntl
    import termios
    import tty

    ours, theirs = os.openpty()
    tty.setraw(theirs)  # or each line would gain a carriage return
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", _ROWS, _COLUMNS, 0, 0))
    return ours, theirs
