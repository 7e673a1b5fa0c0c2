"""Whether the figures stay honest when runs are stopped by their fitness.

Campaigns draw their runs from a pool of full-length curves, so the truth is known. A folder of
pools has a pools.json, which gives the `horizon`, `direction` and `target` of each NAME, and files
NAME.csv.gz with the columns run, generation, best and, if there is one, median.
"""

import argparse
import itertools
import json
from collections import defaultdict
from pathlib import Path

import numpy as np

import stopgen
from measuring import check, finish
from stopgen._statistics.effort import KOZAS_Z, Cost, effort_interval, observed_effort
from stopgen._statistics.estimator import estimates_of

DATA = Path(__file__).parent.parent / "examples" / "data" / "curves"
COVERED = ("P(H)", "P(g)", "μ", "σ", "SR", "E", "saved", "lost")

DRAWS = itertools.count(1)


class Pool:
    """Each of `curves` lists the best and the median of a run, up to its success or the horizon."""

    def __init__(self, name, horizon, direction, curves, solved):
        self.name, self.horizon, self.direction, self.curves = name, horizon, direction, curves
        self.solved, self.ends = np.array(solved), np.array([len(curve) - 1 for curve in curves])
        self.middle = int(np.median(self.ends[self.solved]))
        self.truth = figures(self.estimator(slice(None)), self.middle)

    def estimator(self, drawn):
        estimator = stopgen.Estimator(self.horizon)
        estimator.update_many(self.ends[drawn], self.solved[drawn])
        return estimator

    def drawn(self, index):
        """A run's curve with its start nudged, so that no two draws are copies of one run."""
        (best, median), *rest = self.curves[index]
        worse = 1 if self.direction == "min" else -1
        return [(best + worse * (1 + abs(best)) * 1e-13 * next(DRAWS) * bool(rest), median), *rest]

    def play(self, campaign, index):
        run, end = campaign.start_run(), self.ends[index]
        for g, (best, median) in enumerate(self.drawn(index)):
            if run.report(g, bool(g == end and self.solved[index]), best=best, median=median):
                break


def recorded_pools(folder):
    for name, about in json.loads((folder / "pools.json").read_text()).items():
        if "target" not in about or not (file := folder / f"{name}.csv.gz").exists():
            continue
        rows = np.loadtxt(file, delimiter=",", skiprows=1)
        runs = np.split(rows[:, 2:], np.flatnonzero(np.diff(rows[:, 0])) + 1)
        curves = [[(*row, None)[:2] for row in run.tolist()] for run in runs]
        sign = 1 if about["direction"] == "min" else -1
        solved = [sign * run[-1, 0] <= sign * about["target"] for run in runs]
        yield Pool(name, about["horizon"], about["direction"], curves, solved)


def simulated_pool(name, stall, horizon=100, size=3000):
    """Lognormal successes. Every run stalls, after about `stall` generations, and may yet jump."""
    rng, generations = np.random.default_rng(0), np.arange(horizon + 1)
    times = np.where(rng.random(size) < 0.6, rng.lognormal(3, 0.6, size).astype(int), horizon + 1)
    curves = []
    for time, last_gain in zip(times, rng.poisson(stall, size), strict=True):
        errors = (generations < time) * 50 / (1 + np.minimum(generations, last_gain))
        curves.append([(error, error + 1) for error in errors[: time + 1].tolist()])
    return Pool(f"made up: {name}", horizon, "min", curves, times <= horizon)


def figures(estimator, middle):
    """Each estimate with its interval, if the runs can tell it."""
    estimates = estimates_of(estimator)
    result = {
        "P(H)": (estimator.success_rate, estimator.success_rate_interval()),
        "P(g)": (estimator.probability(middle), estimator.probability_interval(middle)),
    }
    if fit := estimates.fit_or_none():
        result["μ"], result["σ"] = (fit.mu, fit.mu_interval), (fit.sigma, fit.sigma_interval)
        result["SR"] = fit.asymptotic_success_rate, fit.asymptotic_success_rate_interval
    if estimator.successes:
        terms = estimates.table, Cost(1, 1), KOZAS_Z
        result["E"] = observed_effort(*terms).effort, effort_interval(*terms, 0.9)
    return result


