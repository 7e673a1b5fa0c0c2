"""What all adapters share. Nothing here knows a framework."""

import math
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any, SupportsFloat

import numpy as np

from stopgen import _checks
from stopgen._campaign.campaign import Campaign, RunId, coordinator_of
from stopgen._campaign.current_seed import current_seed
from stopgen._campaign.run import Run
from stopgen._errors import warn
from stopgen._runs.record import RunRecord

Numbers = SupportsFloat | Sequence[SupportsFloat] | np.ndarray[Any, Any]
Predicate = Callable[[Any], object]


class Target:
    """What counts as success: a value for each objective, or a predicate.

    Only the framework knows which objectives are maximised, so the methods are told.

    >>> target = Target(0, tolerance=0.01)
    >>> target.is_met([0.005], [False]), target.is_met([math.nan], [False])
    (True, False)
    >>> target.describe([False])
    'at most 0 (tolerance 0.01)'
    """

    def __init__(
        self,
        target: Numbers | Predicate | None = None,
        tolerance: Numbers = 0,
        solved: Predicate | None = None,
    ) -> None:
        if (target is None) == (solved is None):
            raise TypeError("say what success is with either target=value or solved=predicate")
        if solved is not None and not callable(solved):
            raise TypeError(f"solved must be a function, got {solved!r}: a value goes in target=")
        self.predicate = target if callable(target) else solved
        self._values = _numbers("target", target) if self.predicate is None else ()
        self._tolerances = _checked_tolerances(tolerance, len(self._values))
        if self.predicate is None and not any(map(math.isfinite, self._values)):
            raise ValueError(f"target must be finite, got {target!r}")

    def bounds(self, maximised: Sequence[bool]) -> tuple[float, ...]:
        """The worst value of each objective that is still a success."""
        return tuple(
            value - tolerance if up else value + tolerance
            for value, tolerance, up in self._objectives(maximised)
        )

    def is_met(self, values: Sequence[float], maximised: Sequence[bool]) -> bool:
        """NaN fails either comparison, so it never succeeds."""
        return all(
            value >= bound if up else value <= bound
            for value, bound, up in zip(values, self.bounds(maximised), maximised, strict=True)
        )

    def accepts(self, subject: object) -> bool:
        """Ask the predicate."""
        return self.predicate is not None and _checks.flag(
            "the predicate's result", self.predicate(subject)
        )

    def describe(self, maximised: Sequence[bool]) -> str:
        """The text for `Campaign.declare_target`. Stores keep it, so it must never change."""
        if self.predicate is not None:
            return "a predicate"
        return ", ".join(
            f"at {'least' if up else 'most'} {_exact(value)}"
            + (f" (tolerance {_exact(tolerance)})" if tolerance else "")
            for value, tolerance, up in self._objectives(maximised)
        )

    def _objectives(self, maximised: Sequence[bool]) -> list[tuple[float, float, bool]]:
        if len(self._values) != len(maximised):
            raise ValueError(
                f"target has {len(self._values)} value(s) for {len(maximised)} objective(s): give "
                "one for each objective, or solved=predicate"
            )
        return list(zip(self._values, self._tolerances, maximised, strict=True))


class Latest(threading.local):
    """Each thread's latest run and winner. Copies share them, and a pickle starts empty."""

    run: Run | None = None
    winner: Any = None
    in_block: dict[Run, None] | None = None  # all the runs since a `with` block began

    def reset(self, run: Run | None = None) -> None:
        self.run, self.winner = run, None
        if run is not None and self.in_block is not None:
            self.in_block[run] = None

    def __deepcopy__(self, memo: object) -> "Latest":
        return self

    def __reduce__(self) -> tuple[object, ...]:
        return Latest, ()


class Adapter:
    """Base of the objects that serve many runs and show the latest one."""

    def __init__(self, campaign: Campaign) -> None:
        self._campaign = checked_campaign(campaign)
        self._latest = Latest()

    @property
    def run(self) -> Run:
        """This thread's latest run, during and after it."""
        if self._latest.run is None:
            raise AttributeError("there is no run yet: none has been started in this thread")
        return self._latest.run

    @property
    def winner(self) -> Any:
        """A copy of what met the target in this thread's latest run, or None."""
        return self._latest.winner


