"""What `watch` shows on a terminal: one campaign in full, or a line for each of several."""

from collections.abc import Iterator, Sequence

import numpy as np
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from stopgen._analysis.tables import figure
from stopgen._runs.record import Outcome
from stopgen._summary.colours import BLUE, COLOURS
from stopgen._summary.result_words import fitness_in_words
from stopgen._summary.summary import Summary, live_label, summary_aim, summary_rows
from stopgen._text import UNKNOWN, estimate, plural, printable
from stopgen._views.figures import Figures, Series
from stopgen._views.overview import Standing, standings
from stopgen._views.result_figures import ResultSeries
from stopgen._views.watcher import CampaignView
from stopgen._views.wording import clock, run_line, saving_in_brief, setting_in_words

_LABEL_WIDTH, _BAR_WIDTH, _NAME_WIDTH = 15, 62, 20
_BLOCKS = " ▁▂▃▄▅▆▇█"
_MODEL = ("μ", "σ", "Asymptotic SR")
_FEWEST_RUN_LINES = 4
_IN_ASCII = str.maketrans(
    dict(zip("▁▂▃▄▅▆▇█▒░–−×", "._-:=+*#~.--x", strict=True))
    | {"μ": "mu", "σ": "sigma", "ε": "epsilon", "≈": "about"}
)
_AFTER_TROUBLE = {Outcome.RUNNING: 1, Outcome.INTERRUPTED: 2, Outcome.STOPPED: 3}
_LIST_STYLES = {Outcome.LOST: "yellow", Outcome.CRASHED: "red", Outcome.RUNNING: "none"}

_Row = tuple[str, Text]


def screen(views: Sequence[CampaignView], console: Console, fits: bool = True) -> RenderableType:
    """If it `fits` the console's height, it names as many runs as there is room for.

    To name a few, it does without the model and the histogram if it must.
    """
    words = _Words(console.options.ascii_only)
    listed = sum(listing.total for view in views for listing in view.roster.values())
    for is_brief in False, True:
        top = Group(*_overview(views, words) if views[1:] else _campaign(views[0], words, is_brief))
        room = console.height - len(console.render_lines(top, pad=False)) - 1
        if not fits or room >= min(listed, _FEWEST_RUN_LINES):
            break
    lines = max(room, _FEWEST_RUN_LINES) if fits else None
    return Group(top, *_named_runs(views, words, listed, lines))


class _Words:
    """Makes text that is safe for this terminal. A narrow encoding gets no Greek and no blocks."""

    def __init__(self, ascii_only: bool) -> None:
        self.ascii_only = ascii_only

    def __call__(self, text: str, style: str = "") -> Text:
        return Text(printable(text).translate(_IN_ASCII if self.ascii_only else {}), style)


def _campaign(view: CampaignView, words: _Words, is_brief: bool) -> Iterator[RenderableType]:
    summary, figures = view.summary, view.figures
    if summary is not None:
        aim = f"  {summary_aim(summary)}; updated {clock(view.updated or 0)}"
        yield words(summary.name, "bold") + words(aim, "dim")
    if view.notice:
        yield words(view.notice, "yellow")
    if summary is not None and figures is not None:
        yield words(summary.recommendation)
        grid = Table.grid(padding=(0, 1))
        grid.add_column(style="cyan", width=_LABEL_WIDTH, no_wrap=True)
        grid.add_column(overflow="fold")
        for label, value in _rows(summary, figures, words, is_brief):
            grid.add_row(words(label), value)
        yield grid


def _rows(summary: Summary, figures: Figures, words: _Words, is_brief: bool) -> Iterator[_Row]:
    rows = dict(summary_rows(summary))
    if summary.planned_runs or summary.runs > summary.outcomes[Outcome.RUNNING]:
        yield "", _outcome_bar(summary, words)
    for label, value in rows.items():
        if label not in _MODEL:
            yield label, words(value, "bold" if label == live_label(summary) else "")
    for warning in summary.warnings:
        yield "Warning", words(warning, "yellow")
    if is_brief:
        return
    if summary.mu is not None:
        yield "Model", words(", ".join(f"{label} {rows[label]}" for label in _MODEL), "dim")
    if summary.successes and figures.curves:
        yield from _histogram(figures.curves, words)
    if figures.results:
        yield from _result_histogram(figures.results, words)


def _outcome_bar(summary: Summary, words: _Words) -> Text:
    total = max(summary.runs, summary.planned_runs or 0)
    ends = np.round(np.cumsum([summary.outcomes[each] for each in Outcome]) / total * _BAR_WIDTH)
    widths = np.diff(ends, prepend=0).astype(int)
    parts = [
        words(("▒" if outcome is Outcome.RUNNING else "█") * width, COLOURS[outcome])
        for outcome, width in zip(Outcome, widths, strict=True)
    ]
    return Text.assemble(*parts, words("░" * (_BAR_WIDTH - int(ends[-1])), "dim"))


