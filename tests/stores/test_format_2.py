"""What was stored in format 2 opens whole."""

import json
import pickle
import shutil

import pytest

import stopgen
from curve_pools import plateau
from stores.fixtures import make_v2_study as in_units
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
    assert stopgen.report(stopgen.read_runs(campaign)).runs == 31


@pytest.mark.parametrize("name", ["curves", "best"])
def test_a_run_resumes_under_its_stored_rule(version_2, name):
    pool = plateau()
    run = pool.campaign(version_2, name=name, **CAMPAIGNS[name]).start_run(30)
    assert any(run.report(**report) for report in list(pool.reports(1999))[3:])
    assert run.record.outcome == "stopped"


@pytest.mark.parametrize("name", CAMPAIGNS)
def test_an_export_reads_whole(name):
    runs = stopgen.read_runs(FOLDER / f"{name.replace(' ', '-')}.csv")
    assert [facts(record) for record in runs] == EXPECTED[name]


@pytest.mark.parametrize("name", CAMPAIGNS)
def test_pickles_load_whole(name):
    """A summary lies beside the records. It must load, though it need be of no use."""
    records, _ = pickle.loads((FOLDER / "records.pickle").read_bytes())[name]
    assert [facts(record) for record in records] == EXPECTED[name]


@pytest.mark.parametrize("unit", in_units.HORIZONS)
def test_a_study_in_another_unit_opens_whole_and_goes_on(unit, tmp_path):
    folder = shutil.copytree(in_units.FOLDER, tmp_path / "study")
    expected = json.loads((folder / "expected.json").read_text())[unit]
    study = in_units.study_in(folder / f"{unit}.db", unit)
    pickled = pickle.loads((folder / "records.pickle").read_bytes())[unit]
    exported = stopgen.read_groups(folder / f"{unit}.csv", "population")
    assert [in_units.facts(campaign.records()) for campaign in study] == expected
    assert [in_units.facts(runs) for runs in exported] == expected
    for campaign, kept, (records, _, estimator) in zip(study, expected, pickled, strict=True):
        assert in_units.facts(records) == kept
        assert estimator == campaign.estimator
    again = study.run(in_units.evolve, seeds=31, progress=False)
    assert [list(results) for results in again.values()] == [[30], [30]]
