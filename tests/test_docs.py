"""Each page's Python blocks and stopgen commands run in order, and print what it shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from simulation import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.M | re.S)
OUTPUT = re.compile(r"^```output\n(.*?)^```", re.M | re.S)
QUICK = {"README.md", "stores.md", "writing-an-adapter.md"}
RUNNABLE = [
    pytest.param(page, id=page.name, marks=() if page.name in QUICK else pytest.mark.slow)
    for page in PAGES
    if BLOCK.search(page.read_text(encoding="utf-8"))
]


def as_python(language, text):
    if language == "python":
        return text
    script = "\n".join(re.findall(r"^\$ (.*)", text.replace("\\\n", ""), re.M))
    return f"import subprocess; subprocess.run(['bash', '-ec', {script!r}], check=True)"


@pytest.mark.parametrize("page", RUNNABLE)
def test_examples_run(page, tmp_path):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    (tmp_path / "page.py").write_text("\n".join(as_python(*block) for block in blocks), "utf-8")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "MPLBACKEND": "agg"}
    printed = subprocess.check_output(
        [sys.executable, "page.py"], cwd=tmp_path, env=environment, encoding="utf-8"
    )
    for shown in OUTPUT.findall(page.read_text(encoding="utf-8")):
        assert timeless(shown) in timeless(printed)


def timeless(text):
    return re.sub(r"[\d.]+ s$", "", text, flags=re.M)
