"""The results of `dftcal.correct`, `dftcal.compute` and `dftcal.reaction`."""

from typing import Any

import numpy as np

from dftcal.core.errors import InputError
from dftcal.fragments.smiles import to_species
from dftcal.fragments.terms import find_term_atoms
from dftcal.reports.figures.style import (
    ACCENT_COLOUR,
    CORRECTED_COLOUR,
    GUIDE_STYLE,
    draw_molecule,
    label_rows,
    prepare_axis,
)

_HIGHLIGHT_COLOURS = ("#f0b000", "#56b4e9", "#cc79a7")


def corrections(result: Any, ax: Any = None, count: int = 30) -> Any:
    """Plot the first rows' corrections with their intervals, and the raw errors, if known."""
    rows = [row for row in result if row.corrected is not None][:count]
    ax = prepare_axis(ax, xlabel=f"change from the raw value ({result[0].unit})")
    positions = label_rows(ax, [getattr(row, "name", None) or row.reaction for row in rows])
    values, widths = [row.correction for row in rows], [row.uncertainty for row in rows]
    ax.errorbar(
        values,
        positions,
        xerr=widths,
        fmt="o",
        color=CORRECTED_COLOUR,
        capsize=3,
        label="corrected",
    )
    references = np.array([getattr(row, "experiment", None) for row in rows], dtype=float)
    if np.isfinite(references).any():
        raw_errors = references - [row.raw for row in rows]
        ax.plot(raw_errors, positions, "x", color=ACCENT_COLOUR, label="experiment", zorder=3)
        ax.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    ax.axvline(0, **GUIDE_STYLE)
    return ax


def terms(row: Any, ax: Any = None, count: int = 12) -> Any:
    """Plot the largest terms of one molecule's correction, or of one reaction's."""
    all_terms = getattr(row, "explanation", None) or getattr(row, "remaining", None)
    if all_terms is None:
        raise InputError("The row has no terms. Pass explain=True.")
    names = [f"{term.fragment} ×{term.number:.3g}" for term in all_terms[:count]]
    values = [term.contribution for term in all_terms[:count]]
    if remainder := all_terms[count:]:
        names.append(f"{len(remainder)} smaller terms")
        values.append(sum(term.contribution for term in remainder))
    ax = prepare_axis(ax, xlabel=f"contribution to the correction ({row.unit})")
    colours = [CORRECTED_COLOUR if value > 0 else ACCENT_COLOUR for value in values]
    ax.barh(label_rows(ax, names), values, 0.6, color=colours)
    ax.axvline(0, **GUIDE_STYLE)
    return ax


def molecule(row: Any, ax: Any = None) -> Any:
    """Draw a row's molecule, and highlight the three fragments that add most to its correction."""
    ax = prepare_axis(ax)
    points = draw_molecule(ax, row.smiles)
    species = to_species(row.smiles, None, row.multiplicity)
    fragment_atoms = find_term_atoms(species) if len(points) == len(species.numbers) else {}
    highlighted = [term for term in row.explanation or () if term.fragment in fragment_atoms][
        : len(_HIGHLIGHT_COLOURS)
    ]
    for term, colour, size in zip(highlighted, _HIGHLIGHT_COLOURS, (20, 14, 8), strict=False):
        style = {"color": colour, "zorder": -size, "solid_capstyle": "round"}
        atom_sets = list(map(set, fragment_atoms[term.fragment]))
        for bond in species.bonds:
            if any(atoms.issuperset(bond) for atoms in atom_sets):
                ax.plot(*points[list(bond)].T, linewidth=size, **style)
        ax.plot(*points[list(set.union(*atom_sets))].T, "o", markersize=size + 5, **style)
        label = f"{term.fragment} ×{term.number:.3g}: {term.contribution:+.3g} {row.unit}"
        ax.plot([], [], "o", color=colour, label=label)
    if highlighted:
        ax.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, 0), fontsize=8)
    return ax
