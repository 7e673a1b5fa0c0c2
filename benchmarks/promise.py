"""What each method saves and loses, by replaying recorded runs and shapes made to fool it.

Every run in a pool went to its success or the horizon, so the true loss of any cap is known.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats

import stopgen

DATA = Path(__file__).parent.parent / "examples" / "data"


class Pool:
    def __init__(self, name, times, horizon):
        self.name, self.horizon = name, horizon
        self.times = np.minimum(times, horizon + 1).astype(int)
        self.solved = np.cumsum(np.bincount(self.times, minlength=horizon + 2))[:-1] / len(times)
        self.cost = np.cumsum(np.append(1, 1 - self.solved[:-1]))
        self.loss = 1 - self.solved / self.solved[-1]


def pools(epsilon):
    for file in sorted(DATA.glob("*.csv")):
        solved, generation = np.loadtxt(file, delimiter=",", skiprows=1, usecols=(1, 2)).T
        horizon = {"deap-onemax": 200}.get(file.stem, int(generation.max()))
        yield Pool(file.stem, np.where(solved, generation, np.inf), horizon)
    levels, failures = (np.arange(4000) + 0.5) / 4000, np.full(4000, np.inf)
    yield Pool("made up: uniform", np.append(400 * levels, failures), 400)
    yield Pool("made up: exponential", np.append(stats.expon.ppf(levels, scale=50), failures), 400)
    lump = np.where(levels < 1.5 * epsilon, 199, 9 + np.arange(4000) % 3)
    yield Pool("made up: late lump", np.append(lump, failures), 200)


def played(times, horizon, **options):
    """A campaign of runs that would first succeed at these generations."""
    campaign = stopgen.Campaign(horizon=horizon, **options)
    for time in times.tolist():
        run = campaign.start_run()
        run.report(min(time, run.cap), solved=time <= run.cap)
    return campaign


def campaign_caps(pool, runs, options, seed):
    times = np.random.default_rng(seed).choice(pool.times, runs)
    return [run.cap for run in played(times, pool.horizon, seed=seed, **options).records()]


def standalone_cap(pool, runs, options, seed):
    times, estimator = np.random.default_rng(seed).choice(pool.times, runs), stopgen.Estimator()
    estimator.update_many(np.minimum(times, pool.horizon), times <= pool.horizon)
    return [stopgen.StoppingCriterion(horizon=pool.horizon, **options).decide(estimator).cap]


def keep_row(pool, caps, epsilon, error):
    loss = pool.loss if error == "relative" else 1 - pool.solved
    if loss[-1] > epsilon:
        return f"out of reach, and {np.mean(caps < pool.horizon):.0%} are capped"
    losses, saved = loss[caps].mean(axis=1), 1 - pool.cost[caps].mean() / pool.cost[-1]
    best = 1 - pool.cost[np.argmax(loss <= epsilon)] / pool.cost[-1]
    return f"{losses.mean():.1%} | {np.mean(losses <= epsilon):.0%} | {saved:.0%} | {best:.0%}"


def restart_row(pool, caps):
    best = (pool.solved / pool.cost).max()
    ours = best * pool.cost[caps].sum() / pool.solved[caps].sum()
    return f"{ours:.2f} | {best * pool.cost[-1] / pool.solved[-1]:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--campaigns", type=int, default=200)
    parser.add_argument("--epsilon", type=float, default=0.05)
    parser.add_argument("--method", default="guarded")
    parser.add_argument("--error", default="relative")
    parser.add_argument("--goal", default="keep")
    parser.add_argument("--standalone", action="store_true", help="score a pilot's standalone cap")
    args = parser.parse_args()
    options = {name: getattr(args, name) for name in ("epsilon", "method", "error", "goal")}
    keep = args.goal == "keep"
    print(
        "| Pool | Lost | Held | Saved | Best fixed cap saves |"
        if keep
        else "| Pool | stopgen | Horizon |"
    )
    with ProcessPoolExecutor() as workers:
        for pool in pools(args.epsilon):
            task = partial(
                standalone_cap if args.standalone else campaign_caps, pool, args.runs, options
            )
            caps = np.array(list(workers.map(task, range(args.campaigns), chunksize=10)))
            row = (
                keep_row(pool, caps, args.epsilon, args.error) if keep else restart_row(pool, caps)
            )
            print(f"| {pool.name} | {row} |", flush=True)


if __name__ == "__main__":
    main()
