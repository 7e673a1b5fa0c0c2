"""Where runs are made, in this thread or in local processes, and how they are interrupted.

Cancelling, Ctrl-C, SIGTERM and the death of a worker's parent all reach a run as one
KeyboardInterrupt. SIGTERM is what batch systems send when time is up.
"""

import _thread
import copyreg
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.reduction import ForkingPickler
from typing import Any

from stopgen._errors import StopgenError

# A process that is told to end has this long to record its runs. SLURM allows 30 s by default.
GRACE_SECONDS = 20.0

_EXIT_STATUS = 128 + signal.SIGTERM  # as a shell shows a death by that signal
_SECONDS_BETWEEN_CHECKS = 0.5


class InThisThread(Executor):
    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


class LocalProcesses(Executor):
    """Processes that share no queue or lock, so that what befalls one never holds up another.

    It takes one task for each at a time. One that is killed is replaced, and all end if their owner
    is killed.
    """

    def __init__(self, workers: int) -> None:
        self._most, self._processes = workers, list[_Process]()

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        idle = [each for each in self._processes if each.is_idle]  # a busy one may die meanwhile
        for each in [each for each in idle if not each.is_alive()]:
            idle.remove(each)
            self._processes.remove(each)
            each.close()
        forks = multiprocessing.get_start_method() == "fork"  # best done before any thread starts
        while len(self._processes) < self._most and (forks or not idle):
            idle.append(_Process(self._processes if forks else ()))
            self._processes.append(idle[-1])
        return idle[0].submit(partial(function, *args, **kwargs))

    def interrupt(self, future: Future[Any]) -> None:
        """Raise KeyboardInterrupt in this task, or in its place if it has not begun."""
        for each in self._processes:
            if each.future is future:
                each.interrupt()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        try:  # Ctrl-C within `submit` can leave a task that nobody knows of
            for step in _Process.interrupt, _Process.dismiss, _Process.join:
                for each in self._processes:
                    step(each)
        finally:  # after a second Ctrl-C, this ends the workers that are left
            for each in self._processes:
                each.close()


class _Process:
    """One worker, as its parent sees it.

    Tasks go by one pipe, and the numbers of those to cancel by a lifeline, which the parent's death
    closes.

    Args:
        siblings: Those whose pipes a fork would leave open in this one.
    """

    def __init__(self, siblings: Sequence["_Process"]) -> None:
        self._tasks, tasks = multiprocessing.Pipe()
        lifeline, self._lifeline = multiprocessing.Pipe(duplex=False)
        self.ends = self._tasks, self._lifeline
        self.future: Future[Any] | None = None
        self._number, self._is_lost = 0, False
        # Ctrl-C can leave the lock of a future or a Thread held, so the end waits for this alone.
        self._exchange = threading.Lock()
        parents_ends = [end for each in (self, *siblings) for end in each.ends]
        self._process = multiprocessing.Process(target=_serve, args=(tasks, lifeline, parents_ends))
        with tasks, lifeline:
            self._process.start()

    @property
    def is_idle(self) -> bool:
        return self.future is None or self.future.done()

    def is_alive(self) -> bool:
        return not self._is_lost and self._process.is_alive()

    def submit(self, task: Callable[[], Any]) -> Future[Any]:
        self.future = future = Future[Any]()
        try:
            message = ForkingPickler.dumps(task)
        except Exception as error:
            future.set_exception(error)
        else:
            self._number += 1
            _thread.start_new_thread(self._ask, (message, future))
        return future

    def interrupt(self) -> None:
        with suppress(OSError):
            self._lifeline.send(self._number)

    def dismiss(self) -> None:
        with self._exchange, suppress(OSError):
            self._tasks.send_bytes(b"")

    def join(self) -> None:
        self._process.join()

    def close(self) -> None:
        for end in self.ends:
            end.close()

    def _ask(self, message: memoryview, future: Future[Any]) -> None:
        """In a thread of its own, as a suspended worker may stop half way through a message."""
        try:
            with self._exchange:
                self._tasks.send_bytes(message)
                while not self._tasks.poll(_SECONDS_BETWEEN_CHECKS):
                    if not (self.is_alive() or self._tasks.poll()):  # its children hold the pipe
                        raise EOFError
                answer = self._tasks.recv_bytes()
        except (EOFError, OSError):
            self._is_lost = True  # closing its pipe here could race with a fork
            future.set_exception(BrokenProcessPool("the run's process was terminated abruptly"))
            return
        try:
            value, trace = pickle.loads(answer)
        except Exception as error:
            value, trace = _cannot_travel(error), ""
        if trace is None:
            future.set_result(value)
        else:
            value.__cause__ = _InTheWorkerError(f"\n{trace}") if trace else None
            future.set_exception(value)


