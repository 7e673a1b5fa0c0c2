"""A race, as a function of its runs: who has had how many seeds, and who gets more.

It goes in rounds, and looks only at the seeds that it has asked for. So it takes the same course
with any workers, when it is started again, and when it is replayed on finished runs.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stopgen._analysis.design import in_words, label
from stopgen._analysis.withholding import EXPLANATIONS, Causes
from stopgen._curves.curve import Direction
from stopgen._errors import NotEnoughDataError
from stopgen._measures import main_measure
from stopgen._measures.equal_terms import EqualTerms, terms_for
from stopgen._measures.final_fitness import common_direction
from stopgen._measures.metric import Metric
from stopgen._races.boundary import looks
from stopgen._races.plan import RacePlan
from stopgen._races.ranks import FIRST_SEEDS, Results
from stopgen._races.rules import AgainstControl, Best, Claims, Rule
from stopgen._races.yardstick import CUT_SHORT, FINAL_FITNESS, TIME_TO_SUCCESS, Yardstick, of_seeds
from stopgen._runs.recasting import EQUAL_COSTS
from stopgen._runs.run_set import RunSet
from stopgen._text import plural

_OPENING = 2  # seeds for every set-up, which also show what a generation costs in each

_SIZE_OF_A_POPULATION = re.compile(r"(n_?)?pop(ulation)?(_?size)?|mu|lambda_?", re.IGNORECASE)


@dataclass(eq=False)
class Rival:
    """One combination of the levels that are raced, in one block.

    Attributes:
        factors: Its levels of `within` and `by`.
        campaigns: Their places among the race's runs: one for each problem that it is `across`.
        results: Of the seeds that count so far.
    """

    factors: dict[str, Any]
    block: str
    level: tuple[Any, ...]
    campaigns: list[int] = field(default_factory=list)
    results: Results | None = None

    @property
    def seeds(self) -> int:
        return self.results.seeds if self.results else 0


class Race:
    """Whoever drives it puts the `wanted` seeds in `runs` or `failed`, and calls `count`.

    Attributes:
        runs, failed: For each campaign, its runs, and the seeds whose function raised.
        rivals: In an order that their levels alone decide.
        wanted: How many seeds each rival is to have had, at the end of this round.
        urgency: How much each rival's further seeds are worth, by its place.
        terms: The unit, once the opening runs have shown which is fair.
    """

    def __init__(self, plan: RacePlan, runs: Sequence[RunSet]) -> None:
        self.plan, self.runs, self.rivals = plan, [*runs], rivals_in(plan, runs)
        self.failed: list[set[int]] = [set() for _ in runs]
        self.measure = plan.metric or (TIME_TO_SUCCESS if runs[0].has_target else FINAL_FITNESS)
        self.blocks: dict[str, list[int]] = defaultdict(list)
        for place, rival in enumerate(self.rivals):
            self.blocks[rival.block].append(place)
        self._refuse_unlike_rivals()
        self.wanted = [min(_OPENING, plan.most)] * len(self.rivals)
        self.urgency = dict.fromkeys(range(len(self.rivals)), 1.0)
        self.terms = EqualTerms(runs[0].unit, None)
        self.yardsticks: dict[int, Yardstick] = {}
        self._rule = self._new_rule()

    @property
    def is_decided(self) -> bool:
        return self.wanted == [rival.seeds for rival in self.rivals]

    def count(self, seeds: Sequence[int]) -> None:
        """Let so many seeds of each rival count, and work out the next round."""
        if not self.yardsticks:
            if not (opening := self._opening_runs(seeds)):
                if max(seeds) >= min(FIRST_SEEDS, self.plan.most) or [*seeds] != self.wanted:
                    raise NotEnoughDataError("no set-up of the race has a result for a whole seed")
                self.wanted = [*map(self.next_look, seeds)]
                return
            self._choose_terms(opening)
        for rival, count in zip(self.rivals, seeds, strict=True):
            if count != rival.seeds:
                rival.results = self.results_of(rival, count)
        results = self._in_the_race()
        self.urgency = self._rule.urgency(results)
        self.urgency |= {place: 1.0 for place, each in results.items() if each.is_failing}
        self.wanted = [
            self.next_look(rival.seeds) if self.urgency.get(place, 0) >= 1 else rival.seeds
            for place, rival in enumerate(self.rivals)
        ]

    def refuse_runs_cut_short(self) -> None:
        seeds = {*map(str, self.plan.listed)}
        for runs in self.runs:
            ids = runs.columns.numbers("id")[runs.columns.ended_as(*CUT_SHORT)]
            if cut := seeds & {*map(label, ids.tolist())}:
                raise ValueError(
                    f"{runs.name} has {plural(len(cut), 'run')} that a cap or a stop cut short, "
                    "and nobody knows their ranks: race in a new store, or with other seeds"
                )

    def claims(self) -> Claims:
        """A rival with few results gets no standing, even if the race ended before it was tried."""
        return self._rule.claims({p: r for p, r in self._in_the_race().items() if not r.is_failing})

    def results_of(self, rival: Rival, seeds: int) -> Results:
        listed = self.plan.listed[:seeds]
        rows = [
            self.yardsticks[c].read(self.runs[c], listed, self.failed[c]) for c in rival.campaigns
        ]
        return Results(*np.stack(rows, axis=1))

    def next_look(self, seeds: int) -> int:
        return next((int(look) for look in looks(self.plan.most) if look > seeds), seeds)

    def last_look(self, seeds: int) -> int:
        return next((int(look) for look in looks(self.plan.most)[::-1] if look <= seeds), 0)

    def _in_the_race(self) -> dict[int, Results]:
        found = enumerate(rival.results for rival in self.rivals)
        return {place: results for place, results in found if results and not results.is_hopeless}

    def _new_rule(self) -> Rule:
        rivals, blocks = self.rivals, self.blocks.values()
        if self.plan.control is None:
            return Best(self.plan, [{p: rivals[p].level for p in block} for block in blocks])
        controls = {r.block: p for p, r in enumerate(rivals) if label(r.level) == self.plan.control}
        if lacking := self.blocks.keys() - controls.keys():
            raise ValueError(f"the control is missing from {min(lacking) or 'these set-ups'}")
        return AgainstControl(self.plan, {p: controls[r.block] for p, r in enumerate(rivals)})

    def _problems(self) -> Iterator[tuple[int, ...]]:
        """The campaigns whose runs are ranked together."""
        for block in self.blocks.values():
            yield from zip(*(self.rivals[place].campaigns for place in block), strict=True)

    def _refuse_unlike_rivals(self) -> None:
        if self.measure in (TIME_TO_SUCCESS, FINAL_FITNESS) and (
            len({runs.has_target for runs in self.runs}) > 1
        ):
            raise ValueError("some of these set-ups have a target, and others have none")
        measure = main_measure(self.measure != FINAL_FITNESS)
        causes = Causes(self.runs, EqualTerms(self.runs[0].unit, None), drifted=set())
        for first, *others in ([self.runs[c] for c in each] for each in self._problems()):
            for other in others:
                if cause := causes.between(measure, first, other):
                    raise ValueError(f"these cannot be raced, because {EXPLANATIONS[cause]}")

    def _opening_runs(self, seeds: Sequence[int]) -> dict[int, RunSet]:
        """By campaign, those of the first two seeds, or of more if none of these gave a result."""
        for first in range(_OPENING, FIRST_SEEDS + 1):
            found = {
                c: of_seeds(self.runs[c], self.plan.listed[: min(count, first)], self.failed[c])[0]
                for rival, count in zip(self.rivals, seeds, strict=True)
                for c in rival.campaigns
            }
            if opening := {campaign: runs for campaign, runs in found.items() if len(runs)}:
                return opening
        return {}

    def _choose_terms(self, opening: dict[int, RunSet]) -> None:
        """From the opening runs alone, so that later ones change nothing that has been decided."""
        plan, is_metric = self.plan, self.measure not in (TIME_TO_SUCCESS, FINAL_FITNESS)
        self._refuse_unlike_rivals()  # adapters declare their targets as they run
        if is_metric:
            Metric(self.measure, None, [*opening.values()])  # which refuses one that no run has
        problems = {each: [opening[c] for c in each if c in opening] for each in self._problems()}
        terms = terms_for([*filter(None, problems.values())], plan.unit, plan.cap)
        if terms.lacks_costs and any(map(_SIZE_OF_A_POPULATION.fullmatch, plan.by)):
            raise ValueError(f"these cannot be raced, because {EXPLANATIONS['unknown costs']}")
        sticks: dict[int, Yardstick] = {}
        for campaigns, found in problems.items():
            horizons = [terms.counted(runs).horizon for runs in found] or [terms.cap or 1]
            least, most = (terms.unit.span(end(horizons)) for end in (min, max))
            if is_metric and plan.unit is None and max(horizons) > EQUAL_COSTS * min(horizons):
                raise ValueError(
                    f"a metric is measured where a run ends, which is after {least} in one set-up "
                    f"and {most} in another: give all one horizon in {terms.unit.public}, or to "
                    'race them as they are, give unit="generations" (--unit generations)'
                )
            if (cap := terms.cap or min(horizons)) > min(horizons):
                raise ValueError(f"the cap can be at most {least}, where some runs end")
            stick = Yardstick(self.measure, self._direction(found), terms.unit, cap)
            sticks |= dict.fromkeys(campaigns, stick)
        self.terms, self.yardsticks = terms, sticks

    def _direction(self, set_ups: Sequence[RunSet]) -> Direction:
        if self.plan.direction or self.measure != FINAL_FITNESS or not set_ups:
            return self.plan.direction or "min"
        if (direction := common_direction(set_ups)) is None:
            raise ValueError('is a lower or a higher fitness better? Give direction "min" or "max"')
        return direction


def rivals_in(plan: RacePlan, runs: Sequence[RunSet]) -> list[Rival]:
    """Refuses campaigns that the plan's factors do not arrange in a grid."""
    found: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for place, each in enumerate(runs):
        block, level, problem = (
            in_words(each.factors, names) for names in (plan.within, plan.by, plan.across)
        )
        if (first := found[block, level].setdefault(problem, place)) != place:
            raise ValueError(
                f"{runs[first].name!r} and {each.name!r} both have {level}: name the factor in "
                "which they differ in --by, --within or --across (by=, within=, across=)"
            )
    rivals, problems = [], dict[str, list[str]]()
    for (block, level), campaigns in sorted(found.items()):
        if problems.setdefault(block, sorted(campaigns)) != sorted(campaigns):
            raise ValueError(f"{level} has not run on the same {', '.join(plan.across)} as others")
        own = runs[min(campaigns.values())].factors
        factors = {name: own.get(name) for name in (*plan.within, *plan.by)}
        places = [campaigns[problem] for problem in problems[block]]
        rivals.append(Rival(factors, block, tuple(factors[name] for name in plan.by), places))
    return rivals
