import subprocess
import sys

import pytest

import stopgen
from simulation import ROOT


@pytest.mark.slow
def test_the_example_goes_from_nothing_to_a_table_and_two_figures(tmp_path):
    command = [sys.executable, ROOT / "examples" / "study.py", "2"]
    output = subprocess.check_output(command, cwd=tmp_path, encoding="utf-8")
    assert "Comparison by tournament within problem" in output
    assert "Holm" in (tmp_path / "table.tex").read_text(encoding="utf-8")
    for figure in "convergence.pdf", "success.pdf":
        assert (tmp_path / figure).read_bytes().startswith(b"%PDF")
    set_ups = stopgen.report(tmp_path / "runs.csv").set_ups
    assert [
        (each.factors["target"], each.report.horizon, each.report.runs) for each in set_ups
    ] == [
        *[(0, 200, 2)] * 3,
        *[(1, 100, 2)] * 3,
    ]