class _InTheWorkerError(Exception):
    """Shows a worker's traceback, which cannot be pickled."""


def make_picklable(error: BaseException) -> None:
    """Let this error reach another process, where one that cannot be unpickled breaks a pool.

    That is so of any whose class takes other arguments than it hands on to `Exception`.
    """
    if not _survives_pickling(error):
        copyreg.pickle(type(error), _in_parts)


def _in_parts(error: BaseException) -> tuple[Any, ...]:
    args = [each if _survives_pickling(each) else repr(each) for each in error.args]
    state = {name: each for name, each in vars(error).items() if _survives_pickling(each)}
    return _from_parts, (type(error), *args), state


def _from_parts(kind: type[BaseException], *args: object) -> BaseException:
    error = kind.__new__(kind, *args)
    error.args = args
    return error


def _survives_pickling(value: object) -> bool:
    try:
        pickle.loads(pickle.dumps(value))
    except Exception:
        return False
    return True


def _cannot_travel(cause: Exception) -> StopgenError:
    return StopgenError(
        f"the run is recorded, but what its function returned cannot be pickled ({cause}): "
        "return plain values, or keep them with run.log()"
    )


@dataclass
class _Task:
    number: int
    is_signalled: bool = False
    is_interrupted: bool = False


class _Worker:
    """The state of a worker process."""

    cancelled = 0  # the number of the last task to be cancelled
    task: _Task | None = None
    signal_is_for: _Task | None = None  # a task may end before its signal comes
    must_exit = False


def _serve(tasks: Connection, lifeline: Connection, parents_ends: list[Connection]) -> None:
    _Worker.cancelled, _Worker.task = 0, None  # its parent may be a worker too
    signal.signal(signal.SIGINT, _interrupt_once)
    for end in parents_ends:
        end.close()
    threading.Thread(target=_watch_parent, args=(lifeline,), daemon=True).start()
    with suppress(EOFError, OSError):
        for number, message in enumerate(iter(tasks.recv_bytes, b""), 1):
            tasks.send_bytes(_work(message, number))


def _work(message: bytes, number: int) -> memoryview:
    """Do one task. The answer is its value and None, or else its error and the traceback."""
    try:
        with _on_sigterm(_terminate):
            try:
                _Worker.task = _Task(number)
                if _Worker.cancelled == number:
                    raise KeyboardInterrupt
                value = pickle.loads(message)()
            finally:
                _end_task()
    except BaseException as error:
        sent = error if _survives_pickling(error) else StopgenError(repr(error))
        return ForkingPickler.dumps((sent, traceback.format_exc()))
    try:
        return ForkingPickler.dumps((value, None))
    except Exception as error:
        return ForkingPickler.dumps((_cannot_travel(error), ""))


def _end_task() -> None:
    try:
        with suppress(Exception):  # an exit from here on would lose what the run has printed
            sys.stdout.flush()
    finally:
        _Worker.task = None
        if _Worker.must_exit:
            os._exit(_EXIT_STATUS)


def _watch_parent(lifeline: Connection) -> None:
    while not _Worker.must_exit:
        try:
            _Worker.cancelled = lifeline.recv()
        except (EOFError, OSError):
            _exit_when_idle()
        task = _Worker.task
        if (
            task
            and not task.is_signalled
            and (_Worker.must_exit or _Worker.cancelled == task.number)
        ):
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
