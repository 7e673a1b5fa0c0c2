"""What the user can say about a source, where the source does not say it itself."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from stopgen import _checks
from stopgen._criteria.criterion import GOAL_NAMES, GoalName, has_target
from stopgen._curves.curve import DIRECTIONS, Direction
from stopgen._errors import InputError
from stopgen._patterns import Patterns
from stopgen._units import Unit, UnitName

Pattern = str | re.Pattern[str]
GroupBy = str | tuple[str, ...]  # text may hold several names, with commas between them


class SourceOptions(TypedDict, total=False):
    """The keywords of `read_runs` but the goal, for functions that have a `goal` of their own."""

    name: str | None
    horizon: float | None
    unit: UnitName | None
    population: int | None
    target: float | None
    tolerance: float | None
    direction: Direction | None
    gave_up: bool | None
    first_generation: int | None
    failure_value: float | None
    rows: Literal["runs", "generations"] | None
    cumulative: bool | None
    run_column: str | None
    generation_column: str | None
    solved_column: str | None
    fitness_column: str | None
    evaluations_column: str | None
    seconds_column: str | None
    last_generation_column: str | None
    ignore_column: str | Sequence[str] | None
    pattern: Pattern | Sequence[Pattern] | None
    sheet: str | None
    decimal: Literal[".", ","] | None
    encoding: str | None


class ReadOptions(SourceOptions, total=False):
    """The keywords of `read_runs`, which describes them."""

    goal: GoalName | None


@dataclass(frozen=True)
class Options:
    """The same keywords, checked and with their defaults."""

    name: str | None = None
    horizon: float | None = None  # as users give it: see `horizon_in`
    unit: Unit | None = None
    population: int | None = None
    target: float | None = None
    tolerance: float | None = None
    goal: GoalName | None = None
    direction: Direction | None = None
    gave_up: bool | None = None
    first_generation: int | None = None
    failure_value: float | None = None
    rows: Literal["runs", "generations"] | None = None
    cumulative: bool | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # by role: "run" for run_column
    ignore_column: tuple[str, ...] = ()
    pattern: tuple[Pattern, ...] = ()
    sheet: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    group_by: GroupBy | None = None
    metrics: Collection[str] = field(default=(), compare=False)  # those that are to be compared
    used: set[str] = field(default_factory=set, compare=False)  # shared with its copies

    @classmethod
    def checked(cls, given: Mapping[str, object], group_by: GroupBy | None = None) -> "Options":
        if unknown := [name for name in given if name not in OPTION_NAMES]:
            raise TypeError(f"unknown option {unknown[0]!r}: choose from {', '.join(OPTION_NAMES)}")
        checked = {name: _checked(name, v) for name, v in given.items() if v is not None}
        chosen = (role for role in _ROLES if f"{role}_column" in checked)
        columns = {role: checked.pop(f"{role}_column") for role in chosen}
        options = cls(**checked, columns=columns, group_by=group_by)
        if options.drops_target and options.target is not None:
            problem = f"--goal={options.goal} has no target: leave out that, or --target"
            raise ValueError(with_keywords(problem))
        return options

    def use(self, name: str, applies: object = True) -> None:
        """Say that a source goes by one of the options in `_APPLIES_TO`, if it was given."""
        if applies:
            self.used.add(name)

    def refuse_unused(self) -> None:
        """No option is ever ignored, so each must have applied to one of the sources."""
        for name, what in _APPLIES_TO.items():
            value = getattr(self, name, self.columns.get(name.removesuffix("_column")))
            if name not in self.used and value not in (None, ()):
                flag = "--" + "no-" * (value is False) + name.replace("_", "-")
                problem = f"{flag} would be ignored, as it applies only to {what}"
                raise InputError(with_keywords(f"{problem}: leave it out"))

    def horizon_in(self, unit: Unit) -> int | None:
        """The horizon for runs that are counted in this unit, unless it is meant for another."""
        if self.horizon is None or self.unit not in (None, unit):
            return None
        return unit.checked("horizon", self.horizon)

    @property
    def drops_target(self) -> bool:
        """Whether the goal is about the final fitness, whatever successes a source has."""
        return self.goal is not None and not has_target(self.goal)

    def has_target(self, own: bool | None = None) -> bool:
        """Whether runs are judged by their successes, and not by their final fitness.

        `own` is what the source says of itself, or None if it tells of no successes.
        """
        if self.target is not None or self.drops_target:
            return self.target is not None
        return self.direction is None if own is None else own

    @property
    def slack(self) -> float:
        """How far short of a target still counts."""
        return 0.0 if self.drops_target else self.tolerance or 0.0


OPTION_NAMES = tuple(ReadOptions.__annotations__)
_ROLES = ("run", "generation", "solved", "fitness", "evaluations", "seconds", "last_generation")
# Every source goes by the others.
_APPLIES_TO = {
    **{f"{role}_column": "a table or a log" for role in (*_ROLES, "ignore")},
    **dict.fromkeys(["failure_value", "last_generation_column"], "one row a run, by generation"),
    **dict.fromkeys(["pattern", "encoding"], "a text file"),
    "name": "a store, or the export of a whole one",
    "tolerance": "a --target, or runs that have none",
    "gave_up": "a table or a log that does not say how its runs ended",
    "first_generation": "generations whose numbering the source leaves open",
    "rows": "a table whose format does not say what a row is",
    "cumulative": "a log whose evaluations or seconds can be read that way",
    "solved_column": "a table with one row a run, or a log that is read without a --target",
    "sheet": "a workbook",
    "decimal": "a table whose numbers are text",
}
# A flag and perhaps its value, unless the keyword follows already.
_FLAG = re.compile(r"(?<!\S)--(no-)?([a-z-]*[a-z])(?:=([\w,]*\w))?(?![\w-]| ([\w,]+ )?\(\w+=)")
_SWITCHES = ("gave_up", "cumulative")
_CHOICES: dict[str, Sequence[Any]] = {
    "first_generation": (0, 1),
    "direction": DIRECTIONS,
    "rows": ("runs", "generations"),
    "decimal": (".", ","),
    "goal": GOAL_NAMES,
}


def with_keywords(message: str) -> str:
    """Follow each bare flag in a message, such as --horizon or --rows=runs, with its keyword."""
    return _FLAG.sub(_with_keyword, message)


def _with_keyword(match: re.Match[str]) -> str:
    flag, name, value = match[0].replace("=", " "), match[2].replace("-", "_"), match[3] or ""
    if name in _SWITCHES:
        value = str(not match[1])
    elif value and not value.isdecimal():
        value = repr(value)
    return f"{flag} ({name}={value})"


def _checked(name: str, value: object) -> Any:
    if name in _CHOICES:
        return _checks.choice(name, value, _CHOICES[name])
    several: Any = value if isinstance(value, list | tuple) else [value]
    if name == "pattern":
        if several:
            Patterns(several, is_saved=True)  # refuses a bad one before any file is opened
        return tuple(several)
    if name == "ignore_column":
        return tuple(_checked("each ignored column", each) for each in several)
    if name == "unit":
        return Unit.named(value)
    if name == "population":
        return _checks.generation(name, value, minimum=1)
    if name in _SWITCHES:
        return _checks.flag(name, value)
    if name in ("target", "tolerance", "failure_value", "horizon"):
        if not math.isfinite(number := _checks.number(name, value)):
            raise ValueError(f"{name} must be a finite number, got {value!r}")
        if name in ("tolerance", "horizon") and number < 0:
            raise ValueError(f"{name} must be 0 or more, got {value!r}")
        return number
    if not isinstance(value, str):
        raise TypeError(f"{name} must be text, got {value!r}")
    if name == "encoding":
        try:
            b"0000".decode(value, "replace")
        except (LookupError, ValueError):
            raise ValueError(f"encoding must be one such as 'cp1250', got {value!r}") from None
    return value
