"""The page of a whole study, live and saved, and the same in the terminal."""

import threading
import time

import pytest
from playwright.sync_api import expect

from browser import LAPTOP, NASTY, PHONE, assert_is_legible
from stopgen import Campaign, StopgenWarning, Study, compare, export, plots
from stopgen._cli.main import main
from stopgen._views import study as study_module
from stopgen._views.page.render import study_page
from stopgen._views.study import StudyWatcher
from stopgen._views.watcher import Watcher

FACTORS = {"problem": ["even", "steep"], "rate": [0.1, 1e-05, -1]}
TEST_WORDS = "p ≤", "Friedman", "Holm", "<sup>", ">Decided"


def evolve(campaign, seed, problem, rate):
    """On the steep problem, a rate of 1e-05 is far quicker. On the other it is so by a hair."""
    is_quick = rate == 1e-05
    end = 20 + seed % 20 - (18 if problem == "steep" else seed == 0) * is_quick
    with campaign.start_run() as run:
        run.report(0, best=100 + seed, evaluations=10)
        run.report(end, solved=True, best=rate, evaluations=10 * (end + 1))


def crashing(campaign, seed, problem, rate):
    if (seed, problem, rate) == (2, "even", -1):
        with campaign.start_run():
            raise KeyError(NASTY)
    evolve(campaign, seed, problem, rate)


def study_in(store, seeds=0, **options):
    study = Study(store, FACTORS, horizon=50, direction="min", on_change="keep", **options)
    if seeds:
        study.run(evolve, seeds, workers=1, progress=False)
    return study


def watching(store):
    return StudyWatcher(Watcher(store), patience=None)


def leads(view):
    return [(lead.block, lead.leader, lead.is_decided) for lead in view.answer.leads]


@pytest.mark.slow
def test_verdicts_wait_for_the_last_seed_and_go_when_more_are_planned(tmp_path):
    study, watcher = study_in(tmp_path), watching(tmp_path)
    assert "no runs" in watcher.look().answer.basis
    with pytest.warns(StopgenWarning):
        study.run(crashing, 12, workers=1, progress=False, on_error="continue")
    view = watcher.look()
    assert str(view.progress) == "71 of 72 runs done, 1 unfinished"
    assert view.outlook.startswith("Still to come: 1 run, counting the unfinished")
    assert leads(view)[1] == ("problem = steep", "rate = 1e-05", False)
    assert [word for word in TEST_WORDS if word in study_page("", view, known="")] == []

    study.run(evolve, 12, workers=1, progress=False)
    view = watcher.look()
    assert leads(view) == [
        ("problem = even", "rate = 1e-05", False),
        ("problem = steep", "rate = 1e-05", True),
    ]
    assert view.answer.leads[0].detail == "It is not shown to beat 2 others: -1, 0.1."
    assert view.answer.table.note == next(study.compare("rate")._tables()).note
    assert all(word in study_page("", view, known="") for word in TEST_WORDS)

    def watched(campaign, seed, problem, rate):
        assert [lead.is_decided for lead in watcher.look().answer.leads] == [False, False]
        evolve(campaign, seed, problem, rate)

    study.run(watched, 13, workers=1, progress=False)


def test_without_a_plan_a_study_that_has_just_changed_is_not_finished(tmp_path, monkeypatch):
    study, watcher = study_in(tmp_path, [*range(12)]), watching(tmp_path)
    assert leads(watcher.look())[1][2]
    study.run(evolve, [12], workers=1, progress=False)
    assert not leads(watcher.look())[1][2]
    monkeypatch.setattr(study_module, "_QUIET_SECONDS", 0)
    assert leads(view := watcher.look())[1][2]
    assert "any verdict takes these to be all" in view.outlook


def crashing_late(campaign, seed, problem, rate):
    evolve(campaign, seed, problem, rate)
    assert (seed, problem, rate) != (2, "even", -1)


