"""Stores, folders and lists of sources, the options, and what is refused."""

import argparse
import gzip
import pickle
import subprocess
import sys
import tracemalloc
import zipfile
from contextlib import nullcontext

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stopgen import Campaign, compare, export, read_groups, read_runs
from stopgen._cli.main import main
from stopgen._cli.options import add_input_options, load
from stopgen._errors import InputError, SetupMismatchError
from stopgen._readers import limits
from stopgen._readers.options import OPTION_NAMES, ReadOptions, with_keywords


def test_stores(store, ends):
    campaign = Campaign(store, horizon=80, epsilon=0.1, name="ant")
    for generation, kind in ((4, "a"), (9, "b")):
        campaign.start_run().report(generation, solved=True, metrics={"kind": kind})
    for source in (campaign, store):
        runs = read_runs(source)
        assert (runs.name, runs.horizon, ends(runs)) == ("ant", 80, [(True, 4), (True, 9)])
        assert runs._set.criterion == campaign.criterion
    assert ends(read_runs(store, horizon=5)) == [(True, 4), (False, 5)]
    assert [(group.name, len(group)) for group in read_groups(store, "kind")] == [
        ("a", 1),
        ("b", 1),
    ]
    campaign.close()


def test_a_mistyped_url_is_not_repeated():
    with pytest.raises(InputError, match="postgresql://") as error:
        read_runs("postgresql+psycopg://me:secret@127.0.0.1/runs")
    assert "secret" not in str(error.value)


def test_folders_and_globs(tmp_path):
    folder = tmp_path / "pilot [1]"
    folder.mkdir()
    for number in (10, 2, 1):
        (folder / f"run{number}.csv").write_text(f"solved,gen\n1,{number}\n")
    (folder / "README.txt").write_text("Three runs")
    for source in (folder, folder / "run*.csv", [folder, folder / "run2.csv"]):
        runs = read_runs(source)
        assert [(r.id, r.generation) for r in runs] == [("run1", 1), ("run2", 2), ("run10", 10)]
        assert (runs.name, runs.warnings) == ("pilot [1]", ())
    assert [group.name for group in read_groups(folder, "file")] == ["run1", "run2", "run10"]
    (folder / "run3.o123").write_text("solved,gen\n1,3\n")
    assert "Not read: 'run3.o123'" in read_runs(folder).warnings[0]
    (folder / "all.jsonl").write_text('{"solved": 1, "gen": 1}')
    with pytest.raises(InputError, match="the same runs"):
        read_runs(folder)


def test_mixed_sources(write):
    first = read_runs(write("run,solved,gen,tag\n1,1,3,a\n", "a.csv"))
    assert read_runs(first) is first
    runs = read_runs([first, write("run,solved,gen,size\n1,0,9,5\n", "b.csv")])
    assert [(run.id, run.metrics) for run in runs] == [("a:1", {"tag": "a"}), ("b:1", {"size": 5})]
    assert runs.horizon == 9


def test_command_line(samples):
    parser = argparse.ArgumentParser()
    add_input_options(parser)
    assert set(vars(parser.parse_args([]))) == {*OPTION_NAMES, "group_by"}
    assert set(ReadOptions.__annotations__) == set(OPTION_NAMES)
    args = parser.parse_args(["--target=30", "--direction=max", "--horizon=15", "--population=30"])
    (runs,) = load([str(samples / "deap-text")], args)
    assert ([run.generation for run in runs if run.solved], runs._set.population) == ([13, 11], 30)


