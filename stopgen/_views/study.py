"""How a whole study stands: one description for the page, the saved file and the terminal."""

import math
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

from stopgen._errors import StopgenError
from stopgen._races.plan import declared_in
from stopgen._readers.read import read_set_ups
from stopgen._runs.breaks import BROKEN
from stopgen._runs.record import Outcome
from stopgen._runs.set_up import RACE
from stopgen._summary.summarise import seconds_for
from stopgen._text import duration, plural
from stopgen._views.answer import Answer, answer_of
from stopgen._views.roster import PAGE_SIZE, RunRow
from stopgen._views.view import CampaignView, Progress
from stopgen._views.watcher import Watcher

_MOST_RUNS = 50_000  # that are compared while a store is watched
_RECENT_ENDS = 100  # that give the pace
_QUIET_SECONDS = 30  # without a plan, a shorter pause may be one between two runs
_REST = 9  # times as long as an answer took, before the next of a running study is begun
_IDLE = (
    'None is running. If a seed keeps failing, run the others with on_error="continue", or test '
    "the runs as they are with stopgen compare."
)
_PENDING = Answer("Working out the comparison…")


@dataclass(frozen=True)
class StudyView:
    """The `views` of a study's set-ups, and its `answer`. It `is_stirring` if it just changed."""

    views: Sequence[CampaignView]
    answer: Answer = _PENDING
    is_stirring: bool = False

    @property
    def is_race(self) -> bool:
        return any(RACE in view.set_up for view in self.views)

    @property
    def parts(self) -> list[Progress]:
        """Of each set-up. A race follows no plan."""
        is_race = self.is_race
        return [v.progress._replace(planned=None) if is_race else v.progress for v in self.views]

    @property
    def progress(self) -> Progress:
        started, running, done, plans = zip(*(parts := self.parts), strict=True)
        planned = sum(part.done + part.left for part in parts) if any(plans) else None
        return Progress(sum(started), sum(running), sum(done), planned)

    @property
    def outcomes(self) -> dict[Outcome, int]:
        counts = [view.outcomes for view in self.views]
        return {outcome: sum(each[outcome] for each in counts) for outcome in Outcome}

    @property
    def left(self) -> int:
        """The runs that are known to be still to come, with or without a plan."""
        return max(self.progress.left, sum(view.open_calls for view in self.views))

    @property
    def is_finished(self) -> bool:
        """Whether every seed has been tried. The tests allow for those that failed."""
        is_sure = not self.left and all(part.planned for part in self.parts)
        return all(view.has_tried_all for view in self.views) and (is_sure or not self.is_stirring)

    @property
    def updated(self) -> float | None:
        return min((view.updated for view in self.views if view.updated), default=None)

    @property
    def outlook(self) -> str:
        """What is still to come."""
        if self.is_race:
            parts = filter(None, (declared_in(view.set_up) for view in self.views))
            has_ended = all(part.counted is not None for part in parts)
            return "The race makes no more runs." if has_ended else "The race chooses its runs."
        progress, is_planned = self.progress, all(part.planned for part in self.parts)
        unfinished = progress.started - progress.running - progress.done
        if self.left and self.is_finished:
            failed = plural(self.left, "seed")
            return f"{failed} failed, which the verdicts allow for. Run the study again to retry."
        if self.left:
            runs = "at least " * (not is_planned) + plural(self.left, "run")
            text = f"Still to come: {runs}{', counting the unfinished' * bool(unfinished)}."
            is_idle = progress.started and not (progress.running or self.is_stirring)
            return f"{text} {_IDLE}" if is_idle else text
        if is_planned:
            return "Every planned run is done."
        sequel = "any verdict takes these to be all" if self.is_finished else "more may come"
        return f"No number of runs is planned, so {sequel}."

    @property
    def time_left(self) -> str | None:
        """At the pace of the latest runs of any set-up, while some run is at work."""
        flying = [view.roster[Outcome.RUNNING] for view in self.views if view.roster]
        if not self.progress.planned or all(each.silent == each.total for each in flying):
            return None
        recent = (view.snapshot.recent_ends for view in self.views if view.snapshot)
        ends = sorted(chain(*recent))[-_RECENT_ENDS:]
        seconds = seconds_for(self.progress.left, ends)
        if seconds is None or self.outage or (self.updated or math.inf) > ends[-1] + seconds:
            return None
        return f"about {duration(seconds)}"

    @property
    def outage(self) -> str | None:
        notices = {view.notice for view in self.views}
        return notices.pop() if len(notices) == 1 else None

    def troubles(self) -> list[tuple[CampaignView, RunRow]]:
        """The runs that are silent, lost or crashed, the latest first."""
        found = [
            (view, row)
            for view in self.views
            for outcome, listing in view.roster.items()
            for row in listing.rows
            if row.is_silent or outcome in BROKEN
        ]
        return sorted(found, key=lambda each: -(each[1].last_heard or 0))


class StudyWatcher:
    """Follows a study. Its answer is worked out in a thread, and only after a change.

    Args:
        patience: The seconds that a look waits for a new answer, or None for as long as it takes.
    """

    def __init__(self, watcher: Watcher, patience: float | None = 0.3) -> None:
        self._watcher, self._patience = watcher, patience
        self._seen: object = None
        self._changed_at = self._rest_until = -math.inf
        self._known: tuple[object, Answer] = None, _PENDING
        self._thread = threading.Thread()

    def look(self, page_size: int = PAGE_SIZE) -> StudyView:
        views, now = self._watcher.survey(page_size), time.monotonic()
        if (seen := [view.figures for view in views]) != self._seen:
            self._seen, self._changed_at = seen, now if self._seen else -math.inf
        study = StudyView(views, is_stirring=now < self._changed_at + _QUIET_SECONDS)
        if len(views) < 2:
            return study
        if study.progress.started > _MOST_RUNS:
            limit = f"This view compares at most {_MOST_RUNS:,} runs."
            return replace(study, answer=Answer(f"{limit} Use stopgen report --html."))
        state, (known, answer) = (seen, study.is_finished), self._known
        is_due = (known and (state[1] or answer.needs_all_runs)) or now >= self._rest_until
        if state != known and is_due and not study.outage and not self._thread.is_alive():
            self._thread = threading.Thread(target=self._work_out, args=state, daemon=True)
            self._thread.start()
            self._thread.join(self._patience)
        known, answer = self._known
        return study if answer.needs_all_runs and state != known else replace(study, answer=answer)

    def _work_out(self, seen: object, is_finished: bool) -> None:
        began = time.monotonic()
        try:
            answer = answer_of(read_set_ups(self._watcher.location), is_finished)
            self._known = (seen, is_finished), answer
        except StopgenError as error:  # a later look tries again
            self._known = None, Answer(f"There is no comparison: {error}.")
        finally:
            self._rest_until = (now := time.monotonic()) + _REST * (now - began)
