"""What was stored in format 3 opens whole."""

import json
import shutil
from functools import partial

import pytest

import stopgen
from stores.fixtures import make_v3_race
from stores.fixtures.make_v3 import FOLDER, STORES, evolve, facts, opened

EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.fixture(params=STORES)
def campaign(request, tmp_path):
    return opened(shutil.copytree(FOLDER, tmp_path / "v3") / request.param)


def test_a_store_opens_at_its_last_edition_and_without_its_copy(campaign):
    assert facts(campaign.records()) == EXPECTED
    assert [(r.id, r.metrics.get("size")) for r in campaign.records()] == [
        *((seed, 60) for seed in "0123"),
        ("5", None),
    ]


def test_its_fingerprint_still_holds_and_its_unfinished_seed_runs_again(campaign):
    with pytest.raises(stopgen.SetupMismatchError, match=r"argument size was 60 and is now 8\. "):
        stopgen.run_campaign(campaign, partial(evolve, size=8), 6, progress=False)
    assert [*stopgen.run_campaign(campaign, partial(evolve, size=60), 6, progress=False)] == [5]
    assert (campaign.record(5).metrics, campaign.summary().runs) == ({"size": 60}, 5)


def test_an_export_reads_whole():
    assert facts(stopgen.read_runs(FOLDER / "runs.csv")) == EXPECTED


@pytest.mark.parametrize("name", ["race.db", "race.csv"])
def test_a_race_keeps_its_answer_and_its_solutions(name, tmp_path):
    folder = shutil.copytree(make_v3_race.FOLDER, tmp_path / "race")
    assert make_v3_race.facts(folder / name) == json.loads((folder / "expected.json").read_text())
