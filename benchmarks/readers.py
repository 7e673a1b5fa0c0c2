"""Reading takes time and memory at most linear in the rows. `--rows N` times one large table."""

import argparse
import json
import tempfile
import time
from functools import partial
from pathlib import Path

import openpyxl

import stopgen
from measuring import check, fastest, finish, peak_memory

GROWTH = 8
PATTERN = r"gen (?P<generation>\d+): best (?P<best>\S+) after (?P<evaluations>\d+)"
LOG = {"target": 45, "direction": "max"}


def table(rows):
    yield "run,solved,generation,evaluations,cpu_seconds\n"
    for run in range(rows):
        end = min(run % 70, 50)
        yield f"{run},{int(end < 50)},{end},{500 * (end + 1)},{run % 9973 / 1000}\n"


def generations(rows):
    yield "run;generation;best\n"
    yield from (f"r{row // 50};{row % 50};{row % 47},5\n" for row in range(rows))


def json_lines(rows):
    for run in range(rows):
        yield json.dumps({"run": run, "solved": run % 70 < 50, "gen": min(run % 70, 50)}) + "\n"


def logbook(rows):
    yield "gen\tnevals\tmax\n"
    yield from (f"{row % 50}\t30\t{row % 47}\n" for row in range(rows))


def ecj_long(rows):
    for row in range(rows):
        yield f"Generation: {row % 50}\nBest Individual:\nFitness: {row % 47}.0\n"


def ecj_short(rows):
    yield from (f"{row % 50} 0.0 {row % 50}.0 {row % 50}.0\n" for row in range(rows))


def ioh(rows):
    for row in range(rows):
        yield "evaluations raw_y\n" * (row % 50 == 0) + f"{row % 50 + 1} {row % 47}.0\n"


def any_log(rows):
    yield from (f"gen {row % 50}: best {row % 47} after 30\n" for row in range(rows))


def pymoo(rows):
    for row in range(rows):
        yield "n_gen  |  n_eval  | f_min\n" * (row % 50 == 0)
        yield f"{row % 50 + 1} | {row % 50 * 30 + 30} | {50 - row % 47}.0\n"


def coco(rows):
    header = "% f evaluations | g evaluations | best noise-free fitness - Fopt | x1\n"
    for row in range(rows):
        yield header * (row % 50 == 0) + f"{row % 50 + 1} 0 {50 - row % 47}.0 0\n"


def saved(path, lines):
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for line in lines:
            sheet.append(line.strip().split(","))
        book.save(path)
    else:
        with path.open("w") as stream:
            stream.writelines(lines)
    return path


def growth(folder):
    for label, lines, suffix, rows, options in [
        ("CSV, one row a run", table, "csv", 20_000, {}),
        ("CSV, one row a generation", generations, "csv", 20_000, LOG),
        ("JSON Lines", json_lines, "jsonl", 8_000, {}),
        ("xlsx", table, "xlsx", 1_000, {}),
        ("printed logbook", logbook, "txt", 8_000, LOG),
        ("ECJ, long", ecj_long, "stat", 8_000, LOG),
        ("ECJ, short", ecj_short, "stat", 8_000, LOG),
        ("IOHprofiler", ioh, "dat", 8_000, {**LOG, "population": 5}),
        ("COCO", coco, "dat", 8_000, {"target": 5}),
        ("a pattern", any_log, "log", 4_000, {**LOG, "pattern": PATTERN}),
        ("pymoo, in evaluations", pymoo, "log", 4_000, {"target": 5, "unit": "evaluations"}),
    ]:
        small, large = (
            partial(stopgen.read_runs, saved(folder / f"{n}.{suffix}", lines(n)), **options)
            for n in (rows, GROWTH * rows)
        )
        short, long = fastest(small, large, repeats=3)
        check(f"{label}: time a row, with {GROWTH}× the rows", long / short / GROWTH, at_most=1.5)
        ratio = peak_memory(large) / peak_memory(small) / GROWTH
        check(f"{label}: peak memory a row, with {GROWTH}× the rows", ratio, at_most=1.2)


def one_table(folder, rows):
    path = saved(folder / "runs.csv", table(rows))
    start = time.perf_counter()
    try:
        result = stopgen.read_runs(path)
    except ValueError as refusal:
        result = refusal
    print(f"{result}\n{path.stat().st_size / 1e6:,.0f} MB in {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as name:
        if rows:
            one_table(Path(name), rows)
        else:
            growth(Path(name))
    finish()
