"""What was stored in format 2 opens whole."""

import json
import pickle
import shutil

import pytest

import stopgen
from curve_pools import plateau
from stores.fixtures.make_v2 import CAMPAIGNS, FOLDER, facts

EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.fixture(params=["runs.db", "runs"])
def version_2(request, tmp_path):
    return shutil.copytree(FOLDER, tmp_path / "v2") / request.param


@pytest.mark.parametrize("name", CAMPAIGNS)
def test_a_store_opens_whole(version_2, name):
    campaign = plateau().campaign(version_2, name=name, **CAMPAIGNS[name])
    assert [facts(record) for record in campaign.records()] == EXPECTED[name]
    assert campaign.summary().runs == 31
    assert "31 runs" in str(stopgen.report(stopgen.read_runs(campaign)))


@pytest.mark.parametrize("name", ["curves", "best"])
def test_a_run_resumes_under_its_stored_rule(version_2, name):
    pool = plateau()
    run = pool.campaign(version_2, name=name, **CAMPAIGNS[name]).start_run(30)
    assert any(run.report(**report) for report in list(pool.reports(1999))[3:])
    assert run.record.note.endswith("recovered from worse")


@pytest.mark.parametrize("name", CAMPAIGNS)
def test_an_export_reads_whole(name):
    runs = stopgen.read_runs(FOLDER / f"{name.replace(' ', '-')}.csv")
    assert [facts(record) for record in runs] == EXPECTED[name]


@pytest.mark.parametrize("name", CAMPAIGNS)
def test_pickles_load_whole(name):
    records, summary = pickle.loads((FOLDER / "records.pickle").read_bytes())[name]
    assert [facts(record) for record in records] == EXPECTED[name]
    assert "31" in str(summary)
    assert summary.to_dict()["runs"] == 31
