"""What the release's adapters left in users' pickles still does its work."""

import pickle

import pytest
from deap import base
from pymoo.optimize import minimize

import stopgen_pygad
import stopgen_pymoo
from released.pins import unpickled
from stopgen import Campaign, RunFinishedError

POPULATION, CHECKPOINT, HORIZON = 8, 2, 12
TARGETS = {
    "attach": {"target": -1},
    "callback": {"target": 0, "tolerance": 0.05},
    "termination": {"target": -1},
}


@pytest.fixture(scope="module")
def best_alone():
    """The best value of each later generation, from the same checkpoint without stopgen."""
    algorithm, best = unpickled("0.1.0/pymoo_alone"), {}
    for generation in range(CHECKPOINT + 1, HORIZON + 1):
        algorithm.next()
        best[generation] = algorithm.opt[0].F[0]
    return best


def by_minimize(algorithm, campaign, form):
    minimize(algorithm.problem, algorithm)


def by_attach(algorithm, campaign, form):
    solve = stopgen_pymoo.attach(minimize, campaign, **TARGETS[form])
    solve(algorithm.problem, algorithm)
    assert (solve.run.ended, solve.winner is not None) == (True, form == "callback")


def by_steps_and_new_checkpoints(algorithm, campaign, form):
    while algorithm.has_next():
        algorithm = pickle.loads(pickle.dumps(algorithm))
        algorithm.next()


@pytest.mark.parametrize("resume", [by_minimize, by_attach, by_steps_and_new_checkpoints])
@pytest.mark.parametrize("form", TARGETS)
def test_a_pymoo_checkpoint_resumes_its_run(form, resume, stores, best_alone):
    outcome, generation = {
        "attach": ("capped", 6),
        "callback": ("solved", min(g for g, best in best_alone.items() if best <= 0.05)),
        "termination": ("horizon", HORIZON),
    }[form]
    campaign = Campaign(stores / "adapters.db", horizon=HORIZON, name=form)
    (before,) = campaign.records()

    resume(unpickled(f"0.1.0/pymoo_{form}", stores), campaign, form)

    (record,) = campaign.records()
    assert (record.id, record.outcome, record.generation) == (before.id, outcome, generation)
    assert record.evaluations == POPULATION * (generation + 1)
    assert record.best == best_alone[generation]
    with pytest.raises(RunFinishedError):
        resume(unpickled(f"0.1.0/pymoo_{form}", stores), campaign, form)


def test_a_finished_pymoo_result_needs_no_campaign():
    result = pickle.loads(pickle.dumps(unpickled("0.1.0/pymoo_result")))
    assert result.F[0] == unpickled("0.1.0/pymoo_alone").opt[0].F[0]
    assert not result.algorithm.has_next()
    result.algorithm.next()  # an ask/tell loop may go on, and reports to nobody
    assert result.algorithm.evaluator.n_eval == POPULATION * (CHECKPOINT + 2)


class Fitness(base.Fitness):
    weights = (1.0,)


class Individual(list):
    def __init__(self):
        self.fitness = Fitness()


@pytest.mark.parametrize(("growth", "ending"), [(1, ("solved", 3, 16)), (0, ("capped", 5, 24))])
def test_an_attached_deap_loop_makes_runs(stores, growth, ending):
    toolbox = base.Toolbox()
    toolbox.register("evaluate", lambda one: (len(one),))
    toolbox.register("select", lambda population, _: population)
    toolbox.register("mutate", lambda one: (one.extend([0] * growth) or one,))
    loop = pickle.loads(pickle.dumps(unpickled("0.1.0/deap_loop", stores)))

    loop([Individual() for _ in range(4)], toolbox, 0, 1, HORIZON, verbose=False)

    (record,) = Campaign(stores / "adapters.db", horizon=HORIZON, name="deap").records()
    assert (record.outcome, record.generation, record.evaluations) == ending
    assert (loop.run.id, loop.winner) == (record.id, [0, 0, 0] if growth else None)


def test_a_pygad_winner():
    winner = unpickled("0.1.0/pygad_winner")
    assert isinstance(winner, stopgen_pygad.Solution)
    assert (winner.genes.tolist(), winner.fitness) == ([1, 0, 1], 2)
