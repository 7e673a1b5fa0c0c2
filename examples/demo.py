"""What `make demo` runs: a DEAP GP campaign in which the cap takes hold."""

import sys
from pathlib import Path

import stopgen
from process_pool import one_run
from stopgen import plots

FOLDER = Path("demo")
RUNS = int(sys.argv[1]) if len(sys.argv) > 1 else 400

if __name__ == "__main__":
    for old in FOLDER.glob("quartic.db*"):
        old.unlink()
    store, command = FOLDER / "quartic.db", Path(sys.executable).with_name("stopgen")
    print(f"{RUNS} runs of DEAP GP on the quartic. To watch them, in another terminal:\n")
    print(f"  {command} watch {store}\n  {command} serve {store}\n", flush=True)

    campaign = stopgen.Campaign(store, horizon=150, seed=1, name="quartic")
    stopgen.run_campaign(campaign, one_run, RUNS)
    plots.save_html(campaign, FOLDER / "report.html")
    print(f"\n{campaign.summary()}\n\nThe report, with plots, is {FOLDER / 'report.html'}")
