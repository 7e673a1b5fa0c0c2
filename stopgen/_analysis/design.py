"""A study's set-ups, arranged by the factor to compare and in blocks of the others."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from stopgen._campaign.campaign import Campaign
from stopgen._measures.equal_terms import EqualTerms, terms_for
from stopgen._readers.factors import factor_columns
from stopgen._readers.options import ReadOptions
from stopgen._readers.read import SetUps, read_each, read_set_ups
from stopgen._readers.sources import Source
from stopgen._runs.run_set import Runs, RunSet
from stopgen._text import natural_order

Factors = str | Sequence[str] | None
_NAME = "Set-up"
_TO_POOL = "or pool a table's runs with --ignore-column (ignore_column=)"


@dataclass(frozen=True, eq=False)
class Block:
    """The set-ups that are compared with each other, as on one problem.

    Attributes:
        factors: The levels that they share.
        set_ups: Each under the label of its level.
    """

    factors: dict[str, Any]
    set_ups: dict[str, RunSet]

    @property
    def name(self) -> str:
        return in_words(self.factors)


@dataclass(frozen=True, eq=False)
class Design:
    """`levels` holds each level of `by` under its label: a tuple, if `by` has several factors."""

    by: tuple[str, ...]
    within: tuple[str, ...]
    levels: dict[str, Any]
    blocks: tuple[Block, ...]
    warnings: tuple[str, ...]

    @property
    def set_ups(self) -> list[RunSet]:
        return [runs for block in self.blocks for runs in block.set_ups.values()]


def read_design(
    source: Source,
    by: Factors,
    within: Factors,
    options: ReadOptions,
    cap: float | None = None,
    metrics: Collection[str] = (),
) -> tuple[Design, EqualTerms]:
    """Read and arrange a source, and choose the terms on which its set-ups are compared."""
    source = [*source] if isinstance(source, Iterator) else source
    return _on_equal_terms(partial(_arranged, source, by, within, metrics), options, cap, metrics)


def read_listed(
    sources: Sequence[Source], options: ReadOptions, cap: float | None, metrics: Collection[str]
) -> tuple[Design, EqualTerms]:
    """The same for one block, in which each source is a set-up and its name is its level."""
    return _on_equal_terms(partial(_listed, sources, metrics), options, cap, metrics)


def _on_equal_terms(
    read: Callable[[ReadOptions], Design],
    options: ReadOptions,
    cap: float | None,
    metrics: Collection[str],
) -> tuple[Design, EqualTerms]:
    unit = take_unit(options := options.copy())
    design = read(options)
    terms = terms_for([[*block.set_ups.values()] for block in design.blocks], unit, cap)

    # Logs are read again, so that their curves are thinned for the new unit.
    are_logs = all(runs.criterion is None and any(runs.columns.curves()) for runs in design.set_ups)
    is_recounted = any(runs.unit is not terms.unit for runs in design.set_ups)
    needs_curves = "best" in metrics if metrics else not design.set_ups[0].has_target
    has_limit = options.get("horizon") is not None or terms.generations is not None
    if are_logs and is_recounted and needs_curves and not has_limit:
        in_unit: Any = {**options, "unit": str(terms.unit.public)}
        exact = read(in_unit)
        design = exact if all(any(runs.columns.curves()) for runs in exact.set_ups) else design
    return design, terms


def take_unit(options: ReadOptions) -> str | None:
    """A reader would cut each set-up at a horizon of its own, so the unit stays only with one."""
    return options.get("unit") if options.get("horizon") is not None else options.pop("unit", None)


def read_apart(
    source: Source, factors: Sequence[str], metrics: Collection[str], options: ReadOptions
) -> list[RunSet]:
    """The set-ups by these factors, and by any other column of a table that holds a setting."""
    found = read_set_ups(source, factors, metrics, **options)
    if columns := factor_columns(found, metrics):
        return read_set_ups(source, [*factors, *columns], metrics, **options)
    return found


def _listed(sources: Sequence[Source], metrics: Collection[str], options: ReadOptions) -> Design:
    found, set_ups = read_each(sources, options, metrics), {}
    for runs in found if len(found) > 1 else ():
        if pooled := factor_columns([runs], metrics):
            raise ValueError(
                f"the runs of {runs.name} differ in {', '.join(pooled)}: compare by a column with "
                f"--by (by=), {_TO_POOL}"
            )
    names = [runs.name for runs in found]
    for number, runs in enumerate(found, 1):
        name = f"{runs.name} ({number})" if names.count(runs.name) > 1 else runs.name
        set_ups[name] = replace(runs, name=name, levels={**runs.factors, _NAME: name})
    crossed = [name for name in differing(found) if len(cells(found, [name])) < len(found)]
    warning = (
        f"These campaigns differ in several factors ({', '.join(crossed)}), and each is set "
        "against the first. To compare one factor within the others, give --by (by=)."
    )
    levels = {name: name for name in set_ups}
    return Design((_NAME,), (), levels, (Block({}, set_ups),), (warning,) * (len(crossed) > 1))


def _arranged(
    source: Source, by: Factors, within: Factors, metrics: Collection[str], options: ReadOptions
) -> Design:
    """Without `by`, each set-up's name is its level.

    Without `within`, the blocks are made by any other factors that tell the set-ups apart.
    """
    compared, blocking = factor_names("by", by), factor_names("within", within)
    if by is not None and not compared:
        raise ValueError("by must name a factor")
    if len({*compared, *blocking}) < len(compared + blocking):
        raise ValueError("a factor can be named only once, in --by or in --within")
    found = read_apart(source, compared + blocking, metrics, options)
    if by is None:
        compared, within = (_NAME,), blocking
        found = [replace(runs, levels={**runs.factors, _NAME: runs.name}) for runs in found]
    set_ups = [runs for runs in found if (runs.columns.position >= 0).any()]
    if not set_ups:
        raise ValueError("there are no runs to compare yet")
    if within is None:
        blocking += further_factors(set_ups, compared + blocking, differing(set_ups))
    for cell in cells(set_ups, compared + blocking):
        if len(cell) > 1:  # runs of different set-ups are never pooled
            others = ", ".join(differing(cell))
            advice = f"add {others} to --within (within=)" if others else "leave one of them out"
            advice += f", {_TO_POOL}" * bool(others and cell[0].criterion is None)
            shared = in_words(cell[0].factors, compared + blocking)
            raise ValueError(f"{cell[0].name!r} and {cell[1].name!r} both have {shared}: {advice}")

    is_listed = isinstance(source, SetUps) or (
        isinstance(source, list | tuple)
        and all(isinstance(each, Campaign | Runs | SetUps) for each in source)
    )
    blocks = []
    for members in cells(_sorted(set_ups, blocking + compared, is_listed), blocking):
        named = (replace(r, name=in_words(r.factors, blocking + compared)) for r in members)
        by_label = {label(level_of(runs.factors, compared)): runs for runs in named}
        blocks.append(Block({name: members[0].factors.get(name) for name in blocking}, by_label))
    levels = [level_of(runs.factors, compared) for runs in _sorted(set_ups, compared, is_listed)]
    warnings = [
        f"Left out, as it has no runs yet: {in_words(runs.factors, blocking + compared)}."
        for runs in found
        if runs not in set_ups
    ]
    return Design(
        compared, blocking, {label(each): each for each in levels}, tuple(blocks), tuple(warnings)
    )


def confounded(design: Design) -> Iterator[str]:
    """Warns of other factors that change along with the one compared."""
    others = (name for block in design.blocks for name in differing([*block.set_ups.values()]))
    if names := [name for name in dict.fromkeys(others) if name not in design.by]:
        yield (
            f"The set-ups that are compared also differ in {', '.join(names)}, so a difference "
            f"need not come from {', '.join(design.by)}."
        )


def label(level: object) -> str:
    """A level as it is shown. Levels with one label count as the same."""
    if isinstance(level, tuple):
        return ", ".join(map(label, level))
    if isinstance(level, list | dict):
        return json.dumps(level, ensure_ascii=False, sort_keys=True)
    return str(level).removesuffix(".0") if isinstance(level, float) else str(level)


def labels_of(level: Any, by: Sequence[str]) -> Iterator[str]:
    """The labels that a user's level may stand for. The command line can give only text."""
    is_named = isinstance(level, Mapping) and level.keys() == {*by}
    yield label(tuple(level[name] for name in by) if is_named else level)
    yield label(tuple(part.strip() for part in str(level).split(",")))
    with suppress(TypeError, ValueError):
        yield label(float(level))


