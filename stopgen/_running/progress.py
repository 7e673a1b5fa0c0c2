"""The progress bar of run_campaign."""

import random
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np

from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._persistence.snapshot import Snapshot
from stopgen._runs.record import Outcome
from stopgen._summary.colours import COLOURS

_SECONDS_BETWEEN_REDRAWS = 0.1


@contextmanager
def progress_bar(
    campaign: Campaign, total: int | None, shown: bool, serial: bool
) -> Iterator[Callable[[int], None]]:
    """Yields a function that takes the number of seeds done. A broken terminal is ignored."""
    state = random.getstate()  # importing Rich draws from it
    from rich import progress  # slow to import, and workers never need it
    from rich.console import Console

    random.setstate(state)

    bar = progress.Progress(
        progress.BarColumn(bar_width=24),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.description}"),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        # What runs print goes through this console, and must stay as it is.
        console=Console(stderr=True, markup=False, emoji=False, highlight=False),
        disable=not shown,
        auto_refresh=False,  # a drawing thread must not be alive at a fork
        redirect_stdout=serial and _is_terminal(),
        redirect_stderr=serial,
    )
    task, redraw_at = bar.add_task("", total=total), 0.0

    def update(done: int) -> None:
        nonlocal redraw_at
        due = shown and time.monotonic() >= redraw_at
        with suppress(Exception):
            status = _status(campaign) if due else None
            bar.update(task, completed=done, description=status, refresh=due)
        if due:
            redraw_at = time.monotonic() + _SECONDS_BETWEEN_REDRAWS

    with suppress(Exception):
        bar.start()
    try:
        yield update
    finally:
        if shown:
            with suppress(Exception):
                bar.update(task, description=_status(campaign))
            with suppress(Exception):
                bar.stop()


def _status(campaign: Campaign) -> str:
    coordinator = coordinator_of(campaign)
    snapshot, goal = coordinator.snapshot(), coordinator.settings.goal
    outcomes, cap, by_curves = snapshot.totals.outcomes, coordinator.hooks.cap, goal.reads_curves
    always = [Outcome.STOPPED if by_curves else Outcome.CAPPED] + [Outcome.SOLVED] * goal.has_target
    parts = _best_result(snapshot) + [
        f"[{COLOURS[outcome]}]{outcomes[outcome]:,} {outcome}[/]"
        for outcome in (Outcome.SOLVED, Outcome.CAPPED, Outcome.STOPPED, Outcome.CRASHED)
        if outcomes[outcome] or outcome in always
    ]
    if cap not in (None, campaign.horizon):
        parts.append(f"cap {cap}")
    elif not by_curves:
        parts.append("no cap")
    return ", ".join(parts)


def _best_result(snapshot: Snapshot) -> list[str]:
    """Nothing where there is a target, or until a run has finished with a fitness."""
    if snapshot.finals is None:
        return []
    better = np.fmax if snapshot.set_up.get("direction") == "max" else np.fmin
    best = better.reduce(snapshot.finals["fitness"], initial=np.nan)
    return [] if np.isnan(best) else [f"best {best:.6g}"]


def _is_terminal() -> bool:
    return sys.stdout is not None and sys.stdout.isatty()
