"""Words and colours that the terminal and the page share."""

from stopgen._runs.record import Outcome, RunRecord
from stopgen._summary.summary import Summary, summary_rows
from stopgen._text import duration

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#555f6b"
COLOURS = {
    Outcome.SOLVED: "#009e73",
    Outcome.CAPPED: BLUE,
    Outcome.STOPPED: "#332288",
    Outcome.HORIZON: "#8d99a6",
    Outcome.GAVE_UP: "#cc79a7",
    Outcome.BUDGET: "#b9c2cb",
    Outcome.INTERRUPTED: "#f0e442",
    Outcome.CRASHED: ORANGE,
    Outcome.LOST: "#e69f00",
    Outcome.RUNNING: "#56b4e9",
}

_IN_ONE_LINE = (
    "Runs",
    "Success rate",
    "μ",
    "σ",
    "Live cap",
    "Saved",
    "Forgone",
    "Would save",
    "Would forgo",
    "Per success",
    "Time left",
)


def one_line(summary: Summary) -> str:
    rows = (f"{label}: {value}" for label, value in summary_rows(summary) if label in _IN_ONE_LINE)
    return " | ".join([summary.name, *rows])


def in_flight_line(record: RunRecord) -> str:
    place = "started" if record.generation is None else f"generation {record.generation}"
    best = "" if record.best is None else f", best {record.best:.4g}"
    audit = " (audit)" * record.audit
    return (
        f"{record.id[:20]}: {place}, cap {record.cap}{audit}{best}, {duration(record.seconds or 0)}"
    )
