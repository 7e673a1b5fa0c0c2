"""The life of a local worker process, which never outlasts its parent.

Ctrl-C, SIGTERM and the parent's death all reach the run in flight as one KeyboardInterrupt.
"""

import _thread
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.reduction import ForkingPickler
from typing import Any

from stopgen._errors import StopgenError
from stopgen._running.sigterm import EXIT_STATUS, exit_after_grace, on_sigterm

Pipe = tuple[Connection, Connection]


class _Worker:
    busy = False
    interrupted = False
    must_exit = False


def start_worker(go_on: Pipe, lifeline: Pipe) -> None:
    """The parent closes `go_on` to interrupt the runs. Its death closes both pipes."""
    signal.signal(signal.SIGINT, lambda *_: _interrupt_once())
    for _, parents_end in go_on, lifeline:
        parents_end.close()
    threading.Thread(target=_watch_parent, args=(go_on[0], lifeline[0]), daemon=True).start()


def work(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Do one task, and return a result that is sure to reach the parent."""
    with on_sigterm(_terminate):
        try:
            _Worker.busy = True
            if _Worker.interrupted:
                raise KeyboardInterrupt
            result = function(*args, **kwargs)
        finally:
            _rest()
    try:
        ForkingPickler.dumps(result)
    except Exception as error:
        raise StopgenError(
            f"the run is recorded, but what its function returned cannot be pickled ({error}): "
            "return plain values, or keep them with run.log()"
        ) from None
    return result


def _rest() -> None:
    try:
        with suppress(Exception):  # an exit from here on would lose what the run has printed
            sys.stdout.flush()
    finally:
        _Worker.busy = False
        if _Worker.must_exit:
            os._exit(EXIT_STATUS)


def _watch_parent(go_on: Connection, lifeline: Connection) -> None:
    wait([go_on])
    if sys.platform == "win32":
        _thread.interrupt_main()
    else:  # a real signal also wakes a run that waits
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    wait([lifeline])
    _exit_when_idle()


def _terminate() -> None:
    _exit_when_idle()
    _interrupt_once()


def _exit_when_idle() -> None:
    _Worker.must_exit = True
    if not _Worker.busy:
        os._exit(EXIT_STATUS)
    exit_after_grace()


def _interrupt_once() -> None:
    is_first, _Worker.interrupted = not _Worker.interrupted, True
    if is_first and _Worker.busy:
        raise KeyboardInterrupt
