"""Every result's LaTeX goes through pdflatex, in a bare `article`."""

import re
import shutil
import subprocess
from dataclasses import dataclass, replace

import pytest

import stopgen
from curve_campaigns import fed, with_stops
from simulation import DATA
from stopgen import Interval
from stopgen._analysis.latex import escaped
from stopgen._analysis.result import Result
from stopgen._analysis.tables import Marked, Table

pytestmark = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")

NAMES = [
    "(μ+λ)-ES",
    "µGP Δσ ≤ 10⁻³ × x₁² → ∞",
    "Dvořák Łódź São Þór ệ ą «x»",
    "遗传 алгоритм 🙂",
    r"[1] *a_b^c~ {50%} #1 & $x$ \end{table} <|> !` ?` '' \"",
    "results/2024-01-01/" + "W" * 60 + "/run_0001.csv",
    "a long name of many words " * 7,
    "two\nlines\x00",
]


@dataclass
class Tables(Result):
    tables: list
    warnings: tuple = ()

    def _title(self):
        return NAMES[4]

    def _tables(self):
        return iter(self.tables)


def typeset(folder, latex, options="10pt"):
    """The number of pages, once pdflatex has set them with nothing sticking out or missing."""
    document = (
        f"\\documentclass[{options}]{{article}}\\begin{{document}}\n{latex}\\end{{document}}\n"
    )
    (folder / "paper.tex").write_text(document, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    code = subprocess.run(command, cwd=folder, capture_output=True).returncode
    log = (folder / "paper.log").read_text(encoding="latin-1")
    assert re.findall(r"^(?:!|Overfull|Missing char|.*Float too large).*", log, re.M) == []
    assert code == 0
    return int(re.search(r"\((\d+) pages?", log)[1])


def test_the_check_notices_a_table_that_sticks_out(tmp_path):
    with pytest.raises(AssertionError, match="Overfull"):
        typeset(tmp_path, r"\begin{tabular}{l}" + "wide " * 40 + r"\end{tabular}")


def test_every_analysis_fits_the_page(tmp_path):
    ant = replace(stopgen.read_runs(DATA / "ecj-parity4.csv"), name=NAMES[0])
    others = [replace(ant, name=name) for name in NAMES[1:]]
    whole = fed(runs=30)
    open_ended = stopgen.read_runs(fed(target=-1, runs=30), goal="best")
    study = [
        fed(runs=4, config={NAMES[0]: level, NAMES[1]: block})
        for level in NAMES[:5]
        for block in NAMES[5:7]
    ]
    results = [
        stopgen.report(ant),
        stopgen.report(with_stops()),
        stopgen.report(open_ended),
        stopgen.plan(ant, budget_evaluations=1e7),
        stopgen.plan(open_ended),
        stopgen.replay(whole, patience=10),
        stopgen.replay(open_ended, patience=10),
        stopgen.compare(ant, *others, metric="seconds", baseline=1),
        stopgen.compare(open_ended, open_ended),
        stopgen.compare(study, by=NAMES[0], within=NAMES[1], metric="seconds"),
    ]
    typeset(tmp_path, "\\clearpage\n".join(result.to_latex() for result in results))


@pytest.mark.parametrize("options", ["10pt", "11pt", "12pt", "twocolumn", "twocolumn,12pt"])
def test_any_text_fits_in_any_place(tmp_path, options):
    tables = [
        Table(name, [name, name, "x", name], [[name, name, -1.5e-12, name]] * 3, name, labels=2)
        for name in NAMES
    ]
    narrow = [Table(name, [name[:3], "", "p"], [[name, "a", 1]], name, labels=2) for name in NAMES]
    wide = Marked(-1.5e-12, spread=Interval(-2e-9, 3e300), remark="2 missing", is_bold=True)
    marked = [
        Table("T", ["", *"x" * n], [["a", *[replace(wide, marks="abc")] * n]] * 12)
        for n in range(1, 7)
    ]
    typeset(tmp_path, Tables(tables + narrow + marked, tuple(NAMES)).to_latex(), options)


def test_a_long_and_wide_table_is_continued_and_loses_nothing(tmp_path):
    header = ["", "", *(f"Column {n}" for n in range(20))]
    rows = [[f"block {r // 7}", "x", *range(r * 20, r * 20 + 20)] for r in range(1000, 1300)]
    warnings = tuple(f"Number {n} is " + "long " * 60 for n in range(40))
    latex = Tables([Table("Long", header, rows, labels=2)], warnings).to_latex()
    assert typeset(tmp_path, latex) > 16
    assert sorted(re.findall(r"\d\d,\d{3}", latex)) == [f"{n:,}" for n in range(20_000, 26_000)]
    assert latex.count("Warning: Number") == 40


@pytest.mark.parametrize("problems", [2, 5, 8])
def test_six_measures_keep_a_readable_type(tmp_path, problems):
    cell = Marked(0.123, spread=Interval(0.00456, 0.789), marks="ab")
    rows = [[f"f{n}", level, *[cell] * 6] for n in range(problems) for level in "abc"]
    latex = Tables([Table("T", ["", "", *"uvwxyz"], rows, digits=3, labels=2)]).to_latex()
    assert min(map(int, re.findall(r"fontsize\{(\d+)\}\S*tabcolsep", latex))) >= 8
    typeset(tmp_path, latex)


def test_warnings_are_notes_inside_the_first_table():
    table = Table("T", ["", "p"], [["a", 3e-16], ["b", -0.5]])
    first, second, _ = Tables([table, table], ("Use --cap.",)).to_latex().split("\\end{table}\n")
    assert "Warning: Use -{}-cap." in first.partition(r"\end{tabular}")[2]
    assert "Warning" not in second
    assert "3e$-$16" in second and "$-$0.5" in second


def test_text_stays_what_it_was():
    assert escaped("(μ+λ)-ES") == escaped("(µ+λ)-ES") == r"($\mu$+$\lambda$)-ES"
    assert escaped("é") == escaped("e\u0301") == r"\'{e}"
    assert escaped("遗") == "$<$U+9057$>$"


def test_every_format_has_the_same_cells():
    best = Marked(1.234e-5, spread=Interval(1e-6, 2e7), marks="b", is_bold=True)
    rows = [["f1", "a", best], ["f1", "b", Marked(23, out_of=30, remark="2 missing")]]
    result = Tables([Table("T", ["problem", "method", "error"], rows, digits=3, labels=2)])
    assert str(result).splitlines()[-4:] == [
        "  problem  method     error",
        "  f1       a       1.23e-05* [1e-06, 2e+07] (b)",
        "           b          23/30  (2 missing)",
        "  * marks the best.",
    ]
    assert r"| f1 | a | **1.23e-05**<sup>b</sup> \[1e-06, 2e+07\] |" in result.to_markdown()
    assert "><b>1.23e-05</b><sup>b</sup> [1e-06, 2e+07]</td>" in result._repr_html_()
    assert r"\textbf{\boldmath 1.23e$-$5}\textsuperscript{b}" in result.to_latex()
    assert r"b & 23/30 {\aside (2 missing)}" in result.to_latex()
    assert '"f1, a",error spread high,20000000.0' in result.to_csv()
