"""The jobs that best calibrate a new level of theory."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import isfinite
from pathlib import Path
from typing import Any

from dftcal.core.arguments import wrap_public
from dftcal.core.elements import NUMBERS
from dftcal.core.errors import InputError
from dftcal.core.files import PathLike
from dftcal.core.results import OPTIONAL, Results
from dftcal.core.sample import Refusal
from dftcal.core.species import Species
from dftcal.core.units import KJ_PER_MOL, parse_unit
from dftcal.fragments.counts import DESCRIPTORS
from dftcal.fragments.identity import compute_identity
from dftcal.fragments.smiles import to_species
from dftcal.inputs.molecules import read_molecules
from dftcal.model.calibration.design import (
    COST_BUDGET,
    MAX_PREFERRED_SIZE,
    is_essential,
    is_suitable,
    select_candidates,
)
from dftcal.model.fitting.training import refuse_uncountable
from dftcal.model.prior import CalibrationPrior
from dftcal.model.store import ALL_STRUCTURES_FILE, load_bundled_prior, load_shared_structures
from dftcal.thermo.measured import MeasuredSpecies, Measurement, find_measured, iter_measured
from dftcal.writers.job_files import write_jobs
from dftcal.writers.templates import read_template

MIN_MOLECULES_PER_ELEMENT = 4
MAX_CANDIDATES = 5000
_MAX_TARGET_COUNT = 500
_LOG = logging.getLogger(__name__)


@dataclass(slots=True, kw_only=True)
class Suggestion:
    """One molecule to compute, in order of use.

    Attributes
    ----------
    reference, reference_uncertainty, source
        Its measured ΔfH(298.15 K), if the packaged table has one.
    expected_error
        The mean absolute error to expect with this molecule and all before it; None while those
        do not determine the element offsets.
    file
        The input that was written for it.
    """

    name: str
    smiles: str
    charge: int
    multiplicity: int
    reference: float | None
    reference_uncertainty: float | None
    source: str
    expected_error: float | None
    unit: str
    file: str | None = field(default=None, metadata=OPTIONAL)


@wrap_public
def suggest(
    elements: str | Sequence[str] | None = None,
    n: int = 20,
    *,
    target: Any = None,
    have: Any = None,
    pool: Any = None,
    max_heavy_atoms: int | None = None,
    like: PathLike | None = None,
    folder: PathLike | None = None,
    unit: str = "kJ/mol",
) -> Results[Suggestion]:
    """Choose the small, well-measured molecules that most reduce the error of a calibration.

    Parameters
    ----------
    elements
        Such as ``"C,H,N,O"``. By default those of `target`, else of `have`, else these four.
    n
        The number of molecules to add.
    target
        The molecules that the calibration is for, as `dftcal.compute` takes them. By default, the
        closed-shell molecules of the reference sets.
    have
        Outputs or tables of molecules that are computed already.
    pool
        Molecules to choose among, in place of the packaged table.
    max_heavy_atoms
        A limit on the molecules' size. By default seven, unless the pool has too few of those.
    like, folder
        Write each molecule's input into `folder`, with the settings of the VASP, Gaussian or ORCA
        job or input `like`, or else as extended XYZ.
    unit
        The unit of the results.

    Examples
    --------
    >>> sorted(row.smiles for row in suggest("H,O", n=3))
    ['O', 'O=O', '[HH]']
    """
    unit = parse_unit(unit)
    if n < 1:
        raise InputError(f"The number of molecules is {n}. Ask for at least one.")
    if like is not None and folder is None:
        raise InputError("--like is for writing inputs. Name their directory with -o.")
    template = None if like is None else read_template(Path(like))
    targets = [molecule.species for molecule in _read_distinct_molecules(target, "target")]
    computed_molecules = _filter_measured(_read_distinct_molecules(have, "job"))
    requested_elements = parse_elements(
        elements, targets or [molecule.species for molecule in computed_molecules]
    )
    computed_molecules = [
        molecule
        for molecule in computed_molecules
        if molecule.species.composition.keys() <= requested_elements
    ]
    if (
        missing_elements := {symbol for species in targets for symbol in species.composition}
        - requested_elements
    ):
        raise InputError(
            f"The targets have {', '.join(sorted(missing_elements))}. Add that to --elements."
        )

    candidates = (
        _find_packaged_candidates(requested_elements, targets)
        if pool is None
        else _read_distinct_molecules(pool, "candidate")
    )
    heavy_atom_limit = max_heavy_atoms or (MAX_PREFERRED_SIZE if pool is None else float("inf"))
    computed_keys = {compute_identity(molecule.species) for molecule in computed_molecules}
    candidates = [
        molecule
        for molecule in candidates
        if molecule.species.composition.keys() <= requested_elements
        and molecule.species.atom_count > 1
        and molecule.species.atom_count - molecule.species.composition["H"] <= heavy_atom_limit
        and compute_identity(molecule.species) not in computed_keys
        and not (molecule.species.charge and template and template.is_periodic)
    ]
    _check_candidates(candidates, computed_molecules, requested_elements)
    targets = sample_targets(targets or _find_default_targets(requested_elements, candidates))
    selections = select_candidates(
        CalibrationPrior(load_bundled_prior()), candidates, targets, n, computed_molecules
    )
    if len(selections) < n:
        _LOG.warning("There are only %d suitable molecules.", len(selections))
    rows = Results(_build_row(molecule, error, unit) for molecule, error in selections)
    if folder is not None:
        paths = write_jobs([molecule for molecule, _ in selections], template, Path(folder))
        for row, path in zip(rows, paths, strict=True):
            row.file = str(path)
    return rows


def select_within_budget(
    requested_elements: set[str], n: int | None, max_heavy_atoms: int | None
) -> list[MeasuredSpecies]:
    """Choose `n` molecules and radicals of some elements; by default, all within `COST_BUDGET`."""
    candidates = [
        molecule
        for molecule in _find_packaged_candidates(requested_elements, [to_species("[H]")])
        if molecule.species.atom_count - molecule.species.composition["H"]
        <= (max_heavy_atoms or MAX_PREFERRED_SIZE)
    ]
    _check_candidates(candidates, [], requested_elements)
    targets = sample_targets(_find_default_targets(requested_elements, candidates, radicals=True))
    count, budget = (len(candidates), COST_BUDGET) if n is None else (n, None)
    return [
        molecule
        for molecule, _ in select_candidates(
            CalibrationPrior(load_bundled_prior()), candidates, targets, count, (), budget
        )
    ]


def parse_elements(elements: str | Sequence[str] | None, molecules: Sequence[Species]) -> set[str]:
    """Return the elements that are named, or else those of some molecules, or else CHNO."""
    if not elements:
        return {symbol for species in molecules for symbol in species.composition} or set("CHNO")
    words = re.findall(r"[^\s,;]+", elements) if isinstance(elements, str) else list(elements)
    if len(words) == 1 and words[0].capitalize() not in NUMBERS:  # such as CHNO
        words = re.findall(r"[A-Z][a-z]?|.", words[0])
    elif len(words) == 1 and len(words[0]) == 2 and words[0].isupper():
        raise InputError(
            f"'{words[0]}' could be one element or two. Write it with a comma or as "
            f"{words[0].capitalize()}."
        )
    if unknown := [word for word in words if word.capitalize() not in NUMBERS]:
        raise InputError(f"'{unknown[0]}' is not an element. Write them as C,H,N,O.")
    return {word.capitalize() for word in words}


def _read_distinct_molecules(inputs: Any, role: str) -> list[MeasuredSpecies]:
    """Return the distinct molecules of some inputs, each with its measurement if there is one."""
    if inputs is None:
        return []
    molecules: dict[object, MeasuredSpecies] = {}
    for sample in refuse_uncountable(read_molecules(inputs)):
        if isinstance(sample, Refusal) or sample.species is None:
            _LOG.warning("Left out the %s %s", role, sample)
            continue
        measured = find_measured(sample.species)
        measurement = measured.measurement if measured else Measurement(float("nan"), 0.0, "")
        name = measured.name if measured and sample.name == sample.smiles else sample.name
        molecules.setdefault(
            compute_identity(sample.species),
            MeasuredSpecies(name, sample.species, measurement, True),
        )
    if not molecules:
        raise InputError(f"No {role} can be used. Check the files.")
    return list(molecules.values())


def _filter_measured(computed_molecules: list[MeasuredSpecies]) -> list[MeasuredSpecies]:
    """Return the jobs that a calibration can use without being given their references."""
    if unknown := [
        molecule.name for molecule in computed_molecules if not molecule.measurement.source
    ]:
        _LOG.info("Not counted, without a measured value: %s", ", ".join(unknown[:10]))
    return [molecule for molecule in computed_molecules if molecule.measurement.source]


def _find_packaged_candidates(
    requested_elements: set[str], targets: Sequence[Species]
) -> list[MeasuredSpecies]:
    """Return the table's molecules in the targets' states, whose values can be trusted."""
    states = {(0, 1), *((species.charge, min(species.multiplicity, 2)) for species in targets)}
    table = [
        molecule
        for molecule in iter_measured()
        if molecule.species.composition.keys() <= requested_elements
        and (
            is_essential(molecule.species)
            or (molecule.species.charge, molecule.species.multiplicity) in states
        )
        and is_suitable(molecule.species)
    ]
    molecule_counts = Counter(
        symbol
        for molecule in table
        if molecule.is_screened
        for symbol in molecule.species.composition
    )
    rare_elements = {
        symbol
        for symbol in requested_elements
        if molecule_counts[symbol] < MIN_MOLECULES_PER_ELEMENT
    }
    return [
        molecule
        for molecule in table
        if molecule.is_screened
        or is_essential(molecule.species)
        or (
            molecule.measurement.is_accurate and rare_elements & molecule.species.composition.keys()
        )
    ]


def _check_candidates(
    candidates: list[MeasuredSpecies],
    computed_molecules: list[MeasuredSpecies],
    requested_elements: set[str],
) -> None:
    if len(candidates) > MAX_CANDIDATES:
        raise InputError(f"The pool has over {MAX_CANDIDATES:,} molecules. Give the smaller ones.")
    covered = {
        symbol
        for molecule in (*candidates, *computed_molecules)
        for symbol in molecule.species.composition
    }
    if missing := requested_elements - covered if candidates else requested_elements:
        raise InputError(
            f"There is no measured molecule left to suggest for {', '.join(sorted(missing))}. "
            "Leave it out of --elements, or give a --pool of molecules whose enthalpies you know."
        )


def _find_default_targets(
    requested_elements: set[str], candidates: Iterable[MeasuredSpecies], radicals: bool = False
) -> list[Species]:
    """Return the neutral reference molecules of these elements, or else the candidates."""
    structures = load_shared_structures(ALL_STRUCTURES_FILE)
    ion_index, open_shell_index = DESCRIPTORS.index("ion"), DESCRIPTORS.index("open shell")
    rows = zip(structures.smiles, structures.compositions, structures.descriptors, strict=True)
    multiplicities = {}
    for smiles, composition, descriptors in rows:
        electron_parity = sum(NUMBERS[symbol] * count for symbol, count in composition.items()) % 2
        has_allowed_spin = (radicals and electron_parity) or not descriptors[open_shell_index]
        if (
            composition.keys() <= requested_elements
            and has_allowed_spin
            and not descriptors[ion_index]
        ):
            multiplicities[smiles] = 1 + electron_parity
    targets = [
        to_species(smiles, multiplicity=multiplicity)
        for smiles, multiplicity in multiplicities.items()
    ]
    covered_elements = {symbol for species in targets for symbol in species.composition}
    return targets + [
        molecule.species
        for molecule in candidates
        if molecule.species.composition.keys() - covered_elements
    ]


def sample_targets(targets: list[Species]) -> list[Species]:
    """Return at most about `_MAX_TARGET_COUNT`, with some of every set of elements and state."""
    groups: dict[object, list[Species]] = {}
    for species in sorted(targets, key=lambda species: (species.atom_count, species.smiles)):
        groups.setdefault(
            (frozenset(species.composition), species.charge, species.multiplicity), []
        ).append(species)
    step = 1 + (len(targets) - 1) // _MAX_TARGET_COUNT
    return [species for group in groups.values() for species in group[::step]]


def _build_row(molecule: MeasuredSpecies, error: float, unit: str) -> Suggestion:
    unit_size, (enthalpy, uncertainty, source) = KJ_PER_MOL[unit], molecule.measurement
    return Suggestion(
        name=molecule.name,
        smiles=molecule.species.smiles,
        charge=molecule.species.charge,
        multiplicity=molecule.species.multiplicity,
        reference=enthalpy / unit_size if source else None,
        reference_uncertainty=uncertainty / unit_size if source else None,
        source=source,
        expected_error=error / unit_size if isfinite(error) else None,
        unit=unit,
    )
