"""Fits the weights of the restart score to pools of recorded curves, and tries them on others.

The folder is laid out like examples/data/curves. Each pool is made hard: 3% of its full-length runs
find the target, or without one a result among the best 3%. The measure is the speed-up to the first
find, over full-length runs. Each pool is also played with a horizon ten times too long.

Pools whose names begin with the same word are left out together. To be quick, the searches are
simulated in arrays, and learn only when their runs have grown by a third. A test holds the
simulation to stopgen's own stops.
"""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

import cma
import numpy as np

from stopgen._criteria import search_rule as rule
from stopgen._curves.recorder import marks

RARE, NEVER = 0.03, 10**9
STRETCHES = {1: 0.75, 10: 0.25}  # of the horizon, and what each counts for in the fit
START = rule.Prospects(-1, -1, 0.5, 0.5, -2, -2, 0.5, 1)  # the first stays, and sets the scale
STEPS = [0.4, 0.3, 0.2, 0.8, 0.8, 0.3, 0.8]


class Pool(NamedTuple):
    """A row for each run, with lower being better, and the generation of each run's find."""

    errors: np.ndarray
    medians: np.ndarray
    found_at: np.ndarray


def read_pools(folder):
    """Those with enough runs that find nothing."""
    for name, about in json.loads((folder / "pools.json").read_text()).items():
        rows = np.loadtxt(folder / about.get("file", f"{name}.csv.gz"), delimiter=",", skiprows=1)
        run, generation = np.unique(rows[:, 0], return_inverse=True)[1], rows[:, 1].astype(int)
        sign = 1 if about["direction"] == "min" else -1
        curves = np.full((2, run.max() + 1, about["horizon"] + 1), np.nan)
        curves[: rows.shape[1] - 2, run, generation] = sign * rows[:, 2:].T
        errors = np.fmin.accumulate(curves[0], axis=1)
        top = np.quantile(errors[:, -1], RARE, method="lower")
        finds = errors <= (sign * about["target"] if "target" in about else top)
        if (~finds[:, -1]).sum() >= 30:
            yield name, Pool(errors, curves[1], np.where(finds[:, -1], finds.argmax(axis=1), NEVER))


def at_marks(pool, stretch):
    """Each run's state at each mark. Past the end of its recording, a run stands still."""
    last = pool.errors.shape[1] - 1
    positions = np.array(marks(last * stretch))
    seen = np.minimum(positions, last)
    errors = pool.errors[:, seen]
    improved_at, at_a_mark = (
        np.maximum.accumulate((np.diff(values, prepend=np.inf) < 0) * when, axis=1)
        for values, when in [(pool.errors, np.arange(last + 1)), (errors, positions)]
    )
    earlier = positions.searchsorted(rule.RECENT * positions, "right") - 1
    return {
        "position": np.tile(positions, (len(errors), 1)).astype(np.float32),
        "error": errors,
        "stall": (positions - improved_at[:, seen]).astype(np.float32),
        "gain": (errors[:, earlier] - errors).astype(np.float32),
        "spread": (pool.medians[:, seen] - errors).astype(np.float32),
        "recovered_from": np.maximum.accumulate(np.diff(at_a_mark, prepend=0), axis=1),
        "found_at": pool.found_at,
    }