@pytest.mark.parametrize(
    "options",
    [{"horizon": -1}, {"direction": "up"}, {"tolerance": -1}, {"horizont": 5}, {"encoding": "hex"}],
)
def test_bad_options(samples, options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        read_runs(samples / "tables" / "clean.csv", **options)


@pytest.mark.parametrize(("name", "protocol"), [("log.pkl", 0), ("log.csv", 2), ("log.txt", 5)])
def test_never_unpickles(write, tmp_path, name, protocol):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    with pytest.raises(InputError, match="pickle"):
        read_runs(write(pickle.dumps(Trap(), protocol), name))
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_lines_are_counted_before_parsing(write, compress):
    content = b"solved,gen\nbroken\n" + b"\n" * limits.MAX_ROWS
    with pytest.raises(InputError, match="20,000,000 lines"):
        read_runs(write(compress(content)))


def test_huge_line_and_many_columns(write):
    with pytest.raises(InputError, match="in one line"):
        read_runs(write(b"solved,gen\n" + b"1" * (limits.MAX_LINE + 1)))
    with pytest.raises(InputError, match="2,000 columns"):
        read_runs(write("solved,gen" + ",x" * 2000 + "\n1,2" + ",3" * 2000))


@pytest.mark.slow
@pytest.mark.parametrize("line", ["é" + "x" * 1000 + "\n", "x" * 2**10, "🧬" * 2**16 + "\n"])
def test_memory_is_bounded_whatever_the_characters_or_lines(write, line):
    block = gzip.compress(line.encode() * (2**22 // len(line.encode())), 1)
    path = write(gzip.compress(b"gen 0 err 5\n" * 50) + block * 24, "run.log.gz")  # 100 MB
    pattern = r"^gen (?P<generation>\d+) err (?P<best>\S+)"
    tracemalloc.start()
    with nullcontext() if line[-1] == "\n" else pytest.raises(InputError, match="in one line"):
        read_runs(path, pattern=pattern, direction="min")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 50e6


LOG, TABLE = "gen,solved,best,evals\n0,0,5,9\n1,1,0,3\n", "solved,gen\n1,3\n0,9\n"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (TABLE, {"sheet": "ant"}),
        (TABLE, {"name": "ant"}),
        (TABLE, {"tolerance": 0.1}),
        (TABLE, {"cumulative": False}),
        (LOG, {"cumulative": True}),
        (LOG, {"failure_value": 1}),
        (LOG, {"last_generation_column": "evals"}),
        (LOG, {"solved_column": "solved", "target": 1, "direction": "min"}),
        ("outcome,gen\nsolved,3\ncapped,9\n", {"gave_up": True}),
        ("0 1.0 1.0 1.0\n1 1.0 2.0 2.0\n", {"first_generation": 1, "target": 2}),
        ("gen\tnevals\tmax\n0\t30\t3\n", {"rows": "runs", "target": 2}),
        *((None, {name: "size"}) for name in OPTION_NAMES if name.endswith("_column")),
        (None, {"gave_up": False}),
        (None, {"encoding": "cp1250"}),
        (None, {"decimal": ","}),
        (None, {"pattern": "ecj"}),
    ],
)
def test_no_option_is_ever_ignored(write, text, options):
    source, name = write(text) if text else campaign_with(), next(iter(options))
    with pytest.raises(InputError, match=rf"\({name}=\w*\) would be ignored"):
        read_runs(source, **options)


@pytest.mark.parametrize(
    "options", [{"first_generation": 0}, {"rows": "runs"}, {"direction": "min"}, {"population": 9}]
)
def test_an_option_may_agree_with_recorded_runs(tmp_path, ends, options):
    export(campaign := campaign_with(), path := tmp_path / "runs.csv")
    assert ends(read_runs(campaign, **options)) == ends(read_runs(path, **options)) == [(True, 3)]


def test_an_option_need_only_apply_to_one_source(write, tmp_path, capsys):
    campaign = Campaign(tmp_path / "runs.db", horizon=9)
    campaign.start_run().report(4, solved=True)
    campaign.close()
    sources = [str(tmp_path / "runs.db"), str(write("ok,gen\n1,3\n0,9\n"))]
    assert len(read_runs(sources, solved_column="ok")) == 3
    assert len(compare(*sources, solved_column="ok").campaigns) == 2
    assert not main(["compare", *sources, "--solved-column=ok"])
    assert main(["compare", *sources, "--solved-column=ok", "--sheet=ant"])
    assert "--sheet (sheet=) would be ignored" in capsys.readouterr().err


def test_zip_bomb(tmp_path):
    with zipfile.ZipFile(tmp_path / "runs.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 2**25)
    with pytest.raises(InputError, match="when unpacked"):
        read_runs(tmp_path / "runs.xlsx")


@pytest.mark.slow
@given(data=st.data())
def test_damage_never_crashes_a_reader(samples, write, data):
    path = data.draw(st.sampled_from(sorted(samples.glob("*/*"))))
    content = path.read_bytes()
    start = data.draw(st.integers(0, len(content)))
    end = start + data.draw(st.sampled_from([0, 1, 20, len(content)]))
    damaged = write(content[:start] + data.draw(st.binary(max_size=4)) + content[end:], path.name)
    options = {"target": 30, "direction": "max"} if "deap" in path.parent.name else {}
    try:
        runs = read_runs(damaged, horizon=50, **options)
    except InputError as error:
        assert path.name in str(error)
    else:
        assert all(0 <= run.generation <= run.cap <= 50 for run in runs)


@pytest.mark.slow
def test_no_optional_package_is_needed(samples, tmp_path):
    script = (
        "import sys; sys.modules.update(pandas=None, deap=None, openpyxl=None); import stopgen;"
        "print(len(stopgen.read_runs(sys.argv[1]))); stopgen.read_runs(sys.argv[2])"
    )
    (tmp_path / "runs.xlsx").touch()
    paths = samples / "tables" / "clean.csv", tmp_path / "runs.xlsx"
    done = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, text=True)
    assert done.stdout == "8\n"
    assert 'the extra "xlsx"' in done.stderr


def campaign_with(target="at least 89", **config):
    campaign = Campaign(horizon=50, config=config or None)
    campaign.declare_target(target)
    campaign.start_run().report(3, solved=True)
    return campaign


def test_campaigns_of_different_set_ups_are_never_pooled():
    small, any_size, large = campaign_with(size=50), campaign_with(), campaign_with(size=500)
    assert len(read_runs([small, any_size])) == 2
    with pytest.raises(InputError, match=r"config\['size'\] was 50 and is now 500"):
        read_runs([read_runs([small, any_size]), large])
    with pytest.raises(InputError, match="target was 'at least 89' and is now 'at least 80'"):
        read_runs([small, campaign_with("at least 80")])


def test_a_pilot_brings_its_set_up_with_it():
    pilot, other = read_runs(campaign_with(size=50)), Campaign(horizon=50, config={"size": 500})
    with pytest.raises(SetupMismatchError, match="was 50 and is now 500"):
        other.add_pilot(pilot)
    other.declare_target("anything, as the refused pilot left nothing behind")
    assert other.records() == []

    fresh = Campaign(horizon=50)
    fresh.add_pilot(pilot)
    with pytest.raises(SetupMismatchError, match="at least 89"):
        fresh.declare_target("at least 80")


@pytest.mark.slow
def test_reading_leaves_the_process_as_it_was(write):
    script = (
        "import csv, pickle, random, sys, numpy as np;"
        "draws = lambda: (random.getstate(), pickle.dumps(np.random.get_state()));"
        "state = lambda: (csv.field_size_limit(), draws());"
        "csv.field_size_limit(1000); before = state(); import stopgen;"
        "assert 'pandas' not in sys.modules and 'openpyxl' not in sys.modules;"
        "(run,) = stopgen.read_runs(sys.argv[1]);"
        "assert len(run.metrics['tree']) == 200_000 and state() == before"
    )
    path = write("solved,gen,tree\n1,3," + "x" * 200_000)
    subprocess.run([sys.executable, "-c", script, path], check=True)


def test_a_stated_encoding(write):
    path = write("run,solved,gen\nŁódź,1,3\n", encoding="cp1250")
    assert "Windows-1252" in read_runs(path).warnings[0]
    assert "--encoding" in read_runs(path).warnings[0]
    runs = read_runs(path, encoding="cp1250")
    assert ([run.id for run in runs], runs.warnings) == (["Łódź"], ())
    with pytest.raises(InputError, match=r"runs\.csv"):
        read_runs(path, encoding="utf-16")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize(
    "offset",
    [pytest.param(-1, marks=pytest.mark.slow), 0, pytest.param(2**20, marks=pytest.mark.slow)],
)
def test_the_only_accent_may_come_late(write, encoding, offset):
    start = "solved,gen,tag\n1,3,"
    tag = "x" * (2**20 - len(start) + offset) + "é"
    (run,) = read_runs(write(f"{start}{tag}\n", encoding=encoding))
    assert run.metrics == {"tag": tag}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("end", ["", "\n", "\0" * 500, "\0" * 501])
def test_a_messy_log_is_still_text(write, ends, encoding, end):
    text = "\x1b[1mé\x1b[0m\n\x1b[32mgen\x1b[0m\tnevals\tmax\n0\t30\t3\n1\t20\t8\n" + end
    runs = read_runs(write(text, encoding=encoding), target=8)
    assert ends(runs) == [(True, 1)]


@pytest.mark.parametrize("content", [b"PK\x03\x04solved,gen\n1,3\n", bytes(range(256)) * 9])
def test_other_files_are_not_text(write, content):
    with pytest.raises(InputError, match="not text"):
        read_runs(write(content))


def test_utf_16_that_ends_in_mid_character(write, ends):
    assert ends(read_runs(write("solved,gen,tag\n1,3,ab".encode("utf-16")[:-1]))) == [(True, 3)]


def test_a_flag_in_a_message_is_spelled_for_python_once():
    once = with_keywords(
        "'--cell': give --first-generation=1, --rows=runs, --no-gave-up or --sheet."
    )
    assert once == (
        "'--cell': give --first-generation 1 (first_generation=1), --rows runs (rows='runs'), "
        "--no-gave-up (gave_up=False) or --sheet (sheet=)."
    )
    assert with_keywords(once) == once
