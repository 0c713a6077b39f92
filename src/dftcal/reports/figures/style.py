"""What the figures share: their colours, their axis, and drawings of structures."""

import re
from collections.abc import Sequence
from textwrap import fill
from typing import Any

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem import rdDepictor

from dftcal.core.calculation import Floats

RAW_COLOUR = "#9aa0a6"
CORRECTED_COLOUR = "#0072b2"
ACCENT_COLOUR = "#d55e00"
TEXT_COLOUR = "#202124"
GUIDE_STYLE = {"color": TEXT_COLOUR, "linewidth": 0.7}  # for reference lines
_TEXT_STYLE = {"ha": "center", "va": "center", "size": 7}
_ATOM_COLOURS = {"O": ACCENT_COLOUR, "N": CORRECTED_COLOUR}
_MAX_LABEL_LENGTH = 28
_MAX_WRAPPED_ROW_COUNT = 8


def prepare_axis(ax: Any, **labels: str) -> Any:
    """Return the given axis or a new one, with these labels."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.set(**{name: escape_label(text, 200) for name, text in labels.items()})
    return ax


def escape_label(text: str, max_length: int = _MAX_LABEL_LENGTH) -> str:
    """Return a user's text as a label, which Matplotlib will not read as mathematics."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return (text if len(text) <= max_length else text[: max_length - 1] + "…").replace("$", r"\$")


def label_rows(ax: Any, names: Sequence[str]) -> np.ndarray:
    """Label one row for each name, from the top down, and return their y positions."""
    positions = np.arange(len(names))
    line_count = 2 if len(names) <= _MAX_WRAPPED_ROW_COUNT else 1
    labels = (escape_label(name, line_count * _MAX_LABEL_LENGTH) for name in names)
    ax.set_yticks(positions, [fill(label, _MAX_LABEL_LENGTH + 4) for label in labels])
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)
    return positions


def draw_diagonal(ax: Any) -> None:
    """Draw the line of perfect agreement across the data."""
    limits = (*ax.get_xlim(), *ax.get_ylim())
    ax.plot([min(limits), max(limits)], [min(limits), max(limits)], zorder=0, **GUIDE_STYLE)


def draw_heat_map(
    ax: Any,
    values: Floats,
    rows: Sequence[str],
    columns: Sequence[str],
    label: str,
    colour_map: str,
) -> None:
    """Show a matrix of numbers from 0 to 1, with the numbers too if there is room."""
    mesh = ax.pcolormesh(
        np.arange(len(columns)), np.arange(len(rows)), values, cmap=colour_map, vmin=0, vmax=1
    )
    label_rows(ax, rows)
    is_rotated = max(map(len, columns), default=0) > 3
    ax.set_xticks(
        range(len(columns)), [escape_label(name) for name in columns], rotation=90 * is_rotated
    )
    ax.tick_params(labelsize=8, length=0)
    ax.figure.colorbar(mesh, ax=ax, label=label, shrink=0.8)
    for (row, column), value in np.ndenumerate(values) if len(rows) <= 12 else ():
        if np.isfinite(value):
            is_dark = sum(mesh.to_rgba(value)[:3]) < 1.5
            ax.text(
                column,
                row,
                f"{value:.2f}",
                color="white" if is_dark else TEXT_COLOUR,
                **_TEXT_STYLE,
            )


def draw_fragment(ax: Any, name: str) -> None:
    """Draw a subgraph from its name, with every atom labelled."""
    smiles = re.sub(r"<(\d)>", r"\1", re.sub(r"[A-Z][a-z]?", r"[\g<0>]", name))
    _draw_structure(ax, Chem.MolFromSmiles(smiles, sanitize=False), is_fragment=True)


def draw_molecule(ax: Any, smiles: str) -> Floats:
    """Draw a molecule's skeleton, and return its atoms' coordinates."""
    with rdBase.BlockLogs():
        molecule = Chem.MolFromSmiles(smiles)
        if molecule:
            Chem.Kekulize(molecule, clearAromaticFlags=True)
        return _draw_structure(
            ax, molecule or Chem.MolFromSmiles(smiles, sanitize=False), is_fragment=False
        )


def _draw_structure(ax: Any, molecule: Chem.Mol | None, is_fragment: bool) -> Floats:
    ax.set_axis_off()
    if not molecule or not molecule.GetNumAtoms():
        return np.empty((0, 2))
    molecule.UpdatePropertyCache(strict=False)
    rdDepictor.Compute2DCoords(molecule)
    points = molecule.GetConformer().GetPositions()[:, :2]
    for bond in molecule.GetBonds():
        ends = points[[bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()]]
        normal = 0.2 * (ends[1] - ends[0])[::-1] * [1, -1]
        order = round(bond.GetBondTypeAsDouble())
        for shift in np.arange(order) - (order - 1) / 2:
            ax.plot(*(ends + shift * normal).T, color=TEXT_COLOUR, linewidth=0.9)
    for atom, point in zip(molecule.GetAtoms(), points, strict=True):
        symbol = atom.GetSymbol()
        suffix = {1: "+", -1: "−"}.get(atom.GetFormalCharge(), "")
        suffix += "•" * atom.GetNumRadicalElectrons()
        hydrogens = {0: "", 1: "H"}.get(atom.GetTotalNumHs(), f"H{atom.GetTotalNumHs()}")
        label = symbol if is_fragment else symbol + hydrogens + suffix
        if is_fragment or symbol != "C" or suffix or len(points) < 3:
            box = {"facecolor": "white", "edgecolor": "none", "pad": 0.3}
            colour = _ATOM_COLOURS.get(symbol, TEXT_COLOUR)
            ax.text(*point, label, color=colour, bbox=box, **_TEXT_STYLE)
    centre = (points.max(axis=0) + points.min(axis=0)) / 2
    half_extent = np.maximum(np.ptp(points, axis=0) / 2 + 0.6, [3.4, 1.4])
    xlim, ylim = np.c_[centre - half_extent, centre + half_extent]
    ax.set(xlim=xlim, ylim=ylim, aspect="equal")
    return points
