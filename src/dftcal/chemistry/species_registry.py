"""The corrected species of a user's inputs, to be found by name, formula or SMILES."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain

from dftcal.chemistry.conformers import CONFORMER_ENERGY_TOLERANCE, find_lowest, relate_to_lowest
from dftcal.chemistry.correcting import correct_samples, get_screened_table
from dftcal.chemistry.estimates import Estimate
from dftcal.chemistry.known_species import (
    create_measured_estimate,
    find_precise_measurement,
    parse_species_candidates,
)
from dftcal.core.errors import InputError, Reason, StructureError
from dftcal.core.formulas import is_plain_formula, matches_groups, parse_formula
from dftcal.core.sample import Refusal, Sample, SampleOrRefusal, iter_usable
from dftcal.fragments.counts import count_fragments
from dftcal.fragments.flexibility import has_conformers
from dftcal.fragments.identity import Identity, compute_identity
from dftcal.fragments.smiles import to_species
from dftcal.inference.student import QUANTILE_95
from dftcal.inputs.names import get_short_name
from dftcal.model.correction import SpeciesCorrection
from dftcal.model.estimated_correction import EstimatedCorrection, build_estimate_metadata
from dftcal.model.matching import find_common_defaults
from dftcal.model.screening import TableScreen
from dftcal.thermo.measured import Measurement

ANY_LEVEL = EstimatedCorrection(build_estimate_metadata("experiment"), None)


class SpeciesRegistry:
    """Every input corrected, and for each species and correction the lowest conformer.

    Attributes
    ----------
    species
        The lowest conformer under each correction, by identity, in the order of the inputs.
    refusals
        The inputs that could not be corrected.
    """

    def __init__(
        self,
        samples: Iterable[SampleOrRefusal],
        corrections: Sequence[SpeciesCorrection],
        prefer_experiment: bool = True,
    ) -> None:
        self.refusals: list[Refusal] = []
        self._names: dict[str, dict[Identity, None]] = {}
        self._conformers: dict[Identity, dict[SpeciesCorrection, list[Estimate]]] = {}
        self._higher_conformers: dict[Sample, Estimate] = {}
        screen = TableScreen()
        samples = list(samples)
        corrections = corrections or find_common_defaults(iter_usable(samples))
        outcomes = list(
            chain.from_iterable(correct_samples(samples, corrections, screen, prefer_experiment))
        )
        table_refusals = screen.find_refusals()
        for outcome in outcomes:
            if table_refusal := table_refusals.get(get_screened_table(outcome)):
                outcome = table_refusal.replace(sample=outcome.sample)
            if isinstance(outcome, Refusal) and outcome.reason is Reason.UNKNOWN_LEVEL:
                measurement = outcome.sample.species and find_precise_measurement(
                    outcome.sample.species, prefer_experiment
                )
                outcome = (
                    create_measured_estimate(outcome.sample, measurement, ANY_LEVEL)
                    if measurement
                    else outcome
                )
            if isinstance(outcome, Refusal):
                self.refusals.append(outcome)
                continue
            key = compute_identity(outcome.species)
            self._conformers.setdefault(key, {}).setdefault(outcome.correction, []).append(outcome)
            # A row without a name is called by its SMILES, which is read as one.
            for name in (
                _list_aliases(outcome.sample) if outcome.name != outcome.sample.smiles else ()
            ):
                self._names.setdefault(name, {})[key] = None
        self.species = {
            key: {correction: find_lowest(copies) for correction, copies in by_correction.items()}
            for key, by_correction in self._conformers.items()
        }
        stereoisomers: dict[tuple[Identity, SpeciesCorrection], list[Identity]] = {}
        for key, by_correction in self.species.items() if prefer_experiment else ():
            for correction in by_correction:
                stereoisomers.setdefault((key._replace(stereo=""), correction), []).append(key)
        for (_, correction), keys in stereoisomers.items():
            measured = _apply_best_measurement([self.species[key][correction] for key in keys])
            for key, estimate in zip(keys, measured, strict=True):
                self.species[key][correction] = estimate
        self._formulas: dict[object, list[Identity]] = {}
        self._skeletons: dict[object, list[Identity]] = {}
        self._prefer_experiment = prefer_experiment
        for key in self.species:
            self._index_species(key)

    def _index_species(self, key: Identity) -> None:
        state = frozenset(self.get_composition(key).items()), key.charge
        self._formulas.setdefault(state, []).append(key)
        self._skeletons.setdefault((key.skeleton, key.charge), []).append(key)

    def add_measured(self, text: str) -> None:
        """Add the well-measured species that a text may name, unless an input is that species."""
        refused = {
            compute_identity(refusal.sample.species)[:2]
            for refusal in self.refusals
            if refusal.sample.species
        }
        if not self.species or self._find_refusal(text, matches_smiles=False):
            return
        for species in parse_species_candidates(text):
            key, measurement = (
                compute_identity(species),
                find_precise_measurement(species, self._prefer_experiment),
            )
            if measurement and key[:2] not in refused and key[:2] not in self._skeletons:
                estimate = create_measured_estimate(
                    Sample(text, text, species), measurement, ANY_LEVEL
                )
                self.species[key] = {ANY_LEVEL: estimate}
                self._index_species(key)

    def is_measurement_only(self, key: Identity) -> bool:
        """Return whether a species is known from its measurement alone."""
        return list(self.species[key]) == [ANY_LEVEL]

    def _find_refusal(self, text: str, matches_smiles: bool = True) -> Refusal | None:
        formula = parse_formula(text)
        for refusal in self.refusals:
            sample, species = refusal.sample, refusal.sample.species
            is_named = text in (*_list_aliases(sample), sample.smiles) and (
                matches_smiles or text != sample.smiles
            )
            if is_named or (species and formula == (species.composition, species.charge)):
                return refusal
        return None

    def get_estimate(self, key: Identity) -> Estimate:
        """Return a species under the first correction that has it."""
        return next(iter(self.species[key].values()))

    def get_with_vibrations(self, key: Identity, correction: SpeciesCorrection) -> Estimate:
        """Return a species with frequencies, which for a table's row are found only now."""
        self.species[key][correction] = self.species[key][correction].add_vibrations()
        return self.species[key][correction]

    def select_conformer(
        self, key: Identity, correction: SpeciesCorrection, text: str, is_compared: bool
    ) -> Estimate:
        """Return the conformer that `text` names. A formula or a SMILES means the lowest.

        So does the name of a rigid molecule's job, or of a copy of the lowest, unless the species
        `is_compared` with itself. A suspect lowest conformer is not used as a baseline.
        """
        lowest = self.get_with_vibrations(key, correction)
        conformers = self._conformers.get(key, {}).get(correction, [])
        name_matches = [
            estimate for estimate in conformers if text in _list_aliases(estimate.sample)
        ] or [
            estimate for estimate in conformers if text.casefold() in _list_aliases(estimate.sample)
        ]
        estimate = find_lowest(name_matches) if name_matches else lowest
        if estimate.sample is lowest.sample:
            return lowest
        is_structure = key in self.find_by_structure(text) or parse_formula(text) == (
            estimate.species.composition,
            key.charge,
        )
        is_higher = estimate.raw > lowest.raw + CONFORMER_ENERGY_TOLERANCE and has_conformers(
            estimate.species
        )
        if not is_compared and (is_structure or not is_higher or lowest.status == "suspect"):
            return lowest
        if math.isnan(estimate.raw):
            raise InputError(
                f"{estimate.name} and {lowest.name} have no level of theory, so their energies "
                "cannot be compared. State it with --level."
            )
        if estimate.sample not in self._higher_conformers:
            self._higher_conformers[estimate.sample] = relate_to_lowest(
                estimate.add_vibrations(), lowest
            )
        return self._higher_conformers[estimate.sample]

    def get_composition(self, key: Identity) -> Counter[str]:
        """Return a species' atoms."""
        return self.get_estimate(key).species.composition

    def list_interpretations(self, text: str, formula_first: bool = False) -> list[list[Identity]]:
        """Return the species that a text matches as a name, as a formula, and as a SMILES.

        Empty interpretations are omitted. A name that fits its own species as a formula
        or SMILES takes precedence. With `formula_first`, CO or O is not read as a SMILES.
        """
        name_matches, isomers = list(self._names.get(text, ())), []
        if formula := parse_formula(text):
            isomers = self._formulas.get((frozenset(formula[0].items()), formula[1]), [])
            isomers = [
                key for key in isomers if matches_groups(text, self.get_estimate(key).species)
            ]
        structures = (
            [] if formula_first and is_plain_formula(text) else self.find_by_structure(text)
        )
        matches = (
            [name_matches]
            if set(name_matches) & {*isomers, *structures}
            else [name_matches, isomers, structures]
        )
        matches = [keys for keys in matches if keys] or [list(self._names.get(text.casefold(), ()))]
        return [list(keys) for keys in dict.fromkeys(map(tuple, matches)) if keys]

    def find_species(self, text: str, is_smiles: bool = False) -> Identity:
        """Return the one species that a text names. A name comes first, then a formula."""
        readings = (
            [self.find_by_structure(text)]
            if is_smiles
            else self.list_interpretations(text, formula_first=True)
        )
        if not readings or not readings[0]:
            raise self.create_missing_error(text)
        if len(readings[0]) > 1:
            raise self.create_ambiguity_error(text, readings[0])
        return readings[0][0]

    def find_by_structure(self, smiles: str) -> list[Identity]:
        """Return the species that a SMILES or InChI describes, in any spin state."""
        for multiplicity in (1, 2):  # whichever has the right parity
            with suppress(StructureError):
                key = compute_identity(to_species(smiles, multiplicity=multiplicity))
                candidates = self._skeletons.get((key.skeleton, key.charge), [])
                return [other for other in candidates if key.stereo in ("", other.stereo)]
        return []

    def create_ambiguity_error(self, text: str, keys: Sequence[Identity]) -> InputError:
        """Return the error for a text that matches several species."""
        estimates = [self.get_estimate(key) for key in keys[:6]]
        options = " or ".join(
            f"{estimate.name} ({estimate.species.smiles})" for estimate in estimates
        )
        return InputError(f"'{text}' is ambiguous: it could be {options}. Use its name or SMILES.")

    def create_missing_error(self, text: str) -> InputError:
        """Return the error for a text that matches no species, with the cause if it was refused."""
        if refusal := self._find_refusal(text):
            return InputError(f"'{text}' was refused. {refusal}")
        if self.refusals and not self.species:
            return InputError(str(self.refusals[0]))
        if is_plain_formula(text) and (keys := self.find_by_structure(text)):
            name = self.get_estimate(keys[0]).species.formula
            return InputError(
                f"No input has the formula '{text}'. Add its output, or write {name}."
            )
        return InputError(f"No input has the name, formula or SMILES '{text}'. Add its output.")


