"""The two executors that stopgen provides itself: this thread, and local processes."""

import multiprocessing
import os
import signal
from collections.abc import Callable
from concurrent.futures import Executor, Future, ProcessPoolExecutor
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


class LocalProcesses(ProcessPoolExecutor):
    """A process pool whose runs record one Ctrl-C, even if only the parent got it."""

    def __init__(self, workers: int) -> None:
        self._pids: SimpleQueue[int] = multiprocessing.SimpleQueue()
        super().__init__(workers, initializer=_start_worker, initargs=(self._pids,))

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return super().submit(_interruptibly, function, *args, **kwargs)

    def interrupt(self) -> None:
        alive = {child.pid for child in multiprocessing.active_children()}
        while os.name == "posix" and not self._pids.empty():
            if (pid := self._pids.get()) in alive:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGINT)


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
