"""Words that the terminal and the page share."""

import json
import time

from stopgen._runs.record import Outcome
from stopgen._summary.result_words import fitness_in_words
from stopgen._summary.summary import Summary, summary_rows
from stopgen._text import duration, printable
from stopgen._views.overview import Standing
from stopgen._views.roster import RunRow

_IN_ONE_LINE = (
    "Runs",
    "Best",
    "Final fitness",
    "Success rate",
    "μ",
    "σ",
    "Live cap",
    "Stops",
    "Saved",
    "Forgone",
    "Would save",
    "Would forgo",
    "Loss",
    "Would lose",
    "Per success",
    "Gain",
    "Time left",
)


def one_line(summary: Summary) -> str:
    words = dict(summary_rows(summary))
    rows = (f"{label}: {words[label]}" for label in _IN_ONE_LINE if label in words)
    return " | ".join([summary.name, *rows])


def run_line(outcome: Outcome, run: RunRow, now: float | None = None) -> str:
    """Where a run is or ended, and why. Given `now`, one in flight says when it was heard."""
    place = "before any report" if run.position is None else f"at {run.unit.at(run.position)}"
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


def ago(then: float | None, now: float) -> str:
    if then is None:
        return "–"
    seconds = max(now - then, 0)  # another machine's clock may be ahead
    return f"{seconds:.0f} s ago" if seconds < 10 else f"{duration(seconds)} ago"


def clock(moment: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(moment))


def fitness_or_dash(fitness: float | None) -> str:
    return "–" if fitness is None else fitness_in_words(fitness)


def saving_in_brief(standing: Standing) -> str:
    share = standing.share_saved
    return "–" if share is None else f"{share:.0%}{' if applied' * standing.observe}"


def setting_in_words(value: object) -> str:
    """An entry of a campaign's `config`."""
    if value is None:
        return "–"
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return printable(text if len(text) <= 60 else f"{text[:57]}...")
