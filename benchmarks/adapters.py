"""What an adapter adds to a stock run. Exits with 1 if a ratio misses its target.

A shared machine's speed drifts by more than the overhead does. So a stock and an attached run of
one seed take turns, a generation each, and the ratio of their CPU times is taken for that pair.
The figure is the median over the pairs. Stock against stock shows what noise is left.
"""

import argparse
import gc
import os
import random
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from deap import algorithms, base, tools
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.optimize import minimize
from pymoo.problems import get_problem

import stopgen
import stopgen_deap
import stopgen_pymoo
from measuring import check, finish

TARGET_RATIO = 1.03
HORIZON = 30


class Ones(base.Fitness):
    weights = (1.0,)


class Bits(list):
    def __init__(self, bits=()):
        super().__init__(bits)
        self.fitness = Ones()


def onemax(ea_simple, lap):
    def select(population, count):
        lap()
        return tools.selTournament(population, count, tournsize=3)

    toolbox = base.Toolbox()
    toolbox.register("evaluate", lambda bits: (sum(bits),))
    toolbox.register("select", select)
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutFlipBit, indpb=0.05)
    random.seed(1)
    population = [Bits(random.choices((0, 1), k=100)) for _ in range(100)]
    lap()
    ea_simple(population, toolbox, cxpb=0.5, mutpb=0.2, ngen=HORIZON, verbose=False)
    lap()


def sphere(solve, lap):
    problem, algorithm = get_problem("sphere"), GA(pop_size=100)
    lap()
    solve(problem, algorithm, ("n_gen", HORIZON + 1), seed=1, callback=lambda _: lap())
    lap()


class Lane:
    """One of two runs that take turns. Its first and last `lap` bound the time that counts."""

    def __init__(self):
        self.turn = threading.Semaphore(0)
        self.seconds, self._since = 0.0, None

    def run(self, search, loop, other):
        self.turn.acquire()
        try:
            search(loop, lambda: self._lap(other))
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


def pair_ratio(search, stock, attached, stock_leads):
    without, under = Lane(), Lane()
    gc.collect()
    with ThreadPoolExecutor(2) as pool:
        runs = [
            pool.submit(without.run, search, stock, under),
            pool.submit(under.run, search, attached, without),
        ]
        (without if stock_leads else under).turn.release()
    for run in runs:
        run.result()
    return under.seconds / without.seconds


def ratio(search, stock, attached, pairs):
    return statistics.median(pair_ratio(search, stock, attached, i % 2) for i in range(pairs))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pairs", type=int, default=20)
    pairs = parser.parse_args().pairs
    gc.disable()  # a collection would charge one run for both runs' garbage
    if hasattr(os, "sched_setaffinity"):  # cores differ in speed
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    cases = [  # neither target can be met, so every run goes to the horizon
        ("DEAP eaSimple, 100-bit OneMax", onemax, stopgen_deap, algorithms.eaSimple, 101),
        ("pymoo GA, sphere", sphere, stopgen_pymoo, minimize, -1),
    ]
    for name, search, adapter, stock, target in cases:
        attached = adapter.attach(stock, stopgen.Campaign(horizon=HORIZON), target=target)
        check(
            f"{name}: attached / stock", ratio(search, stock, attached, pairs), at_most=TARGET_RATIO
        )
        print(f"  stock / stock: {ratio(search, stock, stock, pairs):.3f}")
    finish()


if __name__ == "__main__":
    main()
