"""Measure corrected reaction enthalpies beside Petersson's, in kcal/mol.

    uv run python benchmarks/reactions.py --jobs 2

Each reaction is balanced, and among the molecules of one test fold, on which nothing was fitted.
It has one to three molecules on each side. An isodesmic one also conserves every type of bond.
"""

from collections import defaultdict
from itertools import combinations, combinations_with_replacement, product
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from benchmarks.accuracy import KCAL, RMG_DFT_LEVELS
from dftcal.cli.output import format_columns
from dftcal.fragments.counts import Counts
from dftcal.fragments.families import BONDS, CHARGE, HYDROGEN_BONDS
from dftcal.inference.student import QUANTILE_95
from dftcal.model.assessment import compute_joint_matrix
from scripts.family_fit import FOLDS, XTB, BundleFit, parse_fold_options

LEVELS = {
    "RMG, mean of 8 DFT levels": [f"rmg: {level}" for level in RMG_DFT_LEVELS],
    "PPE1694, PBE": ["ppe1694: PBE"],
    "PPE1694, GFN2-xTB": [XTB],
}
REACTION_COUNT = 2000
POOL_SIZE = 45  # molecules of a fold, so that all their combinations can be listed


def sample_reactions(
    counts: Counts, families: tuple[str, ...], size: int, rng: np.random.Generator
) -> np.ndarray:
    """Return up to `size` rows of amounts that conserve atoms and these families' fragments."""
    conserved_columns = [
        column for column, f in enumerate(counts.fragments) if f.family in families
    ]
    conserved = np.hstack([counts.elements, counts.matrix[:, conserved_columns].toarray()]).astype(
        int
    )
    keys = conserved @ rng.integers(2**40, size=conserved.shape[1])
    sides = defaultdict(list)
    pool = rng.permutation(len(keys))[:POOL_SIZE].tolist()
    for length in (1, 2, 3):
        for side in combinations_with_replacement(pool, length):
            sides[sum(keys[list(side)])].append(side)
    pairs = [
        (a, b) for group in sides.values() for a, b in combinations(group, 2) if not {*a} & {*b}
    ]
    sampled_pairs = [pairs[i] for i in rng.permutation(len(pairs))[:size]]
    rows = [
        np.bincount(b, minlength=len(keys)) - np.bincount(a, minlength=len(keys))
        for a, b in sampled_pairs
    ]
    return np.reshape(rows, (-1, len(keys)))


def evaluate_fold(
    data_directory: Path, fold: int, records: Path
) -> dict[tuple[str, str], np.ndarray]:
    """Return the sizes of the raw, Petersson's and our errors, and our half-widths."""
    fit = BundleFit(data_directory, fold, records)
    rng = np.random.default_rng(fold)
    results = {}
    for level in (level for levels in LEVELS.values() for level in levels):
        correction, predictions = fit.evaluate_level(level)
        predictions = predictions.dropna(subset=["error", "petersson"])
        predictions = (
            predictions[~predictions.set.isin(["tcit", "libraries", "rmg"])]
            if level == XTB
            else predictions
        )
        species = [fit.rows.references.species[row] for row in predictions.index]
        scales = predictions.half_width.to_numpy() / QUANTILE_95
        test = fit.rows.references.counts.select_rows(predictions.index.to_numpy())
        covariance = compute_joint_matrix(
            correction, species, test, predictions.share.to_numpy(), scales**2, fit.structure
        )
        errors = predictions[["raw", "petersson", "alone", "error"]].to_numpy().T
        for kind, families in (("any", (CHARGE,)), ("isodesmic", (CHARGE, BONDS, HYDROGEN_BONDS))):
            amounts = sample_reactions(test, families, REACTION_COUNT, rng)
            widths = np.sqrt(((amounts @ covariance) * amounts).sum(axis=1)) * QUANTILE_95
            results[level, kind] = np.vstack([np.abs(errors @ amounts.T), widths]) / KCAL
    return results


def summarise_folds(parts: list[np.ndarray]) -> list[float]:
    """Summarise the folds' reactions. The folds take turns, until there are enough."""
    ranks = np.concatenate([np.arange(part.shape[1]) for part in parts])
    *errors, widths = np.hstack(parts)[:, np.argsort(ranks, kind="stable")[:REACTION_COUNT]]
    return [len(widths), *np.mean(errors, axis=1), np.mean(errors[-1] <= widths), np.median(widths)]


def main() -> None:
    """Measure and print."""
    data_directory, records, jobs = parse_fold_options(__doc__)
    rows = []
    folds = Parallel(jobs)(delayed(evaluate_fold)(data_directory, f, records) for f in FOLDS)
    for (title, levels), kind in product(LEVELS.items(), ("any", "isodesmic")):
        summaries = [summarise_folds([fold[level, kind] for fold in folds]) for level in levels]
        count, raw, baseline, unpooled, pooled, coverage, width = np.mean(summaries, axis=0)
        errors = [raw, baseline, unpooled, pooled, baseline / pooled]
        rows.append([title, kind, round(count), *errors, f"{coverage:.1%}", width])
    header = [
        "set",
        "reactions",
        "n",
        "raw",
        "Petersson",
        "unpooled",
        "dftcal",
        "ratio",
        "coverage",
    ]
    print(format_columns([*header, "median half-width"], rows), end="")


if __name__ == "__main__":
    main()
