"""What is exported reads back the same."""

import csv
from dataclasses import replace
from functools import cache

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from curve_campaigns import with_stops
from stopgen import Campaign, Outcome, RunRecord, Stagnation, StopgenWarning, read_runs, report
from stopgen._curves.curve import Curve
from stopgen._errors import InputError
from stopgen._export import export
from stopgen._runs.columns import Columns
from stopgen._runs.record import as_inside
from stopgen._runs.run_set import RunSet

TRAPS = ["=1+1", "-x", "007", "1,5", "NA", "true", " a ", "'", "#a", "---", "a\r\nb", "_x005F_"]
TEXT = st.sampled_from([*TRAPS, '"', "a;b|c", "\ud800", "\\u0041\0"]) | st.text(max_size=6)
OWN_NAMES = ["generation", "Solved", "time", "cap", "metric:a", "curve", "stop_risk", "unit"]
NAMES = st.sampled_from([*OWN_NAMES, "max", "size"]) | TEXT
CURVES = st.builds(
    Curve,
    st.just([0, 3]),
    st.tuples(st.floats(), st.floats()),
    direction=st.sampled_from(["min", "max", None]),
    resolution=st.sampled_from([1, 4]),
)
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
    solution=st.none() | TEXT | st.floats(allow_nan=False) | st.lists(COUNT | TEXT, max_size=3),
    proposed_stop=st.none() | COUNT,
    audit_rate=st.none() | st.floats(0, 1),
    stop_risk=st.none() | st.floats(0, 1),
    curve=st.none() | CURVES,
    resumed_from=st.none() | COUNT,
    abandoned=st.sampled_from([None, "0 to 37; 20 to 45"]),
) | st.just(RunRecord(id="new", outcome=Outcome.RUNNING, generation=None, cap=50))


def inside(records):
    return Columns.of([as_inside(record) for record in records])


SUFFIXES = ["csv", *(pytest.param(s, marks=pytest.mark.slow) for s in ("tsv", "jsonl", "xlsx"))]


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=40)
@given(records=st.lists(RECORDS, min_size=1, max_size=4), population=st.sampled_from([None, 500]))
def test_round_trip(tmp_path_factory, suffix, records, population):
    path = tmp_path_factory.mktemp("export") / f"runs.{suffix}"
    export(RunSet("x", 77, inside(records), population=population).for_users(), path)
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
        export(RunSet("x", 5, inside([record])).for_users(), path, overwrite=True)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_what_the_reader_assumed_is_said_as_the_table_forgets_it(write, tmp_path):
    with pytest.warns(StopgenWarning, match="counts as solved"):
        export(write("run,generation,cap\n1,5,50\n2,NA,50\n"), tmp_path / "out.csv")


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl"])
@pytest.mark.parametrize(
    "text", ["\xb8\u2f86", "ծOù", "\xa0.\U0001a8fb", "é" * 200_000], ids=range(4)
)
def test_odd_and_long_text_reads_back(tmp_path, suffix, text):
    campaign = Campaign(horizon=50)
    campaign.start_run().report(3, solved=True, metrics={"tree": text})
    export(campaign, tmp_path / f"runs.{suffix}")
    assert [run.metrics for run in read_runs(tmp_path / f"runs.{suffix}")] == [{"tree": text}]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_campaign_with_stops_gives_the_figures_of_its_store(tmp_path, suffix):
    store, table = tmp_path / "runs.db", tmp_path / f"runs.{suffix}"
    with_stops(store=store)
    export(store, table)
    stored = [replace(run, started=0.0, updated=0.0) for run in read_runs(store)]
    assert any(run.outcome == "stopped" and run.note for run in stored)
    assert any(run.solved and run.proposed_stop for run in stored)
    assert list(read_runs(table)) == stored
    assert report(table).to_dict() == report(store).to_dict()


def test_metrics_of_an_earlier_export_keep_their_names(write):
    header = "run,solved,generation,outcome,cap,horizon,curve,proposed_stop,audit_rate,stop_risk"
    (run,) = read_runs(write(f"{header}\na,1,3,solved,50,50,sigmoid,2,7,0.5\n"))
    assert run.metrics == dict(zip(header.split(",")[6:], ["sigmoid", 2, 7, 0.5], strict=True))
    assert (run.curve, run.proposed_stop, run.audit_rate, run.stop_risk) == (None,) * 4


@cache
def runs_with_stops():
    return read_runs(with_stops())