def holds(interval, value):
    return interval.low - 1e-9 <= value <= interval.high + 1e-9


def campaign_results(pool, runs, options, seed):
    """What one campaign's figures said, and what happened."""
    drawn = np.random.default_rng(seed).integers(len(pool.curves), size=runs)
    campaign = stopgen.Campaign(
        horizon=pool.horizon, direction=pool.direction, planned_runs=runs, seed=seed, **options
    )
    for index in drawn:
        pool.play(campaign, index)
    s, possible = campaign.summary(), pool.solved[drawn].sum()
    for name, (_, interval) in figures(campaign.estimator, pool.middle).items():
        yield name, holds(interval, pool.truth[name][0])
    for name, (_, interval) in figures(pool.estimator(drawn), pool.middle).items():
        yield f"{name} unstopped", holds(interval, pool.truth[name][0])
    yield "told", s.success_rate is not None
    if s.success_rate is not None:
        yield "error", s.success_rate - possible / runs
    yield "drift", any("If the set-up changed" in warning for warning in s.warnings)
    if s.successes_forgone is None:
        return
    full, lost = (pool.ends[drawn] + 1).sum(), possible - s.successes
    yield "savings", np.array([s.generations_saved, full - s.generations, full])
    yield "losses", np.array([s.successes_forgone, lost, possible])
    if s.share_saved_interval:
        yield "saved", holds(s.share_saved_interval, 1 - s.generations / full)
        yield "lost", holds(s.share_forgone_interval, lost / max(possible, 1))


def row(label, results):
    def share(name):
        return f"{np.mean(results[name]):.0%}" if results[name] else "–"

    def pair(name):
        estimated, real, whole = np.sum(results[name], axis=0)
        return f"{estimated / whole:.1%} / {real / whole:.1%}"

    errors = np.array(results["error"])
    cells = [
        share(name) + (f" ({share(f'{name} unstopped')})" if name in ("μ", "σ", "SR", "E") else "")
        for name in COVERED
    ]
    cells += [f"{errors.mean():+.3f} ± {errors.std():.3f}", pair("savings"), pair("losses")]
    return f"| {' | '.join([label, *cells, share('told'), share('drift')])} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pools", type=Path, default=DATA, help="a folder of pools")
    parser.add_argument("--only", default="", help="the pools whose name holds this text")
    parser.add_argument("--patience", type=int, help="use Stagnation, not the curve method")
    parser.add_argument("--runs", type=int, default=30, help="in a campaign")
    parser.add_argument("--campaigns", type=int, default=100, help="for each pool")
    args = parser.parse_args()
    options = {"rule": stopgen.Stagnation(args.patience)} if args.patience else {"method": "curves"}
    pools = [*recorded_pools(args.pools), simulated_pool("soon", 5), simulated_pool("late", 30)]

    print("Coverage, and in brackets that of the same runs unstopped. Estimated / real shares.")
    print(f"| Pool | {' | '.join(COVERED)} | Error of P(H) | Saved | Lost | P(H) given | Drift |")
    everything = defaultdict(list)
    for number, pool in enumerate(pools):
        if args.only not in pool.name:
            continue
        results = defaultdict(list)
        for seed in range(number * args.campaigns, (number + 1) * args.campaigns):
            for name, value in campaign_results(pool, args.runs, options, seed):
                results[name].append(value)
                everything[name].append(value)
        print(row(pool.name, results), flush=True)
    print(row("All", everything))
    for name in COVERED:
        if everything[name]:
            check(f"Coverage of {name}", np.mean(everything[name]), at_least=0.88)
    finish()


if __name__ == "__main__":
    main()
