"""A sample with its corrected formation enthalpy. All is in kJ/mol."""

import math
from collections.abc import Iterable, Sequence

from msgspec import field

from dftcal.chemistry.vibrations import BorrowedVibrations, find_substitute_vibrations
from dftcal.core.errors import InputError
from dftcal.core.sample import Record, Sample
from dftcal.core.species import Species
from dftcal.core.units import HARTREE, STANDARD_TEMPERATURE
from dftcal.fragments.chirality import is_enantiomer
from dftcal.fragments.terms import FragmentTerm
from dftcal.model.budget import INDEPENDENT_COMPONENTS, Budget
from dftcal.model.correction import SpeciesCorrection, sort_terms
from dftcal.model.estimated_correction import EstimatedCorrection
from dftcal.model.schema import Quantity
from dftcal.model.screening import Conflict
from dftcal.thermo.ideal_gas import RACEMATE, IdealGas
from dftcal.thermo.measured import Measurement

EXACT = Measurement(0.0, 0.0, "an element in its reference state")
POOLING = "pooling with the structure estimate"
SPIN_ORDER = "lying above the ground state"


class Estimate(Record, frozen=True):
    """A sample with its formation enthalpy at 298.15 K.

    Attributes
    ----------
    input_quantity
        The quantity from which `raw` is made.
    gas, borrowed
        The computed thermochemistry, and where its frequencies are from if not from the job.
    budget
        The components of the prediction's error.
    pooling, structure_share
        What pooling adds to the correction, and how far the value follows the structure estimate.
    spin_shift
        What an excited spin state gains from the ground state's enthalpy, its lower bound.
    known_measurement, measured
        The species' measurement, and the one that `corrected` is, if it is one.
    unseen
        What makes the estimate an extrapolation.
    conflict
        With the measurement, or with the estimate from the structure.
    conformer_count
        The number of inputs of which this is the lowest, if they differ.
    lowest_conformer, gap_variance
        For a higher conformer: the one whose correction and error it shares, and the squared scale
        of the error of their computed difference.
    """

    sample: Sample
    species: Species
    correction: SpeciesCorrection
    input_quantity: Quantity | None
    raw: float
    gas: IdealGas | None = None
    borrowed: BorrowedVibrations | None = None
    corrected: float = math.nan
    budget: Budget = field(default_factory=dict)
    pooling: float = 0.0
    structure_share: float = 0.0
    spin_shift: float = 0.0
    known_measurement: Measurement | None = None
    measured: Measurement | None = None
    unseen: Sequence[str] = ()
    conflict: Conflict | None = None
    conformer_count: int = 1
    lowest_conformer: "Estimate | None" = None
    gap_variance: float = 0.0

    @property
    def name(self) -> str:
        """The sample's name."""
        return self.sample.name

    @property
    def scale(self) -> float:
        """The scale of the prediction's Student-t error."""
        return math.sqrt(sum(self.budget.values()))

    @property
    def independent_variance(self) -> float:
        """The part of the squared `scale` that the correction's covariance leaves out."""
        return sum(self.budget.get(component, 0.0) for component in INDEPENDENT_COMPONENTS)

    @property
    def status(self) -> str:
        """Whether to trust the value. A measured value ignores a mild conflict."""
        if self.conflict and (self.conflict.is_serious or not self.measured):
            return "suspect"
        if self.is_estimated:
            return "estimated"
        return "extrapolated" if self.unseen else "ok"

    @property
    def is_estimated(self) -> bool:
        """Whether the value is a prediction at a level that has no fitted correction."""
        return isinstance(self.correction, EstimatedCorrection) and not self.measured

    @property
    def level(self) -> str:
        """The sample's level, or else the correction's."""
        return self.sample.level or self.correction.card.level or self.correction.name

    @property
    def source(self) -> str:
        """Where the enthalpy is from."""
        if lowest := self.lowest_conformer:
            return f"{lowest.source} for {lowest.name}, plus the computed difference"
        if self.measured is EXACT:
            return EXACT.source
        if self.measured:
            return f"experiment ({self.measured.source})"
        return f"{self.level}, {'estimated' if self.is_estimated else 'corrected'}"

    @property
    def variances(self) -> tuple[float, float]:
        """The squared scale of a prediction's Student-t error, and a measurement's variance."""
        return (
            (0.0, (self.measured.uncertainty / 1.96) ** 2)
            if self.measured
            else (self.scale**2, 0.0)
        )

    @property
    def raw_enthalpy(self) -> float:
        """`raw`, with the zero-point energy and heat content if it is an energy alone."""
        if self.input_quantity != "electronic-energy":
            return self.raw
        return self.raw + float(self.gas.enthalpy() - self.gas.energy) if self.gas else math.nan

    def list_caveats(self, include_name: bool = False) -> list[str]:
        """Return the value's caveats; with `include_name`, each starts with its name."""
        notes = [self.conflict.message] if self.conflict else []
        notes += [self.borrowed.note] if self.borrowed else []
        if self.gas and self.gas.racemic and is_enantiomer(self.species):
            notes.append(RACEMATE)
        if self.unseen:
            notes.append(
                f"The correction has not seen: {'; '.join(self.unseen)}. The interval is wider."
            )
        if self.correction.kept_in and not self.measured:
            notes.append(f"The correction is your calibration {self.correction.name}.")
        if self.conformer_count > 1:
            notes.append(f"This is the lowest conformer of {self.conformer_count}.")
        if lowest := self.lowest_conformer:
            notes.append(
                f"This conformer is {self.corrected - lowest.corrected:.1f} kJ/mol above "
                f"{lowest.name}. That difference is as computed, and its error is in the interval."
            )
        return [f"{self.name}: {note}" for note in notes] if include_name else notes

    def apply_measurement(self, measurement: Measurement) -> "Estimate":
        """Return the estimate with a measurement instead of its prediction."""
        return self.replace(corrected=measurement.enthalpy, measured=measurement, unseen=())

    def add_vibrations(self) -> "Estimate":
        """Return the estimate with substitute frequencies, if it has only an electronic energy."""
        if self.gas or self.borrowed or self.input_quantity != "electronic-energy":
            return self
        job = self.sample.job
        energy = job.energy if job else self.sample.calculated / HARTREE
        borrowed = find_substitute_vibrations(self.species, energy or 0.0, job)
        is_single_enantiomer = job is None and is_enantiomer(self.species)
        return self.replace(
            borrowed=borrowed,
            gas=borrowed.job and IdealGas(borrowed.job, racemic=not is_single_enantiomer),
        )

    def check_temperature(self, temperature: float) -> None:
        """Refuse a temperature that needs the frequencies which the sample lacks."""
        if self.gas is None and temperature != STANDARD_TEMPERATURE:
            raise InputError(
                f"{self.name} has no frequencies, so it is known only at 298.15 K. Give its "
                "frequency job, or leave out --temperature."
            )


