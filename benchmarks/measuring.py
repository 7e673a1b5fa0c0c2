"""Timing, and a verdict on each ratio. Every figure is a ratio of two taken in the same run."""

import os
import sys
import time
import tracemalloc

import stopgen

# The ways to stop runs by their curves, as arguments for a campaign.
CURVE_STOPS = {
    "the curve method": {"method": "curves"},
    "Stagnation": {"rule": stopgen.Stagnation(3)},
}

_missed = []

# So that no opening finds a saved fold, and none leaves one in the home folder.
os.environ["XDG_STATE_HOME"] = os.devnull


def fastest(*tasks, repeats=5, clock=time.process_time):
    """The least time of each task. They take turns, so that a busy spell hits them all."""
    times = [[] for _ in tasks]
    for _ in range(repeats):
        for task, taken in zip(tasks, times, strict=True):
            start = clock()
            task()
            taken.append(clock() - start)
    return [min(taken) for taken in times]


def peak_memory(task):
    tracemalloc.start()
    task()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def check(label, ratio, *, at_most=None, at_least=None):
    met = ratio <= at_most if at_least is None else ratio >= at_least
    target = f"<= {at_most}" if at_least is None else f">= {at_least}"
    print(f"{label:<68}{ratio:>9.3f}  {target:<8} {'met' if met else 'MISSED'}", flush=True)
    if not met:
        _missed.append(label)


def finish():
    sys.exit(1 if _missed else 0)
