"""Our minimiser against ASE's optimisers, and Sella's if it is installed, on GFN2-xTB.

All start from a force field's conformer, as `compute` does, and stop on the same largest force
component. Ours and ASE's BFGS are each run with and without the force field's Hessian.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
from ase import Atoms, optimize
from ase.calculators.calculator import Calculator
from ase.units import Hartree

from dftcal import to_species
from dftcal.core.calculation import Floats
from dftcal.core.units import BOHR, HARTREE
from dftcal.engines.base import Surface, System
from dftcal.engines.conformers import ForceField, find_low_conformers
from dftcal.engines.minima import minimise_bfgs
from dftcal.engines.xtb import Xtb
from dftcal.fragments.smiles import to_explicit_molecule

MOLECULES = (
    "O CO CC(=O)O NCC(=O)O OCCO CCCCCCCC CC(C)(C)O C1CCCCC1 C1CC1C=O C12C3C4C1C5C2C3C45 c1ccccc1O "
    "c1ccc2ccccc2c1 c1ccccc1-c1ccccc1 Cn1cnc2c1c(=O)n(C)c(=O)n2C CC(=O)Oc1ccccc1C(=O)O CC#CC "
    "OCC1OC(O)C(O)C(O)C1O C[N+](=O)[O-] O=CN=[N+]=[N-] CS(C)=O COP(=O)(OC)OC C[Si](C)(C)Cl "
    "FC(F)(F)C(F)(F)F FS(F)(F)(F)(F)F FCl(F)F C[C](C)c1ccccc1 CCO[O] [CH2]C=C CC(=O)[O-] C[NH3+]"
)
MAX_CALL_COUNT = 500
FORCE_UNIT = Hartree / BOHR


class StopOptimisation(Exception):
    """The run has converged, or has used all its calls."""


class CountingSurface(Surface):
    """A surface that ends a run, so that every optimiser is held to one rule."""

    def __init__(self, surface: Surface, tolerance: float) -> None:
        self.surface = surface
        self.tolerance = tolerance
        self.calls = 0
        self.minimum = np.nan

    def evaluate(self, positions: Floats) -> tuple[float, Floats]:
        """Return the energy and its gradient."""
        energy, gradient = self.surface.evaluate(positions)
        self.calls += 1
        if np.abs(gradient).max() < self.tolerance:
            self.minimum = energy
        if np.isfinite(self.minimum) or self.calls >= MAX_CALL_COUNT:
            raise StopOptimisation
        return energy, gradient


class SurfaceCalculator(Calculator):
    """A surface, in ASE's units."""

    implemented_properties = ("energy", "free_energy", "forces")

    def calculate(self, atoms: Atoms, *_: object) -> None:
        """Run one gradient."""
        super().calculate(atoms)
        energy, gradient = self.surface.evaluate(atoms.positions / BOHR)
        self.results = dict.fromkeys(("energy", "free_energy"), energy * Hartree)
        self.results["forces"] = -gradient * FORCE_UNIT


def run_dftcal_optimiser(atoms: Atoms, force_field: ForceField | None) -> None:
    """Run `minimise_bfgs` from a force field's Hessian, or from ASE's default 70 eV/Å²."""
    diagonal_hessian = 70 / FORCE_UNIT * BOHR * np.eye(3 * len(atoms))
    hessian = force_field.compute_hessian(atoms.positions) if force_field else diagonal_hessian
    minimise_bfgs(atoms.calc.surface, atoms.positions / BOHR, hessian, 0)


def run_ase_optimiser(optimiser: Callable, atoms: Atoms, _: ForceField) -> None:
    """Run an optimiser with its own defaults."""
    optimiser(atoms, logfile=None).run(fmax=1e-9, steps=MAX_CALL_COUNT)


def run_bfgs_with_hessian(atoms: Atoms, force_field: ForceField) -> None:
    """Run ASE's BFGS from the Hessian that `minimise_bfgs` starts with."""
    curvatures, axes = np.linalg.eigh(force_field.compute_hessian(atoms.positions))
    optimiser = optimize.BFGS(atoms, logfile=None)
    optimiser.H0 = (axes * np.clip(np.abs(curvatures), 2e-3, 100)) @ axes.T * FORCE_UNIT / BOHR
    optimiser.run(fmax=1e-9, steps=MAX_CALL_COUNT)


def get_optimisers() -> dict[str, Callable[[Atoms, ForceField], None]]:
    """Return each optimiser by its name."""
    by_name = {
        "dftcal": run_dftcal_optimiser,
        "dftcal, no Hessian": lambda atoms, _: run_dftcal_optimiser(atoms, None),
        "ASE BFGS, same Hessian": run_bfgs_with_hessian,
    }
    for name in ("BFGS", "LBFGS", "BFGSLineSearch", "FIRE"):
        by_name[f"ASE {name}"] = partial(run_ase_optimiser, getattr(optimize, name))
    if find_spec("sella"):
        from sella import Sella

        by_name["Sella, internal"] = partial(
            run_ase_optimiser, partial(Sella, order=0, internal=True)
        )
    return by_name


def run_trials(smiles: str, tolerance: float, shake: float) -> list[dict]:
    """Run every optimiser on one molecule."""
    species, rows = to_species(smiles), []
    molecule = to_explicit_molecule(species)
    numbers = tuple(atom.GetAtomicNum() for atom in molecule.GetAtoms())
    system = System(numbers, species.charge, species.multiplicity)
    force_field = ForceField(molecule)
    start = find_low_conformers(molecule, 0)[0]
    start += np.random.default_rng(0).normal(0, shake, start.shape)
    for name, run in get_optimisers().items():
        atoms = Atoms(numbers, start, calculator=SurfaceCalculator())
        atoms.calc.surface = surface = CountingSurface(Xtb().create_surface(system), tolerance)
        start_time = time.process_time()
        try:
            run(atoms, force_field)
        except Exception as error:
            if not isinstance(error, StopOptimisation):
                print(f"{name} on {smiles}: {error!r}")
        row = {"calls": surface.calls, "energy": surface.minimum * HARTREE}
        rows.append(
            row | {"name": name, "smiles": smiles, "seconds": time.process_time() - start_time}
        )
    return rows


def main() -> None:
    """Measure and print."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tolerance", type=float, default=Surface.tolerance, help="hartree/bohr")
    parser.add_argument("--shake", type=float, default=0, help="noise on each coordinate, in Å")
    run = partial(run_trials, **vars(parser.parse_args()))
    with Xtb().limit_threads(), warnings.catch_warnings(action="ignore"):
        run("CO")  # loads the libraries
        results = pd.DataFrame(row for smiles in MOLECULES.split() for row in run(smiles))
    results["higher"] = results.energy - results.groupby("smiles").energy.transform("min") > 0.5
    groups = results.assign(failed=results.energy.isna()).groupby("name", sort=False)
    table = groups.agg(
        gradients=("calls", "sum"),
        median=("calls", "median"),
        failures=("failed", "sum"),
        higher=("higher", "sum"),
        seconds=("seconds", "sum"),
    )
    print(table.round(1).to_string())
    print(f"A failure is no minimum in {MAX_CALL_COUNT} gradients. Higher is by over 0.5 kJ/mol.")


if __name__ == "__main__":
    main()