def _list_aliases(sample: Sample) -> list[str]:
    name = sample.name
    basename = name.rpartition("/")[2] if re.fullmatch(r"[\w.,/ -]+", name) else name
    return [
        text
        for alias in (name, basename, get_short_name(sample))
        for text in (alias, alias.casefold())
    ]


def _apply_best_measurement(estimates: list[Estimate]) -> list[Estimate]:
    """Give stereoisomers the best of their measurements, and keep their computed differences."""
    precise_pairs = [
        (estimate, estimate.known_measurement)
        for estimate in estimates
        if estimate.known_measurement
        and estimate.known_measurement.is_accurate
        and not estimate.measured
    ]
    if not precise_pairs:
        return estimates
    anchor, measurement = min(
        precise_pairs, key=lambda pair: (bool(pair[0].conflict), pair[1].uncertainty)
    )

    def shift_measurement(estimate: Estimate) -> Measurement:
        pair = [estimate.species, anchor.species]
        counts = count_fragments(pair, detailed=True)
        variance = [1, -1] @ estimate.correction.compute_scale_matrix(pair, counts) @ [1, -1]
        width = QUANTILE_95 * math.sqrt(variance + estimate.independent_variance)
        source = f"{measurement.source} for {anchor.name}, plus the computed difference"
        value = measurement.enthalpy + estimate.corrected - anchor.corrected
        width = math.hypot(measurement.uncertainty, width)
        if (
            isomer_measurement := estimate.known_measurement
        ) and isomer_measurement.is_accurate:  # it shows how far off that difference is
            width = abs(value - isomer_measurement.enthalpy) + isomer_measurement.uncertainty
        return Measurement(value, width, source)

    return [
        estimate.apply_measurement(
            measurement if estimate is anchor else shift_measurement(estimate)
        )
        for estimate in estimates
    ]
