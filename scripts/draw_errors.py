"""Draw the README's figure, from the first table of `docs/accuracy.md`.

uv run python scripts/draw_errors.py
"""

from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from dftcal.reports.figures.style import (
    ACCENT_COLOUR,
    CORRECTED_COLOUR,
    RAW_COLOUR,
    label_rows,
    prepare_axis,
)

DOCS = Path(__file__).parents[1] / "docs"
ROWS = {
    "Eight DFT levels, RMG": "RMG's set, eight levels",
    "PBE, PPE1694": "PPE1694, PBE",
    "B3LYP, PPE1694": "PPE1694, B3LYP",
}
BARS = {
    "Element offsets": (3, RAW_COLOUR),
    "Petersson (Arkane)": (4, ACCENT_COLOUR),
    "dftcal": (6, CORRECTED_COLOUR),
}


def main() -> None:
    """Read the table and draw it."""
    lines = (DOCS / "accuracy.md").read_text(encoding="utf-8").splitlines()
    rows = [
        next(line for line in lines if line.startswith(f"| {key} |")).split("|") for key in ROWS
    ]
    figure = Figure((6.5, 2.4), layout="constrained")
    ax = prepare_axis(figure.subplots(), xlabel="mean absolute error in ΔfH (kcal/mol)")
    positions = label_rows(ax, list(ROWS.values()))
    for shift, (label, (column, colour)) in zip(np.arange(-1, 2) / 4, BARS.items(), strict=True):
        values = [float(row[column].strip(" *")) + 1e-9 for row in rows]
        ax.bar_label(
            ax.barh(positions + shift, values, 0.24, color=colour, label=label),
            fmt="%.2f",
            padding=3,
        )
    ax.set_xlim(right=4.7)
    ax.legend(frameon=False, loc="upper right")
    figure.savefig(DOCS / "errors.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    with matplotlib.rc_context({"font.size": 9, "svg.hashsalt": "dftcal", "svg.fonttype": "none"}):
        main()
