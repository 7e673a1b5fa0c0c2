"""The two executors that stopgen provides itself: this thread, and local processes."""

from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from multiprocessing import Pipe
from typing import Any

from stopgen._running.worker import start_worker, work


class InThisThread(Executor):
    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


class LocalProcesses(Executor):
    """A process pool that starts afresh if a worker is killed, and ends if its owner is."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._go_on, self._lifeline = Pipe(duplex=False), Pipe(duplex=False)
        self._start()

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        try:
            return self._pool.submit(work, function, *args, **kwargs)
        except BrokenExecutor:
            self._pool.shutdown()  # its threads must be gone before the next fork
            self._start()
            return self._pool.submit(work, function, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        try:
            self._pool.shutdown(wait, cancel_futures=cancel_futures)
        finally:  # after a second Ctrl-C, this ends the workers that are left
            for end in (*self._go_on, *self._lifeline):
                end.close()

    def interrupt(self) -> None:
        """Raise KeyboardInterrupt in every run, those yet to start included."""
        self._go_on[1].close()

    def _start(self) -> None:
        self._pool = ProcessPoolExecutor(
            self._workers, initializer=start_worker, initargs=(self._go_on, self._lifeline)
        )
