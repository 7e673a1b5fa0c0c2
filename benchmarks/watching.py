"""What a watcher's refresh costs as the campaign grows."""

import io
import itertools
import sys
import tempfile
from pathlib import Path

from rich.console import Console

import stopgen
from measuring import check, fastest, finish
from stopgen._views.page.render import live_page
from stopgen._views.terminal import render
from stopgen._views.watcher import Watcher

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import workloads

VIEWS = {
    "terminal": lambda view: Console(file=io.StringIO()).print(render([view])),
    "page": lambda view: live_page("runs", view),
}


def watched(location, runs):
    campaign, watcher = stopgen.Campaign(location, horizon=200), Watcher(location)
    workloads.many_runs(campaign, range(runs))
    seeds = itertools.count(runs)

    def refresh(view):
        workloads.one_run(campaign, next(seeds))  # so that nothing can come from a cache
        view(watcher.look())

    return refresh


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for kind, suffix in ("SQLite", ".db"), ("folder", ""):
            both = [watched(f"{folder}/{runs}{suffix}", runs) for runs in (1_000, 100_000)]
            for name, view in VIEWS.items():
                few, many = fastest(*(lambda each=each, view=view: each(view) for each in both))
                check(
                    f"{kind}, {name}: a refresh at 100,000 runs over one at 1,000",
                    many / few,
                    at_most=2,
                )
    finish()
