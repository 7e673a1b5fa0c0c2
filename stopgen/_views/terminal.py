"""`stopgen watch`: a store on a terminal, or as plain lines into a pipe."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from stopgen._analysis.result import table_text
from stopgen._analysis.tables import figure
from stopgen._measures.results import fitness_in_words
from stopgen._runs.record import Outcome
from stopgen._summary.colours import COLOURS
from stopgen._summary.summary import Summary, summary_lines
from stopgen._text import UNKNOWN, estimate, plural, printable
from stopgen._views.chart import PALETTE, Chart
from stopgen._views.figures import Figures
from stopgen._views.overview import OverviewRow, overview_rows, setting_in_words
from stopgen._views.roster import PAGE_SIZE, RunRow, ago
from stopgen._views.study import StudyView, StudyWatcher
from stopgen._views.view import CampaignView
from stopgen._views.watcher import Watcher

_LABEL_WIDTH, _BAR_WIDTH, _NAME_WIDTH = 15, 62, 20
_BLOCKS = " ▁▂▃▄▅▆▇█"
_MODEL = ("mu", "sigma", "asymptote")
_MEASURED = ("best", "final_fitness", "success_rate", "mu", "sigma")
_IN_ONE_LINE = ("runs", *_MEASURED, "live", "saved", "lost", "per_success", "gain", "time_left")
_FEWEST_RUN_LINES = 4
_IN_ASCII = str.maketrans(
    dict(zip("▁▂▃▄▅▆▇█▒░–−×", "._-:=+*#~.--x", strict=True))
    | {"μ": "mu", "σ": "sigma", "ε": "epsilon", "≈": "about"}
)
_AFTER_TROUBLE = {Outcome.RUNNING: 1, Outcome.INTERRUPTED: 2, Outcome.STOPPED: 3}
_LIST_STYLES = {Outcome.LOST: "yellow", Outcome.CRASHED: "red", Outcome.RUNNING: "none"}

_Row = tuple[str, Text]


def watch(watcher: Watcher, name: str | None, interval: float, once: bool, all_runs: bool) -> None:
    """Go on until Ctrl-C. Unless it lists `all_runs`, it names the latest of each outcome."""
    console = Console(highlight=False)
    looks = _looks(watcher, name, interval, sys.maxsize if all_runs else PAGE_SIZE, once)
    if not console.is_terminal or console.is_dumb_terminal:
        _print_new_lines([next(looks)] if once else looks)
    elif once:
        console.print(screen(next(looks), console, fits=False))
    else:
        with Live(console=console, auto_refresh=False) as live:
            for study in looks:
                live.update(screen(study, console), refresh=True)


def _looks(
    watcher: Watcher, name: str | None, interval: float, page_size: int, once: bool
) -> Iterator[StudyView]:
    whole = StudyWatcher(watcher, patience=None if once else interval)
    while True:
        yield StudyView([watcher.look(name, None, page_size)]) if name else whole.look(page_size)
        time.sleep(interval)


def _print_new_lines(looks: Iterable[StudyView]) -> None:
    shown: set[str] = set()
    for study in looks:
        lines = [line for line, _ in _answer(study, is_brief=False)] if study.views[1:] else []
        lines += [printable(line) for view in study.views for line in _lines(view)]
        for line in lines:
            if line not in shown:
                print(time.strftime("%Y-%m-%d %H:%M:%S"), line, flush=True)
        shown = set(lines)


def _answer(study: StudyView, is_brief: bool) -> Iterator[tuple[str, str]]:
    """The opening of a study's page, as printable lines with their styles."""
    answer, left = study.answer, study.time_left
    for lead in answer.leads:
        words = ": ".join(filter(None, [lead.block, lead.leader or "no leader"]))
        yield printable(f"{words}. {lead.status}. {lead.detail}"), "bold"
    yield f"{study.progress}{f', {left} left' if left else ''}. {study.outlook}", ""
    if not is_brief or not answer.leads:
        yield printable(answer.basis), "dim"
    if answer.table and not is_brief:
        yield table_text(answer.table), ""
        yield from ((printable(f"Warning: {text}"), "yellow") for text in answer.warnings)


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


def one_line(summary: Summary) -> str:
    lines = filter(None, map(summary_lines(summary).get, _IN_ONE_LINE))
    return " | ".join([summary.name, *(f"{line.label}: {line.text}" for line in lines)])


def run_line(outcome: Outcome, run: RunRow, now: float | None = None) -> str:
    """Where a run is or ended, and why. Given `now`, one in flight says when it was heard."""
    place = "before any report" if run.position is None else f"at {run.unit.at(run.position)}"
    if outcome is Outcome.STOPPED:  # its reason says where
        return f"{run.id} {run.reason}"
    if outcome is not Outcome.RUNNING:
        worker = f" ({run.worker})" if run.worker and outcome is Outcome.LOST else ""
        return f"{run.id} {outcome} {place}: {run.reason}{worker}"
    parts = [f"{run.id} {'silent' if run.is_silent else 'running'} {place}"]
    if now is not None:
        parts.append(f"heard {ago(run.last_heard, now)}")
    if run.is_silent:
        parts.append(run.worker or "")
    elif run.best is not None:
        parts.append(f"best {run.best:.4g}")
    return ", ".join(filter(None, [*parts, run.reason]))


