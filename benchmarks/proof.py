"""Real campaigns on the same seeds, with and without stopgen, as Markdown tables.

The part "curves" records each seed's run once, scores the rules on many campaigns of 30 and 100 of
those runs, and checks the scoring against live campaigns. The part "caps" runs one long live
campaign for each strategy. The part "best" has no target, and gives each rule the same CPU time.
Campaigns are serial, and CPU time includes the rule's own.
"""

import argparse
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from deap import algorithms
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.optimize import minimize
from pymoo.problems import get_problem

import equal_compute
import stopgen
import stopgen_deap
import stopgen_pymoo
from promise import played
from recordings import by_optuna, by_stagnation, by_stopgen, in_full, of_seeds, record, under

sys.path.append(str(Path(__file__).parent.parent / "examples"))
from problems import ant, multiplexer, quartic

PATIENCE = 30
STRATEGIES = {
    "horizon": {},
    "stagnation": {},
    "paper": {"method": "paper"},
    "keep": {},
    "keep and stagnation": {},
    "restart": {"goal": "restart", "method": "guarded"},
    "Luby": {},
}

EPSILON = 0.05  # stopgen's default
CAMPAIGNS = {30: 60, 100: 20}  # how many are drawn, by their number of runs
RULES = {
    "curves": partial(by_stopgen, method="curves"),
    "guarded cap": by_stopgen,
    "stagnation": partial(by_stagnation, patience=PATIENCE),
    "Optuna": by_optuna,
    "Optuna, warm-up": partial(by_optuna, n_warmup_steps=PATIENCE),
    "restart by curves": partial(by_stopgen, goal="restart", method="curves"),
}
RECORDED_SEEDS = {
    "Quartic": 300,
    "Ant": 100,
    "Multiplexer": 100,
    "Rastrigin": 300,
    "Sphere, nearly all solved": 300,
}
LIVE = "Quartic", "Rastrigin"  # one for each adapter

DEAP_PROBLEMS = {"ant": ant, "multiplexer": multiplexer, "quartic": quartic}
PYMOO_TARGET = 1e-3


class Stagnation:
    """DEAP statistics that end the run after so many generations without improvement."""

    def __init__(self, loop):
        self.loop, self.best, self.waited, self.fields = loop, None, 0, []

    def compile(self, population):
        best = max(individual.fitness.wvalues for individual in population)
        self.waited += 1
        if self.best is None or best > self.best:
            self.best, self.waited = best, 0
        elif self.waited >= PATIENCE and not self.loop.run.ended:
            self.loop.run.finish()
        return {}


def deap_run(name, campaign, seed, stagnation, **size):
    problem = DEAP_PROBLEMS[name]
    loop = stopgen_deap.attach(
        algorithms.eaSimple, campaign, target=problem.TARGET, tolerance=problem.TOLERANCE
    )
    ea_simple = partial(loop, stats=Stagnation(loop)) if stagnation else loop
    problem.evolve(ea_simple, seed, ngen=campaign.horizon, **size)


def deap_recording(name, horizon, direction, seed, **size):
    problem = DEAP_PROBLEMS[name]

    def run(recorder):
        problem.evolve(partial(algorithms.eaSimple, stats=recorder), seed, ngen=horizon, **size)

    slack = problem.TOLERANCE if direction == "min" else -problem.TOLERANCE
    return record(run, direction, problem.TARGET + slack)


def new_swarm():
    return PSO(pop_size=12, w=0.4, c1=1.0, c2=1.5, adaptive=False, pertube_best=False)


def pymoo_run(name, campaign, seed, stagnation):
    termination = None if stagnation else ("n_gen", campaign.horizon + 1)
    solve = stopgen_pymoo.attach(minimize, campaign, target=PYMOO_TARGET)
    solve(get_problem(name, n_var=2), new_swarm(), termination, seed=seed)


def pymoo_recording(name, horizon, direction, seed):
    def run(recorder):
        termination = "n_gen", horizon + 1
        minimize(get_problem(name, n_var=2), new_swarm(), termination, seed=seed, callback=recorder)

    return record(run, direction, PYMOO_TARGET)


@dataclass(frozen=True)
class Case:
    """`run` makes one run with stopgen attached, and `recording` the same run without it."""

    run: Callable
    recording: Callable
    direction: str
    horizon: int
    runs: int