def _histogram(curves: Series, words: _Words) -> Iterator[_Row]:
    """When runs succeed, from the start to the horizon, with a mark under the cap."""
    horizon, step = curves.criterion.horizon, curves.step
    width = min(_BAR_WIDTH, round(horizon / step) + 1)
    edges = np.linspace(-step, horizon, width + 1)
    solved = np.fmax.accumulate(np.append(0, curves.observed))
    shares = np.diff(np.interp(edges, np.append(-step, curves.generation), solved))
    heights = np.ceil(np.round(shares / max(shares.max(), 1e-300) * (len(_BLOCKS) - 1), 6))
    yield "Successes", words("".join(_BLOCKS[int(h)] for h in heights), COLOURS[Outcome.SOLVED])
    axis = f"0{horizon:>{max(width - 1, len(str(horizon)) + 1)}}"
    column, mark = max(int(curves.cap * width / (horizon + step)), 1), f"^ cap {curves.cap}"
    if curves.cap < horizon and axis[column : column + len(mark) + 1].isspace():
        axis = axis[:column] + mark + axis[column + len(mark) :]
    yield f"by {curves.unit.heading.lower()}", words(axis, "dim")


def _result_histogram(series: ResultSeries, words: _Words) -> Iterator[_Row]:
    """The runs by their final fitness, from the lowest to the highest."""
    runs = series.bin_stopped + series.bin_others
    if np.count_nonzero(runs) < 2:
        return
    heights = np.repeat(np.ceil(runs / runs.max() * (len(_BLOCKS) - 1)), _BAR_WIDTH // len(runs))
    yield "Results", words("".join(_BLOCKS[int(h)] for h in heights), BLUE)
    low, high = map(fitness_in_words, series.bin_edges[[0, -1]])
    beyond = f", and {series.beyond:,} off the scale" * bool(series.beyond)
    yield "by fitness", words(f"{low}{high + beyond:>{len(heights) - len(low)}}", "dim")


def _overview(views: Sequence[CampaignView], words: _Words) -> Iterator[RenderableType]:
    rows = standings(views)
    # A study's names spell out its factors, and a terminal has no room to say them twice.
    factors = [
        key
        for key in rows[0].factors
        if not all(f"{key}={setting_in_words(row.factors[key])}" in row.name for row in rows)
    ]
    table = Table(box=None, header_style="cyan", pad_edge=False)
    longest = max(len(row.name) for row in rows)
    table.add_column("Campaign", overflow="fold", min_width=min(longest, _NAME_WIDTH))
    for key in factors:
        table.add_column(words(key), overflow="crop" if words.ascii_only else "ellipsis")
    heading = (
        "Result"
        if any(row.has_target is False or row.cost_per_success for row in rows)
        else "Success rate"
    )
    for title in "Ended", "Running", heading, "Saved", "Warnings":
        table.add_column(title, justify="right", no_wrap=True)
    for row in rows:
        ended = f"{row.ended:,}" + (f"/{row.planned_runs:,}" if row.planned_runs else "")
        settings = (setting_in_words(row.factors[key]) for key in factors)
        figures = ended, f"{row.running:,}", _result_in_brief(row), saving_in_brief(row)
        cells = map(words, (row.name, *settings, *figures))
        table.add_row(*cells, words(str(len(row.warnings) or ""), "yellow"))
    yield table
    for notice in dict.fromkeys(view.notice for view in views if view.notice):
        yield words(notice, "yellow")
    updated = min((view.updated for view in views if view.updated), default=None)
    when = "" if updated is None else f"Updated {clock(updated)}. "
    yield words(f"{when}Choose one with --name to see it in full.", "dim")


def _result_in_brief(row: Standing) -> str:
    if row.best is not None:
        return f"best {fitness_in_words(row.best)}"
    if row.cost_per_success is not None:
        return f"{figure(row.cost_per_success, 3)} a success"
    return estimate(row.success_rate, row.success_rate_interval, 2) if row.has_target else UNKNOWN


def _named_runs(
    views: Sequence[CampaignView], words: _Words, total: int, room: int | None
) -> Iterator[Text]:
    """What went wrong comes first, with each list taking its turn. Stopped runs come last."""
    runs = [
        (0 if run.is_silent else _AFTER_TROUBLE.get(outcome, 0), place, view, outcome, run)
        for view in views
        for outcome, listing in view.roster.items()
        for place, run in enumerate(listing.rows)
    ]
    runs.sort(key=lambda each: each[:2])
    shown = runs if room is None or total <= room else runs[: room - 1]
    for _, _, view, outcome, run in shown:
        prefix = f"{view.name}: " * (len(views) > 1)
        style = "yellow" if run.is_silent else _LIST_STYLES.get(outcome, "dim")
        line = words(prefix + run_line(outcome, run, view.updated), style)
        if room is not None:
            line.no_wrap, line.overflow = True, "crop"
        yield line
    if total > len(shown):
        yield words(f"and {plural(total - len(shown), 'more run')}: see --once --all", "dim")
