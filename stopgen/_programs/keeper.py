"""A process that stands between stopgen and one program, and never leaves it running.

It stops the program when anything comes on its standard input, or that closes, as it does however
stopgen ends. It answers on standard output: an empty line when it is ready, and at the end the
program's exit status, or why it could not start. Its standard error is the program's terminal.
It is run as a script, so that it starts quickly:

    python keeper.py GRACE COMMAND...
"""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

_PAUSE = 0.01
_SECONDS_TO_DIE = 10  # after SIGKILL, which a process that is stuck in the kernel outlasts
_PR_SET_CHILD_SUBREAPER = 36


def main(grace: float, command: list[str]) -> str:
    orders: list[object] = []  # no Event: a signal handler must take no lock
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: orders.append(None))
    if sys.platform != "win32":  # if the parent ignored this, no exit status would be kept
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if sys.platform == "linux":  # adopt the program's orphans, so that none is missed
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    os.write(1, b"\n")
    if os.read(0, 1) != b"g" or orders:
        return "it was called off"
    try:
        program = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=2, start_new_session=True
        )
    except OSError as error:
        return str(error.strerror)
    threading.Thread(target=lambda: orders.append(os.read(0, 1)), daemon=True).start()
    if sys.platform == "win32":
        while not orders and program.poll() is None:
            time.sleep(_PAUSE)
        if program.poll() is None:
            subprocess.run(["taskkill", "/T", "/F", "/PID", str(program.pid)], capture_output=True)
        return str(program.wait())
    while not orders and _reap(program) and program.returncode is None:
        time.sleep(_PAUSE)
    # One that is stopped has not ended by itself, even if it then exits with 0.
    status = -signal.SIGTERM if orders or program.returncode is None else program.returncode
    _stop(program, grace)
    return str(status)


def _stop(program: "subprocess.Popen[bytes]", grace: float) -> None:
    """End the program's process group, and any other that it has left behind."""
    deadline, asked, pause = time.monotonic() + grace, set[int](), 0.001
    while time.monotonic() < deadline + _SECONDS_TO_DIE:
        has_children = _reap(program)
        if not (_send(program.pid, 0) or has_children):
            return
        for group in {program.pid, *(_adopted_groups() if asked else ())}:
            if group not in asked:
                asked.add(group)
                _send(group, signal.SIGTERM)
                _send(group, signal.SIGCONT)  # a suspended process would not hear it
            elif time.monotonic() >= deadline:
                _send(group, signal.SIGKILL)
        time.sleep(pause := min(2 * pause, 0.1))


def _reap(program: "subprocess.Popen[bytes]") -> bool:
    """Collect the children that have ended, and say whether any is left."""
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == program.pid:
                program.returncode = os.waitstatus_to_exitcode(ended[1])
    except ChildProcessError:
        return False
    return True


def _send(group: int, number: int) -> bool:
    """Signal a process group, and say whether it was there."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def _adopted_groups() -> list[int]:
    """The groups of this process's children. Only Linux hands it any but the program."""
    from pathlib import Path  # slow to import, and most runs never get here

    groups = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):
            _, parent, group, *_ = (folder / "stat").read_bytes().rpartition(b")")[2].split()
            if int(parent) == os.getpid():
                groups.append(int(group))
    return groups


if __name__ == "__main__":
    with suppress(BrokenPipeError):  # stopgen is gone
        os.write(1, main(float(sys.argv[1]), sys.argv[2:]).encode())
