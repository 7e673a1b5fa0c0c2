"""The two executors that stopgen provides itself: this thread, and local processes."""

import multiprocessing
import os
import signal
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import suppress
from multiprocessing.queues import SimpleQueue
from multiprocessing.reduction import ForkingPickler
from typing import Any

from stopgen._errors import StopgenError


class InThisThread(Executor):
    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


class LocalProcesses(Executor):
    """A process pool that starts afresh if a worker is killed.

    Its runs record one Ctrl-C, even if only the parent got it.
    """

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._start()

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        try:
            return self._pool.submit(_interruptibly, function, *args, **kwargs)
        except BrokenExecutor:
            self._pool.shutdown()  # its threads must be gone before the next fork
            self._start()
            return self._pool.submit(_interruptibly, function, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._pool.shutdown(wait, cancel_futures=cancel_futures)

    def interrupt(self) -> None:
        alive = {child.pid for child in multiprocessing.active_children()}
        while os.name == "posix" and not self._pids.empty():
            if (pid := self._pids.get()) in alive:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGINT)

    def _start(self) -> None:
        self._pids: SimpleQueue[int] = multiprocessing.SimpleQueue()
        self._pool = ProcessPoolExecutor(
            self._workers, initializer=_start_worker, initargs=(self._pids,)
        )


class _Worker:
    busy = False
    interrupted = False


def _start_worker(pids: "SimpleQueue[int]") -> None:
    signal.signal(signal.SIGINT, _on_interrupt)
    pids.put(os.getpid())


def _on_interrupt(*_: object) -> None:
    first, _Worker.interrupted = not _Worker.interrupted, True
    if first and _Worker.busy:
        raise KeyboardInterrupt


def _interruptibly(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    try:
        _Worker.busy = True
        if _Worker.interrupted:
            raise KeyboardInterrupt
        result = function(*args, **kwargs)
    finally:
        _Worker.busy = False
    try:
        ForkingPickler.dumps(result)
    except Exception as error:
        raise StopgenError(
            f"the run is recorded, but what its function returned cannot be pickled ({error}): "
            "return plain values, or keep them with run.log()"
        ) from None
    return result
