"""Any source as sets of runs that know their factors."""

from itertools import product

import pytest

from stopgen import Campaign, InputError, read_groups
from stopgen._readers.read import read_set_ups

GRID = [{"problem": p, "tournament": t} for p, t in product(["trap", "queens"], [2, 7])]


@pytest.fixture
def store(tmp_path):
    for number, config in enumerate(GRID):
        campaign = Campaign(
            horizon=20 + number, store=tmp_path / "s.db", name=f"c{number}", config=config
        )
        for generation in range(number + 1):
            campaign.start_run().report(generation, solved=True)
        campaign.close()
    return tmp_path / "s.db"


@pytest.mark.parametrize("factors", [(), ["problem"], ["tournament", "problem"]])
def test_each_campaign_of_a_store_is_a_set_up_with_its_config(store, factors):
    found = read_set_ups(store, factors)
    assert [runs.factors for runs in found] == GRID
    assert [(r.name, len(r), r.horizon) for r in found] == [
        (f"c{n}", n + 1, 20 + n) for n in range(4)
    ]


def test_set_ups_that_were_read_keep_their_factors(store):
    again = read_set_ups([runs.for_users() for runs in read_set_ups(store)], ["problem"])
    assert [runs.factors for runs in again] == GRID


def test_a_factor_that_a_campaign_lacks_is_refused(store):
    with pytest.raises(InputError, match="'size' is none: there is 'problem', 'tournament'"):
        read_set_ups(store, ["size"])


def test_a_table_is_split_by_several_columns(tmp_path):
    rows = [
        f"{c['problem']},{c['tournament']},{run},1,{run + 3},5\n" for run in (1, 2) for c in GRID
    ]
    (path := tmp_path / "t.csv").write_text(
        "Problem,tournament,run,solved,gen,size\n" + "".join(rows)
    )
    found = read_set_ups(path, ["problem", "tournament"])
    assert [runs.factors for runs in found] == GRID
    assert [(len(runs), [*runs.columns.metrics]) for runs in found] == [(2, ["size"])] * 4
    assert found[1].name == read_groups(path, "problem,tournament")[1].name == "trap, 7"


def test_levels_that_join_to_the_same_name_stay_apart(tmp_path):
    (path := tmp_path / "t.csv").write_text('a,b,solved,gen\n"x, y",007,1,3\nx,"y, 007",1,4\n')
    factors = [runs.factors for runs in read_set_ups(path, ["a", "b"])]
    assert factors == [{"a": "x, y", "b": "007"}, {"a": "x", "b": "y, 007"}]
