"""`compare`: tests the levels of a factor within each block of a study, and over all blocks."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple, overload

import numpy as np

from stopgen import _checks
from stopgen._analysis.comparison import Comparison, Contrast, Side, StudyComparison
from stopgen._analysis.design import (
    Block,
    Design,
    Factors,
    confounded,
    label_among,
    read_design,
    read_listed,
)
from stopgen._analysis.result import once_each
from stopgen._analysis.set_up_report import caveats_of
from stopgen._analysis.withholding import EXPLANATIONS, Causes, voids_p
from stopgen._curves.curve import Direction
from stopgen._errors import InputError
from stopgen._measures import Metrics, main_measure, metric_measure, named_metrics
from stopgen._measures.effort import cost_and_unit, cost_warning, evaluation_cost
from stopgen._measures.equal_terms import EqualTerms
from stopgen._measures.facts import RunFacts, criterion_for
from stopgen._measures.final_fitness import FinalFitness
from stopgen._measures.measure import (
    Cause,
    Entrant,
    MainMeasure,
    Measure,
    Pair,
    Ranking,
    Sample,
    SetUpRow,
    Topic,
)
from stopgen._measures.metric import RankTest, Values
from stopgen._measures.time_to_success import TimeToSuccess
from stopgen._races.answer import stored_race
from stopgen._races.plan import latest_plan
from stopgen._readers.options import ReadOptions
from stopgen._readers.read import SetUps, read_set_ups
from stopgen._readers.sources import Source
from stopgen._runs.recasting import with_horizon
from stopgen._runs.run_set import RunSet
from stopgen._statistics.significance import difference_interval, friedman, holm, ranks
from stopgen._statistics.types import Interval
from stopgen._units import in_public_unit

if TYPE_CHECKING:
    from typing_extensions import Unpack

_NO_INTERVAL = Interval(math.nan, math.nan)


@overload
def compare(
    *sources: Source,
    by: str | Sequence[str],
    within: Factors = None,
    control: object = None,
    alpha: float = 0.05,
    cap: float | None = None,
    metric: Metrics = None,
    confidence: float = 0.9,
    z: float = 0.99,
    per_step: int | None = None,
    **options: "Unpack[ReadOptions]",
) -> StudyComparison: ...


@overload
def compare(
    *sources: Source,
    cap: float | None = None,
    metric: Metrics = None,
    baseline: float | None = None,
    confidence: float = 0.9,
    z: float = 0.99,
    per_step: int | None = None,
    **options: "Unpack[ReadOptions]",
) -> Comparison: ...


def compare(
    *sources: Source,
    by: Factors = None,
    within: Factors = None,
    control: object = None,
    alpha: float | None = None,
    cap: float | None = None,
    metric: Metrics = None,
    baseline: float | None = None,
    confidence: float = 0.9,
    z: float = 0.99,
    per_step: int | None = None,
    **options: "Unpack[ReadOptions]",
) -> Comparison | StudyComparison:
    """Compare the set-ups of a study by a factor, or each of several campaigns with the first.

    Args:
        sources: Anything that `read_runs` takes, or what it returns. Without `by`, each is one
            campaign. With it, a campaign's factors are its `config`, and a table's its columns.
        by: The factor whose levels are compared, or several whose combinations are.
        within: The factors whose levels are never compared, such as the problem. By default,
            any others in which campaigns differ.
        control: A level of `by` to test each other against. By default all pairs are tested.
        alpha: The level of those tests, after Holm's correction: 0.05 by default.
        cap: Count successes, and read the best fitness, up to here. By default, to the shortest
            horizon of the set-ups that are compared.
        metric: What else to compare: a dict from your metrics, "best" or "seconds" to "min" or
            "max". For a name alone, the lower value wins. Without a target it is by default
            "best": the final fitness.
        baseline: A deterministic method's single value of the one metric. Not with `by`.
        confidence, z, per_step: As for `report`.
        options: As for `read_runs`, and the same for every source. Without a `unit`, set-ups
            whose generations differ in cost are compared on equal evaluations, and those that
            record none get no verdict.

    Returns:
        A `StudyComparison`. Without `by` it is a `Comparison`, which has a few more figures.
        Runs that were raced give their `RaceResult`, as no other test holds for them.

    >>> from stopgen import Campaign
    >>> campaigns = [Campaign(horizon=50, config={"size": size}) for size in (2, 7)]
    >>> for campaign, first in zip(campaigns, (30, 10)):
    ...     for generation in range(first, first + 10):
    ...         _ = campaign.start_run().report(generation, solved=True)
    >>> (pair,) = compare(campaigns, by="size", unit="generations").pairs
    >>> pair.level, pair.verdict, pair.against
    (7, 'sooner', 2)
    """
    confidence, z = _checks.probability("confidence", confidence), _checks.probability("z", z)
    if by is None and any(option is not None for option in (within, control, alpha)):
        raise ValueError(
            "--within, --control and --alpha need the factor to compare: give --by (by=)"
        )
    metrics = named_metrics(metric)
    sources = tuple([*each] if isinstance(each, Iterator) else each for each in sources)
    source = sources[0] if len(sources) == 1 else sources
    if by is None and len(sources) == 1 and baseline is None:  # only a race has its own factors
        with suppress(InputError):
            by = plan.by if (plan := latest_plan(read_set_ups(source))) else None
    if by is None:
        if any(isinstance(source, SetUps) for source in sources):
            raise ValueError("a study is compared by one of its factors: name it with by=")
        if len(sources) < (2 if baseline is None else 1):
            raise ValueError(
                "compare needs two campaigns, or one and a baseline. For the set-ups of a store, "
                "a table or a list, name the factor to compare with --by (by=)"
            )
        design, terms = read_listed(sources, options, cap, metrics)
    elif baseline is not None:
        raise ValueError("a baseline is for campaigns of one problem: leave out that, or --by")
    else:
        design, terms = read_design(source, by, within, options, cap, metrics)
    if plan := latest_plan(design.set_ups):
        others = {"alpha": alpha, "cap": cap, "baseline": baseline, **options}
        plan.refuse_other_questions(design.set_ups[0].has_target, by, control, metrics, others)
        return stored_race(read_set_ups(source), plan)
    alpha = _checks.probability("alpha", 0.05 if alpha is None else alpha)
    if by is None:
        return Judge(design, terms, metrics, alpha, confidence, z, per_step).with_first(baseline)
    if len(design.levels) < 2:
        raise ValueError(
            f"{', '.join(design.by)} has only the level {next(iter(design.levels))!r} here, so "
            "there is nothing to compare"
        )
    label = None if control is None else label_among(design.levels, control, design.by)
    return Judge(design, terms, metrics, alpha, confidence, z, per_step).by_factor(label)


class Measured(NamedTuple):
    """A set-up with its row, and its sample of each measure."""

    entrant: Entrant
    row: SetUpRow
    samples: Sequence[Sample]


class Judge:
    """Measures every set-up of a design on the same terms, and tests their differences.

    Attributes:
        measures: The time to success, if there is a target, and then the metrics.
        blocks: Those of the design, with each set-up under the label of its level.
    """

    def __init__(
        self,
        design: Design,
        terms: EqualTerms,
        metrics: Mapping[str, Direction | None],
        alpha: float = 0.05,
        confidence: float = 0.9,
        z: float = 0.99,
        per_step: int | None = None,
    ) -> None:
        self._design, self._terms, self._alpha, self._confidence = design, terms, alpha, confidence
        self._main = main_measure(_has_target(design.set_ups), confidence, z)
        blocks = [[*block.set_ups.values()] for block in design.blocks]
        if isinstance(self._main, FinalFitness):
            metrics = metrics or {"best": None}
        self._metrics = [metric_measure(*each, blocks) for each in metrics.items()]
        successes = [self._main] if isinstance(self._main, TimeToSuccess) else []
        self.measures: list[Measure] = [*successes, *self._metrics]
        self._per_step = per_step
        counted = {runs: terms.counted(runs) for runs in design.set_ups}
        costs = {runs: evaluation_cost(each, per_step) for runs, each in counted.items()}
        self._entrants = {
            runs: Entrant(
                runs,
                RunFacts(each, criterion_for(each, confidence=confidence)),
                costs[runs] if all(costs.values()) else None,
            )
            for runs, each in counted.items()
        }
        self._drifted = {runs for runs, each in self._entrants.items() if each.facts.drift}
        self._causes = Causes(design.set_ups, terms, self._drifted)
        self.blocks = [*map(self._measured, design.blocks)]

    def by_factor(self, control: str | None) -> StudyComparison:
        """`control` is the label of the level that the others are tested against, if any."""
        result = self._result(control, confounded(self._design))
        return in_public_unit(result, self._terms.unit)

    def with_first(self, baseline: float | None) -> Comparison:
        if baseline is not None and (
            len(self._metrics) != 1 or math.isnan(baseline := _checks.number("baseline", baseline))
        ):
            raise ValueError(
                "a baseline is a number, and needs the one metric (--metric) that it is a value of"
            )
        (block,) = self.blocks
        result = self._result(control=next(iter(block)))
        first, *others = sides = [self._side(each, baseline) for each in block.values()]
        comparison = Comparison(
            **vars(result),
            cap=min(row.cap for row in result.rows),
            baseline=baseline,
            campaigns=tuple(sides),
            contrasts=tuple(_contrast(side, first, result.pairs) for side in others),
        )
        return in_public_unit(comparison, self._terms.unit)

    def _measured(self, block: Block) -> dict[str, Measured]:
        entrants = [self._entrants[runs] for runs in block.set_ups.values()]
        counted, result = [entrant.counted for entrant in entrants], {}
        # Runs that are all solved set no limit to the successes, but do to fitness if they ran on.
        limiting = (m for m in {self._main, *self.measures} if isinstance(m, MainMeasure))
        cap = min(measure.common_cap(counted, self._terms.cap) for measure in limiting)
        samples = zip(*(measure.samples(entrants, cap) for measure in self.measures), strict=True)
        for name, entrant, own in zip(block.set_ups, entrants, samples, strict=True):
            runs = entrant.counted
            row = SetUpRow(
                factors={n: runs.factors.get(n) for n in self._design.within + self._design.by},
                runs=runs.estimates.runs,
                stopped=runs.counts.stops.stopped.total(),
                cap=cap,
            )
            for sample in own:
                row = sample.added_to(row)
            if entrant.runs in self._drifted:
                row = replace(row, metrics={}, metric=None)
            result[name] = Measured(entrant, row, own)
        return result

    def _result(self, control: str | None, warnings: Iterable[str] = ()) -> StudyComparison:
        design, places = self._design, range(len(self.measures))
        set_ups = [each for block in self.blocks for each in block.values()]
        _, facts, cost = set_ups[0].entrant
        pairs = [pair for place in places for pair in self._pairs(place, control)]
        causes = dict.fromkeys(pair.withheld for pair in pairs if pair.withheld)
        return StudyComparison(
            by=design.by,
            within=design.within,
            control=None if control is None else design.levels[control],
            metrics=tuple(each.name for each in self._metrics),
            metric=next((each.name for each in self._metrics), None),
            metric_is_fitness=any(isinstance(each, FinalFitness) for each in self._metrics),
            unit=self._terms.unit,
            effort_unit=cost_and_unit(facts, cost)[1],
            confidence=self._confidence,
            alpha=self._alpha,
            rows=tuple(each.row for each in set_ups),
            pairs=tuple(pairs),
            rankings=self.rankings(),
            warnings=(
                *(f"No verdict, because {EXPLANATIONS[cause]}" for cause in causes),
                *design.warnings,
                *warnings,
                *_block_warnings(design, control),
                *self._terms.warnings,
                *dict.fromkeys(self._warnings(set_ups)),
            ),
        )

    def _pairs(self, place: int, control: str | None) -> list[Pair]:
        """The tests of one measure, with only the verdicts that Holm's correction bears out."""
        measure, levels, names, matches = self.measures[place], self._design.levels, [], []
        for block, set_ups in zip(self._design.blocks, self.blocks, strict=True):
            for first, second in _matches([*set_ups], control):
                level, against = levels[first], levels[second]
                names.append({"block": block.factors, "level": level, "against": against})
                matches.append((set_ups[first], set_ups[second]))
        tests = measure.tests([(a.samples[place], b.samples[place]) for a, b in matches])
        for test, match in zip(tests, matches, strict=True):
            if cause := self._cause(place, *match):
                test |= {"withheld": cause, "verdict": None}
                if voids_p(cause):
                    test |= {"textbook_p": math.nan, "p_value": math.nan}
                if cause == "drift":  # an effect would pool the runs before and after
                    test |= {"effect_size": None, "effect_size_range": None}
        p_values = holm(np.array([test["p_value"] for test in tests])).tolist()
        for test, p in zip(tests, p_values, strict=True):
            test |= {"adjusted_p": p, "verdict": test["verdict"] if p <= self._alpha else None}
        return [Pair(measure=measure.name, **a, **b) for a, b in zip(names, tests, strict=True)]

    def _cause(self, place: int, one: Measured, other: Measured) -> Cause | None:
        return self._causes.between(self.measures[place], one.entrant.runs, other.entrant.runs)

    def rankings(self) -> tuple[Ranking, ...]:
        """One for each measure, if two blocks or more have every level, and none has drifted."""
        blocks = [block for block in self.blocks if len(block) == len(self._design.levels)]
        places = range(len(self.measures)) if blocks[1:] and not self._drifted else ()
        return tuple(self._ranking(place, blocks) for place in places)

    def _ranking(self, place: int, blocks: Sequence[dict[str, Measured]]) -> Ranking:
        typical = [[each.samples[place].typical() for each in block.values()] for block in blocks]
        low, high = np.moveaxis(np.array(typical), 2, 0)
        statistic, p_value = friedman(low, high)
        rivals = (pair for block in blocks for pair in combinations(block.values(), 2))
        if any(voids_p(self._cause(place, *pair)) for pair in rivals):
            p_value = math.nan
        least, most = (each.mean(axis=0).tolist() for each in ranks(low, high))
        limits = dict(zip(blocks[0], map(Interval, least, most), strict=True))
        middle = (len(limits) + 1) / 2
        return Ranking(
            measure=self.measures[place].name,
            blocks=len(blocks),
            mean_ranks={level: min(max(middle, a), b) for level, (a, b) in limits.items()},
            ranges={level: each for level, each in limits.items() if each.low < each.high},
            statistic=statistic,
            p_value=p_value,
        )

    def _warnings(self, set_ups: Sequence[Measured]) -> Iterator[str]:
        entrants, own = [each.entrant for each in set_ups], []
        for place, measure in enumerate(self.measures):
            yield from measure.doubts([each.samples[place] for each in set_ups], entrants)
        for _, facts, _ in entrants:
            runs, caveats = facts.runs, caveats_of(facts, of_the_model=False)
            texts = [text for text, topic in caveats if topic in (Topic.RUNS, Topic.BIAS)]
            if isinstance(self._main, TimeToSuccess):
                texts += cost_warning(runs, evaluation_cost(runs, self._per_step))
            own.append((runs.name, texts))
        yield from once_each(own)

    def _side(self, set_up: Measured, baseline: float | None) -> Side:
        runs, counted = set_up.entrant.runs, set_up.entrant.counted
        row, values = set_up.row, set_up.samples[-1]
        test = results = None
        if baseline is not None and isinstance(values, Values) and runs not in self._drifted:
            test = values.against_baseline(baseline)
        if row.successes is None:
            if self._metrics[0].is_read_at_the_cap:
                runs = counted if row.cap >= counted.horizon else with_horizon(counted, row.cap)
            results = RunFacts(runs, criterion_for(runs, confidence=self._confidence)).results
            if set_up.entrant.runs in self._drifted:
                results = replace(results, final_fitness=None)
        return Side(
            name=runs.name,
            runs=len(runs),
            successes=runs.estimates.successes if row.successes is None else row.successes,
            success_rate=math.nan if row.success_rate is None else row.success_rate,
            success_rate_interval=row.success_rate_interval or _NO_INTERVAL,
            effort=row.effort,
            effort_interval=row.effort_interval,
            metric=row.metric,
            against_baseline=test,
            results=results,
        )