def deap_case(name, direction, horizon, runs, **size):
    run, recording = partial(deap_run, name, **size), partial(deap_recording, name, **size)
    return Case(run, recording, direction, horizon, runs)


def pymoo_case(name, horizon, runs):
    return Case(partial(pymoo_run, name), partial(pymoo_recording, name), "min", horizon, runs)


CASES = {
    "Quartic": deap_case("quartic", "min", horizon=150, runs=500),
    "Ant": deap_case("ant", "max", horizon=100, runs=150),
    "Multiplexer": deap_case("multiplexer", "max", horizon=100, runs=100),
    "Rastrigin": pymoo_case("rastrigin", horizon=200, runs=300),
    "Quartic, few runs": deap_case("quartic", "min", horizon=150, runs=30),
    "Ant, few successes": deap_case("ant", "max", horizon=100, runs=100, population_size=40),
    "Sphere, nearly all solved": pymoo_case("sphere", horizon=200, runs=300),
}


def scaled(count, scale):
    return max(round(count * scale), 1)


def recordings_of(name, scale, folder):
    case = CASES[name]
    recording = partial(case.recording, case.horizon, case.direction)
    return of_seeds(recording, scaled(RECORDED_SEEDS[name], scale), folder and folder / name)


def scores(case, rule, recordings, runs, campaigns):
    """What a rule saves and loses over campaigns drawn from the recordings, alike for all rules."""
    rng, with_rule, without = np.random.default_rng(0), [], []
    for seed in range(campaigns):
        drawn = [recordings[index] for index in rng.permutation(len(recordings))[:runs]]
        with_rule.append(under(rule, drawn, case.horizon, case.direction, seed)[1])
        without.append(in_full(drawn))
    without = np.array(without)
    cut = without - with_rule
    generations, seconds, lost = cut.sum(axis=0) / np.maximum(without.sum(axis=0), 1e-9)
    over = np.mean(cut[:, 2] > EPSILON * without[:, 2])
    return f"{round(100 * generations)}% / {round(100 * seconds)}% | {lost:.1%} | {over:.0%}"


def live_check(name, recordings):
    """Run a campaign through the adapter, and fail unless each run ends where its replay does."""
    case, runs = CASES[name], len(recordings)
    ends, replayed = under(RULES["curves"], recordings, case.horizon, case.direction, seed=0)
    start = time.process_time()
    campaign = stopgen.Campaign(horizon=case.horizon, method="curves", planned_runs=runs, seed=0)
    for seed in range(runs):
        case.run(campaign, seed, stagnation=False)
    seconds, records = time.process_time() - start, campaign.records()
    if [run.generation for run in records] != ends or sum(r.solved for r in records) != replayed[2]:
        sys.exit(f"{name}: the live campaign differs from its replay")
    full, stopped = in_full(recordings), sum(run.outcome == "stopped" for run in records)
    return (
        f"| {name} | {stopped} of {runs} | {replayed[0]:,.0f} of {full[0]:,.0f} | "
        f"{replayed[2]:.0f} of {full[2]:.0f} | {full[1]:.1f} / {replayed[1]:.1f} / {seconds:.1f} |"
    )


def compare_curves(problems, rules, scale, folder):
    sizes = [f"{runs} runs: generations / CPU saved | Lost | Over ε" for runs in CAMPAIGNS]
    print(f"| Problem | Rule | {' | '.join(sizes)} |\n| --- | --- |" + " ---: |" * 3 * len(sizes))
    checks = []
    for name in (name for name in problems if name in RECORDED_SEEDS):
        recordings = recordings_of(name, scale, folder)
        title = f"{name}: {in_full(recordings)[2]:.0f} of {len(recordings)} solved"
        for label in rules:
            cells = [
                scores(CASES[name], RULES[label], recordings, runs, scaled(campaigns, scale))
                for runs, campaigns in CAMPAIGNS.items()
            ]
            print(f"| {title} | {label} | {' | '.join(cells)} |", flush=True)
            title = ""
        if name in LIVE:
            checks.append(live_check(name, recordings[: max(CAMPAIGNS)]))
    print(
        "\n| Problem | Runs stopped | Generations | Successes | CPU seconds: unstopped / replayed "
        "/ live |\n| --- |" + " ---: |" * 4,
        *checks,
        sep="\n",
    )


def luby(index):
    """1, 1, 2, 1, 1, 2, 4, ... generations, counting from index 1."""
    size = 1 << (index.bit_length() - 1)
    return size if index == 2 * size - 1 else luby(index - size + 1)


