import json
import shutil
import subprocess
import sys

import pytest

import stopgen
import workloads
from simulation import DATA, play
from stopgen._cli.main import main

ANT = str(DATA / "ecj-ant.csv")


@pytest.fixture
def run(capsys):
    def run(*arguments):
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return run


@pytest.fixture
def two_campaigns(store):
    for name in "ab":
        workloads.many_runs(stopgen.Campaign(store, horizon=200, name=name, seed=0), range(60))
    return store


@pytest.mark.parametrize("command", ["plan", "report", "compare", "replay"])
def test_each_command_gives_its_functions_result_in_each_format(run, command, tmp_path):
    table = tmp_path / "runs.csv"
    table.write_text("".join((DATA / "ecj-ant.csv").read_text().splitlines(keepends=True)[:80]))
    sources = [table, *[shutil.copy(table, tmp_path / "twin.csv")] * (command == "compare")]
    result = getattr(stopgen, command)(*sources)
    assert json.loads(run(command, *sources, "--json")[1]) == result.to_dict()
    assert run(command, *sources) == (0, f"{result}\n", "")
    assert max(map(len, str(result).splitlines())) <= 80
    for name in "csv", "markdown", "latex":
        assert run(command, *sources, "--format", name)[1] == getattr(result, f"to_{name}")()
    assert "example: " in run(command, "--help")[1]


def test_report_has_the_promised_keys(run):
    figures = json.loads(run("report", ANT, "--horizon", 50, "--json")[1])
    assert (figures["runs"], figures["successes"]) == (2315, 322)
    assert {"success_rate", "cap", "mu", "sigma", "asymptotic_success_rate"} <= figures.keys()


def test_a_script_can_take_just_the_number(run):
    assert run("plan", ANT, "--only", "cap")[:2] == (0, f"{stopgen.plan(ANT).cap}\n")
    assert run("plan", ANT, "--only", "restarts.runs")[:2] == (0, "45\n")
    code, out, err = run("plan", ANT, "--epsilon", 0.001, "--only", "cap")
    assert (code, out, "no cap yet" in err) == (0, "100\n", True)


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ((), 2, "required"),
        (("plan", ANT, "--epsilon", 5), 2, "use 0.05"),
        (("plan", ANT, "--only", "budget.cap"), 1, "cannot tell budget.cap"),
        (("plan", ANT, "--only", "nonsense"), 1, "choose from"),
        (("report", "nowhere.csv"), 1, "nowhere.csv"),
        (("report", "nowhere.db"), 1, "nowhere.db"),
        (("compare", ANT), 1, "needs two campaigns"),
    ],
)
def test_failures_have_their_exit_code_and_print_no_figure(run, arguments, code, message):
    result = run(*arguments)
    assert result[:2] == (code, "")
    assert message in result[2]


def test_a_stores_campaigns_are_chosen_by_name(run, two_campaigns, tmp_path):
    assert "choose from 'a', 'b' with --name" in run("plan", two_campaigns)[2]
    assert run("report", two_campaigns, "--only", "set_ups.1.name")[1] == "b\n"
    assert run("report", two_campaigns, "--name", "b", "--only", "runs")[1] == "60\n"
    assert run("compare", two_campaigns, "--only", "contrasts.0.name")[1] == "b\n"
    assert (
        run("compare", two_campaigns, "--campaigns", "b", "a", "--only", "contrasts.0.name")[1]
        == "a\n"
    )
    assert run("export", two_campaigns, "--name", "a", "-o", tmp_path / "a.csv")[0] == 0
    assert run("report", tmp_path / "a.csv", "--json") == run(
        "report", two_campaigns, "--name", "a", "--json"
    )


def test_greek_letters_survive_an_ascii_locale():
    command = [sys.executable, "-m", "stopgen", "report", ANT]
    assert "μ".encode() in subprocess.check_output(command, env={"PYTHONIOENCODING": "ascii"})


def test_export_replaces_a_file_only_when_told_and_never_its_source(run, tmp_path):
    copy = tmp_path / "copy.csv"
    assert [run("export", ANT, "-o", copy, *more)[0] for more in ([], [], ["--overwrite"])] == [
        0,
        1,
        0,
    ]
    assert "one of the sources" in run("export", copy, "-o", copy, "--overwrite")[2]


def test_groups_give_a_list_or_a_comparison(run, tmp_path):
    (tmp_path / "runs.csv").write_text("set,solved,generation\na,1,3\na,0,9\nb,1,4\nb,1,9\n")
    options = tmp_path / "runs.csv", "--group-by", "set"
    assert [each["success_rate"] for each in json.loads(run("report", *options, "--json")[1])] == [
        0.5,
        1,
    ]
    assert run("report", *options, "--only", "success_rate")[1] == "a\t0.5\nb\t1.0\n"
    assert run("compare", *options, "--only", "contrasts.0.success_difference")[1] == "0.5\n"


def test_easy_slips_are_pointed_out(run, tmp_path):
    stores = [tmp_path / name / "runs.db" for name in "ab"]
    for store in stores:
        play(stopgen.Campaign(store, horizon=9), [0] * 5)
    warnings = " ".join(json.loads(run("report", *stores, "--json")[1])["warnings"])
    assert "Check the target" in warnings
    assert "Check the target" in run("watch", stores[0], "--once")[1]
    assert run("compare", *stores, "--only", "contrasts.0.name")[1] == f"{stores[1]}\n"
    assert run("watch", ANT, "--once")[0] == 1
    with pytest.raises(stopgen.StoreError, match="names a table"):
        stopgen.Campaign(tmp_path / "results.csv", horizon=9)
