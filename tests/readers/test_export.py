"""What is exported reads back the same."""

import csv

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stopgen import Campaign, Outcome, RunRecord, StopgenWarning, read_runs
from stopgen._errors import InputError
from stopgen._readers.export import export
from stopgen._runs.columns import Columns
from stopgen._runs.run_set import RunSet

TRAPS = ["=1+1", "-x", "007", "1,5", "NA", "true", " a ", "'", "#a", "---", "a\r\nb", "_x005F_"]
TEXT = st.sampled_from([*TRAPS, '"', "a;b|c", "\ud800", "\\u0041\0"]) | st.text(max_size=6)
NAMES = st.sampled_from(["generation", "Solved", "time", "cap", "metric:a", "max", "size"]) | TEXT
COUNT = st.integers(0, 40)
RECORDS = st.builds(
    RunRecord,
    id=TEXT,
    outcome=st.sampled_from(Outcome),
    generation=COUNT,
    cap=st.integers(40, 50),
    reason=TEXT,
    audit=st.booleans(),
    budget=st.none() | COUNT,
    proposed_cap=st.none() | COUNT,
    evaluations=st.none() | st.integers(0, 10**12),
    seconds=st.none() | st.floats(0, 1e6),
    best=st.none() | st.floats(allow_nan=False),
    metrics=st.dictionaries(NAMES, TEXT | st.floats(allow_nan=False) | st.just(1.234), max_size=3),
    note=TEXT,
) | st.just(RunRecord(id="new", outcome=Outcome.RUNNING, generation=None, cap=50))


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "xlsx"])
@settings(max_examples=40)
@given(records=st.lists(RECORDS, min_size=1, max_size=4), population=st.sampled_from([None, 500]))
def test_round_trip(tmp_path_factory, suffix, records, population):
    path = tmp_path_factory.mktemp("export") / f"runs.{suffix}"
    export(RunSet("x", 77, Columns.of(records), population=population).for_users(), path)
    runs = read_runs(path)
    assert list(runs) == records
    assert (runs.horizon, runs._set.population, runs.warnings) == (77, population, ())


def campaign_with(text):
    campaign = Campaign(horizon=50)
    campaign.start_run(text).report(3, solved=True, metrics={text: text})
    return campaign


def test_text_is_never_a_formula(tmp_path):
    export(campaign_with("=1+1"), tmp_path / "runs.csv")
    export(campaign_with("=1+1"), tmp_path / "runs.xlsx")
    header, row = csv.reader((tmp_path / "runs.csv").read_text().splitlines())
    assert (header[-1], row[0], row[-1]) == ("metric:=1+1", "'=1+1", "'=1+1")
    cell = openpyxl.load_workbook(tmp_path / "runs.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


def test_nothing_is_overwritten_unasked(write):
    path = write("solved,generation\n1,12\n")
    with pytest.raises(InputError, match="one of the sources"):
        export(path.parent, path, overwrite=True)
    with pytest.raises(FileExistsError, match="overwrite"):
        export(read_runs(path), path)
    assert path.read_text() == "solved,generation\n1,12\n"
    export(campaign_with("a"), path, overwrite=True)
    assert [run.id for run in read_runs(path)] == ["a"]


def test_a_failed_export_leaves_the_old_file(write):
    path = write("old", "runs.xlsx")
    record = RunRecord(id="a", outcome=Outcome.SOLVED, generation=1, cap=5, note="x" * 40_000)
    with pytest.raises(ValueError, match="32,767 characters"):
        export(RunSet("x", 5, Columns.of([record])).for_users(), path, overwrite=True)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_what_the_reader_assumed_is_said_as_the_table_forgets_it(write, tmp_path):
    with pytest.warns(StopgenWarning, match="--gave-up"):
        export(write("run,solved,generation\n1,0,5\n2,0,50\n"), tmp_path / "out.csv")


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl"])
@pytest.mark.parametrize(
    "text", ["\xb8\u2f86", "ծOù", "\xa0.\U0001a8fb", "é" * 200_000], ids=range(4)
)
def test_odd_and_long_text_reads_back(tmp_path, suffix, text):
    campaign = Campaign(horizon=50)
    campaign.start_run().report(3, solved=True, metrics={"tree": text})
    export(campaign, tmp_path / f"runs.{suffix}")
    assert [run.metrics for run in read_runs(tmp_path / f"runs.{suffix}")] == [{"tree": text}]