def _has_target(set_ups: Sequence[RunSet]) -> bool:
    """Refuses set-ups of which only some have one."""
    with_one = [runs.name for runs in set_ups if runs.has_target]
    if 0 < len(with_one) < len(set_ups):
        raise ValueError(
            f"{with_one[0]} has a target, and not all the others do: to go by the final fitness of "
            'all, give --goal best (goal="best")'
        )
    return bool(with_one)


def _matches(levels: Sequence[str], control: str | None) -> list[tuple[str, str]]:
    if control is None:
        return [(later, earlier) for earlier, later in combinations(levels, 2)]
    return [(level, control) for level in levels if level != control and control in levels]


def _contrast(side: Side, first: Side, pairs: Sequence[Pair]) -> Contrast:
    """The pairs of one campaign as one record, with the ratio of the efforts."""
    result = Contrast(side.name, math.nan, _NO_INTERVAL, None, None, None, None, None)
    if side.effort and side.effort_interval and first.effort and first.effort_interval:
        logs = np.log(
            [[side.effort, *side.effort_interval], [first.effort, *first.effort_interval]]
        ).tolist()
        limits = Interval(*map(math.exp, difference_interval(*logs)))
        ratio = side.effort / first.effort
        result = replace(result, effort_ratio=ratio, effort_ratio_interval=limits)
    for pair in reversed([pair for pair in pairs if pair.level == side.name]):  # the first metric's
        statistic, p_value = pair.textbook_statistic, pair.p_value
        if pair.success_difference_interval is None:
            result = replace(result, metric=RankTest(pair.effect_size, statistic or 0.0, p_value))
        else:
            lead = pair.success_difference
            result = replace(
                result,
                success_difference=math.nan if lead is None else lead,
                success_difference_interval=pair.success_difference_interval,
                log_rank_z=statistic,
                log_rank_p=None if statistic is None else p_value,
            )
    return result


def _block_warnings(design: Design, control: str | None) -> Iterator[str]:
    for block in design.blocks:
        if missing := [level for level in design.levels if level not in block.set_ups]:
            lacks = "tests or ranks" if control in missing or len(block.set_ups) < 2 else "ranks"
            yield (
                f"{block.name} has no runs with {', '.join(design.by)} = {' or '.join(missing)}, "
                f"so it gets no {lacks}."
            )
