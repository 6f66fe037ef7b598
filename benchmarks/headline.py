"""Prints the README's table and draws its chart, from the last runs of the short groups."""

import json
from pathlib import Path

from benchmarks.data import FOLDER

# For each row, the group, our job and Beam's.
ROWS = {
    "Lines to lines": ("writing", "lines", "lines, Beam"),
    "gzip to gzip": ("writing", "gzip", "gzip, Beam"),
    "CSV to CSV, with a Filter": ("writing", "CSV rows", "CSV rows, Beam"),
    "CSV to CSV, as Arrow": ("writing", "CSV as Arrow", "CSV as Arrow, Beam"),
    "JSON Lines to JSON Lines, with a Map": ("writing", "JSON Lines", "JSON Lines, Beam"),
    "Reading lines as text": ("core", "text", "ReadFromText"),
    "Reading lines with their positions": ("core", "keyed", "ReadFromTextWithFilename"),
    "Reading CSV as rows": ("typed", "CSV to rows", "ReadFromCsv"),
    "Reading JSON Lines as dicts": ("typed", "JSON to dicts", "ReadFromText and json.loads"),
    "Reading a JSON array as dicts": ("documents", "array", "json.load"),
    "Reading an access log as rows": ("documents", "log to rows", "re and strptime"),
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
    axes.set_title("Times as fast as Beam's own I/O, whole pipelines on one core", fontsize=10)
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.xaxis.set_visible(False)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    target = Path(__file__).parents[1] / "docs" / "speed.svg"
    figure.savefig(target, metadata={"Date": None, "Creator": None})