class Searches:
    """Many searches at once. Arrays go by search, run and mark."""

    def __init__(self, states, positions, weights):
        self.states, self.weights = states, rule.Prospects(*np.float32(weights))
        self.position = positions[:, None]
        self.errors = np.empty((len(positions), 0, positions.shape[1]))
        self.lengths = self.recovered_from = np.empty((len(positions), 0))

    def last_marks(self, runs, numbers):
        """The mark at which each of these runs would end, as the run of that number."""
        position, horizon = self.position, self.position[..., -1:]
        stall = self.states["stall"][runs]
        longest = np.float32(self.recovered_from.max(axis=1, initial=0) + 1)[:, None, None]
        least = np.maximum(longest, rule.LEAST_PATIENCE * horizon).clip(rule.FEWEST_REPORTS)
        stops = stall >= np.maximum(position - stall, least)
        if self.lengths.size:
            leads, score, ripe_age = self._judged(runs, stall, longest)
            times = (numbers & -numbers) // rule.LONG_RUN_PERIOD
            usual = np.maximum(np.median(self.lengths, axis=1), ripe_age)
            earliest = usual[:, None] * np.where(times > 1, times, 0)
            stops = np.where(leads, stops, score < 0) & (position >= earliest[..., None])
        stops[..., 0], stops[..., -1] = False, True
        return stops.argmax(axis=2)

    def learn(self, runs, last_marks):
        state, at_the_end = self.states, (runs, last_marks)
        errors = np.maximum(state["error"][runs], state["error"][at_the_end][..., None])
        self.errors = np.hstack([self.errors, errors])
        self.lengths = np.hstack([self.lengths, state["position"][at_the_end] + 1])
        self.recovered_from = np.hstack([self.recovered_from, state["recovered_from"][at_the_end]])

    def _judged(self, runs, stall, longest):
        searches, count = np.arange(len(runs))[:, None], self.lengths.shape[1]
        order = self.errors[..., -1].argsort(axis=1, kind="stable")
        best, middle, yardstick = (
            self.errors[searches, order[:, [rank]], -1:]
            for rank in (0, count // 2, min(count // 2, rule.YARDSTICK_RANK - 1))
        )
        leaders, yardstick = self.errors[searches, order[:, : rule.BEST_RUNS]], yardstick - best
        is_ripe = leaders <= leaders[..., -1:] + rule.NEAR * yardstick
        ripe_age = self.position[searches, 0, is_ripe.argmax(axis=2)].mean(axis=1) + 1
        behind, age = self.states["error"][runs] - best, self.position + 1
        margin = np.float32(rule.MARGIN * yardstick + 1e-30)
        gap = np.maximum(np.float32(behind), 0) + margin

        def lag(rows):
            usual = np.float32(np.sort(rows, axis=1)[:, [rows.shape[1] // 2]] - best) + margin
            return (gap - usual) / (gap + usual)

        def log_share(name, least, most):
            with np.errstate(over="ignore"):
                share = np.clip(self.states[name][runs] / gap, least, most)
            return np.log(np.where(np.isnan(share), (least * most) ** 0.5, share))

        prospects = rule.Prospects(
            stall=np.log((stall + age / 10) / longest),
            age=np.log(age / ripe_age[:, None, None]),
            gain=log_share("gain", *rule.GAINS),
            spread=log_share("spread", *rule.SPREADS),
            lag=lag(self.errors[:, -rule.LATEST_RUNS :]),
            lag_to_best=lag(leaders),
            runs=np.log(min(count / rule.LATEST_RUNS, 1), dtype=np.float32),
            constant=1,
        )
        leads = (behind < 0) | ((behind == 0) & (middle == best))
        return leads, sum(map(np.multiply, prospects, self.weights)), ripe_age


class Trial:
    """Some pools, each under every stretch of its horizon."""

    def __init__(self, pools):
        cases = [at_marks(pool, stretch) for stretch in STRETCHES for pool in pools]
        self.states = {key: np.concatenate([case[key] for case in cases]) for key in cases[0]}
        self.found_at = self.states["found_at"]
        sizes = np.cumsum([len(case["error"]) for case in cases])
        self.rows = np.split(np.arange(sizes[-1]), sizes[:-1])
        self.in_full = [
            (1 - RARE) / RARE * errors.shape[1] + found_at[found_at < NEVER].mean() + 1
            for errors, _, found_at in pools
        ]

    def speed_ups(self, weights, seed, searches, runs):
        """For each stretch and pool.

        Each run is played twice, as one that would find the result and as one that would not. The
        search goes on with the latter, and is weighted by its chance of having found nothing yet.
        """
        rng, finds = np.random.default_rng(seed), self.found_at < NEVER
        finders, others = (
            np.vstack([rng.choice(rows[kind[rows]], (searches, runs)) for rows in self.rows])
            for kind in (finds, ~finds)
        )
        position = self.states["position"]
        search, done = Searches(self.states, position[others[:, 0]], weights), 0
        ends = np.empty((2, *others.shape))
        while done < runs:
            block = np.arange(done, done := min(done + max(done // 3, 1), runs))
            both = np.hstack([finders[:, block], others[:, block]])
            last_marks = search.last_marks(both, np.tile(block + 1, 2))
            ends[:, :, block] = np.hsplit(position[both, last_marks], 2)
            search.learn(others[:, block], last_marks[:, len(block) :])
        found_at = self.found_at[finders]
        chance = RARE * (found_at <= ends[0])
        cost = RARE * np.minimum(found_at, ends[0]) + (1 - RARE) * ends[1] + 1
        is_needed = np.cumprod(1 - chance, axis=1) / (1 - chance)
        found, spent = (
            (is_needed * each).reshape(len(STRETCHES), len(self.in_full), -1).sum(axis=2)
            for each in (chance, cost)
        )
        return self.in_full * np.maximum(found, 1e-3) / spent


def fitted(pools, generations):
    """The weights with the best geometric mean. A slow-down counts fourfold."""
    trial, means = Trial(pools), []

    def loss(weights, seed):
        gains = np.log(trial.speed_ups([START.stall, *weights], seed, searches=4, runs=128))
        return -(gains + 3 * np.minimum(gains + 0.05, 0)).mean(axis=1) @ [*STRETCHES.values()]

    options = {"CMA_stds": STEPS, "popsize": 12, "seed": 1, "verbose": -9}
    strategy = cma.CMAEvolutionStrategy(START[1:], 1, options)
    for generation in range(generations):
        candidates = strategy.ask()
        strategy.tell(candidates, [loss(each, generation) for each in candidates])
        means.append(strategy.result.xfavorite)
    settled = np.mean(means[-generations // 3 :], axis=0)  # as the measure is noisy
    return rule.Prospects(START.stall, *settled.round(2).tolist())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pools", type=Path, help="a folder with a pools.json")
    parser.add_argument("--generations", type=int, default=36, help="of CMA-ES, for each fit")
    args = parser.parse_args()
    pools, speed_ups = dict(read_pools(args.pools)), {}
    print(weights := fitted([*pools.values()], args.generations), flush=True)
    for word in dict.fromkeys(name.split("-")[0] for name in pools):
        left_out = [name for name in pools if name.split("-")[0] == word]
        kept = [pool for name, pool in pools.items() if name not in left_out]
        without = fitted(kept, args.generations) if kept else START
        for name in left_out:
            trial = Trial([pools[name]])
            figures = [trial.speed_ups(each, 10**6, 100, 300) for each in (weights, without)]
            speed_ups[name] = np.ravel(figures)
    speed_ups["geometric mean"] = np.exp(np.log([*speed_ups.values()]).mean(axis=0))
    print("| Pool | Fitted | Tenfold horizon | Left out | Tenfold horizon |\n" + "| --- " * 5 + "|")
    for name, row in speed_ups.items():
        print(f"| {name} | {' | '.join(f'{each:.2f}' for each in row)} |")


if __name__ == "__main__":
    main()
