"""Makes SIGTERM, which batch systems send when time is up, end runs as cleanly as Ctrl-C."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

EXIT_STATUS = 128 + signal.SIGTERM  # as a shell shows a death by that signal

# A process that is told to end has this long to record its runs. SLURM allows 30 s by default.
GRACE_SECONDS = 20.0


@contextmanager
def sigterm_as_ctrl_c(then_die: bool = False) -> Iterator[Callable[[], bool]]:
    """Within the block, SIGTERM raises KeyboardInterrupt once. Leaving it then raises SystemExit.

    Yields a function that says whether the signal came, as a run may swallow the exception.
    `then_die` is for a pool's worker, which would catch SystemExit and live on.
    """
    deadlines: list[threading.Timer] = []

    def interrupt() -> None:
        if not deadlines:  # a repeat must not break into the cleaning up
            deadlines.append(exit_after_grace())
            raise KeyboardInterrupt

    try:
        with on_sigterm(interrupt):
            yield lambda: bool(deadlines)
    finally:
        if deadlines:
            if then_die:
                os._exit(EXIT_STATUS)
            deadlines[0].cancel()
            raise SystemExit(EXIT_STATUS) from None


@contextmanager
def on_sigterm(action: Callable[[], None]) -> Iterator[None]:
    """Handle the signal within the block, unless the user does, or this is not the main thread."""
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, _Handler(action))
        try:
            yield
        finally:
            _restore_default()
    else:
        yield


def exit_after_grace() -> threading.Timer:
    """Start the clock that ends this process, whatever its run is doing."""
    deadline = threading.Timer(GRACE_SECONDS, os._exit, [EXIT_STATUS])
    deadline.daemon = True
    deadline.start()
    return deadline


class _Handler:
    """A type of its own tells stopgen's handler from one that a run has set since."""

    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def __call__(self, *_: object) -> None:
        self._action()


def _restore_default() -> None:
    if isinstance(signal.getsignal(signal.SIGTERM), _Handler):
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


if hasattr(os, "register_at_fork"):  # a run's own pool ends its processes with SIGTERM
    os.register_at_fork(after_in_child=_restore_default)
