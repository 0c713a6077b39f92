"""The base classes of fitted corrections, and the fragment correction."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.elements import NUMBERS
from dftcal.core.level import Level
from dftcal.core.species import Species
from dftcal.fragments.counts import Counts, count_fragments
from dftcal.fragments.families import CHARGE
from dftcal.fragments.hashing import hash_species
from dftcal.fragments.terms import FragmentTerm, compute_fragment_terms
from dftcal.model.budget import Component
from dftcal.model.fragment_model import DenseModel, FragmentModel
from dftcal.model.predictor import Prediction, Predictor
from dftcal.model.schema import FragmentsFile, ModelMetadata, MonteCarloFile

_STORED_ERROR_SCALE = 2.0  # kJ/mol: a measurement and G4 agree on such a species to about that


class Correction:
    """What to add to the values of one level of theory.

    Get one from `dftcal.load_model`, `dftcal.calibrate` or `dftcal.fit`.

    Attributes
    ----------
    metadata
        The saved metadata: name, kind, level, energy convention, training range and measured error.
    level
        The level of theory, if the correction names one.
    kept_in
        Its file, if it is from the user's data directory.
    """

    kept_in: Path | None = None

    def __init__(self, metadata: ModelMetadata) -> None:
        self.card = metadata
        self.name, self.recipe = metadata.name, metadata.recipe
        self.level = Level.parse(metadata.level) if metadata.level else None

    def __repr__(self) -> str:
        return f"<Correction {self.name}: {self.level or 'unnamed level'}>"

    def covers(self, level: Level | None) -> bool:
        """Say whether this is the correction for a level."""
        return bool(self.level and level and self.level.covers(level))


class SpeciesCorrection(Correction, ABC):
    """A correction to formation enthalpies, in kJ/mol, that follows from the structure alone."""

    #: How many anions it is known to have been fitted on.
    anions = 0

    @property
    def predicts_experiment(self) -> bool:
        """Whether its values are comparable with measurements, as a calibration's always are."""
        return getattr(self.card, "prior", None) is not None or self.card.training.like_experiment

    @abstractmethod
    def predict(self, species: Sequence[Species], counts: Counts) -> Prediction:
        """Predict the error of each species from its detailed counts, before any pooling."""

    @abstractmethod
    def compute_scale_matrix(self, species: Sequence[Species], counts: Counts) -> Floats:
        """Return the joint scale matrix of distinct species."""

    def explain(self, species: Sequence[Species]) -> list[list[FragmentTerm]]:
        """Return each species' terms, largest first. They sum to its correction."""
        return list(map(sort_terms, self._explain(species)))

    @abstractmethod
    def _explain(self, species: Sequence[Species]) -> list[list[FragmentTerm]]: ...


class FragmentCorrection(SpeciesCorrection):
    """The default correction, a calibration, and every bundled level.

    A Monte Carlo model also stores the errors of the few species that no fragments describe.

    Attributes
    ----------
    predictor
        Gives values, scales and their joint covariance from fragment counts.
    """

    card: FragmentsFile | MonteCarloFile

    def __init__(self, metadata: FragmentsFile | MonteCarloFile, model: FragmentModel) -> None:
        super().__init__(metadata)
        self.predictor = Predictor(model, metadata.intervals, metadata.allowances)
        if isinstance(metadata, MonteCarloFile):
            self.anions = metadata.anions
        elif isinstance(model, DenseModel):
            self.anions = count_anions(model.training)

    def predict(self, species: Sequence[Species], counts: Counts) -> Prediction:
        """Predict the error of each species, which has these fragment counts."""
        (values, budgets, unseen), stored_errors = (
            self.predictor.predict(counts),
            self._look_up_stored_errors(counts),
        )
        is_new = np.isnan(stored_errors)
        budgets = {component: variances * is_new for component, variances in budgets.items()}
        budgets[Component.RESIDUAL] += ~is_new * _STORED_ERROR_SCALE**2
        return Prediction(np.where(is_new, values, stored_errors), budgets, unseen)

    def compute_scale_matrix(self, species: Sequence[Species], counts: Counts) -> Floats:
        """Return the joint scale matrix of distinct species."""
        is_new = np.isnan(self._look_up_stored_errors(counts))
        matrix = self.predictor.compute_scale_matrix(counts) * np.outer(is_new, is_new)
        return matrix + np.diag(~is_new * _STORED_ERROR_SCALE**2)

    def _explain(self, species: Sequence[Species]) -> list[list[FragmentTerm]]:
        model = self.predictor.model
        explanations = compute_fragment_terms(species, model.get_weights, model.is_detailed)
        stored_errors = self._look_up_stored_errors(
            count_fragments(species, model.is_detailed)
        ).tolist()
        for molecule, terms, error in zip(species, explanations, stored_errors, strict=True):
            terms += [
                FragmentTerm(
                    f"{symbol} atom", atom_count, float(atom_count * model.offsets[NUMBERS[symbol]])
                )
                for symbol, atom_count in molecule.composition.items()
            ]
            if not math.isnan(error):
                terms[:] = [FragmentTerm(f"{molecule.formula} as a whole", 1, error)]
        return explanations

    def _look_up_stored_errors(self, counts: Counts) -> Floats:
        """Return the stored error of each species, or NaN."""
        if not isinstance(self.card, MonteCarloFile):
            return np.full(len(counts.elements), np.nan)
        errors = self.card.whole_errors
        return np.array([errors.get(str(key), np.nan) for key in hash_species(counts)])


def count_anions(counts: Counts) -> int:
    """Return how many of the species are anions."""
    return round(
        counts.sum_matching(
            lambda fragment: (fragment.family, fragment.name[:8]) == (CHARGE, "charge -")
        ).sum()
    )


def sort_terms(terms: Iterable[FragmentTerm]) -> list[FragmentTerm]:
    """Return `terms` in descending order of absolute contribution."""
    return sorted(terms, key=lambda term: (-round(abs(term.contribution), 9), term.fragment))
