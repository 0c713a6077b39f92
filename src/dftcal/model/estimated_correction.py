"""The correction that a project of jobs gives for its own species, and for no others."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.level import Level
from dftcal.core.species import MAX_ATOMS, Species
from dftcal.fragments.counts import Counts
from dftcal.fragments.identity import compute_identity
from dftcal.fragments.terms import FragmentTerm
from dftcal.model.assessment import Assessment
from dftcal.model.budget import Component, compute_scales
from dftcal.model.correction import SpeciesCorrection
from dftcal.model.predictor import Prediction
from dftcal.model.project import ProjectEstimate
from dftcal.model.schema import FORMATION_ENTHALPY, EnergyConvention, ModelMetadata, TrainingRange

_EMPTY_ARRAY = np.empty(0)
_DEFAULT_CONVENTION = EnergyConvention()
_EMPTY_ESTIMATE = ProjectEstimate(
    _EMPTY_ARRAY, np.empty((0, 0)), _EMPTY_ARRAY, np.empty(0, dtype=bool)
)


def build_estimate_metadata(
    name: str,
    level: str = "",
    convention: EnergyConvention = _DEFAULT_CONVENTION,
    species: Sequence[Species] = (),
) -> ModelMetadata:
    """Return the metadata of an estimate for `species`. Its prior covers singlets and doublets."""
    training = TrainingRange(
        source="",
        sha256="",
        species=len(species),
        elements=Counter(symbol for molecule in species for symbol in molecule.composition),
        max_heavy_atoms=MAX_ATOMS,
        charges=[0],
        multiplicities=[1, 2],
        like_experiment=True,
    )
    return ModelMetadata(
        package_version="",
        name=name,
        kind="fragments",
        property=FORMATION_ENTHALPY,
        unit="kJ/mol",
        level=level,
        recipe=convention,
        training=training,
        validation=[],
    )


class EstimatedCorrection(SpeciesCorrection):
    """Every conformer and stereoisomer gets the shift of its molecule's lowest job.

    Parameters
    ----------
    species, shifts, project_estimate
        Those lowest jobs, the corrections to their raw values, and their posterior.
    expected, residual_variances
        The independent evidence for each, and the variance of its calculated value's residual.
    """

    def __init__(
        self,
        metadata: ModelMetadata,
        level: Level | None,
        species: Sequence[Species] = (),
        shifts: Floats = _EMPTY_ARRAY,
        project_estimate: ProjectEstimate = _EMPTY_ESTIMATE,
        expected: Floats = _EMPTY_ARRAY,
        residual_variances: Floats = _EMPTY_ARRAY,
    ) -> None:
        super().__init__(metadata)
        self.level, self.size, self._keys = (
            level,
            len(species),
            list(map(compute_identity, species)),
        )
        self._row_by_key = {key[:3]: row for row, key in enumerate(self._keys)}
        self._scale_matrix = np.pad(project_estimate.scale_matrix, (0, 1))
        # The last row stands for any other species.
        columns = (
            shifts,
            project_estimate.energy_shares,
            expected,
            project_estimate.is_outlier,
            residual_variances,
        )
        self._table = np.pad(np.array(columns), ((0, 0), (0, 1)), constant_values=np.nan)

    def get_assessment(self, species: Sequence[Species]) -> Assessment:
        """Return the assessment of some of the project's species."""
        rows, isomer_variances = self._find_rows(species)
        shifts, shares, expected, is_outlier, _ = self._table[:, rows]
        budgets = {
            Component.UNFITTED_LEVEL: np.diag(self._scale_matrix)[rows],
            Component.STEREOISOMER: isomer_variances,
        }
        scales, zeros = compute_scales(budgets), np.zeros(len(rows))
        unseen: list[list[str]] = [[] for _ in species]
        return Assessment(
            unseen,
            shifts,
            scales,
            zeros,
            1 - shares,
            budgets,
            expected,
            is_outlier == 0,
            is_outlier == 1,
        )

    def predict(self, species: Sequence[Species], counts: Counts) -> Prediction:
        """Predict the error of some of the project's species."""
        assessment = self.get_assessment(species)
        return Prediction(assessment.shifts, assessment.budgets, assessment.unseen)

    def compute_scale_matrix(self, species: Sequence[Species], counts: Counts) -> Floats:
        """Return the joint scale matrix of distinct species."""
        rows, isomer_variances = self._find_rows(species)
        return self._scale_matrix[np.ix_(rows, rows)] + np.diag(isomer_variances)

    def _explain(self, species: Sequence[Species]) -> list[list[FragmentTerm]]:
        shifts = zip(species, self.get_assessment(species).shifts.tolist(), strict=True)
        return [
            [FragmentTerm(f"estimate for {molecule.smiles}", 1, shift)]
            for molecule, shift in shifts
        ]

    def _find_rows(self, species: Sequence[Species]) -> tuple[np.ndarray, Floats]:
        """Return each species' row, and its additional variance if it is another stereoisomer."""
        keys = list(map(compute_identity, species))
        rows = np.array([self._row_by_key.get(key[:3], -1) for key in keys], dtype=int)
        is_other_isomer = [
            row >= 0 and key != self._keys[row] for key, row in zip(keys, rows, strict=True)
        ]
        return rows, np.nan_to_num(self._table[-1, rows]) * is_other_isomer
