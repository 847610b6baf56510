"""Draws the README's chart from the figures in benchmarks.md."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

HERE = Path(__file__).parent
BARS = {
    "1M x 28, 31 leaves": "Train, 1M x 28, 31 leaves",
    "1M x 28, 255 leaves": "Train, 1M x 28, 255 leaves",
    "100k x 28, depth 6": "Train, 100k x 28, depth 6",
    "5k x 20, 31 leaves": "Train, 5k x 20",
    "50k x 512, 63 leaves": "Train, 50k x 512",
    "IMDB word counts": "Train, sparse text",
    "LambdaMART, 200k x 136": "Train, ranking",
    "Batch, 31 leaves": "Predict, 31 leaves",
    "Batch, depth 6": "Predict, depth 6",
    "One array row": "Predict, one row",
}


def ratios() -> list[tuple[float, str]]:
    """Each with its peer. The tables give those in their third and fourth columns."""
    lines = (HERE / "benchmarks.md").read_text("utf-8").splitlines()
    rows = {cells[0]: cells for line in lines if (cells := line.strip("| ").split(" | "))}
    return [(float(rows[name][2]), rows[name][3].partition(" (")[0]) for name in BARS]


if __name__ == "__main__":
    figure = Figure(figsize=(7, 3.4), layout="constrained")
    ax = figure.subplots()
    bars = ax.barh(list(BARS.values()), [ratio for ratio, _ in ratios()], color="#3572a5")
    ax.bar_label(bars, [f"{ratio:.1f}x {peer}" for ratio, peer in ratios()], padding=4)
    ax.axvline(1, color="black", linewidth=0.8)
    ax.invert_yaxis()
    ax.margins(x=0.32)
    ax.set_xlabel("Times as fast as the fastest other library, on two cores")
    ax.spines[["top", "right"]].set_visible(False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fastboost"}):
        figure.savefig(HERE / "speed.svg", metadata={"Date": None, "Creator": None})
