"""Where runs are made, in this thread or in local processes, and how they are interrupted.

Cancelling, Ctrl-C, SIGTERM and the death of a worker's parent all reach a run as one
KeyboardInterrupt. SIGTERM is what batch systems send when time is up.
"""

import _thread
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from multiprocessing import Pipe, RawArray
from multiprocessing.connection import Connection, wait
from multiprocessing.reduction import ForkingPickler
from typing import Any

from stopgen._errors import StopgenError

# A process that is told to end has this long to record its runs. SLURM allows 30 s by default.
GRACE_SECONDS = 20.0

_EXIT_STATUS = 128 + signal.SIGTERM  # as a shell shows a death by that signal
_SECONDS_BETWEEN_CHECKS = 0.05

_Pipe = tuple[Connection, Connection]


class InThisThread(Executor):
    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


class LocalProcesses(Executor):
    """A process pool that starts afresh if a worker is killed, and ends if its owner is.

    It takes one task for each worker at a time. Each has a slot, with a flag in shared memory
    that cancels it.
    """

    def __init__(self, workers: int) -> None:
        self._slots: list[Future[Any] | None] = [None] * workers
        self._cancelled = RawArray("b", workers)
        self._all_clear, self._lifeline = Pipe(duplex=False), Pipe(duplex=False)
        self._start()

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        slot = next(slot for slot, last in enumerate(self._slots) if not last or last.done())
        self._cancelled[slot], task = False, partial(function, *args, **kwargs)
        try:
            future = self._pool.submit(_work, task, slot)
        except BrokenExecutor:
            self._pool.shutdown()  # its threads must be gone before the next fork
            self._start()
            future = self._pool.submit(_work, task, slot)
        self._slots[slot] = future
        return future

    def interrupt(self, future: Future[Any]) -> None:
        """Raise KeyboardInterrupt in this task, or in its place if it has not begun."""
        if future in self._slots:
            self._cancelled[self._slots.index(future)] = True
            self._all_clear[1].close()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        try:  # Ctrl-C within `submit` can leave a task that nobody knows of
            self._cancelled[:] = [True] * len(self._slots)
            self._all_clear[1].close()
            self._pool.shutdown(wait, cancel_futures=cancel_futures)
        finally:  # after a second Ctrl-C, this ends the workers that are left
            for end in (*self._all_clear, *self._lifeline):
                end.close()

    def _start(self) -> None:
        import_module("scipy.special")  # once, for all the workers that are forked
        shared = self._cancelled, self._all_clear, self._lifeline
        self._pool = ProcessPoolExecutor(len(self._slots), None, _start_worker, shared)


@dataclass
class _Task:
    slot: int
    is_signalled: bool = False
    is_interrupted: bool = False


class _Worker:
    """The state of a worker process."""

    cancelled: Any = None  # the flags of all slots
    task: _Task | None = None
    signal_is_for: _Task | None = None  # a task may end before its signal comes
    must_exit = False


def _start_worker(cancelled: Any, all_clear: _Pipe, lifeline: _Pipe) -> None:
    """The parent closes `all_clear` when it first cancels a task. Its death closes both pipes."""
    _Worker.cancelled = cancelled
    signal.signal(signal.SIGINT, _interrupt_once)
    for _, parents_end in all_clear, lifeline:
        parents_end.close()
    threading.Thread(target=_watch_parent, args=(all_clear[0], lifeline[0]), daemon=True).start()


def _work(function: Callable[[], Any], slot: int) -> Any:
    """Do one task, and return a result that is sure to reach the parent."""
    with _on_sigterm(_terminate):
        try:
            _Worker.task = _Task(slot)
            if _Worker.cancelled[slot]:
                raise KeyboardInterrupt
            result = function()
        finally:
            _end_task()
    try:
        ForkingPickler.dumps(result)
    except Exception as error:
        raise StopgenError(
            f"the run is recorded, but what its function returned cannot be pickled ({error}): "
            "return plain values, or keep them with run.log()"
        ) from None
    return result


def _end_task() -> None:
    try:
        with suppress(Exception):  # an exit from here on would lose what the run has printed
            sys.stdout.flush()
    finally:
        _Worker.task = None
        if _Worker.must_exit:
            os._exit(_EXIT_STATUS)


def _watch_parent(all_clear: Connection, lifeline: Connection) -> None:
    wait([all_clear])
    while not _Worker.must_exit:
        if wait([lifeline], _SECONDS_BETWEEN_CHECKS):
            _exit_when_idle()
        task = _Worker.task
        if task and not task.is_signalled and (_Worker.must_exit or _Worker.cancelled[task.slot]):
            task.is_signalled, _Worker.signal_is_for = True, task
            if sys.platform == "win32":
                _thread.interrupt_main()
            else:  # a real signal also wakes a run that waits
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)


def _terminate(*_: object) -> None:
    _exit_when_idle()
    _interrupt_once()


def _exit_when_idle() -> None:
    _Worker.must_exit = True
    if _Worker.task is None:
        os._exit(_EXIT_STATUS)
    _exit_after_grace()


def _interrupt_once(*_: object) -> None:
    task, _Worker.signal_is_for = _Worker.signal_is_for or _Worker.task, None
    if task and task is _Worker.task and not task.is_interrupted:
        task.is_interrupted = True
        raise KeyboardInterrupt


@contextmanager
def sigterm_as_ctrl_c(then_die: bool = False) -> Iterator[Callable[[], bool]]:
    """Within the block, SIGTERM raises KeyboardInterrupt once. Leaving it then raises SystemExit.

    Yields a function that says whether the signal came, as a run may swallow the exception.
    `then_die` is for a pool's worker, which would catch SystemExit and live on.
    """
    deadlines: list[threading.Timer] = []

    def interrupt(*_: object) -> None:
        if not deadlines:  # a repeat must not break into the cleaning up
            deadlines.append(_exit_after_grace())
            raise KeyboardInterrupt

    try:
        with _on_sigterm(interrupt):
            yield lambda: bool(deadlines)
    finally:
        if deadlines:
            if then_die:
                os._exit(_EXIT_STATUS)
            deadlines[0].cancel()
            raise SystemExit(_EXIT_STATUS) from None


@contextmanager
def _on_sigterm(handler: Callable[..., None]) -> Iterator[None]:
    """Handle the signal within the block, unless the user does, or this is not the main thread."""
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, _Handler(handler))
        try:
            yield
        finally:
            _restore_default()
    else:
        yield


def _exit_after_grace() -> threading.Timer:
    """Start the clock that ends this process, whatever its run is doing."""
    deadline = threading.Timer(GRACE_SECONDS, os._exit, [_EXIT_STATUS])
    deadline.daemon = True
    deadline.start()
    return deadline


class _Handler(partial[None]):
    """A type of its own tells stopgen's handler from one that a run has set since."""


def _restore_default() -> None:
    if isinstance(signal.getsignal(signal.SIGTERM), _Handler):
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


if hasattr(os, "register_at_fork"):  # a run's own pool ends its processes with SIGTERM
    os.register_at_fork(after_in_child=_restore_default)
