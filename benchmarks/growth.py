"""What a run costs each feature in a study of ten times the runs, over one of the usual size.

The usual study has 2 problems, 3 levels and 30 seeds. One larger study has ten times the levels,
and another ten times the seeds. Commands run in this process, so that imports do not flatter them.
Name some features to time only those.
"""

import io
import itertools
import random
import sys
import tempfile
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

import stopgen
from measuring import check, fastest, finish
from stopgen import plots
from stopgen._cli.main import main
from stopgen._views.page.render import live_page, study_page
from stopgen._views.run_index import Query
from stopgen._views.study import StudyWatcher
from stopgen._views.watcher import Watcher

OPTIONS = {"horizon": 20, "direction": "min"}
METRICS = {"best": "min", "size": "min", "accuracy": "max", "valid": "max"}
SIZES = {"usual": (3, 30), "levels": (30, 30), "seeds": (3, 300)}


def descend(campaign, seed, problem=0, level=0):
    """A run with a curve, a solution and metrics, which is slower at higher levels."""
    rng, best = random.Random(f"{problem} {level} {seed}"), 100.0
    with campaign.start_run() as run:
        for generation in itertools.count():
            best *= rng.random() ** (0.5 / (1 + problem / 4 + level / 10))
            spent, solution = 50 * (generation + 1), [best] * 100
            if run.report(generation, best < 0.2, best=best, evaluations=spent, solution=solution):
                break
        run.log(size=rng.randrange(5, 40), accuracy=rng.random(), valid=rng.random() < 0.7)


def empty(campaign, seed, problem, level):
    time = int(random.Random(f"{problem} {level} {seed}").expovariate(1 / (8 + level)))
    campaign.start_run().report(min(time, 20), time <= 20)


class Finished:
    """A study in a store, and what users then do with it."""

    def __init__(self, folder, levels, seeds):
        self.store, self.seeds = str(folder / f"{levels}-{seeds}.db"), seeds
        self.grid = {"problem": range(2), "level": range(levels)}
        self.runs, self.next_seed = 2 * levels * seeds, itertools.count(seeds)
        for problem, level in itertools.product(*self.grid.values()):
            name, config = f"{problem}-{level}", {"problem": problem, "level": level}
            self.campaign = stopgen.Campaign(self.store, name=name, config=config, **OPTIONS)
            self.campaign.freeze(OPTIONS["horizon"])
            for seed in range(seeds):
                descend(self.campaign, seed, **config)
        self.race, self.comparison = self.replay(), self.compare()
        self.watcher = Watcher(self.store)
        self.study_watcher = StudyWatcher(self.watcher, patience=None)
        self.refresh_runs()  # a first look is no refresh
        self.study_watcher.look()

    def compare(self):
        return stopgen.compare(self.store, by="level", metric=METRICS)

    def replay(self):
        return stopgen.replay_race(self.store, by="level")

    def command(self, name, *options):
        with redirect_stdout(io.StringIO()):
            assert main([name, self.store, *options]) == 0

    def live_race(self):
        study = stopgen.Study(None, self.grid, **OPTIONS)
        study.race(empty, "level", self.seeds, unit="generations", progress=False)

    def refresh_runs(self):
        descend(self.campaign, next(self.next_seed))  # so that nothing can come from a cache
        view = self.watcher.with_runs(self.watcher.look(self.campaign.name), Query(sort="-best"))
        live_page("runs", view, {}, is_refresh=True)


def drawn(plot, source, **options):
    plot(source, Figure(), **options).savefig(io.BytesIO(), format="svg")


def search(runs):
    campaign = stopgen.Campaign(goal="restart", **OPTIONS)
    for seed in range(runs):
        descend(campaign, seed, level=20)
        campaign.best()


FEATURES = {
    "replay_race": lambda s: str(s.replay()),
    "stopgen replay": lambda s: s.command("replay", "--by", "level", "--control", "0"),
    "Study.race": Finished.live_race,
    "compare of 4 metrics": Finished.compare,
    "to_latex": lambda s: s.comparison.to_latex(),
    "details": lambda s: str(s.comparison.details()),
    "stopgen compare": lambda s: s.command("compare", "--by", "level", "--format", "latex"),
    "distributions": lambda s: drawn(plots.distributions, s.store, by="level", metric="size"),
    "critical_difference": lambda s: drawn(plots.critical_difference, s.store, by="level"),
    "plots.race": lambda s: drawn(plots.race, s.race),
    "stopgen report --html": lambda s: s.command("report", "--html", f"{s.store}.html"),
    "the live page": lambda s: study_page("runs", s.study_watcher.look(), known=""),
    "the table of runs": Finished.refresh_runs,
    "a search": lambda s: search(s.runs),
}


def work(name, study):
    """The details have a row for each pair."""
    return len(study.comparison.pairs) if name == "details" else study.runs


if __name__ == "__main__":
    in_memory = Path("/dev/shm")  # which makes the studies sooner
    with tempfile.TemporaryDirectory(dir=in_memory if in_memory.is_dir() else None) as folder:
        usual, *larger = studies = [Finished(Path(folder), *size) for size in SIZES.values()]
        for name in sys.argv[1:] or FEATURES:
            FEATURES[name](usual)  # for its imports
            first, *times = fastest(*(partial(FEATURES[name], s) for s in studies), repeats=1)
            for what, study, time in zip([*SIZES][1:], larger, times, strict=True):
                ratio = time / work(name, study) / (first / work(name, usual))
                check(
                    f"{name}, 10 times the {what}: {time:.2f} s over {first:.2f}",
                    ratio,
                    at_most=1.5,
                )
    finish()
