"""Classes can move: new pickles name none, and one table covers those that older pickles name."""

import copy
import json
import os
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cloudpickle
import pytest

import stopgen
from released import campaigns, checkpoints
from released.pins import names_in, unpickled
from stopgen import _pickles

TESTS = Path(__file__).parents[1]
LOADER = "stopgen._pickles", "load"


def ours_in(data):
    return {(module, name) for module, name in names_in(data) if module.startswith("stopgen")}


def test_the_table_lists_every_path_that_a_fixture_names(saved):
    files = [*TESTS.rglob("*.pickle"), *saved.glob("*.pickle")]
    named = set().union(*(ours_in(file.read_bytes()) for file in files))
    listed = {(path, name) for path, names in _pickles.OLD_PATHS.items() for name in names}
    assert len(named) > 40
    assert named - {LOADER} <= listed


@pytest.mark.parametrize("dumps", [pickle.dumps, cloudpickle.dumps], ids=["pickle", "cloudpickle"])
def test_a_new_pickle_names_only_the_loader(dumps, saved, stores):
    for name in [*campaigns.CAMPAIGNS, *checkpoints.CHECKPOINTS]:
        assert ours_in(dumps(unpickled(saved / name, stores))) == {LOADER}, name


@pytest.mark.slow
@pytest.mark.parametrize("name", checkpoints.CHECKPOINTS)
def test_a_checkpoint_made_today_names_only_the_loader_and_goes_on(name, tmp_path, expected):
    made = []
    campaign = checkpoints.opened(tmp_path, name)
    checkpoints.CHECKPOINTS[name][1](campaign, lambda thing: made.append(pickle.dumps(thing)))
    assert ours_in(made[0]) == {LOADER}
    ending = checkpoints.ending(name, pickle.loads(made[0]), tmp_path)
    for fact in "runs", "outcome", "generation", "has a winner":
        assert ending[fact] == expected["checkpoints"][name][fact]


def in_a_new_process(script, *arguments, first_on_path=()):
    paths = [*map(str, first_on_path), str(TESTS), os.environ.get("PYTHONPATH", "")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.check_output(command, env=environment, cwd=TESTS, text=True)


@pytest.mark.slow
def test_a_new_pickle_imports_its_adapter(saved, stores, tmp_path):
    (tmp_path / "new").write_bytes(pickle.dumps(unpickled(saved / "deap monitor target", stores)))
    script = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).run.id)"
    assert in_a_new_process(script, tmp_path / "new").strip() == "watched"


@pytest.mark.slow
def test_old_pickles_load_after_a_package_has_gone_and_a_class_is_renamed(
    saved, stores, expected, tmp_path
):
    package = shutil.copytree(
        Path(stopgen.__file__).parent,
        tmp_path / "later/stopgen",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    (package / "_kit").rename(package / "_moved")
    for file in package.rglob("*.py"):
        text = file.read_text(encoding="utf-8").replace("from stopgen._kit", "from stopgen._moved")
        text = text.replace("Counts", "Tallies").replace('{"Tallies":', '{"Counts":')
        file.write_text(text, encoding="utf-8")
    script = """
import json, pathlib, sys
from released.pins import unpickled
saved, stores = map(pathlib.Path, sys.argv[1:])
tracker, things = (unpickled(saved / name, stores) for name in ("tracker target", "keep curves"))
from released.checkpoints import ending
assert type(tracker).__module__.startswith("stopgen._moved")
assert things[2] == things[0].estimator
print(json.dumps(ending("tracker target", tracker, stores)))
"""
    printed = in_a_new_process(script, saved, stores, first_on_path=[package.parent])
    assert json.loads(printed) == expected["checkpoints"]["tracker target"]


def test_a_newer_pickle_is_refused(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(_pickles, "VERSION", _pickles.VERSION + 1)
        data = pickle.dumps(stopgen.Estimator())
    with pytest.raises(stopgen.StopgenError, match=r"newer version.*upgrade stopgen"):
        pickle.loads(data)
    with pytest.raises(stopgen.StopgenError, match="newer version"):
        _pickles.load("stopgen.unheard_of", 1)


def test_a_record_is_saved_under_the_keys_of_the_store():
    data = {"id": "a", "outcome": stopgen.Outcome.RUNNING, "cap": 9}
    record = _pickles.load("stopgen.record", 1, data | {"from a later release": 1})
    assert record == stopgen.RunRecord(generation=None, **data)
    assert b"generation" in pickle.dumps(replace(record, generation=3))


class OwnCampaign(stopgen.Campaign):
    pass


class OwnRule(stopgen.Stagnation):
    pass


def test_subclasses_and_copies():
    campaign = OwnCampaign(horizon=9, rule=OwnRule(3))
    for twin in copy.copy, copy.deepcopy, lambda one: pickle.loads(pickle.dumps(one)):
        assert twin(campaign) is campaign
        assert twin(OwnRule(3)) == OwnRule(3)


class Hook:
    def __getstate__(self):
        return {"owner": self.owner}


def test_another_package_can_name_its_classes():
    stopgen.stable_pickles("released", hook=Hook)
    hook = Hook()
    hook.owner, hook.left_out = [hook], 1
    assert b"Hook" not in pickle.dumps(hook)
    for twin in copy.deepcopy(hook), pickle.loads(pickle.dumps(hook)):
        assert (type(twin), vars(twin)) == (Hook, {"owner": [twin]})


@pytest.mark.parametrize("wrong", [Hook(), len, stopgen.Run])
def test_only_a_class_that_is_saved_by_its_attributes_can_be_named(wrong):
    with pytest.raises(TypeError, match="hook must be a class"):
        stopgen.stable_pickles("released", hook=wrong)
