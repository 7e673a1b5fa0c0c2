"""Four ways to choose a set-up, on the same draws: the full study, irace, halving and a race.

    python races.py                       made-up studies
    python races.py --studies FILE ...    tables of a study, its factors, and `solved_at` or `best`
    python races.py --control             against each study's first set-up, beside the full study
    python races.py --live                the example's race beside its full study, in CPU time
    python races.py --deciding            what deciding costs at 1,000 set-ups

irace's F-race needs `Rscript`, with the package irace, on the PATH.
"""

import argparse
import math
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.multitest import multipletests

import stopgen
from measuring import check, finish

HERE = Path(__file__).parent
HORIZON, MARGIN = 300, 0.06


def recorded(paths):
    """Each study's factors, its pools of results by their levels, and whether it has a target."""
    for table in map(pd.read_csv, paths):
        study, *factors, measure = table.columns
        for _, runs in table.fillna(HORIZON + 1).groupby(study):
            pools = {key: own[measure].to_numpy() for key, own in runs.groupby(factors)}
            yield factors, pools, measure == "solved_at"


def made_up():
    """A smooth hill, unrelated set-ups, and one set-up just past the margin among equals."""
    normal, rng = stats.norm.ppf((np.arange(1000) + 0.5) / 1000), np.random.default_rng(0)
    grid = [(a, b) for a in range(4) for b in range(4)]
    for shift in (
        lambda a, b: 0.15 * ((a - 2) ** 2 + (b - 1) ** 2),
        lambda a, b: rng.normal(0, 0.4),
        lambda a, b: 0.23 * ((a, b) != (1, 1)),
    ):
        yield ["a", "b"], {key: normal + shift(*key) for key in grid}, False


def shortfalls(pools):
    """How far each is behind the best in A, and the same as a share of what ties let A move."""
    best = pools[int(mean_ranks(pools).argmin())]
    plain = np.array([stats.mannwhitneyu(p, best).statistic / p.size / best.size for p in pools])
    ties = [np.unique([*p, *best], return_counts=True)[1] / (p.size + best.size) for p in pools]
    return plain - 0.5, (plain - 0.5) / np.sqrt([max(1 - (t**3).sum(), 1e-9) for t in ties])


def mean_ranks(samples):
    ranks = stats.rankdata(np.concatenate(samples))
    return np.array([part.mean() for part in np.split(ranks, np.cumsum([*map(len, samples)])[:-1])])


# Each way takes the draws, a row for each set-up. It gives the seeds that each got, the leader, and
# which are left.


def full_study(draws):
    everyone = np.ones(len(draws), bool)
    return everyone * draws.shape[1], int(mean_ranks(draws).argmin()), everyone


def halving(draws):
    """Half go on with twice the seeds, so that the last two get them all."""
    left, used = np.arange(len(draws)), np.zeros(len(draws), int)
    for halvings in reversed(range(math.ceil(math.log2(len(draws))))):
        used[left] = seeds = max(draws.shape[1] >> halvings, 1)
        left = left[mean_ranks(draws[left, :seeds]).argsort()[: math.ceil(len(left) / 2)]]
    return used, int(left[0]), np.arange(len(draws)) == left[0]


def f_races(all_draws):
    """All in one call, as R is slow to start."""
    rows = np.vstack([np.c_[np.full(len(d), race), d] for race, d in enumerate(all_draws)])
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        np.savetxt(file.name, rows, delimiter=",")
        command = ["Rscript", HERE / "f_race.R", file.name, str(rows.shape[1] - 1)]
        output = np.loadtxt(subprocess.check_output(command, text=True).splitlines(), int)
    for _, used, places in (race.T for race in np.split(output, len(all_draws))):
        yield used, int((places == 1).argmax()), places > 0


def study_of(draws, factors, keys, has_target):
    """The study, the function that looks up its runs, and the seeds that each set-up has had."""
    used, place_of = np.zeros(len(draws), int), {key: place for place, key in enumerate(keys)}

    def evolve(campaign, seed, **levels):
        place = place_of[tuple(levels.values())]
        result, used[place] = float(draws[place, seed]), used[place] + 1
        if has_target:
            campaign.start_run().report(min(int(result), HORIZON), result <= HORIZON)
        else:
            campaign.start_run().report(HORIZON, best=result)

    levels = dict(zip(factors, map(dict.fromkeys, zip(*keys, strict=True)), strict=True))
    options = {} if has_target else {"goal": "best", "direction": "min"}
    study = stopgen.Study(None, {k: [*v] for k, v in levels.items()}, horizon=HORIZON, **options)
    return study, evolve, used


def race(draws, factors, keys, has_target):
    study, evolve, used = study_of(draws, factors, keys, has_target)
    rows = study.race(evolve, factors, draws.shape[1], progress=False).rows
    standings = np.empty(len(draws), object)
    standings[[keys.index(tuple(r.factors.values())) for r in rows]] = [r.standing for r in rows]
    return used, int((standings == "leads").argmax()), standings != "behind"