def checked_campaign(campaign: object) -> Campaign:
    if not isinstance(campaign, Campaign):
        raise TypeError(f"campaign must be a stopgen.Campaign, got {campaign!r}")
    return campaign


def checked_offset(offset: object, run_id: RunId | None) -> int:
    result = _checks.generation("offset", offset)
    if result and run_id is None and current_seed() is None:
        raise ValueError("offset resumes a run, so give its run_id too, or it would count twice")
    return result


def earlier_record(campaign: Campaign, run_id: RunId | None) -> RunRecord | None:
    """The run that `start_run(run_id)` would resume."""
    if run_id is None and (seed := current_seed(coordinator_of(campaign).identity)):
        run_id = seed.run_id
    return None if run_id is None else campaign.record(run_id)


def check_resumable(campaign: Campaign, subject: str, run_id: RunId | None) -> None:
    """For an object that has evolved already, and would carry on from where it stopped."""
    if earlier_record(campaign, run_id) is None:
        raise ValueError(
            f"this {subject} has evolved already: give the run_id of the campaign's run that it "
            f"resumes, or make a new {subject} for a new run"
        )


def is_second_start(campaign: Campaign) -> bool:
    """Whether run_campaign's function has started a run before, for this seed."""
    return (
        seed := current_seed(coordinator_of(campaign).identity)
    ) is not None and seed.tracker is not None


def starts_afresh(run: Run, first_generation: int) -> bool:
    return run._tracker.starts_afresh(first_generation)


def add_seconds(run: Run, seconds: float) -> None:
    """Count work that had to be done before the run could start."""
    run._tracker.add_seconds(seconds)


def is_same_campaign(one: Campaign, other: Campaign) -> bool:
    return coordinator_of(one).identity == coordinator_of(other).identity


def start_run(
    campaign: Campaign,
    target: str | None,
    run_id: RunId | None,
    last_generation: int | None = None,
    advice: str | None = None,
) -> Run:
    """Start a run whose own loop would end at `last_generation`.

    If that is short of the horizon, `advice` says what to write instead, once for each campaign.
    """
    if run_id is not None:
        campaign.record(run_id)  # refuses a bad id before the target is stored
    is_short = last_generation is not None and last_generation < campaign.horizon
    if is_short and advice is not None and campaign not in _WARNED:
        _WARNED.add(campaign)
        warn(
            f"this run can only reach generation {last_generation}, short of the horizon "
            f"({campaign.horizon}), and is censored there: to reach the horizon, use {advice}"
        )
    if target is not None:
        campaign.declare_target(target)
    return campaign.start_run(run_id, budget=last_generation if is_short else None)


def missing_framework(name: str, extra: str) -> ImportError:
    return ImportError(
        f'stopgen_{extra} needs {name}: in your clone of stopgen, run `pip install ".[{extra}]"`'
    )


_WARNED: "weakref.WeakSet[Campaign]" = weakref.WeakSet()


def _numbers(name: str, given: object) -> tuple[float, ...]:
    if isinstance(given, np.ndarray):
        given = given.tolist()
    items = given if isinstance(given, list | tuple) else [given]
    result = tuple(_checks.number(name, item) for item in items)
    if not result or any(map(math.isnan, result)):
        raise ValueError(f"{name} must be a number, or one for each objective, got {given!r}")
    return result


def _checked_tolerances(tolerance: object, objectives: int) -> tuple[float, ...]:
    result = _numbers("tolerance", tolerance)
    if not all(0 <= value < math.inf for value in result):
        raise ValueError(f"tolerance must be finite and 0 or more, got {tolerance!r}")
    if objectives == 0 and any(result):
        raise ValueError("tolerance has no effect on a predicate: leave it out")
    if len(result) not in (1, objectives):
        raise ValueError(f"tolerance must be one number, or one for each target, got {tolerance!r}")
    return result * objectives if len(result) == 1 else result


def _exact(value: float) -> str:
    return repr(value + 0.0).removesuffix(".0")  # adding zero turns -0.0 into 0.0
