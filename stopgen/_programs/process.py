"""One start of a program: its terminal, its keeper, and what it prints."""

import os
import selectors
import struct
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any

from stopgen._errors import warn

CHUNK = 1 << 16

_KEEPER = Path(__file__).with_name("keeper.py")
_PAUSE = 0.05
_ROWS, _COLUMNS = 50, 500  # wide, as some programs fold their lines to fit
_MOST_READS_AFTER_THE_END = 256  # more than a terminal holds, but a stray process may print on


class Process:
    """A program that runs from `start` until it ends or its `with` block does.

    Attributes:
        name: The command's first word.
        status: Once it has ended: its exit status, minus its signal, or why it could not start.
    """

    def __init__(self, command: Sequence[str], folder: Path | None, grace: float) -> None:
        self.name = command[0]
        self.status: int | str | None = None
        self._command, self._folder, self._grace = command, folder, grace
        self._keeper: Any = None
        self._copy: IO[bytes] | None = None

    def __enter__(self) -> "Process":
        with ExitStack() as stack:
            # Both ends stay open here, as some systems drop unread output with the last writer.
            self._terminal, programs_end = _new_terminal()
            stack.callback(os.close, self._terminal)
            stack.callback(os.close, programs_end)
            os.set_blocking(self._terminal, False)
            self._keeper = stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-I", "-S", _KEEPER, str(self._grace), *self._command],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=programs_end,
                    stderr=subprocess.PIPE,
                    cwd=self._folder,
                    start_new_session=True,  # out of reach of Ctrl-C, which stopgen passes on
                )
            )
            self._keeper.stderr.readline()  # so that its start is no part of the run's time
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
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
        while self._keeper.poll() is None:
            yield (chunk := self._read())
            if not chunk:
                self._wait()
        for _ in range(_MOST_READS_AFTER_THE_END):
            if not (chunk := self._read()):
                break
            yield chunk
        if self.status is None:
            answer = self._keeper.stderr.read().decode(errors="replace")
            try:
                self.status = int(answer or self._keeper.returncode)
            except ValueError:
                self.status = answer

    def _tell(self, order: bytes) -> None:
        with suppress(OSError):  # the keeper has ended
            self._keeper.stdin.write(order)

    def _read(self) -> bytes:
        try:
            chunk = os.read(self._terminal, CHUNK)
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
            for source in self._terminal, self._keeper.stderr:
                selector.register(source, selectors.EVENT_READ)
            ready = [key.fileobj for key, _ in selector.select(_PAUSE)]
        if self._keeper.stderr in ready:  # it has answered, which is the last thing that it does
            self._keeper.wait()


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
