"""The examples in the manual of release 0.2.0 still run. What they print may change.

They read the files that they name in `examples/`, which must therefore stay.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from released.pins import pinned
from simulation import ROOT

PAGES = pinned("0.2.0/manual")


def blocks_in(page):
    text = page.read_text(encoding="utf-8") if page.exists() else ""
    return list(map(list, re.findall(r"(?ms)^```(python|console)\n(.*?)^```", text)))


def as_python(language, text):
    if language == "python":
        return text
    script = "\n".join(re.findall(r"^\$ (.*)", text.replace("\\\n", ""), re.M))
    return f"import subprocess; subprocess.run(['bash', '-ec', {script!r}], check=True)"


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, tmp_path):
    if blocks_in(ROOT / ("" if page == "README.md" else "docs") / page) == PAGES[page]:
        pytest.skip("today's manual has the same examples, and test_docs.py runs them")
    (tmp_path / "page.py").write_text("\n".join(as_python(*one) for one in PAGES[page]), "utf-8")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "MPLBACKEND": "agg"}
    subprocess.run([sys.executable, "page.py"], cwd=tmp_path, env=environment, check=True)
