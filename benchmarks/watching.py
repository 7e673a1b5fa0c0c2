"""What a watcher's refresh costs as the campaign grows."""

import io
import itertools
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from rich.console import Console

import stopgen
from measuring import check, fastest, finish
from stopgen._views.page.render import live_page, study_page
from stopgen._views.run_index import Query
from stopgen._views.study import StudyView
from stopgen._views.terminal import screen
from stopgen._views.watcher import Watcher

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import workloads

CONSOLE = Console(file=io.StringIO())
SORTED = Query(sort="-best", outcome="solved")


def page(watcher, query):
    return live_page("runs", watcher.with_runs(watcher.look(), query), {}, is_refresh=True)


VIEWS = {
    "terminal": lambda watcher: CONSOLE.print(screen(StudyView([watcher.look()]), CONSOLE)),
    "page": lambda watcher: page(watcher, Query()),
    "page, sorted and filtered": lambda watcher: page(watcher, SORTED),
    "study": lambda watcher: study_page("runs", StudyView(watcher.survey()), known=""),
}


def one_run(campaign, seed):
    """It has a curve to draw, and one in five crashes, so that there is a long list to page."""
    solved_at = workloads.first_success(seed)
    with suppress(ArithmeticError), campaign.start_run() as run:
        end = min(solved_at, run.cap)
        run.report(end // 2, solved=solved_at == 0, best=seed % 97 + 1)
        if seed % 5 == 0:
            raise ArithmeticError
        run.report(end, solved=end == solved_at, best=seed % 97 * (end < solved_at))


def watched(location, runs):
    campaign = stopgen.Campaign(location, horizon=200, direction="min")
    for seed in range(runs):
        one_run(campaign, seed)
    seeds, watcher = itertools.count(runs), Watcher(location)

    def refresh(view):
        one_run(campaign, next(seeds))  # so that nothing can come from a cache
        view(watcher)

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