def share_spent(draws, used, has_target):
    costs = np.minimum(draws, HORIZON) + 1 if has_target else np.ones_like(draws)
    return costs[np.arange(draws.shape[1]) < used[:, None]].sum() / costs.sum()


def compare_ways(studies, seeds, races):
    scores = []
    for number, (factors, pools, has_target) in enumerate(studies):
        rng, (plain, scaled) = np.random.default_rng(number), shortfalls([*pools.values()])
        all_draws = [np.array([rng.choice(p, seeds) for p in pools.values()]) for _ in range(races)]
        ways = {
            "The full study": map(full_study, all_draws),
            **({"irace's F-race": f_races(all_draws)} if shutil.which("Rscript") else {}),
            "Successive halving": map(halving, all_draws),
            "stopgen": [race(draws, factors, [*pools], has_target) for draws in all_draws],
        }
        for way, answers in ways.items():
            for draws, (used, leader, left) in zip(all_draws, answers, strict=True):
                cost = share_spent(draws, used, has_target)
                scores.append((way, cost, plain[leader], left.mean(), scaled[left].min() > MARGIN))
    table = pd.DataFrame(scores, columns=["", "cost", "shortfall", "left", "broken"])
    by_way = table.groupby("", sort=False)
    print(f"At most {seeds} seeds")
    print(by_way.mean().assign(shortfall_error=by_way["shortfall"].sem()).round(4), end="\n\n")


def against_a_control(studies, seeds, races):
    """The full study has Mann-Whitney tests, with Holm's correction."""
    costs, found, in_full = [], 0, 0
    for number, (factors, pools, has_target) in enumerate(studies):
        rng, keys = np.random.default_rng(number), [*pools]
        for _ in range(races):
            draws = np.array([rng.choice(pool, seeds) for pool in pools.values()])
            study, evolve, used = study_of(draws, factors, keys, has_target)
            control = dict(zip(factors, keys[0], strict=True))
            pairs = study.race(evolve, factors, seeds, control=control, progress=False).pairs
            p_values = np.nan_to_num(stats.mannwhitneyu(draws[1:], draws[0], axis=1).pvalue, nan=1)
            found += sum(pair.verdict is not None for pair in pairs)
            in_full += multipletests(p_values, method="holm")[0].sum()
            costs.append(share_spent(draws, used, has_target))
    print(f"At most {seeds} seeds: cost {np.mean(costs):.2f}, {found} verdicts for {in_full}")


def cpu_time(task):
    start = time.process_time()
    return task(), time.process_time() - start


def live():
    sys.path.append(str(HERE.parent / "examples"))
    from race import EVALUATIONS, FACTORS, evolve

    raced, full = (
        stopgen.Study(None, FACTORS, horizon=EVALUATIONS, unit="evaluations") for _ in "ab"
    )
    result, of_race = cpu_time(lambda: raced.race(evolve, seeds=100, progress=False))
    _, of_study = cpu_time(lambda: full.run(evolve, seeds=100, progress=False))
    print(result, stopgen.replay_race(full).full_leaders, sep="\n")
    print(f"The race took {of_race:.0f} s of CPU time, and the full study {of_study:.0f} s.")
    check("The race over the full study", of_race / of_study, at_most=0.5)


def deciding():
    """The runs do no work, so this is the worst case."""

    def evolve(campaign, seed, a, b, c):
        noise = np.random.default_rng([seed, a, b, c]).normal()
        campaign.start_run().report(1, best=noise + ((a - 3) ** 2 + (b - 6) ** 2 + c) / 20)

    factors, options = dict.fromkeys("abc", range(10)), {"goal": "best", "direction": "min"}
    raced, full = (stopgen.Study(None, factors, horizon=1, **options) for _ in "ab")
    result, of_race = cpu_time(lambda: raced.race(evolve, seeds=100, progress=False))
    seeds = round(result.runs / len(full))
    _, of_runs = cpu_time(lambda: full.run(evolve, seeds, progress=False))
    each, plain = of_race / result.runs, of_runs / (seeds * len(full))
    print(f"{result.runs:,} runs, at {1000 * each:.1f} ms each. {result.leaders[0].factors} leads.")
    check("An empty run in a race of 1,000 set-ups, over one in a study", each / plain, at_most=4)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--studies", nargs="+", type=Path)
    parser.add_argument("--races", type=int, default=20, help="for each study")
    parser.add_argument("--control", action="store_true")
    parser.add_argument("--live", action="store_true")
    parser.add_argument("--deciding", action="store_true")
    args = parser.parse_args()
    if args.live or args.deciding:
        (live if args.live else deciding)()
    else:
        for most in 100, 30:
            score = against_a_control if args.control else compare_ways
            score(recorded(args.studies) if args.studies else made_up(), most, args.races)
    finish()
