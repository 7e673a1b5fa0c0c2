"""What an adapter adds to a stock run. Exits with 1 if a ratio misses its target.

A shared machine's speed drifts by more than the overhead does. So a stock and an attached run of
one seed take turns, a generation each, and the ratio of their CPU times is taken for that pair.
The figure is the median over the pairs. Stock against stock shows what noise is left.

With stops by curve, the figure is for a whole campaign, so that its refits count. Each stock run
then ends where the attached run of its seed does.
"""

import argparse
import gc
import os
import random
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import truediv

from deap import algorithms, base, tools
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.optimize import minimize
from pymoo.problems import get_problem

import stopgen
import stopgen_deap
import stopgen_pymoo
from measuring import CURVE_STOPS, check, finish

TARGET_RATIO, TARGET_WITH_CURVE_STOPS = 1.03, 1.05
HORIZON = 30


class Ones(base.Fitness):
    weights = (1.0,)


class Bits(list):
    def __init__(self, bits=()):
        super().__init__(bits)
        self.fitness = Ones()


def onemax(ea_simple, lap, seed=1, last=HORIZON):
    def select(population, count):
        lap()
        return tools.selTournament(population, count, tournsize=3)

    toolbox = base.Toolbox()
    toolbox.register("evaluate", lambda bits: (sum(bits),))
    toolbox.register("select", select)
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutFlipBit, indpb=0.05)
    random.seed(seed)
    population = [Bits(random.choices((0, 1), k=100)) for _ in range(100)]
    lap()
    ea_simple(population, toolbox, cxpb=0.5, mutpb=0.2, ngen=last, verbose=False)
    lap()


def sphere(solve, lap, seed=1, last=HORIZON):
    problem, algorithm = get_problem("sphere"), GA(pop_size=100)
    lap()
    solve(problem, algorithm, ("n_gen", last + 1), seed=seed, callback=lambda _: lap())
    lap()


class Lane:
    """One of two runs that take turns. Its first and last `lap` bound the time that counts."""

    def __init__(self):
        self.turn = threading.Semaphore(0)
        self.seconds, self._since = 0.0, None

    def run(self, search, other):
        self.turn.acquire()
        try:
            search(lambda: self._lap(other))
        finally:
            other.turn.release(HORIZON + 3)  # let it finish alone

    def _lap(self, other):
        if self._since is not None:
            self.seconds += time.thread_time() - self._since
        state = random.getstate()
        other.turn.release()
        self.turn.acquire()
        random.setstate(state)
        self._since = time.thread_time()


def pair_seconds(stock, attached, stock_leads):
    without, under = Lane(), Lane()
    gc.collect()
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(without.run, stock, under), pool.submit(under.run, attached, without)]
        (without if stock_leads else under).turn.release()
    for run in runs:
        run.result()
    return under.seconds, without.seconds


def ratio(search, stock, attached, pairs):
    both = partial(search, stock), partial(search, attached)
    return statistics.median(truediv(*pair_seconds(*both, i % 2)) for i in range(pairs))


def campaign_ratio(search, stock, attach, runs, options):
    """The ratio, and the runs for which the rule said stop. A rehearsal tells where each ends."""

    def attached():
        return attach(stopgen.Campaign(horizon=HORIZON, planned_runs=runs, seed=1, **options))

    rehearsal, timed = attached(), attached()
    seconds = []
    for seed in range(runs):
        search(rehearsal, lambda: None, seed)
        last = rehearsal.run.record.generation
        both = partial(search, stock, seed=seed, last=last), partial(search, timed, seed=seed)
        seconds.append(pair_seconds(*both, seed % 2))
    stops = sum(record.proposed_stop is not None for record in timed.campaign.records())
    return truediv(*map(sum, zip(*seconds, strict=True))), stops


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pairs", type=int, default=20)
    parser.add_argument("--runs", type=int, default=30, help="in a campaign with stops by curve")
    pairs, runs = vars(parser.parse_args()).values()
    gc.disable()  # a collection would charge one run for both runs' garbage
    if hasattr(os, "sched_setaffinity"):  # cores differ in speed
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    cases = [  # no run meets the first target, and about half of them meet the second
        ("DEAP eaSimple, 100-bit OneMax", onemax, stopgen_deap, algorithms.eaSimple, 101, 94),
        ("pymoo GA, sphere", sphere, stopgen_pymoo, minimize, -1, 3e-4),
    ]
    for name, search, adapter, stock, beyond, target in cases:
        attached = adapter.attach(stock, stopgen.Campaign(horizon=HORIZON), target=beyond)
        check(
            f"{name}: attached / stock", ratio(search, stock, attached, pairs), at_most=TARGET_RATIO
        )
        print(f"  stock / stock: {ratio(search, stock, stock, pairs):.3f}")
        attach = partial(adapter.attach, stock, target=target)
        for label, options in CURVE_STOPS.items():
            figure, stops = campaign_ratio(search, stock, attach, runs, options)
            check(f"  with {label}, {stops} stops", figure, at_most=TARGET_WITH_CURVE_STOPS)
    finish()


if __name__ == "__main__":
    main()
