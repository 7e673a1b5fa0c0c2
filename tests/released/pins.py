"""Reads the fixtures, and compares what was pinned with what is there now."""

import json
import math
import pickle
import pickletools
import secrets
from pathlib import Path

FIXTURES = Path(__file__).parent / "fixtures"


def pinned(name):
    return json.loads((FIXTURES / f"{name}.json").read_text(encoding="utf-8"))


def unpickled(name, folder=None):
    """Load a pickle as a new process would, with its campaign's store in `folder`.

    `name` is a path without its suffix: within the fixtures, or absolute.
    The files leave two strings open: the store's absolute path, and the token by which a process
    knows a campaign that it has loaded before.
    """
    token = secrets.token_hex(6)

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, key):
            return token if key == "token" else str(folder / key)

    with (FIXTURES / f"{name}.pickle").open("rb") as file:
        return Unpickler(file).load()


def changes(old, new, tolerance=1e-4, path=""):
    """What `new` has lost or changed. It may add keys to a dict, or give a range for a figure.

    The default tolerance leaves room for another version of SciPy's optimisers.
    """
    if isinstance(old, dict) and isinstance(new, dict):
        old = {key: value for key, value in old.items() if key != "recommendation"}  # wording
        found = [f"{path}/{key} is gone" for key in old if key not in new]
        ranges = new.get("ranges", {})
        found += [f"{path}/{k} is out of range" for k in ranges if not _holds(ranges[k], old[k])]
        shared = [key for key in old if key in new and key not in ranges]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        found, shared = [], range(len(old))
    else:
        return [] if _same(old, new, tolerance) else [f"{path} was {old!r} and is {new!r}"]
    return found + [c for k in shared for c in changes(old[k], new[k], tolerance, f"{path}/{k}")]


def _holds(limits, figure):
    """JSON has None for an infinite limit."""
    low, high = (figure if limit is None else limit for limit in limits)
    return low <= figure <= high or any(_same(figure, limit, 1e-9) for limit in (low, high))


def _same(old, new, tolerance):
    if isinstance(old, float) and isinstance(new, int | float):
        return math.isclose(old, new, rel_tol=tolerance, abs_tol=tolerance * 1e-6)
    return old == new


def names_in(data):
    """The module and the name of each class or function that a pickle names."""
    found, memo, stack = set(), [], []
    for code, argument, _ in pickletools.genops(data):
        if code.name == "MEMOIZE":
            memo.append(stack[-1])
        elif code.name == "STACK_GLOBAL":
            found.add((stack[-2], stack[-1]))
            stack.append(None)
        elif code.name != "FRAME":
            stack.append(memo[argument] if code.name.endswith("BINGET") else argument)
    return found
