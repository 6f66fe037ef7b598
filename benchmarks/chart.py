"""Draws the README's chart from the last run of the `core` group."""

import json
from pathlib import Path

import matplotlib.pyplot as plt

from benchmarks.data import FOLDER

BARS = {
    "ReadFromTextWithFilename": "Beam ReadFromTextWithFilename",
    "ReadFromText": "Beam ReadFromText",
    "keyed": "keyed, with offsets and line numbers",
    "text": 'output="text"',
    "floor": "no reader: one string, repeated",
    "arrow": 'output="arrow"',
}


def chart(_bench):
    rows = json.loads((FOLDER / "core.json").read_text())
    plt.switch_backend("svg")
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "fixed"})
    figure, axes = plt.subplots(figsize=(8, 2.8), layout="constrained")
    colors = ["#1f6fb2" if key in ("keyed", "text", "arrow") else "#a6a6a6" for key in BARS]
    bars = axes.barh(list(BARS.values()), [rows[key]["seconds"] for key in BARS], color=colors)
    axes.bar_label(bars, fmt="%.1f s", padding=4)
    axes.set_title("A whole pipeline over 400 MB, on one core (shorter is better)", fontsize=10)
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.xaxis.set_visible(False)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    target = Path(__file__).parents[1] / "docs" / "speed.svg"
    figure.savefig(target, metadata={"Date": None, "Creator": None})
