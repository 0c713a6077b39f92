"""Measure calibration from a few molecules, in kcal/mol.

    uv run python benchmarks/calibration.py --jobs 2

For each of the tables' ten folds, the prior and the structure estimate are fitted without that
fold's molecules in any set. The prior also lacks the level under test and similar ones. Molecules
are then suggested from the other folds, and the calibration predicts the fold. It takes about
fifteen minutes of one core, once `scripts/build_models.py` has filled ``--records``.
"""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import dftcal
from dftcal.api.suggest import sample_targets
from dftcal.cli.output import format_columns
from dftcal.fragments.counts import Counts
from dftcal.inference.matrices import compute_row_basis, is_in_span
from dftcal.inference.student import QUANTILE_95
from dftcal.model.assessment import assess_values
from dftcal.model.calibration.design import (
    COST_BUDGET,
    MAX_PREFERRED_SIZE,
    get_stated_uncertainty,
    is_essential,
    is_suitable,
    select_candidates,
)
from dftcal.thermo.measured import find_measured
from scripts.family_fit import FOLDS, BundleFit, parse_fold_options
from scripts.reference_sets import KCAL

# Each level under test, and a pattern that matches its title and those of similar levels.
SIMILAR_LEVEL_PATTERNS = {
    "rmg: b3lyp2023/def2tzvp": " [bx]3lyp",
    "rmg: bp862023/def2tzvp": " bp86",
    "rmg: b97d32023/def2tzvp": "b97d3",
    "rmg: m062x2023/def2tzvp": "m0[56]-?2x|m08",
    "rmg: pbe1pbe2023/def2tzvp": "pbe1pbe|pbe0",
    "rmg: wb97xd2023/def2tzvp": "wb97x",
    "rmg: wb97mv2023/def2tzvpd": "wb97m",
    "rmg: b2plypd32023/def2tzvp": "2plyp",
    "ppe1694: PBE": "pbe$|pw91",
    "ppe1694: B3LYP": " [bx]3lyp",
    "ppe1694: TPSS": "tpss$",
    "ppe1694: M06-2X": "m0[56]-?2x|m08",
}
# The elements, the highest multiplicity, and the numbers of molecules.
SCOPES = {
    "closed-shell CHNO": ({*"CHNO"}, 1, (10, 20, 50)),
    "with F, S, Cl, radicals": ({*"CHNOFS", "Cl"}, 3, (40,)),
}
LARGE_SAMPLE_SIZES = (100, None)


