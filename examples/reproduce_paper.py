"""Put stopgen's figures for recorded ECJ runs beside the paper's, and redraw its three figures.

The paper is Barrero, Castaño, R-Moreno and Camacho, "Statistical Distribution of
Generation-to-Success in GP" (EuroGP 2011).
"""

import argparse
import random
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from scipy import stats

import stopgen

DATA = Path(__file__).parent / "data"
HORIZON = 50
GENERATIONS = range(HORIZON + 1)
SEED = 1

DRAWS = 300
BINS = 7  # with μ and σ fitted, this leaves the paper's 4 degrees of freedom
CRITICAL_VALUE = stats.chi2.isf(0.05, df=BINS - 2 - 1)
REPEATS = 200
SAMPLE_SIZES = (25, 50, 100, 200)


@dataclass(frozen=True)
class Published:
    runs: int
    successes: int
    success_rate: float
    mu: float
    sigma: float
    chi_square: float


PAPER = {
    "ecj-ant": ("Santa Fe ant", Published(100_000, 13_168, 0.132, 2.74, 0.59, 6.56)),
    "ecj-mux6": ("6-multiplexer", Published(100_000, 95_629, 0.956, 2.46, 0.43, 0.73)),
    "ecj-parity4": ("Even-4-parity*", Published(5_000, 305, 0.061, 3.76, 0.12, 18.89)),
    "ecj-regression": ("Quartic regression", Published(100_000, 29_462, 0.295, 2.29, 0.44, 0.88)),
}
FOOTNOTE = "* A different experiment: the paper's parity set-up is unknown."


@dataclass(frozen=True)
class Problem:
    title: str
    paper: Published
    runs: stopgen.Runs

    @property
    def success_generations(self):
        return [run.generation for run in self.runs if run.solved]


def read_problems():
    return [
        Problem(title, paper, stopgen.read_runs(DATA / f"{name}.csv", horizon=HORIZON))
        for name, (title, paper) in PAPER.items()
    ]


def estimator_of(generations, solved):
    estimator = stopgen.Estimator(horizon=HORIZON)
    estimator.update_many(generations, solved)
    return estimator


def lognormal(model):
    """The distribution of g = t − 1, for anything with a `mu` and a `sigma`."""
    return stats.lognorm(model.sigma, loc=-1, scale=np.exp(model.mu))


def chi_square(generations):
    """Pearson's χ² of these successes against their own moments fit.

    The paper's bins are unknown. These are about equally likely, and end between two generations.
    """
    model = lognormal(estimator_of(generations, [True] * len(generations)).fit("moments"))
    edges = np.floor(model.ppf(np.arange(1, BINS) / BINS)) + 0.5
    observed = np.bincount(np.searchsorted(edges, generations), minlength=BINS)
    expected = len(generations) * np.diff([0, *model.cdf(edges), 1])
    return float(((observed - expected) ** 2 / expected).sum())


def resampled_chi_squares(problem):
    rng, successes = random.Random(SEED), problem.success_generations
    return np.array([chi_square(rng.choices(successes, k=DRAWS)) for _ in range(REPEATS)])


def parameter_table(problems, reports):
    rows = [["Problem", "Source", "n", "k", "SR", "μ", "σ"]]
    for problem, report in zip(problems, reports, strict=True):
        paper = problem.paper
        published = [f"{paper.success_rate:.3f}", f"{paper.mu:.2f}", f"{paper.sigma:.2f}"]
        rows.append([problem.title, "paper", f"{paper.runs:,}", f"{paper.successes:,}", *published])
        for name, fit in ("moments", report.moments_fit), ("censored", report.censored_fit):
            fitted = [f"{value:.3f}" for value in (fit.asymptotic_success_rate, fit.mu, fit.sigma)]
            rows.append(["", f"{name} fit", f"{report.runs:,}", f"{report.successes:,}", *fitted])
    return aligned(rows, labels=2)


def chi_square_table(problems, reports):
    rows = [["Problem", "Paper", "One sample", "Median", "Rejected", "All runs"]]
    for problem, report in zip(problems, reports, strict=True):
        values = resampled_chi_squares(problem)
        shown = [f"{x:.2f}" for x in (problem.paper.chi_square, values[0], np.median(values))]
        rejected = f"{np.mean(values > CRITICAL_VALUE):.1%}"
        p_value = report.goodness_of_fit.chi_square.p_value
        all_runs = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
        rows.append([problem.title, *shown, rejected, all_runs])
    return aligned(rows, labels=1)


def aligned(rows, labels):
    """The first `labels` columns go to the left, and the numbers to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    specs = [f"{'<' if column < labels else '>'}{width}" for column, width in enumerate(widths)]
    return "\n".join("  ".join(map(format, row, specs)) for row in rows)


def tables(problems):
    reports = [stopgen.report(problem.runs) for problem in problems]
    return f"""\
Runs cut at generation {HORIZON}: n runs, k successes

{parameter_table(problems, reports)}

χ² of the moments fit on {DRAWS} resampled successes, with a critical value of {CRITICAL_VALUE:.2f}

{chi_square_table(problems, reports)}

