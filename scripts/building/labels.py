"""Every row of the reference sets, and the best formation enthalpy of each. All is in kJ/mol.

G4 is far less noisy than most measurements, but has errors of its own. So one fit takes G4 to
experiment, and each molecule's label is its corrected G4 value, pooled with its measurement.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.species import Species
from dftcal.fragments.counts import Counts, count_fragments
from dftcal.fragments.identity import compute_identity, has_stereoisomers
from dftcal.model.fitting.process import fit_process
from dftcal.model.fitting.training import fit_robust_offsets

_ISOMER_TOLERANCE = 1.5  # two G4 values that are this close are of one isomer
_MIN_VARIANCE = 0.1


@dataclass(frozen=True)
class ReferenceData:
    """The rows of all sets, those with the best measurements first. A missing value is NaN.

    Attributes
    ----------
    counts
        The detailed counts.
    sets
        The name of each row's set.
    skeletons
        A number that is the same for all isomers and copies of a molecule.
    g4, reference, uncertainty
        G4's value on its set's own atom energies, and the measurement with its 95% uncertainty.
    """

    species: Sequence[Species]
    counts: Counts
    sets: np.ndarray
    skeletons: np.ndarray
    stereo: np.ndarray
    g4: Floats
    reference: Floats
    uncertainty: Floats

    @classmethod
    def from_species(
        cls, species: Sequence[Species], sets: np.ndarray, *values: Floats
    ) -> "ReferenceData":
        """Return the data of rows with these `g4`, `reference` and `uncertainty` values."""
        identities = list(map(compute_identity, species))
        skeletons = np.unique([str(key[:3]) for key in identities], return_inverse=True)[1]
        # "" marks an unspecified stereoisomer, and "-" a molecule that has no other.
        has_duplicates = np.bincount(skeletons)[skeletons] > 1
        stereo = [
            key.stereo or ("" if has_duplicate and has_stereoisomers(molecule) else "-")
            for key, molecule, has_duplicate in zip(
                identities, species, has_duplicates, strict=True
            )
        ]
        counts = count_fragments(species, detailed=True)
        return cls(species, counts, sets, skeletons, np.array(stereo), *values)


class Labels(NamedTuple):
    """The best value of each row's molecule, and its variance. They are NaN for a row left out.

    `first_rows` has the first row of each row's molecule. `targets` are what the intervals must
    cover: the row's measurement or else its G4 value, shifted to experiment by element terms.
    `reference_slopes` give the variance of a measurement with no stated uncertainty, from a
    species' descriptors.
    """

    values: Floats
    variances: Floats
    first_rows: np.ndarray
    targets: Floats
    corrected_g4: Floats
    reference_slopes: Floats

    @property
    def distinct_rows(self) -> np.ndarray:
        """The first row of each labelled molecule."""
        return np.flatnonzero(
            np.isfinite(self.values) & (self.first_rows == range(len(self.first_rows)))
        )


def compute_labels(references: ReferenceData, training_mask: np.ndarray) -> Labels:
    """Return the labels that follow from the rows in `training_mask` alone."""
    g4, noise = _align_g4_values(references, training_mask)
    reference = np.where(training_mask, references.reference, np.nan)
    first_rows = _find_first_rows(references, g4, training_mask)
    rows = np.flatnonzero(np.isfinite(reference - g4) & (first_rows == range(len(first_rows))))
    stated_variances = (np.nan_to_num(references.uncertainty[rows]) / 1.96) ** 2
    lacks_uncertainty = np.isnan(references.uncertainty[rows])
    basic_counts = references.counts.basic
    counts = basic_counts.select_rows(rows)
    differences = (reference - g4)[rows]
    descriptors = np.c_[counts.descriptors, lacks_uncertainty]
    model, fit = fit_process(
        counts._replace(descriptors=descriptors), differences, stated_variances
    )
    parameters = model.process
    shifts = model.predict_means(basic_counts)
    *g4_slopes, unstated_slope = parameters.noise_slopes
    total_variances = np.array(fit.get_solution()["noise_variances"])
    # The residual is the error of G4 or of the measurement. A stated uncertainty is trusted.
    g4_variances = np.where(
        lacks_uncertainty,
        np.exp(counts.descriptors @ g4_slopes),
        total_variances - stated_variances,
    )
    values = g4 + shifts
    values[rows] += np.minimum(g4_variances / total_variances, 1) * (differences - shifts[rows])
    slopes = np.r_[g4_slopes[0] + unstated_slope, g4_slopes[1:]]
    lacks_g4 = np.isnan(g4)
    values[lacks_g4], noise[lacks_g4] = (
        reference[lacks_g4],
        np.exp(basic_counts.descriptors[lacks_g4] @ slopes),
    )
    targets = reference.copy()
    for name in set(references.sets[np.isnan(reference) & ~lacks_g4]):
        in_set = (references.sets == name) & ~lacks_g4
        elements = basic_counts.elements[in_set]
        targets[in_set] = g4[in_set] + elements @ fit_robust_offsets(elements, shifts[in_set])
    return Labels(
        values[first_rows],
        noise[first_rows],
        first_rows,
        targets,
        (g4 + shifts)[first_rows],
        slopes,
    )


def _align_g4_values(references: ReferenceData, training_mask: np.ndarray) -> tuple[Floats, Floats]:
    """Return G4 on one set of atom energies, and the variance of each set against the others."""
    g4 = np.where(training_mask, references.g4, np.nan)
    noise = np.full(len(training_mask), _MIN_VARIANCE)
    elements = references.counts.elements
    has_g4 = np.isfinite(references.g4) & training_mask
    keys = list(zip(references.skeletons.tolist(), references.stereo.tolist(), strict=True))
    sets = [has_g4 & (references.sets == name) for name in dict.fromkeys(references.sets[has_g4])]
    aligned_values: dict[tuple[int, str], float] = {}
    # The set with the most elements gives the scale.
    for members in sorted(sets, key=lambda rows: -np.count_nonzero(elements[rows].any(axis=0))):
        if duplicates := [row for row in np.flatnonzero(members) if keys[row] in aligned_values]:
            differences = (
                np.array([aligned_values[keys[row]] for row in duplicates]) - g4[duplicates]
            )
            offsets = fit_robust_offsets(elements[duplicates], differences)
            g4[members] += elements[members] @ offsets
            noise[members] += (
                np.quantile(np.abs(differences - elements[duplicates] @ offsets), 0.68) ** 2
            )
        aligned_values = {keys[row]: g4[row] for row in np.flatnonzero(members)} | aligned_values
    return g4, noise


def _find_first_rows(
    references: ReferenceData, g4: Floats, training_mask: np.ndarray
) -> np.ndarray:
    """Return the first row of each row's molecule. G4 identifies an unspecified stereoisomer."""
    first_rows = np.arange(len(g4))
    stereo = references.stereo.tolist()
    rows_by_skeleton: dict[int, list[int]] = {}
    for row in np.flatnonzero(training_mask).tolist():
        earlier_rows = rows_by_skeleton.setdefault(references.skeletons[row], [])
        for other in earlier_rows:
            is_specified = stereo[row] and stereo[other]
            if (
                stereo[row] == stereo[other]
                if is_specified
                else abs(g4[row] - g4[other]) < _ISOMER_TOLERANCE
            ):
                first_rows[row] = other
                break
        else:
            earlier_rows.append(row)
    return first_rows
