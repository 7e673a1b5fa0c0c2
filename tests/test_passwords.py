"""A password is never shown, nor put in the name of a file, however a URL is mistyped."""

import json
import traceback
from contextlib import suppress

import pytest

import stopgen.plots
from stopgen import Campaign, SetupMismatchError, StopgenError, Study, read_runs
from stopgen._cli.main import main
from stopgen._passwords import safe_location, without_passwords

# Each names the test's own empty folder as its host, so no server is ever reached.
MISTYPED = [
    "postgresql://me:S3cret@/db?host={folder}",
    " postgresql://me:S3cret@/db?host={folder}",
    "'postgresql://me:S3cret@/db?host={folder}'",
    "POSTGRESQL://me:S3cret@/db?host={folder}",
    "jdbc:postgresql://me:S3cret@/db?host={folder}",
    "postgresql+psycopg://me:S3cret@/db?host={folder}",
    "postgresql:/me:S3cret@/db?host={folder}",
    "postgresql//me:S3cret@/db?host={folder}",
    "postgresql:me:S3cret@/db?host={folder}",
    "me:S3cret@/db?host={folder}",
    "postgresql://me:a b S3cret@/db?host={folder}",
    "postgresql://me:a%zzS3cret@/db?host={folder}",
    "postgresql://me:S3cret/db?host={folder}",
    "postgresql://me@/db?host={folder}&password=ab&S3cret",
    "postgresql://me@/db?host={folder}&password=ab&S3cret=1",
    "postgresql://me@/db?host={folder}&PASSWORD=S3cret",
    "host={folder} password=S3cret",
    "host={folder};password=S3cret",
    "jdbc:postgresql:///db?host={folder}&password=S3cret",
]
COMMANDS = [
    ["report", "URL"],
    ["watch", "URL", "--once"],
    ["watch", "runs.db", "URL"],
    ["URL"],
    ["report", "runs.db", "--horizon", "URL"],
    ["report", "runs.db", "--store=URL"],
]


@pytest.fixture(params=MISTYPED)
def url(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield request.param.format(folder=tmp_path)
    assert not [path for path in tmp_path.rglob("*") if "S3cret" in path.name]


def test_a_command_shows_none(url, capsys):
    for command in COMMANDS:
        with suppress(SystemExit):
            main([word.replace("URL", url) for word in command])
        shown = "".join(capsys.readouterr())
        assert shown
        assert "S3cret" not in shown


@pytest.mark.parametrize("use", [lambda url: Campaign(url, horizon=9), read_runs])
def test_an_error_shows_none(url, use):
    with pytest.raises((ValueError, StopgenError)) as caught:
        use(url)
    assert "S3cret" not in "".join(traceback.format_exception(caught.value))


def test_those_of_a_config_and_of_a_crash_are_hidden(tmp_path, capsys):
    store, data = tmp_path / "runs.db", f"mysql://me:S3cret{'x' * 60}@db/data"
    campaign = Campaign(store, horizon=9, config={"data": data})
    campaign.start_run().report(3, solved=True)
    with suppress(OSError), campaign.start_run():
        raise OSError(f"cannot open {data}")
    assert campaign.records()[-1].note == "OSError: cannot open mysql://me:***@db/data"
    with pytest.raises(SetupMismatchError, match=r"was 'mysql://me:\*\*\*@db/data'"):
        Campaign(store, horizon=9, config={"data": "other"})
    Campaign(store, horizon=9, name="other", config={"data": "other"}).start_run().report(4, True)

    stopgen.plots.save_html(campaign, tmp_path / "report.html")
    main(["watch", str(store), "--once"])
    comparison = stopgen.compare(store, by="data")
    pages = (tmp_path / "report.html").read_text("utf-8"), capsys.readouterr().out
    for shown in *pages, str(comparison), json.dumps(comparison.to_dict()):
        assert "mysql://me:***@db/data" in shown
        assert "S3cret" not in shown


def test_a_name_cannot_hold_one(tmp_path):
    data = "mysql://me:S3cret@db/data"
    with pytest.raises(ValueError, match=r"must not hold a password, got 'mysql://me:\*\*\*@"):
        Campaign(tmp_path / "runs", horizon=9, name=data)
    with pytest.raises(ValueError, match=r"'mysql://me:\*\*\*@db/data' cannot be a level"):
        Study(tmp_path / "runs", {"data": [data]}, horizon=9)


@pytest.mark.parametrize(
    "text", ["me@example.org at 12:30", "https://host:8080/a", "password=hello, size=10"]
)
def test_other_text_is_left_alone(text):
    assert without_passwords(text) == text


@pytest.mark.parametrize(
    "path", ["runs@12:30.db", "me@corp/12:30.db", "./a:b@c.db", "password.db", "lr=0.1/runs"]
)
def test_odd_paths_are_stores(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / path).parent.mkdir(exist_ok=True)
    Campaign(path, horizon=9).start_run().report(3, solved=True)
    assert len(read_runs(path)) == 1


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:{}@[::1]:5432/runs",
        "postgresql://me@one:5432,two:5433/runs?password={}&sslmode=require&connect_timeout=3",
        "postgresql://one:5432,two/runs?sslpassword={}&dbname=other",
    ],
)
def test_a_sound_url_keeps_all_else_as_rescue_files_go_by_it(url):
    assert safe_location(url.format("S3cret")) == url.format("***")
