"""The live view in a terminal, and the plain lines for a pipe."""

import time
from collections.abc import Callable, Iterator

import numpy as np
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from stopgen._runs.record import Outcome
from stopgen._summary.colours import BLUE, COLOURS
from stopgen._summary.result_words import fitness_in_words
from stopgen._summary.summary import Summary, live_label, reads_curves, summary_aim, summary_rows
from stopgen._text import UNKNOWN, estimate, printable
from stopgen._views.figures import Figures, Series
from stopgen._views.result_figures import ResultSeries
from stopgen._views.watcher import CampaignView, Watcher
from stopgen._views.wording import in_flight_line, one_line

_LABEL_WIDTH, _BAR_WIDTH = 15, 62
_BLOCKS = " ▁▂▃▄▅▆▇█"
_MOST_IN_FLIGHT = 3


def watch(watcher: Watcher, name: str | None, interval: float, once: bool) -> None:
    """Go on until Ctrl-C."""
    console = Console(highlight=False)
    if not console.is_terminal or console.is_dumb_terminal:
        _repeat(_line_printer(watcher, name), interval, once)
    elif once:
        console.print(render(_views(watcher, name)))
    else:
        with Live(console=console, auto_refresh=False) as live:
            _repeat(
                lambda: live.update(render(_views(watcher, name)), refresh=True), interval, once
            )


def render(views: list[CampaignView]) -> RenderableType:
    if len(views) > 1:
        return Group(
            *_overview(views), Text("Choose one with --name to see it in full.", style="dim")
        )
    (view,) = views
    notice = [Text(printable(view.notice), style="yellow")] if view.notice else []
    if view.figures is None or (summary := view.figures.summary) is None:
        return Group(*notice)
    grid = Table.grid(padding=(0, 1))
    grid.add_column(style="cyan", width=_LABEL_WIDTH, no_wrap=True)
    grid.add_column(overflow="fold")
    for label, value in _rows(summary, view.figures):
        grid.add_row(label, value)
    title = Text.assemble((printable(summary.name), "bold"), (f"  {summary_aim(summary)}", "dim"))
    return Group(title, *notice, grid)


def _overview(views: list[CampaignView]) -> Iterator[RenderableType]:
    table = Table(box=None, header_style="cyan", pad_edge=False)
    table.add_column("Campaign", max_width=22, no_wrap=True)
    summaries = [view.figures.summary for view in views if view.figures and view.figures.summary]
    heading = "Result" if any(s.results for s in summaries) else "Success rate"
    for title in "Runs", "Running", heading, "Cap", "Warnings":
        table.add_column(title, justify="right", no_wrap=True)
    for s in summaries:
        table.add_row(
            Text(printable(s.name)),
            f"{s.runs:,}",
            f"{len(s.in_flight):,}",
            Text(_result_in_brief(s)),
            _cap_in_brief(s),
            str(len(s.warnings) or ""),
        )
    yield table
    for notice in dict.fromkeys(view.notice for view in views if view.notice):
        yield Text(printable(notice), style="yellow")


def _result_in_brief(summary: Summary) -> str:
    if summary.results is None:
        return estimate(summary.success_rate, summary.success_rate_interval)
    best = summary.results.best
    return UNKNOWN if best is None else f"best {fitness_in_words(best)}"


def _cap_in_brief(summary: Summary) -> str:
    if summary.live_cap.cap < summary.criterion.horizon:
        return f"{summary.live_cap.cap:,}"
    return "by curve" if reads_curves(summary) else "none"


def _rows(summary: Summary, figures: Figures) -> Iterator[tuple[str, Text]]:
    if summary.runs:
        yield "", _outcome_bar(summary)
    for label, value in summary_rows(summary):
        yield label, Text(printable(value), style="bold" if label == live_label(summary) else "")
    if summary.successes and figures.curves:
        yield from _histogram(figures.curves)
    if figures.results:
        yield from _result_histogram(figures.results)
    for warning in summary.warnings:
        yield "Warning", Text(printable(warning), style="yellow")
    for number, record in enumerate(summary.in_flight[:_MOST_IN_FLIGHT]):
        yield (
            "" if number else "In flight",
            Text(printable(in_flight_line(record)), no_wrap=True, overflow="ellipsis"),
        )
    if (more := len(summary.in_flight) - _MOST_IN_FLIGHT) > 0:
        yield "", Text(f"and {more:,} more", style="dim")


