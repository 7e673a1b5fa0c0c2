"""Runs of an edited script are never pooled with the earlier ones, or passed off as new."""

import itertools
import json
import os
import pickle
import runpy
import sqlite3
from contextlib import closing
from functools import partial

import pytest

import stopgen
from stopgen import Campaign, Program, SetupMismatchError, Study, Tracker, run_campaign
from stopgen._cli.main import main
from stopgen._fingerprints.parts import of_function
from stopgen._persistence.journal import Follower

SCRIPT = '''
import argparse, dataclasses, functools, random, time
POP = 8
RATES = {"mutation": 0.1, "seed": 1}
NGEN, WORKERS, OUT, API_KEY = 40, 2, "a.csv", "one"
FOLDER_OF_DATA = "/tmp/one"
LICENCE = "9f8e7d6c5b4a39281706"
BEGAN = time.time()
options = argparse.Namespace(elite=1, unused=1)
results, calls, latest = [], 0, {}

@dataclasses.dataclass
class Problem:
    genes: int = 5
    def cost(self):
        return self.genes * 2

problem = Problem(genes=6)

@functools.cache
def helper(x):
    return x + 1

def note(where, seed):
    where["last"] = where.get("last", 0) + 1

def make(threshold):
    def evolve(campaign, seed, size=20, verbose=False):
        """One run."""
        global calls
        calls += 1
        results.append(seed)
        note(latest, seed)
        print("seed", seed)
        used = POP, RATES, NGEN, WORKERS, OUT, API_KEY, FOLDER_OF_DATA, LICENCE, BEGAN
        used = helper(options.elite), problem.cost(), dict(ngen=40), f"{size:>{POP}}"
        campaign.start_run().report(3, solved=size > threshold)
    return evolve

function = make(0.5)
'''


@pytest.fixture
def load(tmp_path):
    """Each version of the script is in a file of its own, as if it had been moved."""
    numbers = itertools.count()

    def load(old="", new=""):
        assert old in SCRIPT
        file = tmp_path / f"script_{next(numbers)}.py"
        file.write_text(SCRIPT.replace(old, new) if old else SCRIPT)
        exec(compile(file.read_text(), file, "exec"), names := {"__name__": "__main__"})
        return names["function"]

    return load


def go(store, function, seeds=3, **options):
    with closing(Campaign(store, horizon=9, **options)) as campaign:
        return list(run_campaign(campaign, function, seeds, progress=False))


def log_of(file):
    with closing(sqlite3.connect(file)) as database:
        return [text for (text,) in database.execute("SELECT entry FROM stopgen_entries")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("POP = 8", "POP = 60", "constant POP was 8 and is now 60"),
        ('"mutation": 0.1', '"mutation": 0.2', r"RATES\['mutation'\] was 0.1 and is now 0.2"),
        ("size=20", "size=30", "argument size was 20 and is now 30"),
        ("= make(0.5)", "= functools.partial(make(0.5), size=9)", "size was 20 and is now 9"),
        ("make(0.5)", "make(0.25)", "threshold was 0.5 and is now 0.25"),
        ("size > threshold", "size < threshold", "the function has changed"),
        ("x + 1", "x + 2", "function helper has changed"),
        ("elite=1", "elite=2", "options.elite was 1"),
        ("genes=6", "genes=7", "problem.genes was 6"),
        ("genes * 2", "genes * 3", "Problem.cost has changed"),
        ("9f8e", "0000", "LICENCE has changed"),
    ],
)
def test_an_edit_is_refused_by_name_even_if_no_seed_is_left(load, tmp_path, old, new, message):
    go(tmp_path / "a.db", load())
    with pytest.raises(SetupMismatchError, match=f'{message}.*"keep".*"redo".*`name`'):
        go(tmp_path / "a.db", load(old, new))
    assert not any(secret in "".join(log_of(tmp_path / "a.db")) for secret in ("9f8e7d", "'one'"))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"""One run."""', '"""Other words."""\n\n        # and a comment'),
        ("evolve", "search"),
        ("campaign, seed, size=20", "campaign: object, seed: int, size: float = 20.0"),
        ('40, 2, "a.csv", "one"', '80, 8, "b.csv", "two"'),
        ("ngen=40", "ngen=80"),
        ("verbose=False", "verbose=True"),
        ('print("seed", seed)', ""),
        ('print("seed", seed)', "assert seed >= 0"),
        ('print("seed", seed)', "if seed < 0: os.kill(os.getpid(), 9)"),
        ('print("seed", seed)', "for each in range(2): print(each)"),
        ('print("seed", seed)', "if seed: print(1)\n        else: print(0)"),
        ("/tmp/one", "/tmp/two"),
        ("unused=1", "unused=2"),
        ('"seed": 1', '"seed": 2, "added": 3'),
    ],
)
def test_what_changes_no_result_is_not_refused(load, tmp_path, old, new):
    go(tmp_path / "a.db", load())
    assert go(tmp_path / "a.db", load(old, new), 4) == [3]