def edited_export(folder, edit, campaign=None):
    export(campaign or runs_with_stops(), folder / "whole.csv")
    rows = list(csv.DictReader((folder / "whole.csv").read_text().splitlines()))
    edit(rows)
    with (folder / "edited.csv").open("w", newline="") as stream:
        writer = csv.DictWriter(stream, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return folder / "edited.csv"


@pytest.fixture(scope="module")
def with_own_rule():
    campaign = Campaign(horizon=100, rule=Stagnation(10), direction="min", seed=1)
    rng = np.random.default_rng(0)
    for _ in range(80):
        solved_at = int(rng.lognormal(3, 0.8)) if rng.random() < 0.6 else None
        run, stall, step = campaign.start_run(), rng.integers(3, 40), 0
        while not run.report(step, step == solved_at, best=100 - min(step, stall)):
            step += 1
    return campaign


def test_the_figures_do_not_depend_on_the_reasons(tmp_path, with_own_rule):
    def reword(rows):
        for row in rows:
            row["reason"] = "other words"

    table = edited_export(tmp_path, reword, with_own_rule)
    assert {run.stop_rule for run in read_runs(table)} == {"Stagnation(10)"}
    assert report(table).success_rate == report(with_own_rule).success_rate


def test_an_export_of_release_2_names_its_rule_in_the_reasons(tmp_path, with_own_rule):
    def as_released(rows):
        for row in rows:
            del row["stop_rule"]
            row.update(reason=row["reason"].replace("ε", "epsilon"), stop_rule="a metric")

    runs = read_runs(edited_export(tmp_path, as_released, with_own_rule))
    assert {(run.stop_rule, run.metrics["stop_rule"]) for run in runs} == {
        ("Stagnation(10)", "a metric")
    }
    assert report(runs).success_rate == report(with_own_rule).success_rate


def test_an_export_of_release_2_opens_without_its_reasons(tmp_path, with_own_rule):
    """That release wrote such a file under `--ignore-column reason`."""

    def strip(rows):
        for row in rows:
            del row["stop_rule"], row["reason"]

    runs = read_runs(edited_export(tmp_path, strip, with_own_rule))
    assert [(run.outcome, run.generation, run.stop_rule) for run in runs] == [
        (run.outcome, run.generation, None) for run in with_own_rule.records()
    ]
    (warning,) = runs.warnings
    assert "put a column stop_rule with its name before audit_rate" in warning


@pytest.mark.parametrize("as_released", [False, True])
def test_a_success_past_the_horizon_can_count_in_another_unit(tmp_path, as_released):
    campaign = Campaign(horizon=1000, unit="evaluations")
    campaign.start_run().report(3, solved=True, evaluations=1200)
    campaign.start_run().report(9, evaluations=1000)
    assert [run.solved_late for run in campaign.records()] == [True, None]

    def edit(rows):
        for row in rows:
            if as_released:
                del row["solved_late"]
            else:
                row["note"] = "other words"

    table = edited_export(tmp_path, edit, campaign)
    assert [run.solved for run in read_runs(table)] == [False, False]
    assert [run.solved for run in read_runs(table, unit="generations")] == [True, False]


def test_stops_count_the_same_with_the_curves_removed(tmp_path):
    table = edited_export(tmp_path, lambda rows: [row.pop("curve") for row in rows])
    whole = read_runs(tmp_path / "whole.csv")
    assert list(read_runs(table)) == [replace(run, curve=None) for run in whole]


@pytest.mark.parametrize("row", [0, 7])
@pytest.mark.parametrize(
    ("column", "text"), [("curve", "min:1:eJxjYEAG"), ("curve", "x"), ("audit_rate", "10")]
)
def test_a_damaged_cell_is_named(tmp_path, row, column, text):
    table = edited_export(tmp_path, lambda rows: rows[row].update({column: text}))
    with pytest.raises(InputError, match=f"line {row + 2}: '{column}' is '{text}'"):
        read_runs(table)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx"])
@pytest.mark.parametrize(("unit", "horizon"), [("evaluations", 2000), ("seconds", 2.007)])
@pytest.mark.parametrize("stop_at_success", [True, False])
def test_a_campaign_in_another_unit_reads_back(tmp_path, suffix, unit, horizon, stop_at_success):
    options = {"unit": unit, "direction": "min", "stop_at_success": stop_at_success}
    campaign, table = Campaign(horizon=horizon, **options), tmp_path / f"runs.{suffix}"
    for solved_at, budget in (4, None), (None, None), (None, 6):
        run, step = campaign.start_run(budget=budget), 0
        while not run.report(
            step,
            step == solved_at,
            best=9 - step,
            evaluations=70 * (step + 1),
            seconds=0.071 * step,
        ):
            step += 1
    campaign.start_run()
    export(campaign, table)
    runs = read_runs(table)
    assert (runs.unit, runs.horizon) == (unit, horizon)
    assert list(runs) == [replace(run, started=0.0, updated=0.0) for run in read_runs(campaign)]
    first = runs.to_dataframe().iloc[0]
    assert (first["generation"], first["horizon"]) == (4, horizon)
    assert first["position"] == {"evaluations": 350, "seconds": 0.284}[unit]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"evaluations": 10**30}, "'evaluations' is .* but must be a whole number"),
        ({"seconds": -2.0}, "no duration"),
        ({"note": "x" * 5_000_000}, "the limit"),
        ({"metrics": {f"m{number}": 1 for number in range(2001)}}, "2,000 columns"),
    ],
    ids=["evaluations", "seconds", "a long line", "many columns"],
)
def test_what_would_not_read_back_is_not_written(tmp_path, fields, cause):
    record = RunRecord(id="a", outcome=Outcome.SOLVED, generation=1, cap=5, **fields)
    with pytest.raises(InputError, match=f"would not read back: .*{cause}"):
        export(RunSet("x", 5, inside([record])).for_users(), tmp_path / "runs.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "xlsx"])
def test_a_64_bit_seed_stays_exact(tmp_path, suffix):
    campaign, seeds = Campaign(horizon=50), [12345678901234567891, 2**53 + 1, -(2**63), 7]
    for seed in seeds:
        campaign.start_run().report(5, solved=True, metrics={"seed": seed})
    export(campaign, tmp_path / f"runs.{suffix}")
    assert [run.metrics["seed"] for run in read_runs(tmp_path / f"runs.{suffix}")] == seeds
