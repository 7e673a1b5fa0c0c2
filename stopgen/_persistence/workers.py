"""Names for worker processes, by which a neighbour can tell that one has died."""

import os
import socket
from functools import cache
from pathlib import Path


def this_worker() -> str:
    return f"{_machine()}/{os.getpid()}"


def has_died(worker: str) -> bool:
    """True only where it is certain: on this machine, and among the same process ids."""
    machine, _, pid = worker.rpartition("/")
    if os.name != "posix" or machine != _machine() or not pid.isdecimal():
        return False
    try:
        os.kill(int(pid), 0)  # signal 0 only asks whether the process exists
    except (OSError, OverflowError) as error:
        if not isinstance(error, PermissionError):  # which only says that it is another user's
            return isinstance(error, ProcessLookupError)
    return _is_zombie(pid)


def _is_zombie(pid: str) -> bool:
    """A dead process goes on existing until its parent reaps it. Linux tells."""
    try:
        return b"\nState:\tZ" in Path("/proc", pid, "status").read_bytes()
    except OSError:
        return False


@cache
def _machine() -> str:
    namespace = Path("/proc/self/ns/pid")  # containers may share a host name, but not this
    return f"{socket.gethostname()}/{namespace.stat().st_ino if namespace.exists() else 0}"