def test_what_the_runs_count_and_collect_is_no_part_of_the_set_up(load):
    campaign, function = Campaign(horizon=9), load()
    for seeds in range(1, 5):
        assert list(run_campaign(campaign, function, seeds, progress=False)) == [seeds - 1]


@pytest.mark.parametrize(
    ("start", "use"),
    [
        ('kept = {"a": [], "b": [VALUE]}', 'kept["a"].append(seed)'),
        ("kept = [0] * (3 + VALUE)", "kept[seed] = 1"),
        ('now = time.time(); kept = f"{now}VALUE"', "str(kept)"),
    ],
)
def test_nor_are_results_or_times_that_were_there_before_the_call(load, start, use):
    campaign = Campaign(horizon=9)
    for seeds in 1, 2:
        script = SCRIPT.replace("results.append(seed)", use) + start.replace("VALUE", str(seeds))
        assert [*run_campaign(campaign, load(SCRIPT, script), seeds, progress=False)] == [seeds - 1]


def test_the_digest_of_code_is_the_same_in_every_python(load):
    assert of_function(load())["the function"] == "#3cfc772e8574"


def test_code_is_not_judged_by_a_file_that_was_edited_after_it_was_loaded(tmp_path):
    (file := tmp_path / "late.py").write_text("def function(campaign, seed):\n    return 1\n")
    function = runpy.run_path(file)["function"]
    file.write_text("def function(campaign, seed):\n    return 22\n")
    assert "the function" not in of_function(function)


@pytest.mark.parametrize("place", ["report(3", "> threshold)"], ids=["in its run", "after it"])
def test_a_function_that_has_only_crashed_may_be_mended(load, tmp_path, place):
    with pytest.raises(ZeroDivisionError):
        go(tmp_path / "a.db", load(place, f"{place} // 0"))
    assert go(tmp_path / "a.db", load()) == [0, 1, 2]


def test_keep_takes_the_new_set_up_for_the_old(load, tmp_path):
    go(tmp_path / "a.db", load())
    assert go(tmp_path / "a.db", load("POP = 8", "POP = 9"), 4, on_change="keep") == [3]
    assert go(tmp_path / "a.db", load("POP = 8", "POP = 9"), 5) == [4]


def solving(campaign, seed, at):
    campaign.declare_target(f"at most {at}")
    campaign.start_run().report(at, solved=True)


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("name", ["a.db", "folder"])
def test_redo_sets_the_runs_aside_for_everyone_and_only_once(tmp_path, name, workers):
    store, ran = tmp_path / name, []
    go(store, partial(solving, at=2), 5, config={"a": 1})
    watcher = Follower(str(store), "default")
    assert watcher.snapshot().totals.outcomes.total() == 5
    for _ in range(2):
        campaign = Campaign(store, horizon=9, on_change="redo")
        function = partial(solving, at=4)
        ran.append(list(run_campaign(campaign, function, 3, workers=workers, progress=False)))
    assert ran == [[0, 1, 2], []]
    assert [record.generation for record in stopgen.read_runs(store)] == [4, 4, 4]
    assert watcher.snapshot().totals.outcomes.total() == 3
    assert watcher.snapshot().set_up == {"config": {"a": 1}, "target": "at most 4"}


def test_redo_deletes_nothing_and_ends_a_script_that_is_still_at_the_old_runs(tmp_path):
    old = Campaign(store := tmp_path / "a.db", horizon=9)
    run_campaign(old, partial(solving, at=2), 2, progress=False)
    late, before = old.start_run(2), log_of(store)
    go(store, partial(solving, at=4), on_change="redo")
    late.report(2, solved=True)
    with pytest.raises(SetupMismatchError, match="another script is redoing"):
        pickle.loads(pickle.dumps(old)).start_run()
    assert [record.generation for record in stopgen.read_runs(store)] == [4, 4, 4]
    assert log_of(store)[: len(before)] == before


def test_redo_also_serves_another_config(tmp_path):
    go(tmp_path / "a.db", partial(solving, at=2), config={"a": 1})
    assert go(tmp_path / "a.db", partial(solving, at=2), config={"a": 2}, on_change="redo")


def test_a_study_takes_new_levels_and_redoes_only_the_level_that_changed(tmp_path):
    def ran(levels, **options):
        study = Study(tmp_path / "a.db", {"at": levels}, horizon=9, **options)
        return [key for key, each in study.run(solving, 2, progress=False).items() if each]

    ran({"soon": 1})
    assert ran({"soon": 1, "late": 5}) == [("late",)]
    with pytest.raises(SetupMismatchError, match="argument at was 5 and is now 6"):
        ran({"soon": 1, "late": 6})
    assert ran({"soon": 1, "late": 6}, on_change="redo") == [("late",)]


