"""Each kind of checkpoint: how a user makes it, and how the user goes on from it.

A maker takes a campaign and a function that saves. It leaves its run as a kill would.
"""

import sys
import warnings
from contextlib import suppress
from functools import partial
from unittest import mock

import numpy as np

from released import users
from stopgen import Campaign, Program, StopgenWarning, Tracker

HORIZON = 12
NO_TARGET = {"goal": "best", "direction": "min"}

# By name: the campaign's options, the maker, and what goes on and returns the winner.
CHECKPOINTS = {}


def _add(name, make, resume, campaign=None, **options):
    CHECKPOINTS[name] = campaign or {}, partial(make, **options), resume


def _pymoo(campaign, save, form, kind="GA", **target):
    from pymoo.algorithms.moo.moead import MOEAD
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.indicators.igd import IGD
    from pymoo.operators.selection.rnd import RandomSelection
    from pymoo.optimize import minimize
    from pymoo.problems import get_problem

    import stopgen_pymoo

    line = np.linspace([0, 1], [1, 0], 8)
    problem = get_problem("sphere" if kind == "GA" else "zdt1", n_var=3)
    if kind == "MOEAD":
        algorithm = MOEAD(line, n_neighbors=3)
    else:  # a tournament would need cloudpickle
        algorithm = {"GA": GA, "NSGA2": NSGA2}[kind](pop_size=8, selection=RandomSelection())
    if kind != "GA":
        target["indicator"] = IGD(line)
    advance = type(algorithm).next

    def advance_until_killed(algorithm):
        advance(algorithm)
        if algorithm.n_gen == 4:
            save(algorithm)
            raise KeyboardInterrupt

    setup = {"termination": ("n_gen", HORIZON + 1), "seed": 1}
    with (
        mock.patch.object(type(algorithm), "next", advance_until_killed),
        suppress(KeyboardInterrupt),
    ):
        if form == "attach":
            stopgen_pymoo.attach(minimize, campaign, **target)(problem, algorithm, **setup)
        hook = getattr(stopgen_pymoo, f"Stopgen{form.title()}")(campaign, run_id=form, **target)
        minimize(problem, algorithm, **setup | {form: hook})


def _pymoo_goes_on(algorithm, campaign):
    from pymoo.optimize import minimize

    result = minimize(algorithm.problem, algorithm)
    hooks = result.algorithm.callback, result.algorithm.termination
    return next((hook.winner for hook in hooks if hasattr(hook, "winner")), None)


for form in "attach", "callback", "termination":
    pymoo = partial(_add, make=_pymoo, resume=_pymoo_goes_on, form=form)
    pymoo(f"pymoo {form} target", campaign={"frozen_cap": 6}, target=-1, tolerance=0.5)
    pymoo(f"pymoo {form} predicate", solved=users.has_had_seven_steps)
    pymoo(f"pymoo {form} indicator", kind="NSGA2", target=-1)
    pymoo(f"pymoo {form} no target", campaign=NO_TARGET)
pymoo("pymoo score", campaign=NO_TARGET, score=users.first_gene)
pymoo("pymoo in batches", kind="MOEAD", target=-1)
pymoo("pymoo evaluations", campaign={"unit": "evaluations", "horizon": 60}, target=-1)


def _pymoo_minimize(campaign, save):
    from pymoo.optimize import minimize

    import stopgen_pymoo

    save(stopgen_pymoo.attach(minimize, campaign, solved=users.has_had_seven_steps))


def _pymoo_minimize_goes_on(solve, campaign):
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.problems import get_problem

    solve(get_problem("sphere", n_var=3), GA(pop_size=8), ("n_gen", HORIZON + 1), seed=1)
    return solve.winner


_add("pymoo minimize", _pymoo_minimize, _pymoo_minimize_goes_on)


def _deap_loop(campaign, save, **target):
    from deap.algorithms import eaSimple

    import stopgen_deap

    save(stopgen_deap.attach(eaSimple, campaign, **target))


def _deap_loop_goes_on(loop, campaign):
    from deap import base

    toolbox = base.Toolbox()
    toolbox.register("evaluate", users.length)
    toolbox.register("select", lambda population, _: population)
    toolbox.register("mutate", lambda one: (one.append(0) or one,))
    loop([users.Individual() for _ in range(4)], toolbox, 0, 1, HORIZON, verbose=False, offset=0)
    return loop.winner


def _deap_monitor(campaign, save, **target):
    import stopgen_deap

    monitor = stopgen_deap.Monitor(campaign, run_id="watched", budget=HORIZON, **target)
    for generation in range(3):
        monitor.report(generation, [users.Individual(generation), users.Individual()])
    save(monitor)


def _deap_monitor_goes_on(monitor, campaign):
    with monitor:
        for generation in range(3, HORIZON + 1):
            if monitor.report(generation, [users.Individual(generation), users.Individual()]):
                return monitor.winner


