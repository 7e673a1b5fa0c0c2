"""Made the fixtures of release 0.2.0, at commit 67ca30c. Run it with the release that it pins:

    PYTHONPATH=tests python -m released.make_fixtures

Fixtures are never rewritten, so it refuses a folder that exists. A later release gets a new one.
The pickles come from `pickle`, which names code where cloudpickle might copy it, so that they load
in every supported Python.
"""

import io
import itertools
import json
import os
import pickle
import re
import shutil
import tarfile
import tempfile
import warnings
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import stopgen
from released import campaigns, checkpoints, surface
from released.pins import FIXTURES, unpickled
from released.readings import reading

RELEASE = FIXTURES / "0.2.0"


def main():
    RELEASE.mkdir()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        (folder := scratch / "saved").mkdir()
        with (
            mock.patch("socket.gethostname", return_value="node1"),
            mock.patch("time.time", side_effect=itertools.count(1.7e9, 0.001)),
            mock.patch.dict(os.environ, XDG_STATE_HOME=str(folder / "state")),
        ):
            expected = {"campaigns": save_campaigns(folder)}
            save_checkpoints(folder)
            expected["rescued"] = save_rescue_files(folder)
        expected["checkpoints"] = endings(shutil.copytree(folder, scratch / "resumed"))
        (folder / "expected.json").write_text(json.dumps(expected))
        with tarfile.open(RELEASE / "saved.tar.xz", "x:xz") as archive:
            for file in sorted(filter(Path.is_file, folder.rglob("*"))):
                assert name.encode() not in file.read_bytes(), file
                entry = tarfile.TarInfo(file.relative_to(folder).as_posix())
                entry.size = file.stat().st_size
                archive.addfile(entry, io.BytesIO(file.read_bytes()))
        save_json("json_keys", surface.json_surface(scratch))
    save_json("python", surface.python_surface())
    save_json("commands", surface.command_surface())
    save_json("manual", examples_of_the_manual())


def save_campaigns(folder):
    """Each ends with a run that was interrupted."""
    expected = {}
    for name in campaigns.CAMPAIGNS:
        campaign = campaigns.opened(folder / "campaigns.db", name)
        for number in range(campaigns.RUNS):
            campaigns.play(campaign, number, interrupted_at=1 if number % 20 == 8 else None)
        campaigns.play(campaign, campaigns.RUNS + 1, interrupted_at=1)
        expected[name] = campaigns.facts(campaign) | {"estimator": reading(campaign.estimator)}
        things = campaign, campaign.records(), campaign.estimator, campaign.criterion
        save_pickle(folder / name, things, campaign)
        for suffix in campaigns.SUFFIXES * (name in campaigns.EXPORTED):
            stopgen.export(campaign, folder / f"{name}.{suffix}")
        campaign.close()
    return expected


def save_checkpoints(folder):
    for name, (_, make, _) in checkpoints.CHECKPOINTS.items():
        campaign = checkpoints.opened(folder, name)
        make(campaign, lambda thing: save_pickle(folder / name, thing, campaign))  # noqa: B023
        campaign.close()


def endings(folder):
    """What this release makes of each of its own checkpoints."""
    return {
        name: checkpoints.ending(name, unpickled(folder / name, folder), folder)
        for name in checkpoints.CHECKPOINTS
    }


def save_rescue_files(folder):
    """Of a store that filled up after two runs, and of one that never took anything."""
    expected = {}
    for name in campaigns.RESCUED:
        campaign = campaigns.opened(folder / "rescued.db", name)
        records = [campaigns.play(campaign, number) for number in range(2)]
        campaign.close()
        campaign = campaigns.opened(folder / "rescued.db", name)
        with full_disk():
            records += [campaigns.play(campaign, number) for number in range(2, 6)]
            campaign.close()
        expected[name] = reading(records)
    with full_disk():
        campaign = campaigns.opened(folder / "never.db", "keep curves")
        expected["never"] = reading([campaigns.play(campaign, number) for number in range(3)])
        campaign.close()
    return expected


@contextmanager
def full_disk():
    error = stopgen.StoreError("the disk is full")
    with (
        mock.patch("stopgen._stores.sqlite.SQLiteStore.append", side_effect=error),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", stopgen.StopgenWarning)
        yield


def examples_of_the_manual():
    """The Python and console blocks of each page."""
    root, block = Path(stopgen.__file__).parents[1], r"(?ms)^```(python|console)\n(.*?)^```"
    pages = [root / "README.md", *sorted(root.glob("docs/*.md"))]
    found = {page.name: re.findall(block, page.read_text(encoding="utf-8")) for page in pages}
    return {name: blocks for name, blocks in found.items() if blocks}


def save_pickle(path, thing, campaign):
    """Leaves open the two strings that `pins.unpickled` fills in."""
    token, location, *_ = campaign.__reduce__()[1]
    blanks = {token: "token", location: Path(location).name}

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            return blanks.get(value) if isinstance(value, str) else None

    with Path(f"{path}.pickle").open("xb") as file:
        Pickler(file, protocol=4).dump(thing)


def save_json(name, data):
    """One line a key."""
    lines = (json.dumps({key: value}, ensure_ascii=False)[1:-1] for key, value in data.items())
    with (RELEASE / f"{name}.json").open("x", encoding="utf-8", newline="\n") as file:
        file.write("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