def test_an_edit_to_a_shared_dict_touches_only_the_level_that_looks_it_up(tmp_path):
    ends = {"soon": 1, "late": 5}

    def own(campaign, seed, variant):
        solving(campaign, seed, at=ends[variant])

    def both(campaign, seed, variant):
        solving(campaign, seed, at=ends[variant] + max(ends.values()) // 9)

    def ran(function):
        store, levels = tmp_path / function.__name__, {"variant": [*ends]}
        results = Study(store, levels, horizon=9, on_change="redo").run(function, 2, progress=False)
        return [variant for (variant,), each in results.items() if each]

    assert ran(own) == ran(both) == ["soon", "late"]
    ends["late"] = 6
    assert (ran(own), ran(both)) == (["late"], ["soon", "late"])


def test_campaigns_of_different_scripts_are_not_read_as_one(tmp_path):
    def function(campaign, seed, at):
        campaign.start_run().report(at, solved=True)

    for name, at in ("a", 1), ("b", 1), ("c", 2):
        go(tmp_path / name, partial(function, at=at), [ord(name)])
    assert len(stopgen.read_runs([tmp_path / "a", tmp_path / "b"])) == 2
    with pytest.raises(stopgen.InputError, match="argument at was 1 and is now 2"):
        stopgen.read_runs([tmp_path / "a", tmp_path / "c"])


def echo(error):
    words = ["echo", f"{{seed}} {{t}} gen 0: err {error}"]
    return Program(words, r"gen (?P<generation>\d+): err (?P<best>\S+)", target=0, direction="min")


def test_a_study_holds_to_its_command(tmp_path):
    Study(tmp_path / "a.db", {"t": [2]}, horizon=1).run(echo(0), 1, progress=False)
    with pytest.raises(SetupMismatchError, match=r"command was .*err 0.* and is now .*err 9"):
        Study(tmp_path / "a.db", {"t": [2]}, horizon=1).run(echo(9), 1, progress=False)


def test_the_command_in_an_old_store_still_holds(tmp_path):
    with closing(Campaign(store := tmp_path / "a.db", horizon=9)) as campaign:
        campaign.start_run().report(1, solved=True)
    entry = {"declare": "command", "value": "echo '{seed} {t} gen 0: err 0'", "time": 1}
    with closing(sqlite3.connect(store)) as database, database:
        insert = "INSERT INTO stopgen_entries (campaign, entry) VALUES ('default', ?)"
        database.execute(insert, [json.dumps(entry)])
    with pytest.raises(SetupMismatchError, match="command was"):
        go(store, echo(9))
    assert go(store, echo(0), 1) == [0]


def tracked(campaign, **parts):
    tracker = Tracker(campaign, target=0)
    tracker.describe(parts)
    with tracker.start("min"):
        tracker.report(0, [0])


def test_an_adapters_part_holds_unless_it_is_drawn_for_each_run(tmp_path):
    for rates in (0.1, 0.2), (0.3,):
        campaign = Campaign(tmp_path / "a.db", horizon=9)
        for rate in rates:
            tracked(campaign, population=8, rate=rate)
    with pytest.raises(SetupMismatchError, match=r": population was 8 and is now 60\. "):
        tracked(Campaign(tmp_path / "a.db", horizon=9), population=60, rate=0.4)


def test_jobs_of_one_seed_each_may_draw_a_part(tmp_path):
    for seed in range(4):
        assert go(tmp_path / "a.db", lambda c, s: tracked(c, rate=s / 10), [seed]) == [seed]


def test_a_script_of_one_run_may_draw_a_part(tmp_path):
    for rate in 0.13436424411240122, 0.8474337369372327, 0.763774618976614:
        tracked(Campaign(tmp_path / "a.db", horizon=9), rate=rate)


@pytest.mark.parametrize("rates", [(0.1, 0.2), (1 / 30, 1 / 300), (10**-0.5, 300**-0.5)])
def test_a_number_that_was_typed_or_worked_out_is_not_taken_to_be_drawn(tmp_path, rates):
    tracked(Campaign(tmp_path / "a.db", horizon=9), rate=rates[0])
    with pytest.raises(SetupMismatchError, match="rate was"):
        tracked(Campaign(tmp_path / "a.db", horizon=9), rate=rates[1])


def test_a_redo_that_an_adapter_begins_takes_in_the_seeds_that_were_skipped(tmp_path, monkeypatch):
    def function(campaign, seed):
        tracked(campaign, population=os.environ["SIZE"])

    for size, seeds in ("8", 3), ("60", 4):
        monkeypatch.setenv("SIZE", size)
        assert go(tmp_path / "a.db", function, seeds, on_change="redo") == list(range(seeds))


def test_the_command_line_can_redo(tmp_path, capsys):
    def run(error, *options):
        pattern = r"gen (?P<generation>\d+): err (?P<best>\S+)"
        words = f"run {tmp_path}/a.db --horizon 1 --target 9 --direction min --seeds 1 --quiet"
        command = "echo", f"{{seed}} gen 0: err {error}"
        return main([*words.split(), "--pattern", pattern, *options, "--", *command])

    assert not run(9)
    assert run(0)
    assert "--on-change" in capsys.readouterr().err
    assert not run(0, "--on-change", "redo")
    assert [record.best for record in stopgen.read_runs(tmp_path / "a.db")] == [0]
