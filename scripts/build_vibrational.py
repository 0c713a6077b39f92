"""Rebuild the sum over fragments that stands for GFN2-xTB's zero-point energy and heat content.

    uv run python scripts/build_vibrational.py

It is fitted on `data/g4_energies.csv`, and tested on the other molecules of `data/energies.csv`.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

from dftcal.core.units import HARTREE
from dftcal.fragments.counts import Counts, count_fragments
from dftcal.fragments.smiles import to_species
from dftcal.model.store import save_packed
from dftcal.model.vibrational import (
    REQUIRED_FAMILIES,
    VIBRATIONAL_FILE,
    estimate_vibrational_enthalpies,
    format_term_name,
)

DATA_DIRECTORY = Path(__file__).parents[1] / "data"
FAMILIES = (*REQUIRED_FAMILIES, "atom types, 1 bond", "elements, 2 bonds", "shapes, 3 bonds")
MIN_MOLECULE_COUNT = 8


def build_features(table: pd.DataFrame) -> tuple[Counts, np.ndarray]:
    """Return the counts, and the values in kJ/mol."""
    pairs = zip(table.smiles, table.multiplicity, strict=True)
    counts = count_fragments(
        [to_species(smiles, None, multiplicity) for smiles, multiplicity in pairs]
    )
    return counts, (table.zpe + table.heat).to_numpy() * HARTREE


def main() -> None:
    """Fit, save, and print the error."""
    train, test = (
        pd.read_csv(DATA_DIRECTORY / f"{name}.csv") for name in ("g4_energies", "energies")
    )
    train, test = train.dropna(subset="zpe"), test.dropna(subset="zpe")
    counts, values = build_features(train)
    molecule_counts = np.bincount(counts.matrix.indices)
    columns = [i for i, fragment in enumerate(counts.fragments) if fragment.family in FAMILIES]
    columns = [i for i in columns if molecule_counts[i] >= MIN_MOLECULE_COUNT]
    regression = Ridge(0.3, fit_intercept=False).fit(counts.matrix[:, columns].toarray(), values)
    names = (format_term_name(counts.fragments[i]) for i in columns)
    weights = dict(zip(names, regression.coef_.round(3).tolist(), strict=True))
    save_packed(VIBRATIONAL_FILE, weights)
    counts, values = build_features(test[~test.smiles.isin(train.smiles)])
    errors = pd.Series(np.abs(estimate_vibrational_enthalpies(counts, weights) - values)).dropna()
    print(f"{len(errors)} molecules: MAE {errors.mean():.2f}, largest {errors.max():.1f} kJ/mol")


if __name__ == "__main__":
    main()
