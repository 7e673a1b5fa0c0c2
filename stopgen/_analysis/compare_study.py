"""Compares the levels of a factor within each block of a study, and over all blocks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from stopgen._analysis import equal_terms, final_values
from stopgen._analysis.common import (
    cost_and_unit,
    cost_warning,
    criterion_for,
    data_warnings,
    evaluation_cost,
    pilot_warning,
    stops_note,
)
from stopgen._analysis.design import Block, Design, confounded
from stopgen._analysis.effort import effort_report
from stopgen._analysis.final_values import FinalValues
from stopgen._analysis.study_comparison import (
    SUCCESS,
    Pair,
    Ranking,
    SetUpRow,
    StudyComparison,
    Verdict,
)
from stopgen._runs.run_set import RunSet
from stopgen._statistics.cost import Cost
from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.log_rank import log_rank
from stopgen._statistics.many_tests import friedman, holm, ranks
from stopgen._statistics.sooner import cautious_log_rank, chance_of_sooner, difference_interval
from stopgen._statistics.types import Floats, Interval
from stopgen._statistics.weighted import describe
from stopgen._summary.doubts import BAD_FIT
from stopgen._summary.warnings import warnings_of
from stopgen._summary.without_target import assessment_of_runs
from stopgen._text import plural
from stopgen._units import in_public_unit


@dataclass(frozen=True)
class Question:
    """The options of `compare`, checked."""

    control: Any
    metric: str | None
    alpha: float
    confidence: float
    z: float
    per_step: int | None


@dataclass(frozen=True, eq=False)
class _Entrant:
    """A set-up's row, with what the tests need."""

    level: Any
    row: SetUpRow
    table: LifeTable | None
    values: FinalValues | None
    warnings: tuple[str, ...]


def compare_study(design: Design, terms: equal_terms.Terms, question: Question) -> StudyComparison:
    if len(design.levels) < 2:
        raise ValueError(
            f"{', '.join(design.by)} has only the level {next(iter(design.levels))!r} here, so "
            "there is nothing to compare"
        )
    control = None if question.control is None else design.label_of(question.control)
    judge = _Judge(design, terms, question)
    blocks = [judge.entrants(block) for block in design.blocks]
    matches = [
        (block.factors, entrants[first], entrants[second])
        for block, entrants in zip(design.blocks, blocks, strict=True)
        for first, second in _matches([*entrants], control)
    ]
    pairs = _corrected([_success_pair(*match) for match in matches if judge.has_target], question)
    if judge.metric is not None:
        pairs += _corrected([judge.metric_pair(*match) for match in matches], question)
    complete = [entrants for entrants in blocks if len(entrants) == len(design.levels)]
    result = StudyComparison(
        by=design.by,
        within=design.within,
        control=None if control is None else design.levels[control],
        metric=judge.metric,
        metric_is_fitness=judge.is_fitness,
        unit=terms.unit,
        effort_unit=judge.effort_unit,
        confidence=question.confidence,
        alpha=question.alpha,
        rows=tuple(entrant.row for entrants in blocks for entrant in entrants.values()),
        pairs=tuple(pairs),
        rankings=tuple(_rankings(complete, judge.metric)) if len(complete) > 1 else (),
        warnings=(*_design_warnings(design, control), *judge.warnings(blocks)),
    )
    return in_public_unit(result, terms.unit)


