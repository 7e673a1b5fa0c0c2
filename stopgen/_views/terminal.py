"""Follows a store on a terminal, or as plain lines into a pipe."""

import sys
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.live import Live

from stopgen._runs.record import Outcome
from stopgen._text import printable
from stopgen._views.roster import PAGE_SIZE
from stopgen._views.screen import screen
from stopgen._views.watcher import CampaignView, Watcher
from stopgen._views.wording import one_line, run_line


def watch(watcher: Watcher, name: str | None, interval: float, once: bool, all_runs: bool) -> None:
    """Go on until Ctrl-C. Unless it lists `all_runs`, it names the latest of each outcome."""
    console, size = Console(highlight=False), sys.maxsize if all_runs else PAGE_SIZE

    def views() -> list[CampaignView]:
        return watcher.survey(size) if name is None else [watcher.look(name, page_size=size)]

    if not console.is_terminal or console.is_dumb_terminal:
        _repeat(_line_printer(views), interval, once)
    elif once:
        console.print(screen(views(), console, fits=False))
    else:
        with Live(console=console, auto_refresh=False) as live:
            _repeat(lambda: live.update(screen(views(), console), refresh=True), interval, once)


def _line_printer(views: Callable[[], list[CampaignView]]) -> Callable[[], None]:
    """Prints each line when it is new."""
    shown: set[str] = set()

    def print_news() -> None:
        nonlocal shown
        lines = [printable(line) for view in views() for line in _lines(view)]
        for line in lines:
            if line not in shown:
                print(time.strftime("%Y-%m-%d %H:%M:%S"), line, flush=True)
        shown = set(lines)

    return print_news


def _lines(view: CampaignView) -> Iterator[str]:
    """Runs in flight get a line only if silent, as theirs would change at every look."""
    summary = view.summary
    yield "; ".join(filter(None, [one_line(summary) if summary else None, view.notice]))
    for warning in summary.warnings if summary else ():
        yield f"{view.name}: warning: {warning}"
    for outcome, listing in view.roster.items():
        has_ended = outcome is not Outcome.RUNNING
        if has_ended and (earlier := listing.total - len(listing.rows)):
            yield f"{view.name}: {earlier:,} earlier {outcome} runs are named only with --all"
        for run in reversed(listing.rows):
            if has_ended or run.is_silent:
                yield f"{view.name}: {run_line(outcome, run)}"


def _repeat(show: Callable[[], None], interval: float, once: bool) -> None:
    show()
    while not once:
        time.sleep(interval)
        show()