Median and Rejected are over {REPEATS} samples. The {BINS} bins are ours: the paper's are unknown.
Resampling from only k successes inflates χ², by a factor of about 1 + {DRAWS} / k.
All runs is another test, without resampling: stopgen.report's, on the censored fit.
{FOOTNOTE}"""


STYLE = {
    "font.size": 9,
    "axes.titlesize": 10,
    "figure.labelsize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "savefig.dpi": 150,
}
# Each line differs in both colour and dashes, so that the figures survive grey print.
OBSERVED = {"color": "black", "linestyle": "", "marker": ".", "markersize": 3.5, "zorder": 3}
SAMPLED = {"color": "black", "linewidth": 1, "drawstyle": "steps-post"}
MOMENTS = {"color": "#0072b2"}
CENSORED = {"color": "#009e73", "linestyle": "-."}
PUBLISHED = {"color": "#d55e00", "linestyle": "--"}
ALL_RUNS = {"color": "0.8", "linewidth": 3}


def draw_histogram(axes, problem):
    edges, fine = np.arange(HORIZON + 2) - 0.5, np.linspace(0, HORIZON, 400)
    successes, fit = problem.success_generations, problem.runs.estimator.fit("moments")
    axes.hist(successes, edges, density=True, color="0.8", label="Successful runs")
    axes.plot(fine, lognormal(fit).pdf(fine), label="Moments fit", **MOMENTS)
    axes.plot(fine, lognormal(problem.paper).pdf(fine), label="The paper's fit", **PUBLISHED)
    axes.set_title(f"{problem.title} (k = {len(successes):,})")


def draw_probability(axes, problem):
    estimator, paper = problem.runs.estimator, problem.paper
    draw_curve(axes, estimator, "Observed", OBSERVED)
    draw_curve(axes, estimator.fit("moments"), "Moments fit", MOMENTS)
    draw_curve(axes, estimator.fit("censored"), "Censored fit", CENSORED)
    published = paper.success_rate * lognormal(paper).cdf(GENERATIONS)
    axes.plot(GENERATIONS, published, label="The paper's fit", **PUBLISHED)
    axes.set_title(f"{problem.title} (n = {estimator.runs:,})")


def draw_sample(axes, problem, sample):
    estimator = estimator_of([run.generation for run in sample], [run.solved for run in sample])
    draw_curve(axes, problem.runs.estimator, "Observed in all runs", ALL_RUNS)
    draw_curve(axes, estimator, "Observed in the sample", SAMPLED)
    note = f"k = {estimator.successes}"
    try:
        draw_curve(axes, estimator.fit("moments"), "Moments fit to the sample", MOMENTS)
    except stopgen.NotEnoughDataError:
        note += ", no fit"
    axes.text(0.96, 0.05, note, transform=axes.transAxes, ha="right")


def draw_curve(axes, source, label, style):
    axes.plot(GENERATIONS, [source.probability(g) for g in GENERATIONS], label=label, **style)


def one_panel_each(problems, draw, xlabel, ylabel):
    figure = Figure(figsize=(7, 5.2), layout="constrained")
    for axes, problem in zip(figure.subplots(2, 2, sharex=True).flat, problems, strict=True):
        draw(axes, problem)
    return labelled(figure, xlabel, ylabel)


def small_samples(problems):
    figure = Figure(figsize=(7, 7), layout="constrained")
    grid = figure.subplots(len(problems), len(SAMPLE_SIZES), sharex=True, sharey="row")
    rng = random.Random(SEED)
    for row, problem in zip(grid, problems, strict=True):
        row[0].set_ylabel(problem.title)
        runs = list(problem.runs)
        for axes, size in zip(row, SAMPLE_SIZES, strict=True):
            draw_sample(axes, problem, rng.choices(runs, k=size))
    for axes, size in zip(grid[0], SAMPLE_SIZES, strict=True):
        axes.set_title(f"{size} runs")
    return labelled(figure, "Generation, g", "Probability of success, P(g)")


def labelled(figure, xlabel, ylabel):
    for axes in figure.axes:
        axes.set(xlim=(0, HORIZON), ylim=(0, None))
    handles, labels = figure.axes[-1].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=len(labels))
    figure.supxlabel(f"{xlabel}\n")  # the empty line makes room for the footnote
    figure.supylabel(ylabel)
    figure.text(0.01, 0.01, FOOTNOTE, fontsize=7.5, color="0.3")
    return figure


def save_figures(problems, folder):
    with matplotlib.rc_context(STYLE):
        figures = {
            "histograms": one_panel_each(
                problems, draw_histogram, "Generation of success", "Density"
            ),
            "probability": one_panel_each(
                problems, draw_probability, "Generation, g", "Probability of success, P(g)"
            ),
            "small-samples": small_samples(problems),
        }
        for name, figure in figures.items():
            figure.savefig(folder / f"paper-{name}.png")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", nargs="?", type=Path, default=Path(), help="for the figures (default: this one)"
    )
    folder = parser.parse_args().folder
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make the folder {folder}: {error.strerror}")

    problems = read_problems()
    print(tables(problems))
    save_figures(problems, folder)


if __name__ == "__main__":
    main()
