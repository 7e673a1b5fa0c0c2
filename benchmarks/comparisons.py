"""How fast a study's table is made, and how often it calls equal set-ups different after stops.

Every campaign draws its runs from one pool of full-length curves, so each verdict is a false one.
A study is three of a stock of such campaigns. In a mixed study only one of them is stopped, which
would show any bias that stops put into the figures.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy import stats

import stopgen
from measuring import check, fastest, finish
from stop_figures import DATA, recorded_pools, simulated_pool
from stopgen._runs.run_set import run_set_of

ALPHA = 0.05
GOALS = {
    "target": {"method": "curves"},
    "top=1": {"goal": "best", "top": 1},
    "top=0.25": {"goal": "best"},
}


def played(pool, runs, seed, options, stops):
    """Without a target, a run that has found the optimum stays there."""
    campaign = stopgen.Campaign(
        horizon=pool.horizon, direction=pool.direction, planned_runs=runs, seed=seed, **options
    )
    if not stops:
        campaign.freeze(pool.horizon)
    for index in np.random.default_rng(seed).integers(len(pool.curves), size=runs):
        run, curve = campaign.start_run(), pool.drawn(index)
        for g in range(pool.horizon + 1):
            best, median = curve[min(g, len(curve) - 1)]
            solved = bool("goal" not in options and pool.solved[index] and g == pool.ends[index])
            if run.report(g, solved, best=best, median=median):
                break
    return run_set_of(stopgen.read_runs(campaign))


def false_verdicts(set_ups):
    """For each measure: whether any pair got a verdict, and would have by the textbook's test."""
    study = [replace(runs, levels={"copy": n}).for_users() for n, runs in enumerate(set_ups)]
    pairs = stopgen.compare(study, by="copy", metric="best", alpha=ALPHA, unit="generations").pairs
    for measure in dict.fromkeys(pair.measure for pair in pairs):
        own = [pair for pair in pairs if pair.measure == measure]
        yield measure, (any(p.verdict for p in own), min(p.textbook_p for p in own) <= ALPHA / 3)


def hundred_set_ups(goal):
    """Of 30 runs each, and each one's final fitness."""
    rng, campaigns = np.random.default_rng(0), []
    fitness, times = rng.random((100, 30)), rng.lognormal(3.3, 0.7, (100, 30)).astype(int)
    for level in range(100):
        options = {"goal": goal, "direction": "min", "observe": True, "config": {"a": level}}
        campaigns.append(campaign := stopgen.Campaign(horizon=50, name=str(level), **options))
        for best, time in zip(fitness[level], times[level].tolist(), strict=True):
            solved = goal == "keep" and time <= 50
            end = time if solved else 50
            campaign.start_run().report(end, solved, best=best, evaluations=50 * (end + 1))
    return campaigns, fitness


def check_speed():
    """Each target is a fifth of release 0.2.0's ratio."""
    for goal, measure, target in ("best", "final fitness", 0.68), ("keep", "time to success", 0.12):
        campaigns, fitness = hundred_set_ups(goal)
        own, scipys = fastest(
            lambda campaigns=campaigns: str(stopgen.compare(campaigns, by="a")),
            lambda fitness=fitness: [stats.mannwhitneyu(*two) for two in combinations(fitness, 2)],
            repeats=3,
        )
        check(f"100 set-ups by {measure}, over SciPy's 4,950 U tests", own / scipys, at_most=target)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pools", type=Path, default=DATA, help="a folder of pools")
    parser.add_argument("--runs", type=int, default=30, help="of each set-up")
    parser.add_argument("--campaigns", type=int, default=100, help="in each pool's stock")
    parser.add_argument("--studies", type=int, default=250, help="of each kind, for each pool")
    parser.add_argument("--goals", nargs="*", choices=GOALS, default=GOALS, help="none: only speed")
    args = parser.parse_args()
    check_speed()
    pools = [*recorded_pools(args.pools), simulated_pool("soon", 5), simulated_pool("late", 30)]
    rng, seeds, found = np.random.default_rng(0), iter(range(10**9)), defaultdict(list)
    for goal in args.goals:
        for pool in pools:
            stopped, whole = (
                [
                    played(pool, args.runs, next(seeds), GOALS[goal], stops)
                    for _ in range(args.campaigns)
                ]
                for stops in (True, False)
            )
            share = np.mean([runs.counts.stops.stopped.total() for runs in stopped]) / args.runs
            assert not any(runs.counts.stops.stopped for runs in whole)
            print(f"{goal}, {pool.name}: {share:.0%} of runs stopped", flush=True)
            for _ in range(args.studies):
                a, b, c = rng.choice(args.campaigns, 3, replace=False)
                studies = {
                    "all stopped": (stopped[a], stopped[b], stopped[c]),
                    "mixed": (stopped[a], whole[b], whole[c]),
                }
                for kind, set_ups in studies.items():
                    for measure, outcome in false_verdicts(set_ups):
                        found[f"{goal}, {kind}, {measure}"].append(outcome)
    for label, outcomes in found.items():
        own, textbook = np.mean(outcomes, axis=0)
        check(f"{label} (textbook test: {textbook:.3f})", own, at_most=ALPHA)
    finish()


if __name__ == "__main__":
    main()
