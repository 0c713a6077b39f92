"""Print the out-of-sample accuracy of the bundled corrections, in kcal/mol.

    uv run python benchmarks/family.py --jobs 2

It reads the folds that `scripts/build_models.py` caches in ``--records``, or else fits them. A
fold is left out of every table and level at once, and every variance is fitted without it.
"""

import numpy as np
import pandas as pd

from benchmarks.accuracy import KCAL, RMG_DFT_LEVELS
from dftcal.cli.output import format_columns
from dftcal.core.units import HARTREE
from dftcal.model.detailed_descriptors import DETAILED_DESCRIPTORS, compute_detailed_descriptors
from scripts.family_fit import XTB, cross_validate_levels, parse_fold_options
from scripts.reference_rows import ReferenceRows, read_rows
from scripts.reference_sets import ENERGIES

RMG_LEVEL_KEYS = [f"rmg: {level}" for level in RMG_DFT_LEVELS]
XTB_QUERY_PREFIX = f"level == '{XTB}' and "
SELECTIONS = {
    "RMG, eight DFT levels": "level in @RMG_LEVEL_KEYS",
    "PPE1694, PBE": "level == 'ppe1694: PBE'",
    "PPE1694, B3LYP": "level == 'ppe1694: B3LYP'",
    "GFN2-xTB, PPE1694's CHNO": XTB_QUERY_PREFIX + "set == 'ppe1694' and organic",
    "GFN2-xTB, all of PPE1694": XTB_QUERY_PREFIX + "set == 'ppe1694'",
    "GFN2-xTB, RMG's neutrals": XTB_QUERY_PREFIX + "set == 'rmg' and not ions",
    "GFN2-xTB, TCIT": XTB_QUERY_PREFIX + "set == 'tcit' and sampled",
    "GFN2-xTB, RMG's libraries": XTB_QUERY_PREFIX + "set == 'libraries' and sampled",
    "LDA, PPE1694's CHNO": "level == 'own: lda' and set == 'ppe1694' and organic",
    "PBE/def2-SVP, PPE1694's CHNO": "level == 'own: pbe' and set == 'ppe1694' and organic",
    "GSCDB, sixteen functionals": "set == 'gscdb'",
}
GROUPS = {
    "RMG, eight DFT levels": "level in @RMG_LEVEL_KEYS",
    "PPE1694, PBE and B3LYP": "level in ['ppe1694: PBE', 'ppe1694: B3LYP']",
    "GFN2-xTB, all sets": f"level == '{XTB}'",
}
SUBSETS = ("radicals", "ions", "cages", "carbenes", "large")


def annotate_predictions(predictions: pd.DataFrame, rows: ReferenceRows) -> pd.DataFrame:
    """Return the rows that got a value, with the sizes of their errors and their kinds."""
    counts = rows.references.counts
    kind = pd.DataFrame(compute_detailed_descriptors(counts) > 0, columns=DETAILED_DESCRIPTORS)
    is_chno = counts.elements[:, [1, 6, 7, 8]].sum(axis=1) == counts.elements.sum(axis=1)
    traits = pd.DataFrame(
        {
            "organic": is_chno & ~kind.ion & ~kind["open shell"],
            "radicals": kind["open shell"] & ~kind.ion,
            "ions": kind.ion,
            "cages": kind.cage,
            "carbenes": kind["paired radicals"],
            "large": kind.large,
        }
    )
    error_columns = ["elements", "petersson", "structure", "alone", "error", "half_width"]
    predictions = (
        predictions.assign(**(predictions[error_columns].abs() / KCAL))
        .join(traits)
        .dropna(subset="error")
    )
    return predictions.assign(covered=predictions.error <= predictions.half_width)


def tabulate_accuracy(predictions: pd.DataFrame) -> str:
    """Tabulate the errors, and the mean of the worst twentieth before and after pooling."""
    rows = []
    for title, query in SELECTIONS.items():
        part = predictions.query(query)
        means = part[["elements", "petersson", "structure", "alone", "error"]].mean()
        tail_means = [part[name].nlargest(len(part) // 20).mean() for name in ("alone", "error")]
        intervals = [f"{part.covered.mean():.1%}", part.half_width.median()]
        count = round(len(part) / part.level.nunique())
        rows.append([title, count, *means, *intervals, *tail_means, int(part.outlier.sum())])
    header = ["rows", "n", "elements", "Petersson", "structure", "unpooled", "dftcal", "coverage"]
    return format_columns(
        [*header, "half-width", "worst unpooled", "worst", "implausible"], rows, 3
    )


def tabulate_by_kind(predictions: pd.DataFrame) -> str:
    """Tabulate the kinds of molecule whose intervals are hardest to get right."""
    rows = []
    for title, query in GROUPS.items():
        for name in SUBSETS:
            if len(part := predictions.query(f"{query} and {name}")):
                count = part.index.nunique()
                covered = f"{part.covered.mean():.1%}"
                rows.append(
                    [title, name, count, part.error.mean(), covered, part.half_width.median()]
                )
    return format_columns(["levels", "kind", "n", "dftcal", "coverage", "half-width"], rows)


def compare_learned_potentials(predictions: pd.DataFrame, rows: ReferenceRows) -> str:
    """Compare `compute` with the baselines, whose element offsets are fitted leave-one-out."""
    jobs = pd.read_csv(ENERGIES.with_name("learned_potentials.csv"))
    totals = jobs.pivot(index="smiles", columns="method", values="enthalpy").drop(columns="dftcal")
    xtb_predictions = predictions.query(XTB_QUERY_PREFIX + "set == 'ppe1694'").drop_duplicates(
        "smiles"
    )
    xtb_predictions = xtb_predictions[xtb_predictions.smiles.isin(totals.dropna().index)]
    elements = rows.references.counts.elements[xtb_predictions.index]
    hat_matrix = elements @ np.linalg.pinv(elements)
    errors = {"dftcal": xtb_predictions.error.mean()}
    for method in totals:
        y = (
            rows.references.reference[xtb_predictions.index]
            - totals[method][xtb_predictions.smiles].to_numpy() * HARTREE
        )
        errors[method] = np.mean(np.abs(y - hat_matrix @ y) / (1 - np.diag(hat_matrix))) / KCAL
    seconds = jobs[jobs.smiles.isin(xtb_predictions.smiles)].groupby("method").seconds.median()
    table = [
        [method, len(xtb_predictions), error, seconds[method]] for method, error in errors.items()
    ]
    return format_columns(["method", "n", "MAE", "median seconds"], table)


def main() -> None:
    """Measure and print."""
    data_directory, records, jobs = parse_fold_options(__doc__)
    rows = read_rows(data_directory)
    predictions = annotate_predictions(cross_validate_levels(data_directory, records, jobs), rows)
    print(
        tabulate_accuracy(predictions),
        tabulate_by_kind(predictions),
        compare_learned_potentials(predictions, rows),
        sep="\n",
        end="",
    )


if __name__ == "__main__":
    main()
