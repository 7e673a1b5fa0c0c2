"""The two kinds of race: for the best set-up, and against a control.

Each says from the results so far who gets more seeds, and what can be claimed. Neither has any
other memory, so the same results give the same race.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from stopgen._races import boundary
from stopgen._races.model import GridModel, Posterior
from stopgen._races.plan import RacePlan
from stopgen._races.ranks import Lead, Results, lead_of, shares_beaten
from stopgen._statistics import special
from stopgen._statistics.significance import holm
from stopgen._statistics.types import Floats, Ints

Standing = Literal["leads", "contends", "behind"]

# A set-up rests while its seeds promise less than this, in deviations of a run, for as many runs
# as the full study would give it.
_LEAST_GAIN = 0.0018
_SHARE_OF_THE_TOP_GAIN = 0.5  # the set-ups that promise so much get their seeds together
_PRIOR_RUNS = 8  # the weight of the guess that runs vary as much within set-ups as over all

# To be shown behind, a set-up gets seeds while each adds this much to that chance, over √seeds.
_LEAST_CHANCE_A_SEED = 0.33
_LEADERS_SEEDS = 3  # for each seed of such a set-up

# A pair rests once its chance of a verdict is below this times √seeds, or at most 0.1.
_LEAST_CHANCE_OF_A_VERDICT = 0.01
_SPREAD_OF_EFFECTS = 0.7  # between a set-up and the control, in deviations of a run


class Test(NamedTuple):
    """A set-up against the control. The p-values hold however early the race ends."""

    place: int
    control: int
    is_ahead: bool
    p_value: float
    adjusted_p: float


class Claims(NamedTuple):
    """By the set-ups' places. Those that are not in the race have no standing."""

    standings: dict[int, Standing]
    tests: tuple[Test, ...] = ()


class Rule(Protocol):
    """Both methods take the results of the set-ups that are in the race, by their places."""

    def urgency(self, results: dict[int, Results]) -> dict[int, float]:
        """1 or more for those that get seeds now. Less is for workers that would be idle."""

    def claims(self, results: dict[int, Results]) -> Claims: ...


class Best:
    """Seeks the best set-up of each block.

    Args:
        blocks: Each one's set-ups: their levels, by their places.
    """

    def __init__(self, plan: RacePlan, blocks: Sequence[dict[int, tuple[Any, ...]]]) -> None:
        self._blocks = [_BestOfBlock(plan, block) for block in blocks]

    def urgency(self, results: dict[int, Results]) -> dict[int, float]:
        return {k: v for block in self._blocks for k, v in block.urgency(results).items()}

    def claims(self, results: dict[int, Results]) -> Claims:
        return Claims({k: v for block in self._blocks for k, v in block.standings(results).items()})


class _Fit(NamedTuple):
    """The model of some set-ups of a block. `noise` is the variance of a seed's score."""

    places: list[int]
    results: list[Results]
    seeds: Ints
    posterior: Posterior
    noise: float