for form, pair in {
    "loop": (_deap_loop, _deap_loop_goes_on),
    "monitor": (_deap_monitor, _deap_monitor_goes_on),
}.items():
    _add(f"deap {form} target", *pair, target=5, tolerance=1)
    _add(f"deap {form} predicate", *pair, solved=users.is_long)
    _add(f"deap {form} indicator", *pair, {"direction": "max"}, target=7, indicator=users.longest)
    _add(f"deap {form} no target", *pair, {"goal": "best"})


def _pygad(campaign, save, **target):
    import pygad

    import stopgen_pygad

    options = {"sol_per_pop": 4, "num_genes": 10, "random_seed": 1, "suppress_warnings": True}
    ga = pygad.GA(3, 2, users.sum_of_genes, **options)
    ga.run = stopgen_pygad.attach(ga.run, campaign, **target)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", StopgenWarning)  # it stops short on purpose
        ga.run(run_id="ga")
    save((ga, ga.run.winner))


def _pygad_goes_on(saved, campaign):
    ga, winner = saved
    ga.num_generations = HORIZON
    ga.run(run_id="ga")
    assert winner is None or winner.fitness == winner.genes.sum()
    return winner


_add("pygad target", _pygad, _pygad_goes_on, {"frozen_cap": 6}, target=1000)
_add("pygad no target", _pygad, _pygad_goes_on, {"goal": "best"})

X = np.linspace(1, 2, 20).reshape(10, 2)
Y = np.sin(9 * X[:, 0])


def _regressor(generations):
    from gplearn.genetic import SymbolicRegressor

    options = {"population_size": 6, "tournament_size": 2, "init_depth": (1, 2), "random_state": 1}
    return SymbolicRegressor(generations=generations, **options)


def _gplearn_fit(campaign, save):
    import stopgen_gplearn

    model = _regressor(3).set_params(warm_start=True)
    model.fit = stopgen_gplearn.attach(model.fit, campaign, target=-1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", StopgenWarning)  # it stops short on purpose
        model.fit(X, Y, run_id="model")
    save(model)


def _gplearn_fit_goes_on(model, campaign):
    model.set_params(generations=HORIZON + 1).fit(X, Y, run_id="model")
    return model.fit.winner


def _gplearn_estimator(campaign, save):
    import stopgen_gplearn

    save(stopgen_gplearn.StopgenEstimator(_regressor(HORIZON + 1), campaign).fit(X, Y))


def _gplearn_estimator_goes_on(model, campaign):
    assert [model.record_] == campaign.records()
    assert model.predict(X).shape == Y.shape
    return model.fit(X, Y).winner_


_add("gplearn fit", _gplearn_fit, _gplearn_fit_goes_on, {"frozen_cap": 6})
_add("gplearn estimator", _gplearn_estimator, _gplearn_estimator_goes_on, NO_TARGET)


def _tracker(campaign, save, **target):
    tracker = Tracker(campaign, **target)
    tracker.start(["min", "max"])
    for generation in range(3):
        tracker.report(generation, [(9 - generation, generation)], [f"best of {generation}"])
    save(tracker)


def _tracker_goes_on(tracker, campaign):
    with tracker.start():
        for generation in range(3, HORIZON + 1):
            if tracker.report(generation, [(8, generation)], [f"best of {generation}"]):
                return tracker.winner


_add("tracker target", _tracker, _tracker_goes_on, target=(8, 6), tolerance=(0, 1))
_add("tracker no target", _tracker, _tracker_goes_on, {"goal": "best"})
_add("tracker running on", _tracker, _tracker_goes_on, {"stop_at_success": False}, target=(8, 1))


def _own_adapter(campaign, save):
    countdown = users.Countdown(campaign, step=2, target=5, tolerance=1)
    countdown(2)
    save(countdown)


def _own_adapter_goes_on(countdown, campaign):
    countdown(HORIZON)
    return countdown.winner


_add("own adapter", _own_adapter, _own_adapter_goes_on)


def _program(campaign, save):
    command = ["{python}", "-c", "for g in range(1, 99): print('gen', g, 'err', {seed} - g)"]
    pattern = r"gen (?P<generation>\d+) err (?P<best>\S+)"
    save(Program(command, pattern, target=0, direction="min", first_generation=1, population=5))


def _program_goes_on(program, campaign):
    program(campaign, seed=7, python=sys.executable)


_add("program", _program, _program_goes_on)


def opened(folder, name):
    options = {"horizon": HORIZON} | CHECKPOINTS[name][0]
    return Campaign(folder / "checkpoints.db", name=name, **options)


def ending(name, saved, folder):
    """Go on from a checkpoint, and return what came of it."""
    campaign = opened(folder, name)
    winner = CHECKPOINTS[name][2](saved, campaign)
    last = campaign.records()[-1]
    facts = {"runs": len(campaign.records()), "has a winner": winner is not None}
    facts |= {key: getattr(last, key) for key in ("outcome", "generation", "last_generation")}
    if not name.startswith("pygad"):  # PyGAD evaluates as few as its random numbers let it
        facts["evaluations"] = last.evaluations
    if not name.startswith(("pymoo", "pygad", "gplearn")):  # the others draw no random numbers
        facts |= {"best": last.best, "winner": winner, "curve": last.curve.best.tolist()}
    campaign.close()
    return facts
