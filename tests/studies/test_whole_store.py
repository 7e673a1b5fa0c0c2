"""`report`, `export` and DataFrames take all the set-ups of a store at once."""

import csv
import io
import json
from dataclasses import replace

import pandas
import pytest

from stopgen import (
    Campaign,
    InputError,
    NotEnoughDataError,
    StopgenWarning,
    Study,
    export,
    read_groups,
    read_runs,
    report,
)
from stopgen._cli.main import main
from stopgen._readers.read import read_set_ups
from study_work import evolve

FACTORS = {"problem": ["trap", "queens"], "tournament": [2, 10]}
IN_A_STORE = [("queens", 2), ("queens", 10), ("trap", 2), ("trap", 10)]
SUFFIXES = ["csv", "tsv", "jsonl", "xlsx"]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("study") / "study.db"


@pytest.fixture(scope="module")
def study(path):
    horizon = {"trap": 100, "queens": 60}
    study = Study(path, FACTORS, horizon=horizon, method="curves", direction="min", seed=1)
    study.run(evolve, seeds=24, progress=False)
    return study


@pytest.fixture(scope="module")
def result(study, path):
    return report(path)


def undated(runs):
    return [replace(run, started=0.0, updated=0.0) for run in runs]


def solving(campaign, seed, **_):
    campaign.start_run().report(3, solved=True, metrics={"size": 5})


def test_a_report_has_each_set_ups_own_figures(study, path, result):
    assert [tuple(each.factors.values()) for each in result.set_ups] == IN_A_STORE
    last = result.set_ups[-1]
    assert last.report.to_dict() == report(path, name=last.name).to_dict()
    first = result.set_ups[0].report
    header, row = (line.split() for line in str(result).splitlines()[3:5])
    assert header[:6] == ["problem", "tournament", "Runs", "Solved", "Horizon", "P(H)"]
    assert row[:6] == ["queens", "2", "24", str(first.successes), "60", f"{first.success_rate:.3g}"]
    assert all(text in " ".join(result.warnings) for text in first.warnings)
    reported = [(s.name, s.report.confidence) for s in report(study, confidence=0.95).set_ups]
    assert reported == [(campaign.name, 0.95) for campaign in study]


def test_a_report_is_one_table_with_the_factors_as_columns(path, result, capsys):
    frame = result.to_dataframe().set_index(["problem", "tournament"])
    own = result.set_ups[-1].report
    row = frame.loc["trap", 10]
    assert (row["success_rate_low"], row["success_rate_high"]) == own.success_rate_interval
    assert row["effort.expected_running_time"] == own.effort.expected_running_time
    limits = [row[f"metrics.size.all_runs.ranges.median_{end}"] for end in ("low", "high")]
    assert limits[0] <= 23.5 <= limits[1]

    assert main(["report", str(path), "--format", "csv"]) == 0
    printed = pandas.read_csv(io.StringIO(capsys.readouterr().out))
    assert printed.columns.tolist() == result.to_dataframe().columns.tolist()
    assert printed["success_rate"].tolist() == pytest.approx(frame["success_rate"].tolist())
    assert json.loads(json.dumps(result.to_dict()))["set_ups"][-1]["factors"]["tournament"] == 10


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_an_export_reads_back_as_its_store(study, path, result, tmp_path, suffix):
    table = tmp_path / f"all.{suffix}"
    assert main(["export", str(path), "-o", str(table)]) == 0
    assert report(table).to_dict() == result.to_dict()
    groups = read_groups(table, "problem,tournament")
    assert [runs.horizon for runs in groups] == [60, 60, 100, 100]
    for runs, (problem, tournament) in zip(groups, IN_A_STORE, strict=True):
        campaign = study.campaign(problem=problem, tournament=tournament)
        assert list(runs) == undated(campaign.records())
        assert list(read_runs(table, name=campaign.name)) == list(runs)
    assert [len(runs) for runs in read_groups(table, "set_up")] == [24] * 4


