"""What each task of a job array pays: the imports, and a store that grows from task to task.

Every figure is the least CPU time of several new processes. A task runs one seed, as in
examples/slurm_job.py, but its run costs nothing. On the large store the first task saves its fold,
and the others read on from that. The small store is below the size at which folds are saved.
"""

import compileall
import resource
import shutil
import tempfile
from functools import partial
from pathlib import Path

from measuring import check, fastest, finish
from opening import ROOT, fill, python, real_log

SMALL, LARGE = 1_000, 10_000

TASK = """
import sys, time, uuid, stopgen, scipy.special

def one_run(campaign, seed):
    campaign.start_run().report(7, solved=True, evaluations=3000)

run_campaign, imported = stopgen.run_campaign, time.process_time()
campaign = stopgen.Campaign(sys.argv[1], horizon=200)
run_campaign(campaign, one_run, [uuid.uuid4().int >> 80], progress=False)
print(time.process_time() - imported)
"""


def childrens_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


in_new_processes = partial(fastest, clock=childrens_seconds)


def imports(package):
    scripts = "import numpy", "import stopgen; stopgen.Campaign(horizon=200)"
    numpy, ours = in_new_processes(*(partial(python, package, script) for script in scripts))
    check("import stopgen and a Campaign over import numpy", ours / numpy, at_most=3)


def growth(label, package, locations):
    after_imports = {location: [] for location in locations}

    def task(location):
        after_imports[location].append(float(python(package, TASK, location)))

    small, large = in_new_processes(*(partial(task, location) for location in locations))
    check(f"{label}: a task, {large:.2f} s over {small:.2f}", large / small, at_most=2)
    small, large = map(min, after_imports.values())
    check(f"  less the imports, {large:.2f} s over {small:.2f}", large / small, at_most=2)


def main(scratch):
    shutil.copytree(ROOT / "stopgen", scratch / "stopgen")
    compileall.compile_dir(scratch, quiet=1)  # as an installed package is
    imports(scratch)
    log = real_log(scratch, scratch / "real", SMALL, "best")
    print(f"A store of {LARGE:,} runs with curves, over one of {SMALL:,}:")
    for label, name, runs_a_writer in (
        ("SQLite", "runs.db", 100),
        ("folder, 100 runs a file", "few", 100),
        ("folder, a file for each run", "many", 1),
    ):
        locations = {scratch / f"{runs}-{name}": runs for runs in (SMALL, LARGE)}
        for location, runs in locations.items():
            fill(str(location), log, runs // SMALL, SMALL // runs_a_writer)
        growth(label, scratch, locations)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
    finish()