class _Judge:
    """Measures every set-up on the same terms."""

    def __init__(self, design: Design, terms: equal_terms.Terms, question: Question) -> None:
        equal_terms.check_alike(design.set_ups)
        blocks = [[*block.set_ups.values()] for block in design.blocks]
        self._design, self._question = design, question
        self.has_target = design.set_ups[0].has_target
        self.metric = question.metric if question.metric or self.has_target else "best"
        self.is_fitness = self.metric == "best" and all(map(final_values.direction_in, blocks))
        self.terms = terms
        self._counted = {runs: self.terms.counted(runs) for runs in design.set_ups}
        self._has_costs = all(map(self._evaluations, self._counted.values()))
        first = self._counted[design.set_ups[0]]
        self.effort_unit = cost_and_unit(first, self._cost(first))[1]

    def entrants(self, block: Block) -> dict[str, _Entrant]:
        own = [*block.set_ups.values()]
        counted = [self._counted[runs] for runs in own]
        cap, result = self._cap(counted), {}
        for name, runs, values in zip(block.set_ups, counted, self._values(own, cap), strict=True):
            row = SetUpRow(
                factors={n: runs.factors.get(n) for n in self._design.within + self._design.by},
                runs=runs.estimates.runs,
                stopped=runs.counts.stops.stopped.total(),
                cap=cap,
                metric=describe(values.measured) if values else None,
                in_doubt=values.doubtful if values else 0,
            )
            if values and row.metric is None:
                raise ValueError(f"{runs.name} has no finished run with {self.metric} to compare")
            table = runs.counts.successes(cap) if self.has_target else None
            row = self._with_successes(row, runs, table) if table else row
            level = self._design.levels[name]
            result[name] = _Entrant(level, row, table, values, tuple(self._own_warnings(runs)))
        return result

    def metric_pair(self, block: dict[str, Any], first: _Entrant, second: _Entrant) -> Pair:
        assert first.values and second.values and self.metric
        found = final_values.contrast(first.values, second.values)
        words: tuple[Verdict, Verdict] = (
            ("better", "worse") if self.is_fitness else ("lower", "higher")
        )
        return Pair(
            block=block,
            level=first.level,
            against=second.level,
            measure=self.metric,
            effect_size=found.effect_size,
            effect_size_range=found.effect_size_range,
            textbook_p=found.face_value_p,
            p_value=found.p_value,
            adjusted_p=1.0,
            verdict=words[found.effect_size_range.low <= 0.5],
        )

    def warnings(self, blocks: Sequence[dict[str, _Entrant]]) -> Iterator[str]:
        yield from self.terms.warnings
        entrants = [entrant for block in blocks for entrant in block.values()]
        if doubtful := sum(entrant.row.in_doubt for entrant in entrants):
            yield self._doubt_in_words(doubtful)
        if any(entrant.values and entrant.values.is_estimated for entrant in entrants):
            yield final_values.even_pace_warning(self.terms.unit)
        names = defaultdict(list)
        for runs, entrant in zip(self._design.set_ups, entrants, strict=True):
            for text in entrant.warnings:
                names[text].append(runs.name)
        for text, named in names.items():
            yield text if len(named) == len(entrants) else f"{'; '.join(named)}: {text}"

    def _cap(self, block: Sequence[RunSet]) -> int:
        """Runs that are all solved set no limit to successes, but do to fitness if they ran on."""
        caps = [equal_terms.common_cap(block, self.terms.cap)] if self.has_target else []
        if self.is_fitness or not self.has_target:
            caps.append(equal_terms.common_end(block, self.terms.cap))
        return min(caps)

    def _values(self, block: Sequence[RunSet], cap: int) -> Sequence[FinalValues | None]:
        if self.metric is None:
            return [None] * len(block)
        if self.is_fitness and (direction := final_values.direction_in(block)):
            equal_terms.check_one_direction(block)
            return final_values.fitness_values(block, self.terms.unit, cap, direction)
        return final_values.other_values(block, self.metric, self.terms.unit)

    def _with_successes(self, row: SetUpRow, runs: RunSet, table: LifeTable) -> SetUpRow:
        z, confidence = self._question.z, self._question.confidence
        effort = effort_report(
            replace(runs, horizon=row.cap), None, self._cost(runs), z, confidence
        )
        return replace(
            row,
            successes=table.successes,
            success_rate=float(table.probability(row.cap)),
            success_rate_interval=Interval(*map(float, table.band(row.cap, confidence))),
            expected_running_time=effort.expected_running_time if effort else None,
            effort=effort.observed.effort if effort else None,
            effort_interval=effort.interval if effort else None,
        )

    def _evaluations(self, runs: RunSet) -> Cost | None:
        return evaluation_cost(runs, self._question.per_step)

    def _cost(self, runs: RunSet) -> Cost | None:
        return self._evaluations(runs) if self._has_costs else None

    def _own_warnings(self, runs: RunSet) -> Iterator[str]:
        """The table fits no model, and speaks of runs that ended early once for all set-ups."""
        criterion = criterion_for(runs)
        if self.has_target:
            found = [*data_warnings(runs, criterion.epsilon)]
            found += cost_warning(runs, self._evaluations(runs))
            needless = {BAD_FIT, *stops_note(runs)}
        else:
            assessment = assessment_of_runs(runs, criterion)
            found = [*warnings_of(runs, criterion, assessment), *pilot_warning(runs)]
            needless = {*assessment.early_end_warnings()}
        return (text for text in found if text not in needless)

    def _doubt_in_words(self, runs: int) -> str:
        if self.is_fitness:
            what, causes = (
                "fitness at the cap",
                "a stop, a cap, a crash, or a thinned or missing curve",
            )
            is_protected = all(criterion_for(runs).top == 1 for runs in self._design.set_ups)
            advice = "observe=True" if self.has_target or is_protected else "observe=True or top=1"
        else:
            what, causes = str(self.metric), "the target, a stop, a cap, a crash or a lower horizon"
            advice = "observe=True" + " and stop_at_success=False" * self.has_target
        return (
            f"In doubt: {plural(runs, 'run')} whose {what} is missing, or was not measured on "
            f"equal terms, because of {causes}. Quartiles, A and mean ranks take the values as "
            "measured. A verdict is given only if those runs could not overturn it. For less "
            f"doubt, give all one horizon in {self.terms.unit.public}, and use {advice}."
        )


