"""Adapters that version 0.1.0 pickled before their first run. Each has the target -1."""

import pickle

from pymoo.optimize import minimize
from pymoo.problems import get_problem

from adapter_drivers.for_deap import Vector
from adapter_drivers.for_pymoo import small_ga
from released.pins import FIXTURES
from stopgen import Campaign

SPHERE = get_problem("sphere", n_var=3)


class Loader(pickle.Unpickler):
    def persistent_load(self, name):
        return Campaign(horizon=5)  # the file leaves the campaign out


def load(name):
    with (FIXTURES / "0.1.0/unused_adapters.pickle").open("rb") as file:
        return Loader(file).load()[name]


def ending(adapter):
    record = adapter.run.record
    return record.id, record.outcome, record.generation, record.evaluations


def test_an_attached_minimize():
    solve = load("minimize")
    solve(SPHERE, small_ga(), ("n_gen", 6), seed=1, run_id="b")
    assert ending(solve) == ("b", "horizon", 5, 48)


def test_a_callback_keeps_its_run_id_and_offset():
    callback = load("callback")
    minimize(SPHERE, small_ga(), ("n_gen", 6), seed=1, callback=callback)
    assert ending(callback) == ("a", "horizon", 5, 32)


def test_a_monitor_keeps_its_run_id_offset_and_budget():
    monitor, individual = load("monitor"), Vector()
    individual.fitness.values = (0,)
    assert monitor.report(1, [individual])
    assert ending(monitor) == ("a", "budget", 3, 1)