@pytest.mark.parametrize(("function", "seeds"), [(crashing, 12), (crashing_late, [*range(12)])])
def test_a_seed_that_always_fails_holds_up_no_verdict(tmp_path, function, seeds):
    study = study_in(tmp_path, planned_runs=None if function is crashing_late else 12)
    if function is crashing:
        with pytest.raises(KeyError):
            study.run(function, seeds, workers=1, progress=False)
        view = watching(tmp_path).look()
        assert not view.is_finished and 'on_error="continue"' in view.outlook
    with pytest.warns(StopgenWarning):
        study.run(function, seeds, workers=1, progress=False, on_error="continue")
    view = watching(tmp_path).look()
    assert (view.progress.done, view.outlook[:13], leads(view)[1][2]) == (71, "1 seed failed", True)
    assert view.answer.table == next(compare(tmp_path, by="rate")._tables())
    assert [row[1].value for row in view.answer.table.rows[:3]] == ["-1", "1e-05", "0.1"]


def test_the_answer_is_worked_out_once_and_holds_up_no_refresh(tmp_path, monkeypatch):
    study, calls, may_end = study_in(tmp_path, 12), [], threading.Event()
    answer_of, watcher = study_module.answer_of, StudyWatcher(Watcher(tmp_path), patience=0)

    def slow(*args):
        calls.append(may_end.wait(60))
        return answer_of(*args)

    monkeypatch.setattr(study_module, "answer_of", slow)
    assert [watcher.look().answer.leads for _ in range(2)] == [(), ()]
    may_end.set()
    watcher._thread.join()
    first, second = watcher.look(), watcher.look()
    assert (first.answer is second.answer, len(calls), leads(first)[1][2]) == (True, 1, True)
    assert "data-chart" not in study_page("", second, known=first.answer.version)

    may_end.clear()
    next(iter(study)).start_run("one more")
    assert watcher.look().answer.leads == ()  # the old verdicts go at once
    may_end.set()
    watcher._thread.join()


def test_the_time_left_is_that_of_all_set_ups(tmp_path, monkeypatch):
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])
    study = study_in(tmp_path, planned_runs=10)
    for campaign in study:
        now[0] += 60
        campaign.start_run().report(3, solved=True)
    watcher = watching(tmp_path)
    assert watcher.look().time_left is None  # as no run is at work
    campaign.start_run()
    assert watcher.look().time_left == "about 54.0 min"


@pytest.mark.parametrize(
    ("configs", "words"),
    [
        ([{}, {}], "Nothing is compared"),
        ([{"problem": "ant"}, {"problem": "parity"}], "Nothing is compared"),
        ([{"size": 1}, {"size": 2}, {"size": 2}], "There is no comparison: 'c1' and 'c2' both"),
    ],
)
def test_campaigns_that_form_no_study_get_no_leader(tmp_path, configs, words):
    for number, config in enumerate(configs):
        campaign = Campaign(tmp_path, horizon=9, name=f"c{number}", config=config)
        campaign.start_run().report(number, solved=True)
    answer = watching(tmp_path).look().answer
    assert (answer.leads, answer.basis[: len(words)]) == ((), words)


def test_the_terminal_says_the_same(tmp_path, capsys):
    study_in(tmp_path, 12)
    assert main(["watch", str(tmp_path), "--once"]) == 0
    out = capsys.readouterr().out
    assert "problem = steep: rate = 1e-05. Decided. It beats every other" in out
    assert "72 of 72 runs. Every planned run is done." in out and "Holm" in out
    names = [line.split(" | ")[0].split("rate=")[1] for line in out.splitlines() if " | " in line]
    assert names == ["-1", "1e-05", "0.1"] * 2


@pytest.mark.slow
@pytest.mark.parametrize(("size", "theme"), [(PHONE, "dark"), (LAPTOP, "light")])
def test_the_page_follows_a_study_and_its_rows_stay_put(page, server, size, theme):
    study = study_in(server.store, planned_runs=12)
    page.set_viewport_size(size)
    page.emulate_media(color_scheme=theme)
    page.goto(server.url)
    link, rows = page.locator("#overview tbody a").last, page.locator("#overview tbody tr")
    heights = "rows => rows.map(row => row.offsetHeight)"
    link.hover()
    before = rows.evaluate_all(heights), link.bounding_box()["y"]
    with pytest.warns(StopgenWarning):
        study.run(crashing, 12, workers=1, progress=False, on_error="continue")
    expect(page.locator("#runs")).to_have_text("71 of 72 runs done, 1 unfinished")
    expect(page.locator("canvas")).to_have_count(4)
    assert rows.evaluate_all(heights) == before[0]
    assert link.bounding_box()["y"] == pytest.approx(before[1], abs=1)
    expect(page.locator("#troubles")).to_contain_text("KeyError")
    expect(page.locator("img, .good")).to_have_count(0)
    assert_is_legible(page)

    study.run(evolve, 12, workers=1, progress=False)
    expect(page.locator("#answer .flag")).to_have_text(["Not decided", "Decided"])
    with page.expect_response(lambda response: "data-chart" not in response.text()):
        pass
    expect(page.locator(".comparison")).to_contain_text("Holm")
    link.click()
    expect(page.locator("h1")).to_contain_text("problem=steep, rate=0.1")


