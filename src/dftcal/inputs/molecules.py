"""The samples of molecules that are yet to be computed: structures and geometries."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from rdkit import Chem

from dftcal.core.calculation import Calculation
from dftcal.core.errors import InputError, Reason, StructureError
from dftcal.core.files import read_text
from dftcal.core.formulas import parse_formula
from dftcal.core.sample import Refusal, Sample, SampleOrRefusal, try_step
from dftcal.core.species import Species
from dftcal.fragments.perception import perceive_species
from dftcal.fragments.smiles import has_geometry, to_explicit_molecule, to_species
from dftcal.inputs.walk import InputHandlers, to_list, walk_inputs
from dftcal.readers.common import ISOTOPES
from dftcal.readers.geometries import Geometry, extract_geometry, is_geometry_file, read_geometries
from dftcal.readers.outputs import find_reader, read_output
from dftcal.readers.tables.columns import parse_state_labels
from dftcal.readers.tables.rows import Layout, describe_source, open_table, read_rows
from dftcal.readers.tables.sheets import MAX_ROWS, Sheet

_EMPTY_DIRECTORY_MESSAGE = (
    "The directory holds no XYZ, MOL, SDF or output file. Name a list by its own path."
)


def read_molecules(
    inputs: Any, charge: int | None = None, multiplicity: int | None = None
) -> list[SampleOrRefusal]:
    """Return the molecules of SMILES, files, directories, tables, RDKit molecules and ASE atoms.

    `charge` and `multiplicity` hold for all; a molecule that shows others is refused. One that
    comes with a geometry has it as its `job`.
    """
    state = _ChargeAndSpin(charge, multiplicity)
    sources = to_list(inputs.tolist() if hasattr(inputs, "tolist") else inputs)
    sources = [
        _parse_smiles_or_path(state, source) if isinstance(source, str) else source
        for source in sources
    ]
    reader = InputHandlers(
        partial(_read_file, state), partial(_read_object, state), _EMPTY_DIRECTORY_MESSAGE
    )
    return list(chain.from_iterable(walk_inputs(sources, reader)))


class _ChargeAndSpin(NamedTuple):
    charge: int | None
    multiplicity: int | None

    def create_sample(self, name: str, origin: str, molecule: Any) -> SampleOrRefusal:
        """Return the sample of any kind of molecule, in this state."""
        return try_step(partial(_attach_structure, self, molecule), Sample(name, origin))


def _parse_smiles_or_path(state: _ChargeAndSpin, text: str) -> SampleOrRefusal | Path:
    """Distinguish a SMILES from a path."""
    sample, exists = state.create_sample(text, text, text), os.path.lexists(text)
    if isinstance(sample, Refusal):
        is_unparsed = sample.reason is Reason.NOT_SMILES
        fault = f"'{text.strip()}' is neither a file nor a valid SMILES. Correct it."
        return Path(text) if exists else sample.replace(fault=fault) if is_unparsed else sample
    if not (exists and sample.species):
        return sample
    explicit_smiles = Chem.MolToSmiles(
        Chem.RemoveHs(to_explicit_molecule(sample.species)), allHsExplicit=True
    )
    fault = f"This is both a path and a SMILES. Write ./{text} or '{explicit_smiles}'."
    return Sample(text, text).refuse(Reason.BAD_INPUT, fault)


def _read_object(state: _ChargeAndSpin, source: Any) -> Iterable[SampleOrRefusal]:
    if isinstance(source, Sample | Refusal):
        return [source]
    if source is None or isinstance(source, float):
        return [
            Sample("", "the list").refuse(Reason.BAD_INPUT, "An entry is empty. Give a molecule.")
        ]
    if isinstance(source, Chem.Mol | Species):
        name = source.smiles if isinstance(source, Species) else _get_display_name(source)
    elif hasattr(source, "get_atomic_numbers"):
        name = str(source.info.get("name") or source.get_chemical_formula())
    elif hasattr(source, "columns") and (sheet := open_table(source)):
        return _read_table(state, sheet, describe_source(source))
    else:
        raise InputError(f"A {type(source).__name__} is not a molecule, file or table.")
    return [state.create_sample(name, name, source)]


def _read_file(
    state: _ChargeAndSpin, stub: Sample, path: Path, is_explicit: bool
) -> Iterable[SampleOrRefusal]:
    molecules: list[Any]
    if is_geometry_file(path):
        molecules = read_geometries(path)
    elif reader := find_reader(path):
        molecules = read_output(path, reader)
    elif not is_explicit:
        return []
    elif sheet := open_table(path):
        return _read_table(state, sheet, stub.origin)
    elif not (samples := list(_read_smiles_lines(state, path))):
        raise InputError("The file is empty. Write one SMILES on each line.")
    else:
        return samples
    if len(molecules) == 1:
        return [state.create_sample(stub.name, stub.origin, molecules[0])]
    return [
        state.create_sample(
            _get_stored_name(molecule) or f"{stub.name}:{n}", f"{path}, molecule {n}", molecule
        )
        for n, molecule in enumerate(molecules, start=1)
    ]


def _read_table(state: _ChargeAndSpin, sheet: Sheet, source: str) -> Iterator[SampleOrRefusal]:
    if state != (None, None):
        raise InputError("A table takes its charge and multiplicity from columns. Add them.")
    return read_rows(sheet, source, Layout(calculated=None))


def _read_smiles_lines(state: _ChargeAndSpin, path: Path) -> Iterator[SampleOrRefusal]:
    """Read a SMILES, and perhaps a name before or after it, from each line."""
    lines = read_text(path).split("\n")
    if len(lines) > MAX_ROWS or any("\0" in line for line in lines):
        raise InputError(f"The file is not text, or has over {MAX_ROWS:,} lines. Check it.")
    interpretations = []
    for number, line in enumerate(lines, start=1):
        separator = r"\s+" if "InChI=" in line else r"[\s,;]+"
        words = re.split(separator, line.strip(" \t\ufeff,;"), maxsplit=1)
        first, second = (word.strip("\"'") for word in (words[0], words[-1]))
        if first and not first.startswith("#"):
            origin = f"{path}, line {number}"
            standard = state.create_sample(second, origin, first)
            interpretations.append(
                (
                    standard,
                    standard if first == second else state.create_sample(first, origin, second),
                )
            )
    # Names such as B or CO are valid SMILES too, so other lines must show which comes first.
    is_smiles_first = any(
        isinstance(a, Sample) and isinstance(b, Refusal) for a, b in interpretations
    )
    for standard, swapped in interpretations:
        if isinstance(swapped, Refusal) or swapped is standard or _has_formula(standard.sample):
            yield standard
        elif _has_formula(swapped) or isinstance(standard, Refusal):
            yield swapped
        elif is_smiles_first:
            yield standard
        else:
            yield Sample(swapped.name, standard.origin).refuse(
                Reason.BAD_INPUT,
                f"Either '{swapped.name}' or '{standard.name}' could be the SMILES. Put the header "
                "'smiles name' or 'name smiles' on the first line.",
            )


def _attach_structure(state: _ChargeAndSpin, molecule: Any, stub: Sample) -> Sample:
    if molecule is None or (isinstance(molecule, Calculation) and not molecule.numbers):
        raise InputError("There is no valid structure here. Check the file.")
    if isinstance(molecule, Calculation) and molecule.has_isotopes:
        raise InputError(ISOTOPES)
    if isinstance(molecule, Chem.Mol):
        labelled = parse_state_labels(
            {key: molecule.GetProp(key) for key in molecule.GetPropNames()}
        )
        state = _ChargeAndSpin(
            *map(_merge_state_value, _ChargeAndSpin._fields, labelled[:2], state)
        )
    if hasattr(molecule, "get_atomic_numbers"):
        molecule = extract_geometry(molecule)
    elif isinstance(molecule, Chem.Mol) and has_geometry(molecule):
        species = to_species(Chem.RemoveHs(molecule), *state)
        numbers = tuple(atom.GetAtomicNum() for atom in molecule.GetAtoms())
        positions = molecule.GetConformer().GetPositions()
        molecule = Geometry(numbers, positions, species.charge, species.multiplicity)
    if isinstance(molecule, Geometry | Calculation):
        return _attach_geometry(state, molecule, stub)
    return stub.replace(species=to_species(molecule, *state))


def _attach_geometry(
    state: _ChargeAndSpin, geometry: Geometry | Calculation, stub: Sample
) -> Sample:
    """Resolve the charge and spin of a geometry."""
    if not geometry.numbers:
        raise StructureError("The geometry has no atoms. Check the file.")
    charge = _merge_state_value("charge", geometry.charge, state.charge)
    multiplicity = _merge_state_value("multiplicity", geometry.multiplicity, state.multiplicity)
    min_multiplicity = 1 + (sum(geometry.numbers) - (charge or 0)) % 2
    if (
        charge is None
        and multiplicity is None
        and min_multiplicity == 2
        and len(geometry.numbers) > 1
    ):
        raise StructureError(
            "The geometry gives no charge and has an odd number of electrons, so it may be a "
            "radical or an ion. Pass --charge, or write 'charge=0' on its comment line."
        )
    atoms = geometry.numbers, geometry.positions, charge or 0
    if multiplicity is None:
        multiplicity = to_species(perceive_species(*atoms, min_multiplicity).smiles).multiplicity
        if multiplicity > 2 and len(geometry.numbers) > 2:
            raise StructureError(
                "The geometry gives no multiplicity, and may be a singlet or a triplet. Pass "
                "--multiplicity, or write 'multiplicity=3' on its comment line."
            )
    job = Calculation("", None, *atoms, multiplicity)
    return stub.replace(species=perceive_species(*atoms, multiplicity), job=job)


def _has_formula(sample: Sample) -> bool:
    """Return whether a molecule is named by its own formula."""
    species = sample.species
    return bool(species and parse_formula(sample.name) == (species.composition, species.charge))


def _merge_state_value(field_name: str, stored: int | None, requested: int | None) -> int | None:
    if None not in (stored, requested) and stored != requested:
        raise StructureError(
            f"The {field_name} is given as {requested}, but the file has {stored}. Give one."
        )
    return requested if stored is None else stored


def _get_display_name(molecule: Chem.Mol) -> str:
    return _get_stored_name(molecule) or Chem.MolToSmiles(Chem.RemoveHs(molecule, sanitize=False))


def _get_stored_name(molecule: Any) -> str:
    if isinstance(molecule, Chem.Mol):
        return molecule.GetProp("_Name").strip() if molecule.HasProp("_Name") else ""
    return molecule.name if molecule is not None else ""
