"""Fitting every bundled correction, on all the rows or without one fold of every table.

The scripts and benchmarks share this. Each step's result is cached on disk, so a run resumes.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory, Parallel, delayed
from msgspec.structs import replace

from dftcal import ElementOffsets, PeterssonBonds
from dftcal.core.elements import SYMBOLS
from dftcal.core.sample import Sample
from dftcal.core.units import HARTREE
from dftcal.fragments.counts import Counts
from dftcal.inference.matrices import compute_row_basis, is_in_span
from dftcal.inference.student import QUANTILE_95
from dftcal.model.assessment import assess_values
from dftcal.model.calibration.conditioning import fit_calibration
from dftcal.model.correction import FragmentCorrection, count_anions
from dftcal.model.fitting.metadata import build_metadata_fields
from dftcal.model.prior import CalibrationPrior
from dftcal.model.schema import EnergyConvention, FragmentsFile, MonteCarloFile
from dftcal.model.state_variances import sum_state_variances
from dftcal.model.structure import StructureEstimate
from scripts.building.labels import compute_labels
from scripts.building.large_models import (
    compute_species_errors,
    fit_large_model,
    fit_large_pooling,
    rescale_structure_estimate,
)
from scripts.building.levels import FamilyFit
from scripts.bundled_levels import (
    COMPUTED_EVIDENCE,
    BundledLevel,
    describe_level,
    format_computed_source,
)
from scripts.data_directory import require_tables_directory
from scripts.reference_rows import Fold, read_rows

RECORDS = Path(__file__).parents[1] / "family-fits"
XTB = "own: xtb"
# Its errors are as large, and have as heavy tails, as the structure estimate's.
XTB_POOLING = {"tails": 3.0, "doubt": 30.0}
FOLDS = range(10)


def parse_fold_options(description: str | None) -> tuple[Path, Path, int]:
    """Return the directory of the tables, and a command's ``--records`` and ``--jobs``."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--records", type=Path, default=RECORDS)
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    return (
        require_tables_directory("rmg", "ppe1694", "g4", "barriers"),
        arguments.records,
        arguments.jobs,
    )


def fit_large_fold(data_directory: Path, fold: Fold, raw: np.ndarray | None) -> tuple:
    """Fit the structure estimate or, given its raw values, a level that has thousands."""
    rows = read_rows(data_directory)
    labels = compute_labels(rows.references, rows.get_training_mask(fold))
    return fit_large_model(rows.references, labels, labels.values - (0 if raw is None else raw))


