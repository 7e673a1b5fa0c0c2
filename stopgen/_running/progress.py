"""The progress bar of a campaign or a study."""

import random
import sys
import time
from collections import Counter
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, suppress

import numpy as np

from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._persistence.snapshot import Snapshot
from stopgen._runs.record import Outcome
from stopgen._summary.colours import COLOURS

_SECONDS_BETWEEN_REDRAWS = 0.1


@contextmanager
def progress_bar(
    done: Callable[[], int], total: int | None, status: Callable[[], str] | None, serial: bool
) -> Iterator[Callable[[], None]]:
    """Yields a function that redraws the bar. A broken terminal is ignored."""
    if status is None:
        yield lambda: None
        return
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
        auto_refresh=False,  # a drawing thread must not be alive at a fork
        redirect_stdout=serial and _is_terminal(),
        redirect_stderr=serial,
    )
    task, redraw_at = bar.add_task("", total=total, completed=done()), 0.0

    def update() -> None:
        nonlocal redraw_at
        if time.monotonic() >= redraw_at:
            with suppress(Exception):
                bar.update(task, completed=done(), description=status(), refresh=True)
            redraw_at = time.monotonic() + _SECONDS_BETWEEN_REDRAWS

    with suppress(Exception):
        bar.start()
    try:
        yield update
    finally:
        with suppress(Exception):
            bar.update(task, completed=done(), description=status())
        with suppress(Exception):
            bar.stop()


def campaign_status(campaign: Campaign) -> str:
    coordinator = coordinator_of(campaign)
    snapshot, goal = coordinator.snapshot(), coordinator.settings.goal
    cap, by_curves = coordinator.hooks.cap, goal.reads_curves
    always = [Outcome.STOPPED if by_curves else Outcome.CAPPED] + [Outcome.SOLVED] * goal.has_target
    parts = _best_result(snapshot) + outcome_counts(snapshot.totals.outcomes, always)
    if cap not in (None, snapshot.settings.criterion.horizon):
        parts.append(f"cap {snapshot.settings.unit.brief(cap or 0)}")
    elif not by_curves:
        parts.append("no cap")
    return ", ".join(parts)


def outcome_counts(outcomes: Counter[Outcome], always: Container[Outcome] = ()) -> list[str]:
    """Those worth a place in the bar, in Rich's markup."""
    return [
        f"[{COLOURS[outcome]}]{outcomes[outcome]:,} {outcome}[/]"
        for outcome in (Outcome.SOLVED, Outcome.CAPPED, Outcome.STOPPED, Outcome.CRASHED)
        if outcomes[outcome] or outcome in always
    ]


def _best_result(snapshot: Snapshot) -> list[str]:
    """Nothing where there is a target, or until a run has finished with a fitness."""
    if snapshot.finals is None:
        return []
    better = np.fmax if snapshot.set_up.get("direction") == "max" else np.fmin
    best = better.reduce(snapshot.finals["fitness"], initial=np.nan)
    return [] if np.isnan(best) else [f"best {best:.6g}"]


def _is_terminal() -> bool:
    return sys.stdout is not None and sys.stdout.isatty()