@pytest.mark.slow
@pytest.mark.parametrize("source", ["store", "study", "export"])
def test_a_saved_study_opens_each_set_up(page, tmp_path, source):
    study = study_in(None if source == "study" else tmp_path / "runs.db", 12)
    path = tmp_path / "page.html"
    if source == "study":
        plots.save_html(study, path)
    else:
        export(study, tmp_path / "runs.csv")
        name = "runs.db" if source == "store" else "runs.csv"
        assert main(["report", str(tmp_path / name), "--html", str(path)]) == 0
    page.goto(path.as_uri())
    expect(page.locator("#answer .flag")).to_have_text(["Not decided", "Decided"])
    page.click("#sort-factor\\.rate")
    expect(page.locator("#overview tbody tr").nth(2)).to_contain_text("rate=1e-05")
    page.set_viewport_size(PHONE)
    page.get_by_role("link", name="problem=steep, rate=1e-05").click()
    expect(page.locator("h1")).to_contain_text("problem=steep, rate=1e-05")
    page.click("#run-5")
    expect(page.locator("#chosen")).to_contain_text("Run 5: solved")
    assert_is_legible(page)
    page.go_back()
    expect(page.locator("canvas")).to_have_count(4)
    assert_is_legible(page)


@pytest.mark.slow
def test_the_groups_of_a_table_are_saved_as_a_study(tmp_path, capsys):
    rows = [f"{name},1,{start + n}" for name, start in [("a", 9), ("b", 90)] for n in range(9)]
    (table := tmp_path / "runs.csv").write_text("\n".join(["method,solved,generation", *rows]))
    command = ["report", str(table), "--group-by", "method", "--horizon", "99"]
    assert main(command) == 0
    printed = capsys.readouterr().out
    assert main([*command, "--html", str(tmp_path / "page.html")]) == 0
    assert capsys.readouterr().out == printed
    assert (tmp_path / "page.html").read_text().count("<template") == 2


@pytest.mark.slow
def test_a_saved_study_that_is_not_finished_has_no_verdict(tmp_path):
    study = study_in(tmp_path / "runs.db", 12)
    Campaign(tmp_path / "runs.db", horizon=50, name="new", planned_runs=12, config={"rate": 5})
    plots.save_html(tmp_path / "runs.db", tmp_path / "page.html")
    text = (tmp_path / "page.html").read_text().partition("<template")[0]
    assert f"{12 * len(study)} of 84 runs" in text
    assert [word for word in TEST_WORDS if word in text] == []


@pytest.mark.slow
def test_a_race_shows_its_standings_at_any_moment(page, server, tmp_path):
    study, seen = study_in(server.store), []

    def watched(campaign, seed, problem, rate):
        if seed == 5 and not seen:
            seen.append(watching(server.store).look())
        evolve(campaign, seed, problem, rate)

    result = study.race(watched, seeds=20, workers=1, progress=False)
    assert (len(seen[0].answer.leads), "so far" in seen[0].answer.basis) == (2, True)
    plots.save_html(study, tmp_path / "page.html")
    page.set_viewport_size(PHONE)
    for address in server.url, (tmp_path / "page.html").as_uri():
        page.goto(address)
        expect(page.locator("#answer .flag")).to_have_text(["Not decided", "Decided"])
        standings = page.locator("td[data-label=Standing]")
        expect(standings).to_have_text([row.standing for row in result.rows])
        expect(page.locator("#outlook")).to_have_text("The race makes no more runs.")
        expect(page.locator("canvas")).to_have_count(2)
        assert_is_legible(page)
