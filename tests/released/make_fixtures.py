"""Made the fixtures of release 0.1.0, at commit f800dce. Run it with the release that it pins:

    PYTHONPATH=tests python -m released.make_fixtures

Fixtures are never rewritten, so it refuses a folder that exists. A later release gets a new one.
The pickles come from `pickle`, which names code where cloudpickle might copy it, so that they load
in every supported Python.
"""

import itertools
import json
import pickle
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest import mock

import numpy as np
from deap.algorithms import eaSimple
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.operators.selection.rnd import RandomSelection
from pymoo.optimize import minimize
from pymoo.problems import get_problem

import stopgen
import stopgen_deap
import stopgen_pygad
import stopgen_pymoo
from released import commands, seeded, surface
from released.pins import FIXTURES
from released.readings import full_reading

FORMAT_1 = Path(__file__).parents[1] / "stores" / "fixtures" / "v1"


def main():
    FIXTURES.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        with (
            mock.patch("socket.gethostname", return_value="node1"),
            mock.patch("time.time", side_effect=itertools.count(1.7e9, 0.001)),
        ):
            save_objects(folder / "campaign.db")
            save_adapters(folder / "adapters.db")
        for store in folder.glob("*.db"):
            shutil.copy(store, FIXTURES)
        save_pins(folder)


def save_objects(store):
    campaign = seeded.played(
        store,
        runs=50,
        mishaps=["gave_up", "budget", "interrupted", "crashed"],
        name="ant",
        config={"population": 50},
        epsilon=0.3,
        draws=4,  # gives every outcome
        planned_runs=80,
    )
    campaign.declare_target("at most 0")
    with campaign.start_run("odd, ü", budget=9) as run:
        run.report(3, metrics={"tree": "=add(x, ü)", "error": float("inf")})
        run.finish("crashed", 'a "note"\nof two lines')
    runs, estimator = stopgen.read_runs(campaign, population=50), campaign.estimator
    for suffix in ("csv", "tsv", "jsonl", "xlsx"):
        stopgen.export(runs, FIXTURES / f"exported.{suffix}")
    other = seeded.full_length_runs()
    objects = {
        "records": campaign.records(),
        "estimator": estimator,
        "criterion": campaign.criterion,
        "decision": campaign.criterion.decide(estimator),
        "fit": estimator.fit("moments"),  # `pickle` refuses a censored one, which holds a lambda
        "runs": runs,
        "report": stopgen.report(runs),
        "report_with_chi_square": stopgen.report(seeded.played(frozen_cap=seeded.HORIZON)),
        "plan": stopgen.plan(runs, error="absolute", epsilon=0.45, budget_evaluations=50_000),
        "comparison": stopgen.compare(runs, other, metric="size", baseline=20),
        "replay": stopgen.replay(other),
    }
    campaign.start_run("in flight").report(4)
    objects["summary"] = campaign.summary()
    save_json("readings", {name: full_reading(thing) for name, thing in objects.items()})
    for name, thing in objects.items():  # after being read, so with all that they have cached
        save_pickle(name, thing)
    save_pickle("campaign", campaign, campaign)
    campaign.close()


def save_adapters(store):
    """Each checkpoint is taken after generation 2, and its run is left as a kill would leave it."""
    sphere = get_problem("sphere", n_var=3)

    def new_ga():
        return GA(pop_size=8, selection=RandomSelection())  # a tournament would need cloudpickle

    def after_three_steps(**hooks):
        algorithm = new_ga().setup(sphere, seed=1, **{"termination": ("n_gen", 13), **hooks})
        for _ in range(3):
            algorithm.next()
        return algorithm

    save_pickle("pymoo_alone", after_three_steps())

    campaign = stopgen.Campaign(store, horizon=12, name="attach", frozen_cap=6)
    solve = stopgen_pymoo.attach(minimize, campaign, target=-1)
    algorithm, advance = new_ga(), GA.next

    def advance_until_killed(algorithm):
        advance(algorithm)
        if algorithm.n_gen == 4:
            save_pickle("pymoo_attach", algorithm, campaign)
            raise KeyboardInterrupt

    with mock.patch.object(GA, "next", advance_until_killed), suppress(KeyboardInterrupt):
        solve(sphere, algorithm, ("n_gen", 13), seed=1)
    campaign.unfreeze()
    campaign.close()

    campaign = stopgen.Campaign(store, horizon=12, name="callback")
    hook = stopgen_pymoo.StopgenCallback(campaign, target=0, tolerance=0.05, run_id="named")
    save_pickle("pymoo_callback", after_three_steps(callback=hook), campaign)
    campaign.close()

    campaign = stopgen.Campaign(store, horizon=12, name="termination")
    hook = stopgen_pymoo.StopgenTermination(campaign, target=-1)
    save_pickle("pymoo_termination", after_three_steps(termination=hook), campaign)
    campaign.close()

    solve = stopgen_pymoo.attach(minimize, stopgen.Campaign(horizon=2), target=-1)
    save_pickle("pymoo_result", solve(sphere, new_ga(), ("n_gen", 3), seed=1))

    campaign = stopgen.Campaign(store, horizon=12, name="deap", frozen_cap=5)
    save_pickle("deap_loop", stopgen_deap.attach(eaSimple, campaign, target=3), campaign)
    campaign.close()

    # A GA or a gplearn model holds nothing of stopgen's, even in mid-run. Only a winner does.
    save_pickle("pygad_winner", stopgen_pygad.Solution(np.array([1, 0, 1]), np.float64(2)))


def save_pins(folder):
    save_json("caps", {name: seeded.caps(name) for name in seeded.CAMPAIGNS})
    runs = seeded.full_length_runs()
    save_json("replays", {name: seeded.replayed(runs, name) for name in seeded.REPLAYS})
    save_json("python", surface.python_surface())
    save_json("commands", surface.command_surface())
    save_json("json_keys", surface.json_surface(folder))
    store = shutil.copytree(FORMAT_1, folder / "v1") / "runs.db"
    outputs = {name: commands.analysed(store, name) for name in commands.ANALYSES}
    outputs |= {"watch": commands.watched(store), "serve": commands.served(store)}
    save_json("format_1", outputs)


def save_pickle(name, thing, campaign=None):
    """Leaves open the two strings that `pins.unpickled` fills in."""
    blanks = {}
    if campaign is not None:
        token, location, *_ = campaign.__reduce__()[1]
        blanks = {token: "token", location: Path(location).name}

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            return blanks.get(value) if isinstance(value, str) else None

    with (FIXTURES / f"{name}.pickle").open("xb") as file:
        Pickler(file, protocol=4).dump(thing)


def save_json(name, data):
    """One line a key."""
    lines = (json.dumps({key: value}, ensure_ascii=False)[1:-1] for key, value in data.items())
    with (FIXTURES / f"{name}.json").open("x", encoding="utf-8", newline="\n") as file:
        file.write("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
