"""Small programs, written for sh, and ways to see what became of them."""

import os
import re
import subprocess
import time
from pathlib import Path

from stopgen import Program

PATTERN = r"gen (?P<generation>\d+): err (?P<best>\S+)"
WAIT = "sleep 600"


def shell(script, pattern=PATTERN, **options):
    options = {"target": 0, "direction": "min"} | options
    return Program(["sh", "-c", script, "{seed}"], pattern, **options)


def printing(*errors, first=0):
    return "".join(f"echo gen {g}: err {error}; " for g, error in enumerate(errors, first))


def whole_run(ga, seed, horizon, tournament=2):
    """The errors of the C program's generations, when it is left alone."""
    options = {"--seed": seed, "--generations": horizon, "--tournament": tournament}
    words = [str(word) for pair in options.items() for word in pair]
    text = subprocess.check_output([ga, *words], text=True)
    return [int(match["best"]) for match in re.finditer(PATTERN, text)]


def pids():
    """Those that programs wrote to the file "pids"."""
    return list(map(int, Path("pids").read_text().split())) if Path("pids").exists() else []


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
