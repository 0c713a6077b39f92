"""The samples that a fit can use."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.errors import InputError, ModelError, Reason
from dftcal.core.sample import Refusal, Sample, SampleOrRefusal, iter_usable, list_refusals
from dftcal.core.species import Species
from dftcal.fragments.counts import Counts, count_fragments, find_structure_faults
from dftcal.inference.matrices import compute_row_basis
from dftcal.model.fitting.folds import FOLD_COUNT, build_fold_masks, build_stated_masks
from dftcal.model.fitting.molecules import assign_folds
from dftcal.readers.tables.rows import Layout, describe_source, read_table

MAX_FIT_ROWS = 100_000
_MAX_REFERENCE = 1500.0  # kJ/mol for each heavy atom, in the median; CH3+ has 1,100
# A gross outlier's residual from element terms exceeds both limits: in kJ/mol, and in medians.
# The worst row of any bundled level is well inside: only a wrong unit, sign or line gets here.
_GROSS_ERROR = 200.0
_GROSS_RATIO = 40.0


@dataclass(frozen=True)
class TrainingSet:
    """Some of `all_samples`, by their `indices`, with fragment counts. Values are in kJ/mol."""

    source: str
    all_samples: Sequence[SampleOrRefusal]
    indices: list[int]
    counts: Counts

    @classmethod
    def from_samples(cls, source: str, samples: Sequence[SampleOrRefusal]) -> "TrainingSet":
        """Return the set of all the `samples` that are not refused."""
        indices = [index for index, sample in enumerate(samples) if isinstance(sample, Sample)]
        species = [sample.species for sample in iter_usable(samples) if sample.species]
        return cls(source, samples, indices, count_fragments(species))

    @cached_property
    def rows(self) -> list[Sample]:
        """The samples of the set."""
        return [self.all_samples[index].sample for index in self.indices]

    @cached_property
    def species(self) -> list[Species]:
        """Their structures."""
        return [row.species for row in self.rows if row.species]

    @property
    def skipped(self) -> list[Refusal]:
        """The samples that cannot be used."""
        return list_refusals(self.all_samples)

    @property
    def errors(self) -> Floats:
        """The regression targets: reference less calculated."""
        return self.get_column("reference") - self.get_column("calculated")

    @property
    def spare_row_count(self) -> int:
        """The row count less the rank of the element counts."""
        return len(self.indices) - compute_row_basis(self.counts.elements).shape[1]

    def get_column(self, name: str) -> Floats:
        """Return one field of the rows."""
        return np.array([getattr(row, name) for row in self.rows])

    def select_rows(self, rows: np.ndarray) -> "TrainingSet":
        """Return some of the rows."""
        indices = [self.indices[row] for row in rows]
        return TrainingSet(self.source, self.all_samples, indices, self.counts.select_rows(rows))

    def build_test_masks(self, seed: int = 0) -> list[np.ndarray]:
        """Return the rows of each fold: the table's own, or ten that keep copies together."""
        stated = build_stated_masks(self.rows, self.source)
        return stated or build_fold_masks(assign_folds(self.counts, FOLD_COUNT, seed))


def refuse_uncountable(samples: Sequence[SampleOrRefusal]) -> list[SampleOrRefusal]:
    """Refuse the samples whose fragments cannot be counted."""
    indexed_species = [
        (index, sample.species)
        for index, sample in enumerate(samples)
        if isinstance(sample, Sample)
    ]
    samples = list(samples)
    for position, message in find_structure_faults(
        [species for _, species in indexed_species if species]
    ).items():
        index = indexed_species[position][0]
        samples[index] = samples[index].sample.refuse(Reason.BAD_STRUCTURE, message)
    return samples


def require_rows(samples: Sequence[SampleOrRefusal], row_noun: str = "row") -> list[Sample]:
    """Return the usable samples, and raise `ModelError` if there is none."""
    if not (rows := list(iter_usable(samples))):
        raise ModelError(f"No {row_noun} can be used. {''.join(map(str, samples[:1]))}")
    return rows


def read_training_set(table: Any, calculated: str = "calculated", **layout: Any) -> TrainingSet:
    """Read a table with this `Layout` for fitting, and refuse the rows that cannot be used."""
    layout = {"reference": "reference", **layout}
    samples = refuse_uncountable(read_table(table, Layout(calculated, **layout), MAX_FIT_ROWS))
    require_rows(samples)
    data = TrainingSet.from_samples(describe_source(table), samples)
    if np.median(np.abs(data.get_column("reference")) / data.counts.sizes) > _MAX_REFERENCE:
        raise InputError(
            f"{data.source}: the references are far too large for formation enthalpies. If they "
            "are in another unit, put it in their header, as in 'reference (kJ/mol)'."
        )
    gross_errors = _find_gross_errors(data.counts, data.errors)
    for row, residual in gross_errors.items():
        samples[data.indices[row]] = data.rows[row].refuse(
            Reason.CONFLICT,
            f"The error is {residual:,.0f} kJ/mol away from what the other rows imply, so a value, "
            "its unit or the structure must be wrong. Correct it or remove the row.",
        )
    return data.select_rows(
        np.array([row for row in range(len(data.indices)) if row not in gross_errors])
    )


def fit_robust_offsets(elements: Floats, y: Floats) -> Floats:
    """Return the element terms with the least absolute deviations from some values."""
    present, offsets, weights = elements.any(axis=0), np.zeros(elements.shape[1]), np.ones(len(y))
    elements = elements[:, present]
    for _ in range(50):
        offsets[present] = np.linalg.lstsq(elements * weights[:, None], y * weights)[0]
        weights = np.maximum(np.abs(y - elements @ offsets[present]), 1e-3) ** -0.5
    return offsets


def compute_element_residuals(counts: Counts, y: Floats) -> Floats:
    """Return the absolute residual of each value from `fit_robust_offsets`."""
    return np.abs(y - counts.elements @ fit_robust_offsets(counts.elements, y))


def _find_gross_errors(counts: Counts, y: Floats) -> dict[int, float]:
    """Return each gross outlier's absolute residual from element terms, by row."""
    if len(y) < 3 * counts.elements.any(axis=0).sum():
        return {}
    residuals = compute_element_residuals(counts, y)
    limit = max(_GROSS_ERROR, _GROSS_RATIO * np.median(residuals))
    limits = limit * np.sqrt(np.maximum(counts.sizes / np.median(counts.sizes), 1))
    return {row: float(residuals[row]) for row in np.flatnonzero(residuals > limits).tolist()}
