"""Ctrl-C can come between any two steps, also where the standard library holds a lock."""

import faulthandler
import os
import subprocess
import sys
from contextlib import suppress
from itertools import count

import pytest

from shell_programs import printing, shell
from simulation import ROOT
from stopgen import Campaign, run_campaign
from workloads import one_run

CASES = {
    "program": (shell(f"{printing(2)} sleep 0.01; {printing(0, first=1)}"), 1, ("subprocess.py",)),
    "workers": (one_run, 2, ("threading.py", "futures/_base.py")),
}


def interrupt_at_each_place(function, workers, files):
    """Run campaigns until each call in these files has been interrupted once, and count them."""
    places, parent = set(), os.getpid()

    def interrupt(frame, event, _):
        is_watched = frame.f_code.co_filename.endswith(files) and os.getpid() == parent
        if is_watched and event in ("call", "c_return"):  # where Python looks for signals
            place = frame.f_code, frame.f_lasti, event, frame.f_back.f_back.f_code
            if place not in places:
                places.add(place)
                raise KeyboardInterrupt

    for number in count():
        faulthandler.dump_traceback_later(120, exit=True)
        campaign = Campaign(f"{number}.db", horizon=200)
        # An Event that is interrupted at the wrong moment raises the second of these.
        with suppress(KeyboardInterrupt, RuntimeError):
            sys.setprofile(interrupt)
            run_campaign(campaign, function, workers, workers=workers, progress=False)
        sys.setprofile(None)
        if len(places) == number:
            return number


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_it_never_hangs(case, tmp_path):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    script = [sys.executable, __file__, case]
    assert int(subprocess.check_output(script, cwd=tmp_path, env=environment)) > 20


if __name__ == "__main__":
    print(interrupt_at_each_place(*CASES[sys.argv[1]]))
