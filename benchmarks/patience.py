"""Whether the patience that `stopgen plan` gives meets ε, on pilots drawn from pools of curves."""

import argparse
from pathlib import Path

import numpy as np

import stopgen
from stop_figures import DATA, recorded_pools, simulated_pool


def true_effects(pool):
    """For each patience, the shares of the pool's successes lost and of its generations saved."""
    patiences = np.arange(pool.horizon + 2)
    ends = np.repeat(pool.ends[:, None], len(patiences), axis=1)
    for row, curve in enumerate(pool.curves):
        still = 0
        for g in range(1, len(curve)):
            still = still + 1 if curve[g][0] == curve[g - 1][0] else 0
            ends[row, still] = min(ends[row, still], g)
    lost = (ends < pool.ends[:, None])[pool.solved].mean(axis=0)
    return lost, 1 - (ends + 1).sum(axis=0) / (pool.ends + 1).sum()


def plan_from_pilot(pool, runs, seed):
    campaign = stopgen.Campaign(
        horizon=pool.horizon, direction=pool.direction, frozen_cap=pool.horizon
    )
    for index in np.random.default_rng(seed).integers(len(pool.curves), size=runs):
        pool.play(campaign, index)
    return stopgen.plan(campaign)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pools", type=Path, default=DATA, help="as for stop_figures.py")
    parser.add_argument("--successes", type=int, default=70, help="expected in a pilot")
    parser.add_argument("--pilots", type=int, default=100, help="for each pool")
    args = parser.parse_args()
    print("| Pool | Pilots within ε | Lost / saved | On average: lost / saved |")
    pools = [*recorded_pools(args.pools), simulated_pool("soon", 5), simulated_pool("late", 30)]
    for pool in pools:
        (lost, saved), runs = true_effects(pool), round(args.successes / pool.solved.mean())
        plans = [plan_from_pilot(pool, runs, seed) for seed in range(args.pilots)]
        sure = [plan.patience for plan in plans if plan.patience]
        average = [plan.patience_on_average for plan in plans if plan.patience_on_average]
        means = (f"{lost[each].mean():.1%} / {saved[each].mean():.0%}" for each in (sure, average))
        print(
            f"| {pool.name} | {np.mean(lost[sure] <= 0.05):.0%} | {' | '.join(means)} |", flush=True
        )


if __name__ == "__main__":
    main()
