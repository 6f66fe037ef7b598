"""Prints the README's table and draws its chart, from the last runs of three groups."""

import json
from pathlib import Path

from benchmarks.data import FOLDER

# For each row, the group, our job and Beam's.
ROWS = {
    "Lines as text": ("core", "text", "ReadFromText"),
    "Lines with file, offset and number": ("core", "keyed", "ReadFromTextWithFilename"),
    "Lines as Arrow": ("core", "arrow", "ReadFromText"),
    "Lines from gzip": ("core", "text, gzip", "ReadFromText, gzip"),
    "CSV to rows": ("typed", "CSV to rows", "ReadFromCsv"),
    "CSV to Arrow": ("typed", "CSV to Arrow", "ReadFromCsv"),
    "JSON Lines to dicts": ("typed", "JSON to dicts", "ReadFromText and json.loads"),
    "JSON Lines to Arrow": ("typed", "JSON to Arrow", "ReadFromJson"),
    "Whole stack traces": ("logs", "record_start", "ReadFromText, Java log"),
    "One line in 1,000 matches": ("logs", "matching", "ReadFromText and Filter"),
}


def headline(_bench):
    speeds = {}
    print("| Work | Against | Times as fast |\n|---|---|---|")
    for row, (group, ours, beams) in ROWS.items():
        ratios = json.loads((FOLDER / f"{group}.json").read_text())
        speeds[row] = ratios[f"{ours} / {beams}"]
        print(f"| {row} | {beams} | {speeds[row]:.1f} |")
    _draw(speeds)


def _draw(speeds):
    import matplotlib.pyplot as plt

    plt.switch_backend("svg")
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "fixed"})
    figure, axes = plt.subplots(figsize=(8, 3.4), layout="constrained")
    bars = axes.barh(list(speeds), list(speeds.values()), color="#1f6fb2")
    axes.bar_label(bars, fmt="%.1fx", padding=4)
    axes.axvline(1, color="#a6a6a6", linewidth=1)
    axes.set_title("Times as fast as Beam's own reader, whole pipelines on one core", fontsize=10)
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.xaxis.set_visible(False)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    target = Path(__file__).parents[1] / "docs" / "speed.svg"
    figure.savefig(target, metadata={"Date": None, "Creator": None})