def group_by_correction(outcomes: Iterable[object]) -> dict[SpeciesCorrection, list[int]]:
    """Return the indices of the predicted estimates, grouped by correction."""
    groups: dict[SpeciesCorrection, list[int]] = {}
    for index, outcome in enumerate(outcomes):
        if isinstance(outcome, Estimate) and not outcome.measured:
            groups.setdefault(outcome.correction, []).append(index)
    return groups


def explain_estimates(estimates: Sequence[Estimate]) -> list[list[FragmentTerm]]:
    """Return the terms that sum to each estimate's correction."""
    terms = [
        [FragmentTerm(f"measured value of {estimate.name}", 1, estimate.corrected - estimate.raw)]
        for estimate in estimates
    ]
    for correction, indices in group_by_correction(estimates).items():
        term_lists = correction.explain([estimates[index].species for index in indices])
        for index, fragment_terms in zip(indices, term_lists, strict=True):
            extra_terms = (
                [FragmentTerm(POOLING, 1, estimates[index].pooling)]
                if correction.card.pooling
                else []
            )
            if spin_shift := estimates[index].spin_shift:
                extra_terms.append(FragmentTerm(SPIN_ORDER, 1, spin_shift))
            terms[index] = sort_terms(fragment_terms + extra_terms)
    return terms
