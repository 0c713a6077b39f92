"""Measured formation enthalpies as their sources state them, each with its structure."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from chemicals import identifiers, reaction
from chemicals.elements import nested_formula_parser
from rdkit import Chem, rdBase

from dftcal import DftcalError, FragmentRegressor, to_species
from dftcal.core.species import Species
from dftcal.fragments.identity import compute_identity, has_stereoisomers
from scripts.measured_names import EXCLUDED_CAS_NUMBERS, NAMES, STRUCTURES

KCAL = 4.184
MAX_G4_RESIDUAL = 6.0  # kJ/mol, once G4 is corrected
IDENTIFICATION_TOLERANCE = 3.0  # kJ/mol, for a radical or ion that has no registered structure
CONFIRMATION_TOLERANCE = 4.0  # kJ/mol, to both G4 and ccCA
MAX_UNCERTAINTY = 5.0  # kJ/mol, as stated
ATCT = "ATcT 1.112"
BURCAT = "Burcat and Ruscic 2005"
COMPILATIONS = {"CRC": "CRC Handbook", "JANAF": "JANAF", "WEBBOOK": "NIST WebBook"}
NOBLE_GASES = {"He", "Ne", "Ar", "Kr", "Xe"}
# Gases that ATcT 1.112 lacks. CODATA is Cox, Wagman and Medvedev (1989). Singlet methylene is
# ATcT's triplet plus the gap of 3147 cm-1 (Jensen and Bunker, J. Chem. Phys. 89, 1327, 1988).
CITED_VALUES = [
    ("Formic acid", "O=CO", 1, -378.32, 0.21, "ATcT 1.140"),
    ("Hydrogen sulfide", "S", 1, -20.6, 0.5, "CODATA"),
    ("Sulfur dioxide", "O=S=O", 1, -296.81, 0.20, "CODATA"),
    ("Acetonitrile", "CC#N", 1, 74.04, 0.37, BURCAT),
    ("n-Propyl", "[CH2]CC", 2, 101.32, 1.0, BURCAT),
    ("Singlet methylene", "[CH2]", 1, 429.1, 0.5, "ATcT 1.112 and the singlet-triplet gap"),
]
TheoryValues = list[tuple[Species, float]]


class MeasuredValue(NamedTuple):
    """ΔfH(298.15 K) and its 95% uncertainty in kJ/mol; that is infinite if none is stated."""

    name: str
    species: Species
    enthalpy: float
    uncertainty: float
    source: str


def compute_theory_values(data_directory: Path, columns: dict[str, str]) -> TheoryValues:
    """Return the reference sets' species with a method's corrected values in kJ/mol."""
    values: TheoryValues = []
    for name, column in columns.items():
        table = pd.read_csv(data_directory / name / "enthalpies.csv").dropna(subset=column)
        states = zip(table.smiles, table.charge, table.multiplicity, strict=True)
        species = [to_species(*state) for state in states]
        errors = (table.reference - table[column]) * KCAL
        uncertainties = (
            table.reference_uncertainty * KCAL if "reference_uncertainty" in table else None
        )
        corrections = FragmentRegressor().fit(species, errors, uncertainties).predict(species)
        values += zip(species, table[column] * KCAL + corrections, strict=True)
    return values


class TheoryScreen:
    """Tests whether G4, and ccCA where it is known, confirm a value."""

    def __init__(self, *methods: TheoryValues) -> None:
        self.methods: list[dict[object, list[float]]] = [defaultdict(list) for _ in methods]
        for by_isomer, values in zip(self.methods, methods, strict=True):
            for species, value in values:
                by_isomer[compute_identity(species)[:3]].append(value)

    def is_confirmed(self, species: Species, enthalpy: float) -> bool:
        """Compare with the nearest stereoisomer, since one set does not tell them apart."""
        g4, ccca = (by_isomer[compute_identity(species)[:3]] for by_isomer in self.methods)
        residuals = (
            min(abs(value - enthalpy) for value in values) for values in (g4, ccca) if values
        )
        return bool(g4) and max(residuals) < CONFIRMATION_TOLERANCE


def iter_cited_values() -> Iterator[MeasuredValue]:
    """Yield the single constants."""
    for name, smiles, multiplicity, enthalpy, uncertainty, source in CITED_VALUES:
        yield MeasuredValue(
            name, to_species(smiles, None, multiplicity), enthalpy, uncertainty, source
        )


def iter_atct_values(g4: TheoryValues) -> Iterator[MeasuredValue]:
    """Yield each ATcT value whose structure is certain."""
    for cas, row in reaction.Hfg_ATcT_data.iterrows():
        enthalpy = row.Hfg / 1000
        formula = row.Formula.split()[0]
        if (
            row.uncertainty / 1000 > MAX_UNCERTAINTY
            or "D" in formula
            or cas in EXCLUDED_CAS_NUMBERS
        ):
            continue
        species = _identify_species(cas, formula, enthalpy, g4)
        if species and (formula in NOBLE_GASES or _is_single_isomer(species)):
            name = NAMES.get(species.smiles, row.Chemical)
            yield MeasuredValue(name, species, enthalpy, row.uncertainty / 1000, ATCT)


def iter_compiled_values(method: str, screen: TheoryScreen) -> Iterator[MeasuredValue]:
    """Yield each value of a compilation that theory confirms. These state no uncertainty."""
    for key in reaction.Hfg_sources[method].dropna(subset="Hfg").index:
        cas = key if isinstance(key, str) else identifiers.int_to_CAS(key)
        species = look_up_structure(cas)
        enthalpy = reaction.Hfg(cas, method=method) / 1000
        if cas in EXCLUDED_CAS_NUMBERS or not species or not _is_single_isomer(species):
            continue
        if screen.is_confirmed(species, enthalpy):
            name = NAMES.get(species.smiles) or identifiers.search_chemical(cas).common_name
            yield MeasuredValue(name, species, enthalpy, float("inf"), COMPILATIONS[method])


def look_up_structure(cas: str) -> Species | None:
    """Return the structure of a CAS number, unless it is unknown or leaves the spin open."""
    if cas in STRUCTURES:
        smiles, multiplicity = STRUCTURES[cas]
        return to_species(smiles, None, multiplicity)
    try:
        with rdBase.BlockLogs():
            molecule = Chem.MolFromSmiles(identifiers.search_chemical(cas).smiles)
        return molecule and to_species(molecule)
    except (ValueError, DftcalError):
        return None


def _identify_species(cas: str, formula: str, enthalpy: float, g4: TheoryValues) -> Species | None:
    """Return the species that a value belongs to, if its structure and spin are certain."""
    state = (
        nested_formula_parser(re.sub(r"[][+-]", "", formula)),
        formula.count("+") - formula.count("-"),
    )
    isomers = [
        (isomer, value) for isomer, value in g4 if (isomer.composition, isomer.charge) == state
    ]
    species = look_up_structure(cas)
    if species and (species.composition, species.charge) == state:
        g4_values = [
            value
            for isomer, value in isomers
            if compute_identity(isomer)[:3] == compute_identity(species)[:3]
        ]
        if g4_values and cas not in STRUCTURES:
            return species if min(abs(v - enthalpy) for v in g4_values) < MAX_G4_RESIDUAL else None
        # Without a G4 value, only a neutral in its usual spin state is accepted.
        return None if species.charge else species
    matches = {
        compute_identity(isomer)[:3]: isomer
        for isomer, v in isomers
        if abs(v - enthalpy) < IDENTIFICATION_TOLERANCE
    }
    return next(iter(matches.values())) if len(matches) == 1 else None


def _is_single_isomer(species: Species) -> bool:
    """Return whether a structure is a molecule, and specified up to its enantiomer."""
    is_specified = bool(compute_identity(species).stereo) or not has_stereoisomers(species)
    return is_specified and species.atom_count > 1
