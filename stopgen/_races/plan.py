"""What a race asks, checked, and in the form that its campaigns declare to their store."""

import hashlib
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import msgspec

from stopgen import _checks
from stopgen._analysis.design import (
    Factors,
    cells,
    differing,
    factor_names,
    further_factors,
    label,
    label_among,
    labels_of,
    level_of,
)
from stopgen._curves.curve import Direction
from stopgen._errors import InputError
from stopgen._measures import Metrics, named_metrics
from stopgen._readers.names import tells
from stopgen._runs.run_set import RunSet
from stopgen._runs.set_up import RACE
from stopgen._units import Unit

MOST_RIVALS, MOST_SEEDS = 2_000, 100_000


@dataclass(frozen=True, kw_only=True)
class RacePlan:
    """All that decides a race but its runs.

    Attributes:
        by, within, across, alpha, margin, unit, cap: As the user gave them.
        control: The label of that level.
        metric, direction: None for the campaigns' own measure.
        seeds: Their number, or the seeds themselves.
        rivals, blocks: The most set-ups in a block, and the number of blocks.
        set_ups, campaigns: A digest of their names and their seeds, and how many they are.
        earlier: The `size` of each other plan that has asked the same `question`.
        number: Counts the plans that these campaigns have had.
    """

    by: tuple[str, ...]
    within: tuple[str, ...]
    across: tuple[str, ...]
    control: str | None
    metric: str | None
    direction: Direction | None
    unit: str | None
    cap: float | None
    seeds: int | tuple[int, ...]
    rivals: int
    blocks: int
    margin: float
    alpha: float
    set_ups: str = ""
    campaigns: int = 0
    earlier: tuple[tuple[Any, ...], ...] = ()
    number: int = 1

    @property
    def listed(self) -> Sequence[int]:
        return range(self.seeds) if isinstance(self.seeds, int) else self.seeds

    @property
    def most(self) -> int:
        return len(self.listed)

    @property
    def joint_alpha(self) -> float:
        """The chance that any of the plans has erred, by Bonferroni's bound."""
        return min(self.alpha + sum(each[-1] for each in self.earlier), 1.0)

    def after(self, last: "RacePlan | None") -> "RacePlan":
        """This plan, as the one that follows."""
        if last is None or replace(last, earlier=(), number=1) == self:
            return last or self
        earlier = {*last.earlier, last.size} - {self.size}
        same = self.question == last.question
        return replace(
            self, earlier=tuple(sorted(earlier, key=repr)) if same else (), number=last.number + 1
        )

    def refuse_other_questions(
        self,
        has_target: bool,
        by: Factors,
        control: object,
        metrics: Mapping[str, Direction | None],
        others: Mapping[str, object],
    ) -> None:
        """The arguments are those of `compare`, which may only repeat what the race was asked."""
        own = {"alpha": self.alpha, "cap": self.cap, "unit": self.unit}
        differs = {name: given not in (None, own.get(name)) for name, given in others.items()}
        differs["by"] = by is not None and {*factor_names("by", by)} != {*self.by}
        labels, measure = [*labels_of(control, self.by)], self.metric or (not has_target and "best")
        differs["control"] = control is not None and self.control not in labels
        differs["metric"] = any(
            n != measure or way not in (None, self.direction) for n, way in metrics.items()
        )
        if names := [name for name, is_other in differs.items() if is_other]:
            raise ValueError(
                f"these runs come from a race by {', '.join(self.by)}, which chose the seeds by "
                f"their results, so no other test holds for them: leave out {names[0]}, race again "
                "with it, or make the rest of the runs with Study.run"
            )

    @property
    def question(self) -> tuple[object, ...]:
        return self.control, self.metric, self.direction, {*self.across}

    @property
    def size(self) -> tuple[str, float, float]:
        return self.set_ups, self.margin, self.alpha


def all_but_the_problem(factors: Iterable[str]) -> tuple[str, ...]:
    """Those that are compared, unless the user says which."""
    return tuple(name for name in factors if not tells(name, "problem") and name != "target")


