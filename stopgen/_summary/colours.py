"""The colours that every view of a campaign shares."""

from stopgen._runs.record import Outcome

# From Okabe and Ito's palette, which colour-blind readers can tell apart. The purple is added,
# and is light enough for a dark terminal.
BLUE, ORANGE, GREY, PURPLE = "#0072b2", "#d55e00", "#555f6b", "#8657d6"
COLOURS = {
    Outcome.SOLVED: "#009e73",
    Outcome.CAPPED: BLUE,
    Outcome.STOPPED: PURPLE,
    Outcome.HORIZON: "#8d99a6",
    Outcome.GAVE_UP: "#cc79a7",
    Outcome.BUDGET: "#b9c2cb",
    Outcome.INTERRUPTED: "#f0e442",
    Outcome.CRASHED: ORANGE,
    Outcome.LOST: "#e69f00",
    Outcome.RUNNING: "#56b4e9",
}
