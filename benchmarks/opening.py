"""What a job pays to open 200,000 runs, make one more and leave, beside release 0.1.0.

Each job is a new process on a store that no other has opened, so it folds the whole log and saves
that fold. Its CPU time and peak memory include Python's start and the imports. Name some cases, as
in `opening.py curves`, to run only those.
"""

import compileall
import io
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from measuring import check, finish
from stopgen._stores import open_store

ROOT = Path(__file__).resolve().parent.parent
RELEASE = "f800dce"
REAL_RUNS, COPIES, WRITERS = 2_000, 100, 200

WRITE = """
import random, sys, stopgen
campaign = stopgen.Campaign(sys.argv[1], horizon=200, seed=1)
for seed in range(int(sys.argv[2])):
    rng, error = random.Random(seed), 1.0
    solved_at = int(rng.lognormvariate(3, 0.5)) if rng.random() < 0.5 else 1000
    run = campaign.start_run(seed)
    for generation in range(201):
        error *= rng.uniform(0.8, 1) if rng.random() < 0.3 else 1
        best = error if sys.argv[3] == "best" else None
        evaluations = 450 * generation + rng.randrange(450)
        if run.report(generation, generation == solved_at, evaluations=evaluations, best=best):
            break
"""

JOB = """
import json, pathlib, sys, time, stopgen
campaign = stopgen.Campaign(sys.argv[1], horizon=200, seed=1)
with campaign.start_run("one more") as run:
    run.report(7, solved=True, evaluations=3000)
campaign.close()
seconds, status = time.process_time(), pathlib.Path("/proc/self/status").read_text()
megabytes = int(status.partition("VmHWM:")[2].split()[0]) / 1000
# In a folder each run's 100 copies come in a row, which a summary rightly takes for drift.
answers = run.cap, campaign.summary().runs, campaign.estimator.successes
print(json.dumps([seconds, megabytes, answers]))
"""


def python(package, script, *arguments):
    """What the script prints, with the stopgen that is in this folder."""
    settings = {**os.environ, "PYTHONPATH": str(package), "OPENBLAS_NUM_THREADS": "1"}
    settings["XDG_STATE_HOME"] = str(package / "state")
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.check_output(command, cwd=package, env=settings)


def real_log(package, folder, runs, reports):
    python(package, WRITE, folder, runs, reports)
    (entries,) = open_store(str(folder), "default").read_new().streams
    return [*map(json.loads, entries)]


def fill(location, log, copies, writers_a_copy):
    """Copies of the real runs with ids, times and workers of their own, as an array leaves them."""
    store = open_store(location, "default")
    store.append([json.dumps(entry) for entry in log if "declare" in entry], durable=False)
    store.close()
    shares = [[] for _ in range(writers_a_copy)]
    for entry in log:
        if run := entry.get("run"):
            blanks = {"id": "%d", "started": "%r", "updated": "%r"}
            blank = entry | {"run": run | blanks, "origin": "%012x", "worker": "node/4026531836/%d"}
            if path := entry.get("path"):  # each copy gets a key of its own, to count as a run
                blank["path"] = f"@{run['id']}{path[path.index(':') :]}"
            form = json.dumps(blank, separators=(",", ":")).replace('"%r"', "%r")
            form = re.sub(r"%(?![dr]|012x)", "%%", form)
            shares[int(run["id"]) % len(shares)].append((form, run))
    for job, (copy, share) in enumerate(itertools.product(range(copies), shares)):
        store, first, delay = open_store(location, "default"), copy * REAL_RUNS, copy / 1000
        texts = [
            form.replace('"@', f'"{copy}-')
            % (first + int(run["id"]), run["started"] + delay, run["updated"] + delay, job, job)
            for form, run in share
        ]
        store.append(texts, durable=False)
        store.close()


def one_job(package, name, scratch):
    shutil.copytree(scratch / "filled", scratch / "job")
    result = json.loads(python(scratch / package, JOB, scratch / "job" / name))
    shutil.rmtree(scratch / "job")
    shutil.rmtree(scratch / package / "state", ignore_errors=True)
    return result


def compare(label, log, name, scratch):
    fill(str(scratch / "filled" / name), log, COPIES, WRITERS // COPIES)
    # Today's job runs before and after the release's, so that a busy spell hits both.
    before, (old_time, old_memory, old_answers), after = (
        one_job(package, name, scratch) for package in ("today", "release", "today")
    )
    shutil.rmtree(scratch / "filled")
    time, memory, answers = (before[0] + after[0]) / 2, max(before[1], after[1]), after[2]
    check(f"{label}: time, {old_time:.1f} s over {time:.1f}", old_time / time, at_least=3)
    check(
        f"{label}: memory, {old_memory:.0f} MB over {memory:.0f}", old_memory / memory, at_least=3
    )
    check(f"{label}: the same cap, runs and success rate", answers == old_answers, at_least=1)


def main(scratch):
    release, today = scratch / "release", scratch / "today"
    archive = subprocess.check_output(["git", "archive", RELEASE, "stopgen"], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(release)
    shutil.copytree(ROOT / "stopgen", today / "stopgen")
    compileall.compile_dir(scratch, quiet=1)  # as an installed package is
    cases = {"released": (release, "best"), "plain": (today, "none"), "curves": (today, "best")}
    for case in sys.argv[1:] or cases:
        writer, reports = cases[case]
        log = real_log(writer, scratch / case, REAL_RUNS, reports)
        for kind, name in ("SQLite", "runs.db"), ("folder", "runs"):
            compare(f"{kind}, {case}", log, name, scratch)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
    finish()