def label_among(labels: Collection[str], wanted: Any, by: Sequence[str]) -> str:
    for each in labels_of(wanted, by):
        if each in labels:
            return each
    raise ValueError(
        f"{label(wanted)!r} is no level of {', '.join(by)}: choose from "
        f"{', '.join(map(repr, labels))}"
    )


def in_words(factors: Mapping[str, Any], names: Iterable[str] | None = None) -> str:
    """Such as "problem = trap, tournament = 7": of these factors, or of all."""
    chosen = factors if names is None else names
    return ", ".join(f"{name} = {label(factors.get(name))}" for name in chosen)


def level_of(factors: Mapping[str, Any], names: Sequence[str]) -> Any:
    """That of one factor, or a tuple of those of several."""
    return factors.get(names[0]) if len(names) == 1 else tuple(map(factors.get, names))


def _sorted(set_ups: Sequence[RunSet], names: Sequence[str], is_listed: bool) -> list[RunSet]:
    """Campaigns that the user listed keep their order. Others go as a person would sort them."""
    order = {}
    for name in names:
        levels: list[Any] = [runs.factors.get(name) for runs in set_ups]
        if not is_listed:
            levels.sort(key=natural_order)
        order[name] = [*dict.fromkeys(map(label, levels))]
    return sorted(set_ups, key=lambda r: [order[n].index(label(r.factors.get(n))) for n in names])


def factor_names(option: str, factors: Factors) -> tuple[str, ...]:
    names = [] if factors is None else factors.split(",") if isinstance(factors, str) else factors
    if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
        raise TypeError(f"{option} must be a factor's name or a list of names, got {factors!r}")
    return tuple(name.strip() for name in names)


def cells(set_ups: Sequence[RunSet], names: Sequence[str]) -> list[list[RunSet]]:
    """The set-ups in groups that agree in these factors."""
    groups = defaultdict(list)
    for runs in set_ups:
        groups[in_words(runs.factors, names)].append(runs)
    return list(groups.values())


def further_factors(
    set_ups: Sequence[RunSet], named: Sequence[str], candidates: Sequence[str]
) -> tuple[str, ...]:
    """The candidates that it takes, besides those named, to tell the set-ups apart."""
    found: tuple[str, ...] = ()
    for name in candidates:
        if any(name in differing(cell) for cell in cells(set_ups, [*named, *found])):
            found += (name,)
    return found


def differing(set_ups: Sequence[RunSet]) -> list[str]:
    names = dict.fromkeys(name for runs in set_ups for name in runs.factors)
    return [name for name in names if len(cells(set_ups, [name])) > 1]
