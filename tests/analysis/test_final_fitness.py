"""`report` and `compare` of runs without a target."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from open_ended import best_campaign, creeping, words_of_success
from stopgen import Campaign, compare, export, report
from stopgen._cli.main import main


@pytest.mark.parametrize("options", [{}, {"tolerance": None}, {"observe": True}, {"top": 1}])
def test_the_report_agrees_with_the_summary(options):
    campaign, _ = best_campaign(creeping(late=0.05), range(80), **options)
    result, summary = report(campaign), campaign.summary()
    assert result.results == summary.results
    assert result.results.generations_saved > 0
    assert result.warnings == summary.warnings
    assert result.success_rate is None
    texts = str(result), result.to_markdown(), result.to_latex(), result.to_csv()
    for text in *texts, result._repr_html_():
        assert f"{result.results.best:.6g}"[:6] in text
        assert "Share lost" in text
        assert not words_of_success(text)


def test_no_loss_is_given_for_terms_that_the_stops_did_not_go_by(tmp_path):
    campaign, _ = best_campaign(creeping(), range(60))
    export(campaign, tmp_path / "runs.csv")
    own = report(campaign).results
    assert own.share_lost > 0
    assert report(tmp_path / "runs.csv").results == own
    other = report(campaign, tolerance=0.5).results
    assert (other.share_lost, other.best) == (None, own.best)
    assert other.final_fitness.ranges["mean"].low == -np.inf


def test_a_table_needs_only_its_direction(tmp_path, capsys):
    table = tmp_path / "runs.csv"
    table.write_text("run,generation,fitness,size\na,50,3,7\nb,50,9,8\nc,50,4,9\n")
    main(["report", str(table), "--direction", "max", "--json", "--html", f"{tmp_path}/r.html"])
    data = json.loads(capsys.readouterr().out)
    results = data["results"]
    assert (results["best"], results["best_run"], results["final_fitness"]["median"]) == (9, "b", 4)
    assert (data["warnings"], data["metrics"]["size"]["all_runs"]["median"]) == ([], 8)
    assert "Best so far, by run" in (tmp_path / "r.html").read_text("utf-8")


def test_a_campaign_with_no_runs_has_a_report():
    assert "0 runs, no target" in str(report(Campaign(horizon=5, goal="best")))


def test_compare_ranks_the_final_fitness():
    pool, rows = creeping(), (range(30), range(30, 60))
    campaigns = [best_campaign(pool, each, observe=True)[0] for each in rows]
    for cap in None, 5:
        result = compare(*campaigns, cap=cap, unit="generations")
        first, second = (pool.best[each, cap or -1] for each in rows)
        exact = stats.mannwhitneyu(second, first, method="exact").pvalue
        assert result.contrasts[0].metric.p_value == pytest.approx(exact)
        assert result.campaigns[1].results.best == second.min()
    assert compare(*campaigns, population=10).warnings == ()
    assert not words_of_success(str(result))
    assert result.to_dict()["campaigns"][0]["success_rate"] is None
    against = compare(campaigns[0], baseline=2.5).campaigns[0].against_baseline
    assert against.effect_size == np.mean(pool.best[:30, -1] < 2.5)


def test_compare_allows_for_stops_and_for_unequal_horizons():
    pool = creeping()
    stopped, whole = (best_campaign(pool, range(60), observe=flag)[0] for flag in (False, True))
    result = compare(whole, stopped)
    assert [row.in_doubt for row in result.rows] == [0, stopped.summary().results.stopped]
    assert result.rows[1].in_doubt and result.pairs[0].verdict is None
    shorter = replace(pool, best=pool.best[:, :9], median=pool.median[:, :9])
    result = compare(whole, best_campaign(shorter, range(60), observe=True)[0])
    assert (result.cap, result.contrasts[0].metric.effect_size) == (8, 0.5)


def test_compare_refuses_what_has_no_common_measure():
    pool = creeping()
    lower, higher = (best_campaign(pool, [0], direction=way)[0] for way in ("min", "max"))
    with_target = pool.campaign()
    pool.play(with_target, [1])
    with pytest.raises(ValueError, match="a higher one in others"):
        compare(lower, higher)
    with pytest.raises(ValueError, match="--goal best"):
        compare(lower, with_target)
    assert compare(lower, with_target, goal="best").campaigns[1].results.best == pool.best[1, -1]


def test_a_run_that_goes_on_after_its_success_has_a_result_only_at_its_end():
    campaign = Campaign(horizon=2, direction="min", stop_at_success=False)
    for reports in [5, 4, 3], [2, 1]:
        run = campaign.start_run()
        for generation, best in enumerate(reports):
            run.report(generation, True, best=best)
    result = report(campaign, goal="best")
    assert result.results.best == 3
    assert [warning.split(":")[0] for warning in result.warnings] == [
        "The results leave out 1 unfinished run"
    ]


def test_a_longer_pilot_counts_only_up_to_the_horizon():
    longer, campaign = (Campaign(horizon=h, goal="best", direction="min") for h in (20, 10))
    run = longer.start_run()
    for generation in range(21):
        run.report(generation, best=100 - generation)
    campaign.add_pilot(longer.records())
    assert report(campaign).results.best == 90