def new_plan(
    set_ups: Sequence[RunSet],
    seeds: Sequence[int],
    by: Factors,
    within: Factors,
    across: Factors,
    *,
    control: object,
    metric: Metrics,
    margin: float,
    alpha: float,
    unit: str | None,
    cap: float | None = None,
    factors: Collection[str] | None = None,
) -> RacePlan:
    """Check the user's arguments against these set-ups, and fill in the factors that are left.

    `factors` are those that may be named, if a config holds more.
    """
    given = {"by": by, "within": within, "across": across}
    raced, blocking, pooled = (factor_names(option, names) for option, names in given.items())
    named, known = [*raced, *blocking, *pooled], [*(factors or set_ups[0].factors)]
    if unknown := [name for name in named if name not in known]:
        raise ValueError(f"there is no factor {unknown[0]!r}: choose from {', '.join(known)}")
    if len({*named}) < len(named):
        raise ValueError("a factor can be named only once, in by, within or across")
    others = [name for name in differing(set_ups) if name in known and name not in named]
    if by is None:
        raced = all_but_the_problem(others)
    if within is None:
        blocking += further_factors(set_ups, raced + blocking + pooled, others)

    if len(metrics := named_metrics(metric)) > 1:
        raise ValueError(f"a race goes by one metric, and got {', '.join(metrics)}")
    if not 0 <= _checks.number("margin", margin) < 0.5:
        raise ValueError(f"margin is a difference in A, from 0 to under 0.5, got {margin!r}")
    if not 1 <= len(seeds) <= MOST_SEEDS:
        raise ValueError(f"a race takes 1 to {MOST_SEEDS:,} seeds, got {len(seeds):,}")
    counted_in = set_ups[0].unit if unit is None else Unit.named(unit)
    if cap is not None:
        if metrics.keys() - {"best"}:
            raise ValueError("a metric is measured where a run ends, so it takes no cap")
        ends = [runs.horizon for runs in set_ups if runs.unit is counted_in]
        if counted_in.checked("cap", cap, minimum=1) > min(ends, default=math.inf):
            raise ValueError(f"the cap can be at most {counted_in.span(min(ends))}, the horizon")
    blocks = [len(cells(block, raced)) for block in cells(set_ups, blocking)]
    if not 2 <= max(blocks) <= MOST_RIVALS:
        raise ValueError(
            f"a race takes 2 to {MOST_RIVALS:,} set-ups in a block, and this has {max(blocks):,}"
        )
    levels = dict.fromkeys(label(level_of(runs.factors, raced)) for runs in set_ups)
    names = repr([sorted(runs.name for runs in set_ups), [*seeds]])
    return RacePlan(
        by=raced,
        within=blocking,
        across=pooled,
        control=None if control is None else label_among(levels, control, raced),
        metric=next(iter(metrics), None),
        direction=next(iter(metrics.values()), None),
        unit=unit and str(counted_in.public),
        cap=None if cap is None else float(cap),
        seeds=len(seeds) if seeds == range(len(seeds)) else tuple(seeds),
        rivals=max(blocks),
        blocks=len(blocks),
        set_ups=hashlib.sha256(names.encode()).hexdigest()[:12],
        campaigns=len(set_ups),
        margin=float(margin),
        alpha=_checks.probability("alpha", alpha),
    )


@dataclass(frozen=True)
class Declared:
    """A campaign's part in a race.

    Attributes:
        counted: How many of its seeds the answer rests on. None until the race has ended.
        failed: Those of them whose function raised.
    """

    plan: RacePlan
    counted: int | None = None
    failed: tuple[int, ...] = ()

    def to_json(self) -> Any:
        return msgspec.json.decode(msgspec.json.encode(asdict(self)))


def declared_in(set_up: Mapping[str, Any]) -> Declared | None:
    try:
        return msgspec.convert(set_up.get(RACE), Declared | None)
    except msgspec.ValidationError as error:
        raise InputError(f"the race's plan is not as it was stored: {error}") from None


def latest_plan(set_ups: Iterable[RunSet]) -> RacePlan | None:
    plans = (each.plan for runs in set_ups if (each := declared_in(runs.set_up)))
    return max(plans, key=lambda plan: plan.number, default=None)
