"""The base of an object that serves many runs and shows the latest."""

import re
import threading
from collections.abc import Sequence
from importlib import import_module
from types import TracebackType
from typing import Any, TypeVar

from stopgen import _checks
from stopgen._campaign.campaign import Campaign, RunId
from stopgen._campaign.run import Run
from stopgen._curves.curve import Direction
from stopgen._kit.starting import NoOffset, checked_campaign
from stopgen._kit.target import Objectives, checked_target, with_options
from stopgen._kit.tracker import Tracker

_Self = TypeVar("_Self", bound="Adapter")


class LatestRun(threading.local):
    """Each thread's latest tracker. Copies share it, and a pickle starts empty."""

    tracker: Tracker | None = None
    in_block: dict[Tracker, None] | None = None  # all since a `with` block began

    def __deepcopy__(self, memo: object) -> "LatestRun":
        return self


class Adapter:
    """Base class for an optimiser that is called many times, each call a run of one campaign.

    It checks the target once, makes a `Tracker` for each run, and shows each thread its own latest
    `run` and `winner`. Leaving a `with adapter:` block ends the runs that were left open in it.

    Args:
        campaign: Gives the caps and keeps the records.
        target: The fitness to reach, one value for each objective. Leave it out under
            `Campaign(goal="best")`, and if you have none under `goal="restart"`.
        tolerance: How far short of the target is still a success.
        solved: In place of a target, a function that says whether an individual is a success.
        score: Without a target, a function that gives an individual's validation score. It is
            asked about each generation's best, and its result stands for the fitness. The
            campaign's `direction` says which score is better.
        keep: Turns each new best individual into the plain data of `record.solution`, in place of
            the adapter's own form. If it returns None, nothing is stored.
        test: Gives a dict of metrics from the individual that the run returns, once, however the
            run ends. That is its success if it ends there, and otherwise its best.

    Attributes:
        NO_OFFSET: A default for `offset` that equals 0 and, like None, means that none was given.

    >>> class Countdown(Adapter):
    ...     def __call__(self, first, *, run_id=None, offset=None):
    ...         tracker = self.track(run_id, offset)
    ...         with tracker.start("min"):
    ...             for generation in range(first + 1):
    ...                 if tracker.report(generation, [first - generation]):
    ...                     break
    >>> countdown = Countdown(Campaign(horizon=50), target=2)
    >>> countdown(10)
    >>> countdown.run.record.generation, countdown.winner
    (8, 2)
    """

    NO_OFFSET: int = NoOffset()

    with_options = staticmethod(with_options)

    @with_options
    def __init__(self, campaign: Campaign, **options: Any) -> None:
        # The pickles of users' subclasses hold these three, so they keep their names.
        self._campaign = checked_campaign(campaign)
        self._target = checked_target(campaign, **options)
        self._latest = LatestRun()

    @property
    def campaign(self) -> Campaign:
        """The campaign that the runs belong to."""
        return self._campaign

    @property
    def run(self) -> Run:
        """This thread's latest run, during and after it."""
        tracker = self._latest.tracker
        if tracker is None or tracker.run is None:
            raise AttributeError("there is no run yet: none has been started in this thread")
        return tracker.run

    @property
    def winner(self) -> Any:
        """The `Tracker.winner` of this thread's latest run, or None."""
        return None if self._latest.tracker is None else self._latest.tracker.winner

    def track(self, run_id: RunId | None = None, offset: int | None = None) -> Tracker:
        """Return a new tracker for the next run, and `show` it.

        Args:
            run_id, offset: As for `Tracker`.

        >>> Adapter(Campaign(horizon=50), target=0).track("a").start("min").id
        'a'
        """
        self.show(None)
        tracker = Tracker(self._campaign, target=self._target, run_id=run_id, offset=offset)
        self.show(tracker)
        return tracker

    def show(self, tracker: Tracker | None) -> None:
        """Make `run` and `winner` those of a tracker, such as one that came in a checkpoint.

        Args:
            tracker: None shows no run.

        >>> adapter = Adapter(Campaign(horizon=50), target=0)
        >>> adapter.show(tracker := Tracker(adapter.campaign, target=0))
        >>> tracker.start("min") is adapter.run
        True
        """
        self._latest.tracker = tracker
        if tracker is not None and self._latest.in_block is not None:
            self._latest.in_block[tracker] = None

    def describe_target(self, direction: Direction | Sequence[Direction]) -> str:
        """Return the target in words, as a campaign stores it. ValueError if it does not fit.

        Args:
            direction: As for `Tracker.start`.

        >>> Adapter(Campaign(horizon=50), target=(0.1, 20)).describe_target(["min", "max"])
        'at most 0.1, at least 20'
        """
        return Objectives(self._target, direction).description

    @staticmethod
    def whole_number(name: str, value: object, minimum: int = 0) -> int:
        """Return a user's count as an int, or raise an error that says what to change.

        Args:
            name: What the user calls it.
            value: An integer of any kind, or a float that equals one.
            minimum: The least that is allowed.

        >>> Adapter.whole_number("steps", 1e3, minimum=1)
        1000
        """
        return _checks.whole(name, value, minimum)

    @staticmethod
    def require(package: str, oldest: str, remedy: str | None = None) -> None:
        """Raise an ImportError that says what to do if the framework is missing or too old.

        Args:
            package: Its import name. It must have a `__version__`.
            oldest: The oldest version that the adapter is tested with.
            remedy: What the user should do, if not upgrade it with pip.

        >>> Adapter.require("numpy", "99.1")  # doctest: +ELLIPSIS
        Traceback (most recent call last):
        ImportError: this stopgen adapter needs numpy 99.1 or later, and ...
        """
        needs = f"this stopgen adapter needs {package} {oldest} or later"
        remedy = remedy or f'run `pip install "{package}>={oldest}"`'
        try:
            found = import_module(package).__version__  # of the copy in use, however installed
        except ModuleNotFoundError as error:
            raise ImportError(f"{needs}: {remedy}") from error
        if _release(found) < _release(oldest):
            raise ImportError(f"{needs}, and {found} could give wrong records: {remedy}")

    def __enter__(self: _Self) -> _Self:
        self._latest.tracker, self._latest.in_block = None, {}
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        trackers, self._latest.in_block = self._latest.in_block, None
        for tracker in trackers or ():
            if tracker.run is not None:
                tracker.run.__exit__(kind, error, traceback)


def _release(version: str) -> list[int]:
    """The leading numbers without final zeros, so that 1.4, 1.4.0 and 1.4rc1 are equal."""
    leading = re.split(r"[^\d.]", version)[0]
    return [int(part) for part in re.sub(r"(\.0*)+$", "", leading).split(".") if part]
