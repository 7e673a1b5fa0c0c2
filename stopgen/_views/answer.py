"""What a study's runs say: each problem's leader, whether that is decided, a table and charts."""

import math
import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from stopgen._analysis.compare import Judge
from stopgen._analysis.comparison import StudyComparison, noun_of, table_of
from stopgen._analysis.design import Design, differing, in_words, label, level_of, read_design
from stopgen._analysis.tables import Marked, Table
from stopgen._measures.equal_terms import EqualTerms
from stopgen._measures.measure import WINS, Pair, SetUpRow
from stopgen._races.answer import stored_race
from stopgen._races.plan import all_but_the_problem, latest_plan
from stopgen._races.result import RaceResult, race_in_words, some
from stopgen._runs.run_set import RunSet
from stopgen._text import natural_order, plural
from stopgen._views.chart import Panels
from stopgen._views.race_chart import race_panels
from stopgen._views.study_charts import convergence_panels, success_panels

_MOST_PAIRS, _MOST_PANELS, _MOST_LINES = 2_000, 24, 200
_ELSEWHERE = "For a comparison of your own choice, use stopgen compare."


class Lead(NamedTuple):
    """The answer in one block. `leader` is empty if there is none.

    A race against a control does not ask whether its leader `is_decided`.
    """

    block: str
    leader: str
    is_decided: bool | None
    detail: str

    @property
    def status(self) -> str:
        return {True: "Decided", False: "Not decided", None: "Leads"}[self.is_decided]


@dataclass(frozen=True)
class Answer:
    """A study's comparison, or its race.

    Attributes:
        basis: What was compared and what is claimed, or why nothing is.
        charts: Under their headings.
        needs_all_runs: Whether its tests hold only for a study that is finished.
        version: Tells a page whether it has this answer already.
    """

    basis: str
    leads: Sequence[Lead] = ()
    table: Table | None = None
    warnings: Sequence[str] = ()
    charts: dict[str, Panels] = field(default_factory=dict)
    needs_all_runs: bool = False
    version: str = field(default_factory=secrets.token_hex)


def answer_of(set_ups: Sequence[RunSet], is_finished: bool, confidence: float = 0.9) -> Answer:
    """A race holds at any moment. Other runs are only described, until they are all there."""
    try:
        if plan := latest_plan(set_ups):
            return _of_race(stored_race(set_ups, plan))
        if not (by := all_but_the_problem(differing(set_ups))):
            why = "these campaigns differ in no entry of their config, other than the problem"
            return Answer(f"Nothing is compared, as {why}. {_ELSEWHERE}")
        in_order = sorted(set_ups, key=lambda runs: [*map(natural_order, runs.factors.values())])
        design, terms = read_design([runs.for_users() for runs in in_order], by, None, {})
        if sum(math.comb(len(block.set_ups), 2) for block in design.blocks) > _MOST_PAIRS:
            return Answer(f"This view compares at most {_MOST_PAIRS:,} pairs. {_ELSEWHERE}")
        return _of_comparison(design, terms, is_finished, confidence)
    except ValueError as error:
        return Answer(f"There is no comparison: {error}.")


def _of_race(race: RaceResult) -> Answer:
    answers, claim = race_in_words(race)
    all_ran = race.is_finished or not race.left_out
    leads = [
        Lead(
            block,
            in_words(first.factors, race.by),
            None if race.pairs else all_ran and {row.standing for row in others} == {"behind"},
            answers[block],
        )
        for block, (first, *others) in race.blocks().items()
    ]
    panels = race_panels(race)
    part = f", in the first {_MOST_PANELS} blocks" * (len(leads) > _MOST_PANELS)
    charts = {f"The race{part}": replace(panels, charts=panels.charts[:_MOST_PANELS])}
    return Answer(claim, leads, table_of(race), race.warnings, charts)


def _of_comparison(
    design: Design, terms: EqualTerms, is_finished: bool, confidence: float
) -> Answer:
    result = Judge(design, terms, {}, confidence=confidence).by_factor(None)
    if not is_finished:  # what is left of the tests is why some runs could bear none
        unfair = (replace(pair, p_value=math.nan) for pair in result.pairs if pair.withheld)
        result = replace(result, pairs=tuple(unfair), rankings=())
    table = table_of(result)
    is_best = (isinstance(row[-1], Marked) and row[-1].is_bold for row in table.rows)
    best = [row for row, is_bold in zip(result.rows, is_best, strict=False) if is_bold]
    leads = [_lead(result, block.factors, best, is_finished) for block in design.blocks]
    within = f", within each {', '.join(design.within)}" * bool(design.within)
    basis = (
        f"Compared by {', '.join(design.by)}{within}: all that differs but the problem. The "
        f"leader has the best {'median final fitness' if result.metrics else 'ERT'}."
    )
    if not is_finished:
        basis += " There are no verdicts before the last run, as repeated looks void the tests."
    charts = dict(_charts(design, terms, confidence))
    return Answer(f"{basis} {_ELSEWHERE}", leads, table, result.warnings, charts, is_finished)


def _lead(
    result: StudyComparison, block: dict[str, object], best: Sequence[SetUpRow], is_finished: bool
) -> Lead:
    name, pairs = in_words(block), [pair for pair in result.pairs if pair.block == block]
    leaders = [row for row in best if in_words(row.factors, block) == name]
    levels = [label(level_of(row.factors, result.by)) for row in leaders]
    if causes := dict.fromkeys(pair.withheld for pair in pairs if pair.withheld):
        return Lead(name, "", False, f"There is no verdict, because of {' and '.join(causes)}.")
    if len(leaders) != 1:
        tied = f"Tied: {some(levels)}." if leaders else "No set-up's figure is surely the best."
        return Lead(name, "", False, tied)
    leader = in_words(leaders[0].factors, result.by)
    if not is_finished:
        return Lead(name, leader, False, "It leads so far.")
    if unbeaten := [*_unbeaten(levels[0], pairs)]:
        rivals = [f"({rival})" if result.by[1:] else rival for rival in unbeaten]
        words = f"It is not shown to beat {plural(len(rivals), 'other')}: {some(rivals)}."
        return Lead(name, leader, False, words)
    measure = noun_of(pairs[0].measure)
    return Lead(name, leader, True, f"It beats every other in {measure}, at p ≤ {result.alpha:g}.")


def _unbeaten(leader: str, pairs: Sequence[Pair]) -> Iterator[str]:
    for pair in pairs:
        level, against = label(pair.level), label(pair.against)
        if level == leader and pair.verdict not in WINS:
            yield against
        elif against == leader and pair.verdict in (None, "differs", *WINS):
            yield level


def _charts(design: Design, terms: EqualTerms, confidence: float) -> Iterator[tuple[str, Panels]]:
    """Those that the runs allow."""
    most = min(_MOST_PANELS, max(_MOST_LINES // len(design.levels), 1))
    part = f", in the first {plural(most, 'block')}" * (len(design.blocks) > most)
    design = replace(design, blocks=design.blocks[:most])
    with suppress(ValueError):  # for want of curves
        yield f"Convergence{part}", convergence_panels(design, terms)
    with suppress(ValueError):  # or of a target
        yield f"Success{part}", success_panels(design, terms, confidence)