def _matches(levels: Sequence[str], control: str | None) -> list[tuple[str, str]]:
    if control is None:
        return [(later, earlier) for earlier, later in combinations(levels, 2)]
    return [(level, control) for level in levels if level != control and control in levels]


def _success_pair(block: dict[str, Any], first: _Entrant, second: _Entrant) -> Pair:
    assert first.table and second.table
    z, p_value = cautious_log_rank(first.table, second.table)
    effect = chance_of_sooner(first.table, second.table)
    rates = [
        np.array([row.success_rate, *(row.success_rate_interval or ())])
        for row in (first.row, second.row)
    ]
    difference = difference_interval(*rates)
    costs = first.row.expected_running_time, second.row.expected_running_time
    # Where P(g) curves cross, the quicker set-up is not the more reliable one.
    is_mixed = (
        (effect <= 0.5 or difference.high < 0) if z > 0 else (effect >= 0.5 or difference.low > 0)
    )
    return Pair(
        block=block,
        level=first.level,
        against=second.level,
        measure=SUCCESS,
        effect_size=effect,
        success_difference=float(rates[0][0] - rates[1][0]),
        success_difference_interval=difference,
        running_time_ratio=costs[0] / costs[1] if costs[0] and costs[1] else None,
        textbook_p=(log_rank(first.table, second.table) or (0.0, 1.0))[1],
        p_value=p_value,
        adjusted_p=1.0,
        verdict="differs" if is_mixed else "sooner" if z > 0 else "later",
    )


def _corrected(pairs: Sequence[Pair], question: Question) -> list[Pair]:
    """With Holm's p-values, and only the verdicts that those bear out."""
    adjusted = holm(np.array([pair.p_value for pair in pairs])).tolist()
    return [
        replace(pair, adjusted_p=p, verdict=pair.verdict if p <= question.alpha else None)
        for pair, p in zip(pairs, adjusted, strict=True)
    ]


def _rankings(blocks: Sequence[dict[str, _Entrant]], metric: str | None) -> Iterator[Ranking]:
    def ranking(measure: str, scores: Floats, low: Floats, high: Floats) -> Ranking:
        statistic, p_value = friedman(low, high)
        return Ranking(
            measure=measure,
            blocks=len(blocks),
            mean_ranks=dict(zip(blocks[0], ranks(scores).mean(axis=0).tolist(), strict=True)),
            statistic=statistic,
            p_value=p_value,
        )

    grid = [[*block.values()] for block in blocks]
    if grid[0][0].table:
        costs = np.array([[e.row.expected_running_time or np.inf for e in row] for row in grid])
        yield ranking(SUCCESS, costs, costs, costs)
    if metric is not None:
        medians = np.array([[e.values.medians() for e in row if e.values] for row in grid])
        yield ranking(metric, *np.moveaxis(medians, 2, 0))


def _design_warnings(design: Design, control: str | None) -> Iterator[str]:
    yield from design.warnings
    yield from confounded(design)
    for block in design.blocks:
        yield from equal_terms.target_warning([*block.set_ups.values()])
        if missing := [level for level in design.levels if level not in block.set_ups]:
            lacks = "tests or ranks" if control in missing or len(block.set_ups) < 2 else "ranks"
            yield (
                f"{block.name} has no runs with {', '.join(design.by)} = {' or '.join(missing)}, "
                f"so it gets no {lacks}."
            )
