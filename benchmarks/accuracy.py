"""Print the default correction's out-of-sample accuracy beside Petersson's, in kcal/mol.

    uv run python benchmarks/accuracy.py --jobs 2

Folds are the tables' own. Each fold's variances and interval scale are fitted without it.
"""

import argparse
from pathlib import Path

import numpy as np

from dftcal.cli.output import format_columns
from dftcal.model.fitting.training import read_training_set
from dftcal.model.fitting.validation import cross_validate
from dftcal.published.fitting import BASELINES, build_molecule_learners
from scripts.data_directory import require_tables_directory

KCAL = 4.184
RMG_DFT_LEVELS = [
    *(f"{name}2023/def2tzvp" for name in ("b3lyp", "bp86", "b97d3", "m062x", "pbe1pbe")),
    *("wb97xd2023/def2tzvp", "wb97mv2023/def2tzvpd", "b2plypd32023/def2tzvp"),
]
SPLITS = {
    "above 9 heavy atoms, trained on the rest": lambda training: training.counts.sizes > 9,
    "ions, trained on the rest": lambda training: np.array(
        [s.charge != 0 for s in training.species]
    ),
    "open shells, trained on the rest": lambda d: np.array([s.multiplicity > 1 for s in d.species]),
}


def measure_level(table: Path, column: str, splits: list[str], jobs: int) -> dict[str, list[float]]:
    """Return the figures of one level, for all rows and for some kinds apart."""
    training = read_training_set(table, column)
    learners = build_molecule_learners(training, ["fragments", *BASELINES])
    arrays = learners, training.errors, training.get_column("reference_uncertainty")
    held_out = cross_validate(*arrays, training.build_test_masks(), training.counts, jobs)
    is_ion = np.array([species.charge != 0 for species in training.species])
    is_radical = np.array([species.multiplicity > 1 for species in training.species]) & ~is_ion
    kinds = {"all": is_ion | ~is_ion, "closed-shell neutrals": ~is_ion & ~is_radical}
    kinds |= {"radicals": is_radical, "ions": is_ion}
    scores = {kind: held_out.scores(rows) for kind, rows in kinds.items() if rows.any()}
    for split in splits:
        rows = SPLITS[split](training)
        scores[split] = cross_validate(*arrays, [rows], training.counts, 1).scores(rows)
    return {
        kind: [
            *(fragments.rows, fragments.refused),
            *(score.mae / KCAL for score in (elements, petersson, fragments)),
            *(100 * fragments.coverage, fragments.median_half_width / KCAL),
        ]
        for kind, (fragments, petersson, elements) in scores.items()
    }


def main() -> None:
    """Measure and print."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    data_directory = require_tables_directory("rmg", "ppe1694")
    size, *states = SPLITS
    rows = []
    for title, data_set, levels, splits in (
        ("RMG, mean of 8 DFT levels", "rmg", RMG_DFT_LEVELS, states),
        ("PPE1694 PBE", "ppe1694", ["PBE"], [size]),
        ("PPE1694 B3LYP", "ppe1694", ["B3LYP"], [size]),
    ):
        table = data_directory / data_set / "enthalpies.csv"
        metrics = [measure_level(table, level, splits, arguments.jobs) for level in levels]
        for kind in metrics[0]:
            count, refused, *errors, coverage, half_width = np.mean(
                [f[kind] for f in metrics], axis=0
            )
            rows.append(
                [title, kind, round(count), round(refused), *errors, f"{coverage:.1f}%", half_width]
            )
    header = ["set", "rows", "n", "refused", "elements", "Petersson", "dftcal", "coverage"]
    print(format_columns([*header, "median half-width"], rows, decimals=3), end="")


if __name__ == "__main__":
    main()
