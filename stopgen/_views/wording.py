"""Words that the terminal and the page share."""

from stopgen._runs.record import RunRecord
from stopgen._summary.summary import Summary, summary_rows
from stopgen._text import duration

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
    "Time left",
)


def one_line(summary: Summary) -> str:
    words = dict(summary_rows(summary))
    rows = (f"{label}: {words[label]}" for label in _IN_ONE_LINE if label in words)
    return " | ".join([summary.name, *rows])


def in_flight_line(record: RunRecord) -> str:
    place = "started" if record.generation is None else f"generation {record.generation}"
    best = "" if record.best is None else f", best {record.best:.4g}"
    audit = " (audit)" * (record.audit and record.audit_rate is None)
    audit += "" if record.proposed_stop is None else f" (let past a stop at {record.proposed_stop})"
    return (
        f"{record.id[:20]}: {place}, cap {record.cap}{audit}{best}, {duration(record.seconds or 0)}"
    )