class CalibrationTrial:
    """One level, tested on one fold."""

    def __init__(self, fit: BundleFit, level: str, bonds: Counts) -> None:
        self.fit = fit
        self.level = level
        self.bonds = bonds
        self.references, self.values = fit.rows.references, fit.rows.columns[level].values
        self.excluded_levels = [
            key for key in fit.rows.columns if re.search(SIMILAR_LEVEL_PATTERNS[level], key.lower())
        ]
        self.has_value = np.isfinite(self.values)
        self.test_mask = self.has_value & (fit.rows.table.fold == fit.fold)
        self.uncertainties = np.nan_to_num(self.references.uncertainty)

    def evaluate_scope(self, scope: str) -> list[pd.DataFrame]:
        """Return the errors of each way to calibrate, and of the baselines."""
        elements, max_multiplicity, sizes = SCOPES[scope]
        references = self.references
        training = self.has_value & self.fit.training_mask
        species = references.species
        in_scope = np.zeros(len(self.has_value), dtype=bool)
        for row in np.flatnonzero(np.isfinite(references.reference)):
            candidate = species[row]
            in_scope[row] = (
                candidate.composition.keys() <= elements
                and not candidate.charge
                and candidate.multiplicity <= max_multiplicity
            )
        self._select_test_rows(self.test_mask & in_scope)
        pool = {}
        for row in np.flatnonzero(training & (references.counts.sizes <= MAX_PREFERRED_SIZE)):
            candidate = find_measured(species[row])
            is_eligible = (
                candidate
                and in_scope[row]
                and candidate.is_screened
                and is_suitable(candidate.species)
            )
            if candidate and (is_eligible or is_essential(candidate.species)):
                pool[candidate] = row
        targets = sample_targets(
            [species[r] for r in self.fit.levels.labels.distinct_rows if in_scope[r]]
        )
        prior = self.fit.levels.get_prior(*self.excluded_levels)
        selected = [
            candidate for candidate, _ in select_candidates(prior, list(pool), targets, max(sizes))
        ]
        results = {}
        for n in sizes:
            arrays = _collect_training_arrays(pool, selected[:n])
            results[str(n), "calibrate"] = self._evaluate_calibration(*arrays)
            if n >= 20:
                results[str(n), "energies only"] = self._evaluate_calibration(
                    *arrays, energies_only=True
                )
                results[str(n), "fit"] = self._evaluate_estimator(
                    dftcal.FragmentRegressor(), *arrays
                )
        selected = [
            candidate
            for candidate, _ in select_candidates(
                prior, list(pool), targets, len(pool), (), COST_BUDGET
            )
        ]
        results["--run", "energies only"] = self._evaluate_calibration(
            *_collect_training_arrays(pool, selected), energies_only=True
        )
        shuffled_rows = np.random.default_rng(0).permutation(np.flatnonzero(in_scope & training))
        for n in LARGE_SAMPLE_SIZES if max_multiplicity == 1 else ():
            results |= self._compare_methods(f"{n} at random" if n else "all", shuffled_rows[:n])
        training_rows = np.flatnonzero(training)
        results["all", "Petersson"] = self._evaluate_estimator(
            dftcal.PeterssonBonds(), training_rows, references.reference[training_rows]
        )
        return self._label_results(scope, results)

    def evaluate_extrapolation(self) -> list[pd.DataFrame]:
        """Test a level of PPE1694 that is known only on the molecules that RMG's set has too."""
        references = self.references
        in_rmg = np.isin(references.skeletons, references.skeletons[references.sets == "rmg"])
        rows = np.flatnonzero(self.has_value & self.fit.training_mask & in_rmg)
        elements = references.counts.elements
        self._select_test_rows(
            self.test_mask & ~in_rmg & is_in_span(elements, compute_row_basis(elements[rows]))
        )
        return self._label_results(
            "the rest of PPE1694", self._compare_methods("those in RMG", rows)
        )

    def _select_test_rows(self, mask: np.ndarray) -> None:
        self.test_rows = np.flatnonzero(mask)
        self.test_counts = self.references.counts.select_rows(self.test_rows)

    def _compare_methods(self, size: str, rows: np.ndarray) -> dict[tuple[str, str], pd.DataFrame]:
        arrays = rows, self.references.reference[rows], self.uncertainties[rows]
        fitted = self._evaluate_estimator(dftcal.FragmentRegressor(), *arrays)
        return {(size, "calibrate"): self._evaluate_calibration(*arrays), (size, "fit"): fitted}

    def _label_results(self, scope: str, results: dict) -> list[pd.DataFrame]:
        labels = {"set": self.level.partition(":")[0], "scope": scope, "level": self.level}
        return [part.assign(**labels, n=n, method=method) for (n, method), part in results.items()]

    def _evaluate_calibration(
        self, rows, references, uncertainty, energies_only=False
    ) -> pd.DataFrame:
        values = self.values - self.fit.rows.vibrations if energies_only else self.values
        prior = self.fit.levels.get_prior(*self.excluded_levels, energies_only=energies_only)
        training = self.references.counts.select_rows(rows)
        raw = values[self.test_rows]
        correction = self.fit.calibrate_errors(
            prior, training, references - values[rows], uncertainty
        )
        assessment = assess_values(correction, [], self.test_counts, raw, self.fit.structure)
        errors = np.abs(
            self.references.reference[self.test_rows] - raw - assessment.shifts - assessment.pooling
        )
        half_width = assessment.scales * QUANTILE_95
        return pd.DataFrame(
            {"error": errors, "covered": 1.0 * (errors <= half_width), "width": half_width}
        )

    def _evaluate_estimator(self, estimator, rows, references, *uncertainty) -> pd.DataFrame:
        X = self.references.counts.basic if uncertainty else self.bonds
        estimator.fit(X.select_rows(rows), references - self.values[rows], *uncertainty)
        corrected = self.values[self.test_rows] + estimator.predict(X.select_rows(self.test_rows))
        return pd.DataFrame(
            {"error": np.abs(self.references.reference[self.test_rows] - corrected)}
        )


def _collect_training_arrays(pool: dict, selected: list) -> list[np.ndarray]:
    """Return the rows of the selected molecules, their references and uncertainties."""
    rows = (
        (pool[candidate], candidate.measurement.enthalpy, get_stated_uncertainty(candidate))
        for candidate in selected
    )
    return list(map(np.array, zip(*rows, strict=True)))


def evaluate_fold(data_directory: Path, fold: int, records: Path) -> pd.DataFrame:
    """Test every level on one fold."""
    fit = BundleFit(data_directory, fold, records)
    parts = []
    measured_count = len(fit.rows.get_set_rows("own"))  # those rows come first
    bonds = dftcal.PeterssonBonds().terms(fit.rows.references.species[:measured_count])
    for level in SIMILAR_LEVEL_PATTERNS:
        trial = CalibrationTrial(fit, level, bonds)
        parts += [part for scope in SCOPES for part in trial.evaluate_scope(scope)]
        parts += trial.evaluate_extrapolation() if level.startswith("ppe1694") else []
    return pd.concat(parts)


def main() -> None:
    """Measure and print."""
    data_directory, records, jobs = parse_fold_options(__doc__)
    folds = (delayed(evaluate_fold)(data_directory, fold, records) for fold in FOLDS)
    results = pd.concat(Parallel(jobs)(folds))
    keys = ["scope", "n", "method", "set"]
    aggregations = {"error": "mean", "covered": "mean", "width": "median"}
    levels = results.dropna(subset="error").groupby([*keys, "level"], sort=False).agg(aggregations)
    means = levels.groupby(keys, sort=False).mean().unstack("set")
    rows = []
    for key, row in means.iterrows():
        rows.append(list(key))
        for name in ("rmg", "ppe1694"):
            error, covered, half_width = (row[figure, name] for figure in aggregations)
            intervals = (
                [None, None] if np.isnan(half_width) else [f"{covered:.2%}", half_width / KCAL]
            )
            rows[-1] += [error / KCAL, *intervals]
    header = ["coverage", "half-width"]
    print(format_columns([*keys[:3], "RMG", *header, "PPE1694", *header], rows, decimals=3), end="")
    print(f"Predictions refused or missing: {results.error.isna().sum()} of {len(results)}")


if __name__ == "__main__":
    main()