def test_an_export_is_never_pooled(study, tmp_path):
    export(study, tmp_path / "all.csv")
    header, row, *_ = csv.reader((tmp_path / "all.csv").read_text().splitlines())
    assert header[:4] == ["set_up", "problem", "tournament", "run"]
    assert row[:4] == ["problem=trap, tournament=2", "trap", "2", "0"]
    with pytest.raises(InputError, match=r"several set-ups: choose from .* --name"):
        read_runs(tmp_path / "all.csv")
    with pytest.raises(InputError, match="cannot be pooled"):
        read_groups(tmp_path / "all.csv", "problem")


def test_an_export_that_pandas_has_filtered_and_saved_still_reads(study, result, tmp_path):
    export(study, tmp_path / "all.csv")
    frame = pandas.read_csv(tmp_path / "all.csv")
    frame[frame.tournament == 10].to_csv(tmp_path / "some.csv", sep=";", decimal=",")
    rates = [each.report.success_rate for each in report(tmp_path / "some.csv").set_ups]
    own = [each.report for each in result.set_ups[1::2]]
    assert rates == pytest.approx([each.success_rate for each in own])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_any_factor_and_level_reads_back(tmp_path, suffix):
    levels = ["none", "007", "true", "=1+1", "(μ+λ)", True, None, 0.125, -3, 2**64 + 1]
    others = {name: [1] for name in ("seed", "horizon", "size", "set_up", "=a", "factor:a", "7")}
    study = Study(None, {"level": levels} | others, horizon=9)
    study.run(lambda c, s, /, **_: solving(c, s), 1, progress=False)
    export(study, tmp_path / f"all.{suffix}")
    found = read_set_ups(tmp_path / f"all.{suffix}")
    assert repr([runs.factors for runs in found]) == repr([r.factors for r in read_set_ups(study)])
    assert all(list(runs.columns.metrics) == ["size"] for runs in found)


def test_campaigns_of_any_kind_share_one_table(tmp_path):
    store = tmp_path / "mixed.db"
    kinds = {
        "plain": {"horizon": 9},
        "timed": {"horizon": 2.5, "unit": "seconds", "config": {"layers": [4, 4]}},
        "open": {"horizon": 3, "goal": "best", "direction": "max"},
    }
    for name, options in kinds.items():
        run = Campaign(store, name=name, **options).start_run()
        run.report(3, name != "open", best=1.5, seconds=1.234, metrics={name: 1})
    Campaign(store, name="empty", horizon=9)
    with pytest.warns(StopgenWarning, match="empty: It has no runs"):
        export(store, tmp_path / "all.csv")
    for name in kinds:
        back = read_runs(tmp_path / "all.csv", name=name)
        assert list(back) == undated(read_runs(store, name=name))
    result = report(store)
    assert "empty: Left out, for want of runs." in result.warnings
    assert all(text in str(result) for text in ("Set-up", "2.5 s", "Final fitness"))


def test_a_study_without_runs_says_so(tmp_path):
    study = Study(None, FACTORS, horizon=9)
    for attempt in report, lambda study: export(study, tmp_path / "all.csv"):
        with pytest.raises(NotEnoughDataError, match="runs"):
            attempt(study)
    assert study.to_dataframe().empty


def test_runs_become_a_dataframe_that_is_a_source_too(study, result):
    frame, campaign = study.to_dataframe(), study.campaign(problem="queens", tournament=2)
    assert frame.columns[:5].tolist() == ["set_up", "problem", "tournament", "run", "solved"]
    part = frame[(frame.problem == "queens") & (frame.tournament == 2)]
    expected = [[r.solved, r.generation, r.evaluations, r.best] for r in campaign.records()]
    for table in part, read_runs(campaign).to_dataframe():
        figures = table[["solved", "generation", "evaluations", "best"]]
        assert figures.to_numpy().tolist() == expected
        assert [kind.kind for kind in figures.dtypes] == ["b", "i", "i", "f"]
    rates = {each.name: each.report.success_rate for each in report(frame).set_ups}
    assert rates == {each.name: each.report.success_rate for each in result.set_ups}
