"""What `make demo` runs: a DEAP GP campaign in which stuck runs stop, and then a race of set-ups.

`python demo.py 200 50` makes 200 runs, and gives each set-up of the race at most 50 seeds.
"""

import math
import shutil
import sys
import textwrap
from pathlib import Path

from deap import algorithms

import race
import stopgen
import stopgen_deap
from problems import multiplexer
from stopgen import plots

FOLDER = Path("demo")
RUNS = int(sys.argv[1]) if len(sys.argv) > 1 else 100
SEEDS = int(sys.argv[2]) if len(sys.argv) > 2 else 100
HORIZON, BAR_WIDTH = 100, 20

CAMPAIGN = f"""\
1. Measure a set-up

{RUNS} runs of DEAP GP on the 6-multiplexer. A run is solved when it gets all 64 cases right.
Each bar is the part of its {HORIZON} generations that a run used. The first runs go on to their
end, and show stopgen what a success can recover from. Then it stops the runs that look worse.
"""

PROMISE = """\
The stops cost at most 5% of the successes on average over campaigns. One campaign can lose more.
The default method, a guarded cap, keeps its expected loss within 5% in 90% of campaigns.
"""

RACE = f"""\
2. Choose among set-ups

Which population size and tournament size find x^4 + x^3 + x^2 + x in the fewest evaluations?
A full study gives each of the twelve set-ups {SEEDS} seeds. A race gives seeds only where they
could change the answer.
"""


def one_run(campaign, seed):
    ea_simple = stopgen_deap.attach(algorithms.eaSimple, campaign, target=multiplexer.TARGET)
    multiplexer.evolve(ea_simple, seed, ngen=HORIZON)


def show(record):
    if record.outcome == "horizon":
        story = f"unsolved at the horizon, with {record.best:g} right"
    else:
        story = record.note or f"{record.outcome} at {record.generation}"
    if record.audit and record.proposed_stop is not None:
        story += f"; an audit run, let past its stop at {record.proposed_stop}"
    bar = "#" * math.ceil(BAR_WIDTH * (record.generation or 0) / HORIZON)
    start = f"run {record.id:>3}  {bar:.<{BAR_WIDTH}}  "
    width = max(shutil.get_terminal_size((100, 24)).columns, 60)
    print(textwrap.fill(start + story, width, subsequent_indent=" " * len(start)), flush=True)


def introduce(text, store):
    command = Path(sys.executable).with_name("stopgen")
    print(f"{text}\nTo watch in another terminal, now or afterwards:\n")
    print(f"  {command} watch {store}\n  {command} serve {store}\n", flush=True)


def measure(store):
    introduce(CAMPAIGN, store)
    campaign = stopgen.Campaign(store, horizon=HORIZON, method="curves", seed=1, name="multiplexer")
    campaign.on_run_end(show)
    stopgen.run_campaign(campaign, one_run, RUNS, progress=False)
    plots.save_html(campaign, FOLDER / "report.html")
    print(f"\n{campaign.summary()}\n\n{PROMISE}")


def choose(store):
    introduce(RACE, store)
    study = stopgen.Study(store, race.FACTORS, horizon=race.EVALUATIONS, unit="evaluations")
    result = study.race(race.evolve, seeds=SEEDS, workers=2)
    plots.race(result).savefig(FOLDER / "race.png", dpi=150)
    print(f"\n{result}\n")


if __name__ == "__main__":
    for old in [*FOLDER.glob("multiplexer.db*"), *FOLDER.glob("race.db*")]:
        old.unlink()
    measure(FOLDER / "multiplexer.db")
    choose(FOLDER / "race.db")
    print(f"The campaign's report, with plots, is {FOLDER / 'report.html'}")
    print(f"The race's figure is {FOLDER / 'race.png'}")
