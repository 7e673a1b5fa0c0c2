"""One campaign as every view gets it, whether it is watched or saved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from stopgen._analysis.set_up_report import Report
from stopgen._persistence.ledger import Snapshot
from stopgen._runs.record import FINISHED, Outcome, RunRecord
from stopgen._runs.set_up import SetUp
from stopgen._summary.summary import Summary
from stopgen._text import plural
from stopgen._views.figures import Figures
from stopgen._views.fitness_charts import Trace, traces_of
from stopgen._views.roster import Listing, Roster


class Progress(NamedTuple):
    """How many runs have `started`, are `running`, are `done`, and are `planned` in all.

    A run that broke off is not done, nor is one whose seed's function has yet to return.
    """

    started: int = 0
    running: int = 0
    done: int = 0
    planned: int | None = None

    @property
    def left(self) -> int:
        """Those in flight, and any more that the plan needs."""
        return max((self.planned or 0) - self.done, self.running)

    def __str__(self) -> str:
        whole = plural(self.planned or self.done, "run")
        text = f"{self.done:,} of {whole}" if self.planned else whole
        others = {"running": self.running, "unfinished": self.started - self.running - self.done}
        if not any(others.values()):
            return text
        return ", ".join([f"{text} done", *(f"{n:,} {word}" for word, n in others.items() if n)])


@dataclass(frozen=True)
class CampaignView:
    """A campaign as last seen, or a set of runs that was read.

    Attributes:
        names: Every campaign of its store.
        notice: Why there are no `figures`, or why they are old.
        summary, report: A saved page has the report, and a summary only of a campaign's own runs.
        aim: What it is for, in a few words.
        snapshot: That of a campaign, which tells what is planned.
        updated: The Unix time at which the store last answered.
        last_heard: That of the latest word from any run.
        table: The rows of its table of runs that were asked for.
        drawn, choices: The runs whose curves are drawn, and those that can be marked as well.
        best_run: Its id.
    """

    name: str | None
    names: tuple[str, ...] = ()
    notice: str | None = None
    summary: Summary | None = None
    report: Report | None = None
    figures: Figures | None = None
    aim: str = ""
    set_up: SetUp = field(default_factory=dict)
    snapshot: Snapshot | None = None
    updated: float | None = None
    last_heard: float | None = None
    roster: Roster = field(default_factory=dict)
    table: Listing | None = None
    drawn: Sequence[RunRecord] = ()
    choices: Sequence[RunRecord] = ()
    best_run: str | None = None

    @property
    def config(self) -> Mapping[str, Any]:
        return self.set_up.get("config") or {}

    @property
    def outcomes(self) -> dict[Outcome, int]:
        counts = self.figures.runs.own_facts.outcomes if self.figures else {}
        return {outcome: counts.get(outcome, 0) for outcome in Outcome}

    @property
    def progress(self) -> Progress:
        if self.figures is None:
            return Progress()
        outcomes, running = self.outcomes, self.roster[Outcome.RUNNING].total
        running_on = running - outcomes[Outcome.RUNNING]  # after their success
        owed = self.summary.unfinished_seeds if self.summary else 0
        done = sum(outcomes[outcome] for outcome in FINISHED) - running_on - owed
        planned = self.snapshot.planned_runs if self.snapshot else None
        return Progress(sum(outcomes.values()), running, done, planned)

    @property
    def open_calls(self) -> int:
        return self.snapshot.open_calls if self.snapshot else 0

    @property
    def has_tried_all(self) -> bool:
        """Whether nothing runs, and what is left to do has crashed, in its run or after it."""
        started, running, done, _ = progress = self.progress
        failed = started - done - self.outcomes[Outcome.INTERRUPTED]
        return not running and max(progress.left, self.open_calls) <= failed

    @property
    def traces(self) -> list[Trace]:
        return traces_of(self.drawn, self.figures.runs.facts.unit) if self.figures else []


def best_run_of(findings: Summary | Report | None, record: RunRecord | None) -> str | None:
    """The id that the findings name, or else that of the record, if anything makes it the best."""
    if named := findings and (findings.results or findings.search):
        return named.best_run
    return record.id if record and (record.best is not None or record.solution) else None
