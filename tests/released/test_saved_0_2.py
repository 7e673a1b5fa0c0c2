"""What release 0.2.0 saved opens whole, and goes on."""

import copy
import hashlib
import json
import os
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import stopgen
from released import campaigns, checkpoints
from released.pins import changes, unpickled
from released.readings import reading


def quick_only(names, *quick):
    """Each name as a parameter, slow unless it is listed."""
    assert set(quick) <= set(names)
    return [pytest.param(name, marks=[pytest.mark.slow] * (name not in quick)) for name in names]


CAMPAIGNS = quick_only(campaigns.CAMPAIGNS, "own class", "best evaluations", "running on seconds")


@pytest.mark.parametrize("name", CAMPAIGNS)
def test_a_pickled_campaign_opens_whole_and_goes_on(name, saved, stores, expected):
    campaign, records, estimator, criterion = unpickled(saved / name, stores)
    facts = campaigns.facts(campaign) | {"estimator": reading(estimator)}
    assert changes(expected["campaigns"][name], facts) == []
    assert (records, estimator) == (campaign.records(), campaign.estimator)
    reopened = campaigns.opened(stores / "campaigns.db", name)
    assert criterion == campaign.criterion == reopened.criterion

    resumed = campaigns.play(campaign, int(records[-1].id), first=2)
    assert (resumed.cap, resumed.audit) == (records[-1].cap, records[-1].audit)
    assert resumed.outcome in ("capped", "stopped", "horizon")
    later = [campaigns.play(campaign, number) for number in range(50, 62)]
    assert campaign.summary().runs == len(records) + len(later)
    if {"capped", "stopped"} & {record.outcome for record in records}:
        assert {"capped", "stopped"} & {record.outcome for record in [resumed, *later]}


@pytest.mark.parametrize("name", campaigns.CAMPAIGNS)
def test_records_and_estimators_can_be_saved_again(name, saved, stores, expected):
    _, *things = unpickled(saved / name, stores)
    assert changes(expected["campaigns"][name]["records"], reading(things[0])) == []
    assert pickle.loads(pickle.dumps(things)) == things == copy.deepcopy(things)


@pytest.mark.parametrize("suffix", quick_only(campaigns.SUFFIXES, "csv"))
@pytest.mark.parametrize("name", campaigns.EXPORTED)
def test_an_export_reads_back_whole(name, suffix, saved, stores):
    campaign, records, estimator, _ = unpickled(saved / name, stores)
    runs = stopgen.read_runs(saved / f"{name}.{suffix}")
    assert list(runs) == [replace(record, started=0.0, updated=0.0) for record in records]
    assert (runs.horizon, runs.estimator) == (campaign.horizon, estimator)


@pytest.fixture
def rescue_files(saved, private_state_folder):
    return shutil.copytree(saved / "state/stopgen", private_state_folder / "stopgen") / "unsaved"


@pytest.mark.parametrize("name", campaigns.RESCUED)
def test_rescued_runs_are_counted_and_moved_into_the_store(name, stores, rescue_files, expected):
    store = stores / "rescued.db"
    wanted = [record | {"started": 0.0, "updated": 0.0} for record in expected["rescued"][name]]
    assert changes(wanted, reading(list(stopgen.read_runs(store, name=name)))) == []
    campaigns.opened(store, name).close()
    shutil.rmtree(rescue_files)
    assert changes(wanted, reading(list(stopgen.read_runs(store, name=name)))) == []


@pytest.mark.filterwarnings("ignore::stopgen.StopgenWarning")
def test_a_campaign_that_never_reached_its_store_is_rescued(stores, rescue_files, expected):
    store, name = stores.resolve() / "never.db", "keep curves"
    (founding,) = rescue_files.glob("*/*.founding.jsonl")
    key = hashlib.sha256(ascii((str(store), name)).encode()).hexdigest()[:16]
    founding.parent.rename(rescue_files / key)  # the folder is named after the store's path
    assert (
        changes(expected["rescued"]["never"], reading(campaigns.opened(store, name).records()))
        == []
    )


@pytest.mark.parametrize("again", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", checkpoints.CHECKPOINTS)
def test_a_checkpoint_goes_on(name, again, saved, stores, expected):
    thing = unpickled(saved / name, stores)
    if again:
        thing = pickle.loads(pickle.dumps(thing))
    assert changes(expected["checkpoints"][name], checkpoints.ending(name, thing, stores)) == []


IN_A_NEW_PROCESS = """
import json, pathlib, sys
from released.pins import unpickled
assert "stopgen" not in sys.modules
path, stores = map(pathlib.Path, sys.argv[1:])
thing = unpickled(path, stores)
from released import campaigns, checkpoints
if path.name in campaigns.CAMPAIGNS:
    print(json.dumps(campaigns.facts(thing[0])))
else:
    print(json.dumps(checkpoints.ending(path.name, thing, stores)))
"""
FIRST_IMPORTS = ["stagnation seconds", "own class", "tracker target", "own adapter", "program"]
FIRST_IMPORTS += ["pymoo attach indicator", "pymoo callback no target", "pymoo in batches"]
FIRST_IMPORTS += ["deap loop indicator", "deap monitor target", "pygad no target"]
FIRST_IMPORTS += ["gplearn fit", "gplearn estimator"]


@pytest.mark.parametrize("name", quick_only(FIRST_IMPORTS, "deap monitor target"))
def test_a_pickle_loads_in_a_process_that_has_not_imported_stopgen(name, saved, stores, expected):
    paths = [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
    printed = subprocess.check_output(
        [sys.executable, "-c", IN_A_NEW_PROCESS, saved / name, stores],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))},
    )
    wanted = (expected["campaigns"] | expected["checkpoints"])[name]
    wanted = {key: value for key, value in wanted.items() if key != "estimator"}
    assert changes(wanted, json.loads(printed)) == []