class _BestOfBlock:
    def __init__(self, plan: RacePlan, levels: dict[int, tuple[Any, ...]]) -> None:
        self._plan, self._places = plan, [*levels]
        self._model = GridModel([*levels.values()])
        alpha = plan.alpha / plan.blocks
        self._least = boundary.least_seeds(alpha)
        self._height = boundary.behind_boundary(plan.rivals, plan.most, self._least).height(alpha)

    def urgency(self, results: dict[int, Results]) -> dict[int, float]:
        """First for the choice. Once that rests, to show who is behind, where that comes cheap."""
        if sum(place in results for place in self._places) < 2:
            return {}
        fit, most = self._fitted(results), self._plan.most
        gains = fit.posterior.gains(fit.noise, most - fit.seeds) * most / _relative_costs(fit)
        urgency = gains / max(_LEAST_GAIN, _SHARE_OF_THE_TOP_GAIN * gains.max())
        if urgency.max() < 1:
            urgency = np.maximum(urgency, self._to_show_behind(fit))
        return dict(zip(fit.places, urgency.tolist(), strict=True))

    def standings(self, results: dict[int, Results]) -> dict[int, Standing]:
        if not any(place in results for place in self._places):
            return {}
        fit = self._fitted(results)
        standings: dict[int, Standing] = {
            place: "behind" if is_behind else "contends"
            for place, is_behind in zip(fit.places, self._against_leader(fit)[1], strict=True)
        }
        return standings | {fit.places[fit.posterior.leader]: "leads"}

    def _fitted(self, results: dict[int, Results]) -> _Fit:
        present = np.flatnonzero([place in results for place in self._places])
        places = [self._places[each] for each in present]
        block = [results[place] for place in places]
        seeds = np.array([each.seeds for each in block])
        shares = shares_beaten(block)
        scores = (shares - 0.5).mean(axis=0) / (shares.std() or 1)
        means = np.add.reduceat(scores, seeds.cumsum() - seeds) / seeds
        within = float(((scores - means.repeat(seeds)) ** 2).sum())
        freedom = len(scores) - len(block) if scores.any() else 0
        noise = (within + _PRIOR_RUNS / len(shares)) / (freedom + _PRIOR_RUNS)
        posterior = self._model.posterior(present, means, noise / seeds)
        return _Fit(places, block, seeds, posterior, noise)

    def _against_leader(self, fit: _Fit) -> tuple[list[Lead], list[bool]]:
        """The leader's lead over each set-up, and whether that shows it to be behind."""
        leader = fit.results[fit.posterior.leader]
        seeds = np.minimum(fit.seeds, leader.seeds)
        pairs = zip(fit.results, seeds.tolist(), strict=True)
        leads = [_lead(leader, leader.seeds, *pair, self._plan.margin) for pair in pairs]
        z = np.array([lead.robust_z for lead in leads])
        return leads, (z > self._needed(seeds, np.array(leader.seeds))).tolist()

    def _needed(self, own: Ints, leaders: Ints) -> Floats:
        """The z that shows a set-up to be behind, with so many seeds."""
        shape = boundary.behind_shape(own, leaders, self._plan.most)
        return np.where(own >= self._least, self._height * shape, np.inf)

    def _to_show_behind(self, fit: _Fit) -> Floats:
        """By the best chance for each seed, over the looks to come (a column each)."""
        plan, posterior, leader = self._plan, fit.posterior, fit.posterior.leader
        leads, is_behind = self._against_leader(fit)
        seeds, looks = fit.seeds[:, None], boundary.looks(plan.most)
        leaders = (_LEADERS_SEEDS * looks).clip(fit.seeds[leader], plan.most)
        more = (looks - seeds).clip(1)

        seen = np.array([[lead.in_deviations] for lead in leads])
        expected = (seen * seeds + posterior.gaps[:, None] * more) / looks
        doubt = more / looks * np.sqrt(fit.noise / more + posterior.gap_variances()[:, None])
        error = np.sqrt((1 / looks + 1 / leaders) / len(fit.results[0].low))
        needed = (self._needed(looks, leaders) * error - plan.margin * math.sqrt(12)).clip(0)
        price = more + 0.1 * (leaders - fit.seeds[leader])  # the leader's seeds serve several
        chances = np.where(looks > seeds, special.ndtr((expected - needed) / doubt) / price, 0)

        urgency = chances.max(axis=1) * math.sqrt(plan.most) / _LEAST_CHANCE_A_SEED
        urgency[leader] = urgency[is_behind] = 0
        next_look = looks[np.minimum(looks.searchsorted(fit.seeds, "right"), len(looks) - 1)]
        waits = np.minimum(_LEADERS_SEEDS * next_look, plan.most) > fit.seeds[leader]
        urgency[leader] = urgency[waits].max(initial=0)  # it goes first, and they wait for it
        waits[leader] = False
        return np.asarray(np.where(waits, np.minimum(urgency, 0.9), urgency))


def _relative_costs(fit: _Fit) -> Floats:
    """Of each set-up's runs, as if it had had one more of the usual cost."""
    spent = np.array([np.nansum(each.cost) for each in fit.results])
    costs = (spent + ((spent / fit.seeds).mean() or 1)) / (fit.seeds + 1)
    return np.asarray(costs / costs.mean())