def run_case(name, scale, strategy):
    case = CASES[name]
    campaign = stopgen.Campaign(horizon=case.horizon, seed=0, **STRATEGIES[strategy])
    if strategy in ("horizon", "stagnation"):
        campaign.freeze(case.horizon)
    start = time.process_time()
    for seed in range(scaled(case.runs, scale)):
        if strategy == "Luby":
            campaign.freeze(min(luby(seed + 1) - 1, case.horizon))
        case.run(campaign, seed, stagnation="stagnation" in strategy)
    return time.process_time() - start, campaign.summary(), campaign.records()


def row(name, strategy, result, baseline):
    (seconds, summary, _), (full_seconds, full, _) = result, baseline
    per_success = summary.evaluations / summary.successes if summary.successes else np.inf
    cells = [
        f"{name}: {summary.runs} runs" if strategy == "horizon" else "",
        strategy,
        f"{seconds:.1f} ({seconds / full_seconds:.0%})",
        f"{summary.evaluations / 1000:,.0f}",
        str(summary.successes),
        f"{per_success / 1000:,.{1 + (per_success < 1000)}f}" if summary.successes else "–",
    ]
    estimates = ["", ""]
    if strategy in ("paper", "keep", "restart"):
        saved = "?" if summary.share_saved is None else f"{summary.share_saved:.0%}"
        lost = "?" if summary.successes_forgone is None else f"{summary.successes_forgone:.1f}"
        estimates = [
            f"{saved} / {1 - summary.generations / full.generations:.0%}",
            f"{lost} / {full.successes - summary.successes}",
        ]
    return f"| {' | '.join(cells + estimates)} |"


def agreement(name, records, orders=100):
    """One campaign's loss is a matter of luck, so "keep" replays the full runs in many orders."""
    horizon, rng, figures = CASES[name].horizon, np.random.default_rng(0), []
    times = np.array([run.generation if run.solved else horizon + 1 for run in records])
    generations, successes = (
        np.minimum(times + 1, horizon + 1).sum(),
        max((times <= horizon).sum(), 1),
    )
    for seed in range(orders):
        s = played(rng.permutation(times), horizon, seed=seed).summary()
        if s.share_saved is not None and s.successes_forgone is not None:
            real = 1 - s.generations / generations, (times <= horizon).sum() - s.successes
            figures.append(
                [s.share_saved, real[0], s.successes_forgone / successes, real[1] / successes]
            )
    saved, really_saved, lost, really_lost = np.mean(figures, axis=0)
    return f"| {name} | {saved:.1%} / {really_saved:.1%} | {lost:.1%} / {really_lost:.1%} |"


def compare_caps(problems, scale):
    print(
        "| Problem | Strategy | CPU seconds | Evaluations, thousands | Successes | Thousands a "
        "success | Generations saved: estimated / real | Successes lost: estimated / real |"
    )
    print("| --- | --- |" + " ---: |" * 6)
    with ProcessPoolExecutor() as workers:
        futures = {
            n: {s: workers.submit(run_case, n, scale, s) for s in STRATEGIES} for n in problems
        }
        for name, by_strategy in futures.items():
            for strategy, future in by_strategy.items():
                print(
                    row(name, strategy, future.result(), by_strategy["horizon"].result()),
                    flush=True,
                )
    print("\n| Problem | Saved: estimated / real | Lost: estimated / real |\n| --- | ---: | ---: |")
    for name, by_strategy in futures.items():
        print(agreement(name, by_strategy["horizon"].result()[2]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("curves", "caps", "best"), help="run one part")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of runs")
    parser.add_argument("--problems", nargs="+", choices=CASES, default=CASES, metavar="NAME")
    parser.add_argument("--rules", nargs="+", choices=RULES, default=RULES, metavar="NAME")
    parser.add_argument("--recordings", type=Path, metavar="FOLDER", help="keep and reuse them")
    args = parser.parse_args()
    if args.only in (None, "curves"):
        compare_curves(args.problems, args.rules, args.scale, args.recordings)
    if args.only is None:
        print()
    if args.only in (None, "caps"):
        compare_caps(args.problems, args.scale)
    if args.only is None:
        print()
    if args.only in (None, "best"):
        equal_compute.compare(partial(scaled, scale=args.scale), args.recordings)


if __name__ == "__main__":
    main()