class BundleFit:
    """The structure estimate, the family and the corrections, without a `Fold` or with all."""

    def __init__(self, data_directory: Path, fold: Fold, records: Path) -> None:
        self.data_directory = data_directory
        self.fold = fold
        self.rows = read_rows(data_directory)
        self._fit_large_cached = Memory(records, verbose=0).cache(
            fit_large_fold, ignore=["data_directory"]
        )
        rows = self.rows
        self.training_mask = self.rows.get_training_mask(fold)
        self.levels = FamilyFit(rows.references, rows.columns, rows.vibrations, self.training_mask)
        self.structure_file, self._structure_fit = rescale_structure_estimate(
            rows.references, self.levels.labels, self._fit_large_cached(data_directory, fold, None)
        )
        self.structure = StructureEstimate(self.structure_file)

    def fit_correction(self, key: str) -> tuple[FragmentCorrection, np.ndarray, np.ndarray]:
        """Return a level's correction, the rows that it is fitted on, and every row's raw value."""
        if key == XTB:
            return self._fit_xtb()
        column = self.rows.columns[key]
        rows, predictor, pooling = self.levels.fit_level(key, self._structure_fit)
        raw = -column.values if column.is_error else column.values
        metadata = FragmentsFile(
            **self._build_metadata_fields(describe_level(self.data_directory, key), rows, raw),
            kind="fragments",
            pooling=pooling,
            intervals=predictor.intervals,
            error=predictor.model.process,
            rows=np.searchsorted(self.rows.get_set_rows(column.set), rows).tolist(),
            structures=f"{column.set}.json.gz",
            prior=column.set,
        )
        return FragmentCorrection(metadata, predictor.model), rows, raw

    def calibrate_errors(
        self, prior: CalibrationPrior, counts: Counts, y: np.ndarray, uncertainty: np.ndarray
    ) -> FragmentCorrection:
        """Return `dftcal calibrate`'s correction for these errors, with no convention or level."""
        predictor, _ = fit_calibration(prior, counts.basic, y, uncertainty)
        placeholder = BundledLevel("calibration", "", EnergyConvention(), "")
        metadata = FragmentsFile(
            **self._build_metadata_fields(placeholder, np.arange(1), np.zeros(1)),
            kind="fragments",
            pooling=self.levels.family.pooling,
            intervals=predictor.intervals,
            error=predictor.model.process,
            rows=[],
            structures="",
        )
        return FragmentCorrection(metadata, predictor.model)

    def _fit_xtb(self) -> tuple[FragmentCorrection, np.ndarray, np.ndarray]:
        references = self.rows.references
        labels = self.levels.labels
        totals = self.rows.xtb
        measured = np.intersect1d(
            labels.distinct_rows, np.flatnonzero(np.isfinite(totals - references.reference))
        )
        elements = references.counts.elements
        offsets = np.linalg.lstsq(elements[measured], (totals - references.reference)[measured])[0]
        atomic_numbers = np.flatnonzero(elements[measured].any(axis=0))
        convention = EnergyConvention(
            quantity="total-enthalpy",
            job_quantity="total-enthalpy",
            offsets_hartree={
                SYMBOLS[n]: round(float(offsets[n]) / HARTREE, 9) for n in atomic_numbers
            },
            evidence=COMPUTED_EVIDENCE,
        )
        raw = (
            totals
            - elements[:, atomic_numbers] @ list(convention.offsets_hartree.values()) * HARTREE
        )
        fit = self._fit_large_cached(self.data_directory, self.fold, raw.round(4))
        initial_pooling = self.levels.family.pooling
        # The rows that were chosen for their variety are harder than average, so they set no width.
        is_representative = self.rows.table.sampled | np.isfinite(references.reference)
        groups = np.where(is_representative, references.sets, "")
        initial_pooling = replace(initial_pooling, **XTB_POOLING)
        predictor, pooling = fit_large_pooling(
            references, labels, raw, fit, self._structure_fit, initial_pooling, groups
        )
        rows = np.flatnonzero(np.isfinite(raw + labels.values))
        rows = rows[np.unique(labels.first_rows[rows], return_index=True)[1]]
        level = BundledLevel(
            "gfn2-xtb", "GFN2-xTB", convention, format_computed_source("rmg", "ppe1694", "g4")
        )
        metadata = MonteCarloFile(
            **self._build_metadata_fields(level, rows, raw),
            kind="sampled",
            pooling=pooling,
            intervals=predictor.intervals,
            anions=count_anions(references.counts.select_rows(rows)),
            error=fit.parameters,
            whole_errors=compute_species_errors(references, labels, raw, fit),
        )
        return FragmentCorrection(metadata, predictor.model), rows, raw

    def _build_metadata_fields(
        self, level: BundledLevel, rows: np.ndarray, raw: np.ndarray
    ) -> dict:
        species = self.rows.references.species
        labels = np.nan_to_num(self.levels.labels.values)
        samples = [
            Sample("", "", species[row]).replace(calculated=raw[row], reference=labels[row])
            for row in rows
        ]
        fields = build_metadata_fields(
            level.name, level.level, level.convention, samples, [], like_experiment=True
        )
        return fields | {"training": replace(fields["training"], source=level.source)}

    def evaluate_level(self, key: str) -> tuple[FragmentCorrection, pd.DataFrame]:
        """Return a level's correction, and its errors on the fold as a user gets them."""
        correction, training_rows, raw = self.fit_correction(key)
        references, table = self.rows.references, self.rows.table
        rows = np.flatnonzero((table.fold == self.fold) & np.isfinite(raw))
        species = [references.species[row] for row in rows]
        counts = references.counts.select_rows(rows)
        assessment = assess_values(correction, species, counts, raw[rows], self.structure)
        pooling = assessment.pooling
        scales = assessment.scales
        targets = self.compute_targets()[rows]
        if key != XTB and self.rows.columns[key].is_error:  # with no value, nothing is pooled
            pooling = 0.0
            scales = assessment.unpooled_scales
            targets = 0.0
        added_variances = sum_state_variances(
            species, counts, correction, correction.level, assessment.unseen
        )
        scales = np.sqrt(scales**2 + added_variances)
        errors = targets - raw[rows]
        result = table.iloc[rows].assign(
            level=key,
            raw=errors,
            alone=errors - assessment.shifts,
            error=errors - assessment.shifts - pooling,
            structure=targets - assessment.expected,
            half_width=scales * QUANTILE_95,
            share=assessment.shares,
            outlier=assessment.is_outlier,
        )
        return correction, result.assign(
            **dict(self._evaluate_baselines(key, training_rows, rows, raw, errors))
        )

    def compute_targets(self) -> np.ndarray:
        """Return each row's measurement, or else G4 with its set's element terms from the fit."""
        references, training_targets = self.rows.references, self.levels.labels.targets
        targets = references.reference.copy()
        elements = references.counts.elements
        for name in ("tcit", "libraries"):
            in_set = references.sets == name
            is_training = in_set & self.training_mask
            offsets = np.linalg.lstsq(
                elements[is_training], (training_targets - references.g4)[is_training]
            )[0]
            targets[in_set] = references.g4[in_set] + elements[in_set] @ offsets
        return targets

    def _evaluate_baselines(
        self,
        key: str,
        training_rows: np.ndarray,
        rows: np.ndarray,
        raw: np.ndarray,
        errors: np.ndarray,
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Yield the residuals of Petersson's bonds and element terms, fitted to measurements."""
        references = self.rows.references
        y = (0.0 if key.startswith("gscdb") else references.reference) - raw
        training_rows = training_rows[np.isfinite(y[training_rows])]
        elements = references.counts.elements
        nan_mask = np.where(
            is_in_span(elements[rows], compute_row_basis(elements[training_rows])), 1, np.nan
        )
        for name, baseline in (("petersson", PeterssonBonds()), ("elements", ElementOffsets())):
            training, test = (
                [references.species[row] for row in indices] for indices in (training_rows, rows)
            )
            yield name, (errors - baseline.fit(training, y[training_rows]).predict(test)) * nan_mask


def evaluate_fold(data_directory: Path, fold: int, records: Path, keys: list[str]) -> pd.DataFrame:
    """Test some levels on one fold."""
    fit = BundleFit(data_directory, fold, records)
    return pd.concat(fit.evaluate_level(key)[1] for key in keys)


def cross_validate_levels(data_directory: Path, records: Path, jobs: int) -> pd.DataFrame:
    """Return every level's `BundleFit.tested` rows, of all the folds."""
    keys = [*read_rows(data_directory).columns, XTB]
    evaluate_cached = Memory(records, verbose=0).cache(
        evaluate_fold, ignore=["data_directory", "records"]
    )
    return pd.concat(
        Parallel(jobs)(
            delayed(evaluate_cached)(data_directory, fold, records, keys) for fold in FOLDS
        )
    )