class AgainstControl:
    """Tests each set-up against its block's control, with Holm's correction over all blocks.

    Args:
        controls: For each place, that of its control.
    """

    def __init__(self, plan: RacePlan, controls: dict[int, int]) -> None:
        self._plan, self._controls = plan, controls
        self._least = boundary.least_seeds(plan.alpha)
        self._boundary = boundary.control_boundary(plan.most, self._least)
        self._tests = plan.blocks * (plan.rivals - 1)
        self._z_by_look: dict[tuple[int, int], float] = {}

    def urgency(self, results: dict[int, Results]) -> dict[int, float]:
        """A pair goes on until it has a verdict, or has little chance of one."""
        plan, urgency = self._plan, dict[int, float]()
        open_tests = [test for test in self._tested(results) if test.adjusted_p > plan.alpha]
        height = self._boundary.height(plan.alpha / max(len(open_tests), 1))
        least = min(_LEAST_CHANCE_OF_A_VERDICT * math.sqrt(plan.most), 0.1)
        for place, control, *_ in open_tests:
            seeds = min(results[place].seeds, results[control].seeds)
            if seeds == plan.most:
                continue
            z, runs = self._z(results, place, seeds), len(results[place].low)
            chance = _chance_to_cross(z, height, seeds * runs, plan.most * runs)
            for each in place, control:
                if results[each].seeds == seeds:
                    urgency[each] = max(urgency.get(each, 0), chance / least)
        return urgency

    def claims(self, results: dict[int, Results]) -> Claims:
        """The loser of a verdict is behind. Of the rest, the furthest ahead leads."""
        tests = self._tested(results)
        losers = {t.control if t.is_ahead else t.place for t in tests if self._is_decided(t)}
        standings: dict[int, Standing] = {
            place: "behind" if place in losers else "contends"
            for place in results
            if self._controls[place] in results
        }
        for control in set(self._controls.values()) & results.keys():
            left = [p for p in results if self._controls[p] == control and p not in losers]
            ahead = [lead_of(results[p].high, results[control].high).excess for p in left]
            standings[left[int(np.argmax(ahead))]] = "leads"
        return Claims(standings, tests)

    def _is_decided(self, test: Test) -> bool:
        return test.adjusted_p <= self._plan.alpha

    def _tested(self, results: dict[int, Results]) -> tuple[Test, ...]:
        """Each p is that of the pair's most telling look."""
        pairs = [(p, c) for p, c in self._controls.items() if p != c and {p, c} <= results.keys()]
        most, heights = self._plan.most, []
        for place, control in pairs:
            seeds, looks = min(results[place].seeds, results[control].seeds), boundary.looks(most)
            looks = looks[(looks >= self._least) & (looks <= seeds)]
            z = np.array([self._z(results, place, look) for look in looks.tolist()])
            heights.append(max(z / boundary.control_shape(looks, most), key=abs, default=0.0))
        p_values = [self._boundary.chance(abs(height)) for height in heights]
        adjusted = holm(np.array(p_values + [1.0] * (self._tests - len(pairs)))).tolist()
        return tuple(
            Test(*pair, bool(height > 0), p, holms)
            for pair, height, p, holms in zip(pairs, heights, p_values, adjusted, strict=False)
        )

    def _z(self, results: dict[int, Results], place: int, seeds: int) -> float:
        """Above 0 if the set-up is ahead of its control after so many seeds each."""
        if (place, seeds) not in self._z_by_look:
            own, control = results[place], results[self._controls[place]]
            ahead, behind = _lead(own, seeds, control, seeds), _lead(control, seeds, own, seeds)
            self._z_by_look[place, seeds] = ahead.z - behind.z
        return self._z_by_look[place, seeds]


def _chance_to_cross(z: float, height: float, runs: int, most: int) -> float:
    """The predictive chance that |z| is above the height once each of a pair has `most` runs."""
    so_far, in_all = runs / 2, most / 2  # the information on their difference
    to_come, precision = in_all - so_far, so_far + 1 / _SPREAD_OF_EFFECTS**2
    expected = abs(z) * math.sqrt(so_far) * (1 + to_come / precision)
    doubt, needed = math.sqrt(to_come + to_come**2 / precision), height * math.sqrt(in_all)
    return float(
        special.ndtr((expected - needed) / doubt) + special.ndtr((-expected - needed) / doubt)
    )


@lru_cache(maxsize=4096)
def _lead(ahead: Results, seeds: int, behind: Results, others: int, margin: float = 0) -> Lead:
    """On their first seeds, with every result in doubt counted against the lead."""
    return lead_of(ahead.high[:, :seeds], behind.low[:, :others], margin)
