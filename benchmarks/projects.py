"""Measure the values that are estimated at a level which nobody has fitted, in kcal/mol.

    uv run python benchmarks/projects.py --jobs 2

Each project is a random set of the molecules of one test fold. The prior, the structure estimate
and GFN2-xTB's correction never have that fold, nor the prior the level and similar levels.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.accuracy import KCAL
from benchmarks.calibration import SIMILAR_LEVEL_PATTERNS
from benchmarks.reactions import sample_reactions
from dftcal.cli.output import format_columns
from dftcal.core.level import Level
from dftcal.fragments.families import CHARGE
from dftcal.inference.student import QUANTILE_95
from dftcal.model.state_variances import sum_state_variances
from dftcal.model.unfitted_level import LevelPrior, build_independent_evidence, combine_evidence
from dftcal.model.vibrational import estimate_vibrational_enthalpies
from scripts.family_fit import FOLDS, XTB, BundleFit, parse_fold_options

F12_LEVELS = [f"rmg: ccsd(t)f12/ccpv{zeta}zf12//wb97xd3/def2tzvp" for zeta in "dt"]
EXCLUSION_PATTERNS = (
    SIMILAR_LEVEL_PATTERNS | dict.fromkeys(F12_LEVELS, "f12") | {"ppe1694: PM7": "pm7"}
)
EXCLUSION_PATTERNS |= {"own: lda": "lda", "own: pbe": "pbe$|pw91"}
PPE_LEVELS, RMG_LEVELS = (
    [key for key in SIMILAR_LEVEL_PATTERNS if key.startswith(name)] for name in ("ppe", "rmg")
)
# Of a fold, for each case.
REACTION_COUNT = 30
ROW_COUNT = 100


class ProjectCase(NamedTuple):
    """Projects of this `size` from a set, or reactions of four species if it is 0."""

    title: str
    set: str
    levels: list[str]
    size: int
    half_measured: bool = False
    with_xtb: bool = True
    skips_hessian: bool = True


CASES = [
    *(ProjectCase("PPE1694's CHNO, DFT", "ppe1694", PPE_LEVELS, n) for n in (1, 5, 10, 20, 50, 0)),
    *(
        ProjectCase("The same without tblite", "ppe1694", PPE_LEVELS, n, with_xtb=False)
        for n in (1, 20)
    ),
    *(ProjectCase("With Hessians", "ppe1694", PPE_LEVELS, n, skips_hessian=False) for n in (1, 20)),
    *(ProjectCase("The same, def2-SVP", "ppe1694", ["own: lda", "own: pbe"], n) for n in (20, 0)),
    *(ProjectCase("The same, PM7", "ppe1694", ["ppe1694: PM7"], n) for n in (20, 0)),
    *(ProjectCase("RMG's neutrals, DFT", "rmg", RMG_LEVELS, n) for n in (1, 5, 10, 0)),
    ProjectCase("RMG's neutrals, DFT", "rmg", RMG_LEVELS, 10, half_measured=True),
    ProjectCase("RMG's neutrals, CCSD(T)-F12", "rmg", F12_LEVELS, 10, half_measured=True),
    ProjectCase("RMG's neutrals, CCSD(T)-F12", "rmg", F12_LEVELS, 0),
]


def iter_projects(fit: BundleFit, case: ProjectCase) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows of each project, and the sums of them that are tested."""
    references = fit.rows.references
    rng = np.random.default_rng(fit.fold)
    counts = references.counts
    values = [fit.rows.columns[key].values for key in case.levels]
    is_selected = (fit.rows.table.fold == fit.fold) & (references.sets == case.set)
    is_selected &= np.isfinite(values).all(axis=0) & (counts.descriptors[:, 2] == 0)
    if case.set == "rmg":
        is_selected &= counts.sizes >= 3
    else:
        is_chno = counts.elements[:, [1, 6, 7, 8]].sum(axis=1) == counts.elements.sum(axis=1)
        is_selected &= is_chno & (counts.descriptors[:, 3] == 0)
    rows = np.flatnonzero(is_selected)
    rows = rows[np.unique(references.skeletons[rows], return_index=True)[1]]
    if not case.size:
        reactions = sample_reactions(counts.select_rows(rows), (CHARGE,), 100 * REACTION_COUNT, rng)
        for amounts in reactions[np.count_nonzero(reactions, axis=1) == 4][:REACTION_COUNT]:
            yield rows[amounts != 0], amounts[None, amounts != 0]
    elif case.size == 1:
        yield from ((row[None], np.eye(1)) for row in rows)
    else:
        for _ in range(ROW_COUNT // case.size * (case.size <= len(rows))):
            yield rng.choice(rows, case.size, replace=False), np.eye(case.size)


def evaluate_fold(data_directory: Path, fold: int, records: Path) -> pd.DataFrame:
    """Return the error, the raw error and the half-width of every tested value."""
    fit = BundleFit(data_directory, fold, records)
    parts = []
    references = fit.rows.references
    level_columns = fit.rows.columns
    (xtb, _, xtb_raw) = fit.fit_correction(XTB)
    priors = {}
    vibrations = estimate_vibrational_enthalpies(references.counts)
    raw_without_hessian = xtb_raw + np.nan_to_num(vibrations - fit.rows.vibrations)
    for key, pattern in EXCLUSION_PATTERNS.items():
        excluded_levels = [other for other in level_columns if re.search(pattern, other.lower())]
        priors[key] = LevelPrior(
            fit.levels.family, Level.parse(level_columns[key].theory), False, excluded_levels
        )
    for index, case in enumerate(CASES):
        for rows, sums in iter_projects(fit, case):
            species = [references.species[row] for row in rows]
            counts = references.counts.select_rows(rows)
            raw = (raw_without_hessian if case.skips_hessian else xtb_raw)[rows]
            raw = raw if case.with_xtb else np.full(len(rows), np.nan)
            others = build_independent_evidence(species, counts, fit.structure, xtb, raw)
            truth = references.reference[rows]
            widths = np.nan_to_num(references.uncertainty[rows])
            measured = np.where(case.half_measured * (np.arange(len(rows)) % 2), truth, np.nan)
            for key in case.levels[: 1 if case.size == 1 else None]:
                values = level_columns[key].values[rows]
                level = Level.parse(level_columns[key].theory)
                states = sum_state_variances(species, counts, xtb, level, [()] * len(rows))
                calculated = priors[key].build_source(counts, values, states)
                estimates = combine_evidence(counts, calculated, others, measured, widths)
                scales = np.sqrt(np.diag(sums @ estimates.scale_matrix @ sums.T))
                errors = np.abs(sums @ np.c_[estimates.values - truth, values - truth]).T
                table = np.c_[*errors, QUANTILE_95 * scales] / KCAL
                is_outlier = np.abs(sums) @ estimates.is_outlier > 0
                parts += [
                    (index, key, *row, flag) for row, flag in zip(table, is_outlier, strict=True)
                ]
    return pd.DataFrame(parts, columns=["case", "level", "error", "raw", "width", "suspect"])


def format_summary(results: pd.DataFrame) -> str:
    """Tabulate the cases. For reactions, the gain is the raw error over ours."""
    rows = []
    for index, part in results.groupby("case"):
        case = CASES[index]
        levels = part.groupby("level")[["raw", "error"]].mean()
        size = f"{case.size or 'a reaction'}{', half measured' * case.half_measured}"
        gains = [part.raw.mean() / part.error.mean(), (levels.raw / levels.error).min()]
        metrics = [
            part.error.mean(),
            f"{(part.error <= part.width).mean():.1%}",
            part.width.median(),
        ]
        rows.append([case.title, size, *metrics, f"{part.suspect.mean():.1%}"])
        rows[-1] += [None, None] if case.size else gains
    header = ["molecules", "project", "MAE", "coverage", "half-width", "suspect", "gain"]
    return format_columns([*header, "least gain"], rows)


def main() -> None:
    """Measure and print."""
    data_directory, records, jobs = parse_fold_options(__doc__)
    folds = (delayed(evaluate_fold)(data_directory, fold, records) for fold in FOLDS)
    print(format_summary(pd.concat(Parallel(jobs)(folds))), end="")


if __name__ == "__main__":
    main()