def _outcome_bar(summary: Summary) -> Text:
    total = max(summary.runs, summary.planned_runs or 0)
    ends = np.round(
        np.cumsum([summary.outcomes[outcome] for outcome in Outcome]) / total * _BAR_WIDTH
    )
    widths = np.diff(ends, prepend=0).astype(int)
    parts = [
        ("█" * width, COLOURS[outcome]) for outcome, width in zip(Outcome, widths, strict=True)
    ]
    return Text.assemble(*parts, ("░" * (_BAR_WIDTH - int(ends[-1])), "dim"))


def _histogram(curves: Series) -> Iterator[tuple[str, Text]]:
    """When runs succeed, from generation 0 to the horizon, with a mark under the cap."""
    horizon = curves.criterion.horizon
    width = min(_BAR_WIDTH, horizon + 1)
    edges = np.linspace(-1, horizon, width + 1)
    solved = np.fmax.accumulate(np.append(0, curves.observed))
    shares = np.diff(np.interp(edges, np.append(-1, curves.generation), solved))
    heights = np.ceil(np.round(shares / max(shares.max(), 1e-300) * (len(_BLOCKS) - 1), 6))
    yield (
        "Successes",
        Text("".join(_BLOCKS[int(h)] for h in heights), style=COLOURS[Outcome.SOLVED]),
    )
    axis = f"0{horizon:>{max(width - 1, len(str(horizon)) + 1)}}"
    column, mark = max(curves.cap * width // (horizon + 1), 1), f"^ cap {curves.cap}"
    if curves.cap < horizon and axis[column : column + len(mark) + 1].isspace():
        axis = axis[:column] + mark + axis[column + len(mark) :]
    yield "by generation", Text(axis, style="dim")


def _result_histogram(series: ResultSeries) -> Iterator[tuple[str, Text]]:
    """The runs by their final fitness, from the lowest to the highest."""
    runs = series.bin_stopped + series.bin_others
    if np.count_nonzero(runs) < 2:
        return
    heights = np.repeat(np.ceil(runs / runs.max() * (len(_BLOCKS) - 1)), _BAR_WIDTH // len(runs))
    yield "Results", Text("".join(_BLOCKS[int(h)] for h in heights), style=BLUE)
    low, high = map(fitness_in_words, series.bin_edges[[0, -1]])
    beyond = f", and {series.beyond:,} off the scale" * bool(series.beyond)
    yield "by fitness", Text(f"{low}{high + beyond:>{len(heights) - len(low)}}", style="dim")


def _views(watcher: Watcher, name: str | None) -> list[CampaignView]:
    first = watcher.look(name)
    return [first] if name is not None else [first, *map(watcher.look, first.names[1:])]


def _plain(view: CampaignView) -> str:
    summary = view.figures.summary if view.figures else None
    parts = [one_line(summary) if summary else None, view.notice]
    return printable("; ".join(filter(None, parts)))


def _line_printer(watcher: Watcher, name: str | None) -> Callable[[], None]:
    """Prints a campaign's line when it changes, and a warning when it is new."""
    shown: set[str] = set()

    def print_news() -> None:
        nonlocal shown
        lines = []
        for view in _views(watcher, name):
            summary = view.figures.summary if view.figures else None
            warnings = summary.warnings if summary else ()
            lines += [
                _plain(view),
                *(printable(f"{view.name}: warning: {w}") for w in warnings),
            ]
        for line in lines:
            if line not in shown:
                print(time.strftime("%Y-%m-%d %H:%M:%S"), line, flush=True)
        shown = set(lines)

    return print_news


def _repeat(show: Callable[[], None], interval: float, once: bool) -> None:
    show()
    while not once:
        time.sleep(interval)
        show()