def screen(study: StudyView, console: Console, fits: bool = True) -> RenderableType:
    """If it `fits` the console's height, it names as many runs as there is room for.

    To name a few, it does without the model and the histogram, or a study's table, if it must.
    """
    views, words = study.views, _Words(console.options.ascii_only)
    listed = sum(listing.total for view in views for listing in view.roster.values())
    for is_brief in False, True:
        top = Group(*(_study if views[1:] else _campaign)(study, words, is_brief))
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


def _campaign(study: StudyView, words: _Words, is_brief: bool) -> Iterator[RenderableType]:
    (view,) = study.views
    summary, figures = view.summary, view.figures
    if summary is not None:
        aim = f"  {view.aim}; updated {_clock(view.updated or 0)}"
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
    lines = summary_lines(summary)
    if summary.planned_runs or summary.runs > summary.outcomes[Outcome.RUNNING]:
        yield "", _outcome_bar(summary, words)
    for key, line in lines.items():
        if key not in _MODEL:
            yield line.label, words(line.text, "bold" if key == "live" else "")
    for warning in summary.warnings:
        yield "Warning", words(warning, "yellow")
    if is_brief:
        return
    if summary.mu is not None:
        model = ", ".join(f"{lines[key].label} {lines[key].text}" for key in _MODEL)
        yield "Model", words(model, "dim")
    if strip := figures.strip(_BAR_WIDTH):
        yield from _histogram(strip, words)


def _outcome_bar(summary: Summary, words: _Words) -> Text:
    total = max(summary.runs, summary.planned_runs or 0)
    ends = np.round(np.cumsum([summary.outcomes[each] for each in Outcome]) / total * _BAR_WIDTH)
    widths = np.diff(ends, prepend=0).astype(int)
    parts = [
        words(("▒" if outcome is Outcome.RUNNING else "█") * width, COLOURS[outcome])
        for outcome, width in zip(Outcome, widths, strict=True)
    ]
    return Text.assemble(*parts, words("░" * (_BAR_WIDTH - int(ends[-1])), "dim"))


def _histogram(chart: Chart, words: _Words) -> Iterator[_Row]:
    """A chart's bars as a row of blocks, above the ends of its axis and a mark for any rule."""
    (bars, *rules), x = chart.layers, chart.x
    assert x is not None
    edges, heights = np.asarray(bars.x), np.asarray(bars.y)
    blocks = np.ceil(np.round(heights / max(heights.max(), 1e-300) * (len(_BLOCKS) - 1), 6))
    yield chart.title, words("".join(_BLOCKS[int(block)] for block in blocks), PALETTE[bars.colour])
    low, high = map(str if x.scale == "count" else fitness_in_words, (x.low, x.high))
    high += f", and {chart.note}" if chart.note else ""
    axis = f"{low} {high.rjust(len(blocks) - len(low) - 1)}"
    for rule in rules:
        column = max(int(np.asarray(rule.x)[0] * len(blocks) / np.ptp(edges)), 1)
        mark = f"^ {rule.label.lower()}"
        if axis[column : column + len(mark) + 1].isspace():
            axis = axis[:column] + mark + axis[column + len(mark) :]
    yield f"by {x.label.lower()}", words(axis, "dim")


def _study(study: StudyView, words: _Words, is_brief: bool) -> Iterator[RenderableType]:
    for text, style in _answer(study, is_brief):
        yield from (words(line, style) for line in text.splitlines())
    rows = overview_rows(study)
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
    has_other_results = any(r.has_target is False or r.cost_per_success or r.raced for r in rows)
    heading = "Result" if has_other_results else "Success rate"
    for title in "Done", "Running", heading, "Saved", "Warnings":
        table.add_column(title, justify="right", no_wrap=True)
    for row in rows:
        done = f"{row.done:,}" + (f"/{row.planned_runs:,}" if row.planned_runs else "")
        settings = (setting_in_words(row.factors[key]) for key in factors)
        figures = done, f"{row.running:,}", _result_in_brief(row), row.saving
        cells = map(words, (row.name, *settings, *figures))
        table.add_row(*cells, words(str(len(row.warnings) or ""), "yellow"))
    yield table
    for notice in dict.fromkeys(view.notice for view in study.views if view.notice):
        yield words(notice, "yellow")
    when = "" if study.updated is None else f"Updated {_clock(study.updated)}. "
    yield words(f"{when}Choose one with --name to see it in full.", "dim")


def _result_in_brief(row: OverviewRow) -> str:
    if row.best is not None:
        return f"best {fitness_in_words(row.best)}"
    if row.cost_per_success is not None:
        return f"{figure(row.cost_per_success, 3)} a success"
    if row.raced and row.has_target:
        return f"{row.outcomes[Outcome.SOLVED]:,} solved"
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


def _clock(moment: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(moment))
