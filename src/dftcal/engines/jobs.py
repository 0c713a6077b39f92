"""The three kinds of job. Each takes plain data and returns a record, so it can run anywhere."""

from dataclasses import replace

import numpy as np
from rdkit import Chem

from dftcal.core.calculation import Calculation, Floats
from dftcal.core.errors import NoResultError, StructureError
from dftcal.core.species import Species
from dftcal.core.units import BOHR
from dftcal.engines.base import Engine, System
from dftcal.engines.conformers import (
    ForceField,
    find_low_conformers,
    has_specified_stereo,
    run_interruptible_search,
)
from dftcal.engines.minima import Point, estimate_minimum, find_true_minimum, minimise_bfgs
from dftcal.fragments.perception import find_bonds, perceive_species
from dftcal.fragments.skeleton import build_skeleton
from dftcal.fragments.smiles import to_explicit_molecule

_SCREENING_TOLERANCE = 5e-4  # hartree/bohr: enough to rank conformers
_MAX_EXTRAPOLATED_DECREASE = 6e-4  # hartree, or 1.6 kJ/mol: the error is then about 0.2 kJ/mol


def search_conformers(
    engine: Engine, species: Species, seed: int, hessian: bool = True
) -> Calculation:
    """Return the lowest minimum found that is still this species; with `hessian`, its modes too."""
    molecule = to_explicit_molecule(species)
    numbers = tuple(atom.GetAtomicNum() for atom in molecule.GetAtoms())
    system = System(numbers, species.charge, species.multiplicity)
    if len(numbers) == 1:
        return _compute_atom(engine, system)
    bonds = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in molecule.GetBonds()]
    field = ForceField(molecule)
    candidates, errors = [], []
    for start in find_low_conformers(molecule, seed):
        try:
            point = minimise_bfgs(
                engine.create_surface(system),
                start / BOHR,
                field.compute_hessian(start),
                _SCREENING_TOLERANCE,
            )
            _check_structure(system, bonds, point, molecule)
            candidates.append(point)
        except NoResultError as error:
            errors.append(error)
    candidates.sort(key=lambda point: point.energy)
    if candidates and not hessian:
        return _build_calculation(engine, system, candidates[0])
    for _, start, _ in candidates:
        try:
            minimum = find_true_minimum(
                engine.create_surface(system), numbers, start, field.compute_hessian(start * BOHR)
            )
            _check_structure(system, bonds, minimum[0], molecule)
            return _build_calculation(engine, system, *minimum)
        except NoResultError as error:
            errors.append(error)
    raise errors[0]


def optimise_geometry(
    engine: Engine, start: Calculation, hessian_engine: Engine | None = None, hessian: bool = True
) -> Calculation:
    """Return the minimum nearest to a geometry, with its frequencies unless not `hessian`.

    The initial Hessian is from `hessian_engine`, or else from a force field.
    """
    system, positions = get_system(start), start.positions / BOHR
    if len(system.numbers) == 1:
        return _compute_atom(engine, system)
    bonds = find_bonds(system.numbers, start.positions)
    initial_hessian = (
        hessian_engine.create_surface(system).compute_hessian(positions)
        if hessian_engine
        else _estimate_hessian(start, bonds)
    )
    if hessian:
        point, *vibrations = find_true_minimum(
            engine.create_surface(system), system.numbers, positions, initial_hessian
        )
        _check_structure(system, bonds, point)
        return _build_calculation(engine, system, point, *vibrations)
    point = estimate_minimum(
        engine.create_coarse_surface(system), positions, initial_hessian, _MAX_EXTRAPOLATED_DECREASE
    )
    _check_structure(system, bonds, point)
    return _build_calculation(engine, system, point)


def run_single_point(engine: Engine, start: Calculation) -> Calculation:
    """Return a finished job with this engine's energy in place of its own."""
    energy = engine.create_surface(get_system(start)).compute_energy(start.positions / BOHR)
    level = replace(engine.get_level(get_system(start)), geometry=start.level)
    return replace(start, program=engine.program, level=level, energy=energy)


def _estimate_hessian(start: Calculation, bonds: list[tuple[int, int]]) -> Floats:
    species = perceive_species(start.numbers, start.positions, start.charge, start.multiplicity)
    molecule = to_explicit_molecule(species)
    options = Chem.AdjustQueryParameters.NoAdjustments()
    options.makeBondsGeneric = True
    skeleton = Chem.AdjustQueryProperties(build_skeleton(start.numbers, bonds), options)
    order = run_interruptible_search(molecule.GetSubstructMatch, skeleton)
    return ForceField(Chem.RenumberAtoms(molecule, order)).compute_hessian(start.positions)


def get_system(job: Calculation) -> System:
    """Return the atoms and state of a job."""
    return System(job.numbers, job.charge, job.multiplicity)


def _compute_atom(engine: Engine, system: System) -> Calculation:
    origin = np.zeros((1, 3))
    point = Point(engine.create_surface(system).compute_energy(origin), origin, 0.0)
    return _build_calculation(engine, system, point, np.empty(0))


def _build_calculation(
    engine: Engine,
    system: System,
    point: Point,
    frequencies: Floats | None = None,
    modes: Floats | None = None,
) -> Calculation:
    job = Calculation(
        engine.program,
        engine.get_level(system),
        system.numbers,
        point.positions * BOHR,
        system.charge,
        system.multiplicity,
        point.energy,
        modes=modes,
        largest_force=point.force,
    )
    if frequencies is None:
        return job
    for wavenumber in -frequencies[frequencies < 0]:
        job = job.add_note(
            f"A mode at {wavenumber:.0f}i cm-1 lowers the energy no further, and is taken as real."
        )
    return job.replace_frequencies(np.abs(frequencies))


def _check_structure(
    system: System, bonds: list[tuple[int, int]], point: Point, molecule: Chem.Mol | None = None
) -> None:
    """Refuse a geometry whose bonds, or whose stereochemistry, differ from the requested ones."""
    positions = point.positions * BOHR
    try:
        actual_bonds = find_bonds(system.numbers, positions)
        has_same_bonds = sorted(map(sorted, actual_bonds)) == sorted(map(sorted, bonds))
        if has_same_bonds and (molecule is None or has_specified_stereo(molecule, positions)):
            return
        smiles = perceive_species(
            system.numbers, positions, system.charge, system.multiplicity
        ).smiles
        # The chirality of an inverted carbon, as in a small propellane, depends on atom order.
        if has_same_bonds and smiles == Chem.MolToSmiles(Chem.RemoveHs(molecule, sanitize=False)):
            return
        outcome = f"turns into {smiles}"
    except StructureError:
        outcome = "falls apart or rearranges"
    raise NoResultError(
        f"On optimisation the molecule {outcome}, so it may have no minimum at this level. "
        "Check its structure, charge and multiplicity, or give a geometry."
    )
