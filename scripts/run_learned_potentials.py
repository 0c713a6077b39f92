"""Run ANI-1ccx, AIQM2 and dftcal on the same molecules, and write ``data/learned_potentials.csv``.

The molecules are a seeded sample of PPE1694's neutral closed shells of C, H, N and O. A baseline
starts from dftcal's lowest force-field conformer, and uses dftcal's optimiser with its own Hessian.
`enthalpy` is the total H(298.15 K) in hartree, from unscaled frequencies. It is empty for dftcal,
and where a baseline fails. `seconds` is the CPU time from the SMILES, on one thread, with child
processes and without loading the models. The script resumes from the table.

MLatom asks for an older NumPy than dftcal, but AIQM2 runs with the newer one. So give the script
an environment of its own, on Linux. TorchANI downloads the weights of ANI-1ccx on first use.

    python3.11 -m venv ../baselines && . ../baselines/bin/activate
    pip install ".[xtb]" torch==2.13.0 torchani==2.2.4 "setuptools<81" h5py pyh5md
    pip install --no-deps mlatom==3.25.5
    micromamba create -y -p ../dftd4 -c conda-forge dftd4=3.6.0
    dftd4bin=$(realpath ../dftd4/bin/dftd4) python -m scripts.run_learned_potentials
"""

import argparse
import contextlib
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import dftcal
from dftcal.core.calculation import Calculation, Floats
from dftcal.core.files import write_atomically
from dftcal.core.level import Level
from dftcal.core.units import BOHR, HARTREE
from dftcal.engines.base import Engine, Surface, System
from dftcal.engines.conformers import find_low_conformers
from dftcal.engines.jobs import optimise_geometry
from dftcal.fragments.smiles import to_explicit_molecule
from dftcal.thermo.ideal_gas import IdealGas
from scripts.data_directory import require_tables_directory

TABLE_PATH = Path(__file__).parents[1] / "data" / "learned_potentials.csv"
COLUMNS = ["smiles", "multiplicity", "method", "enthalpy", "seconds"]


@dataclass
class LearnedSurface(Surface):
    """A loaded model's energy surface for one molecule."""

    model: Any
    numbers: tuple[int, ...]
    tolerance, noise = 2e-4, 1e-5  # as for any ASE calculator


class AniSurface(LearnedSurface):
    """ANI-1ccx in TorchANI. MLatom gives the same numbers, but takes several times as long."""

    def evaluate(self, positions: Floats) -> tuple[float, Floats]:
        """Return the energy and its gradient."""
        import torch

        energy, gradient = torch.autograd.functional.vjp(
            self._compute_energy, torch.tensor(positions)
        )
        return energy.item(), gradient.numpy()

    def compute_hessian(self, positions: Floats) -> Floats:
        """Return the analytic second derivatives."""
        import torch

        point = torch.tensor(positions.ravel())
        return torch.autograd.functional.hessian(
            self._compute_energy, point, vectorize=True
        ).numpy()

    def _compute_energy(self, positions: Any) -> Any:
        numbers = positions.new_tensor([self.numbers]).long()
        return self.model((numbers, BOHR * positions.reshape(1, -1, 3))).energies.sum()


class AiqmSurface(LearnedSurface):
    """AIQM2 in MLatom, which works in hartree and Å."""

    def evaluate(self, positions: Floats) -> tuple[float, Floats]:
        """Return the energy and its gradient."""
        molecule = self._predict_molecule(positions, calculate_energy_gradients=True)
        return float(molecule.energy), molecule.get_energy_gradients() * BOHR

    def compute_hessian(self, positions: Floats) -> Floats:
        """Return MLatom's second derivatives."""
        return self._predict_molecule(positions, calculate_hessian=True).hessian * BOHR**2

    def _predict_molecule(self, positions: Floats, **options: bool) -> Any:
        import mlatom

        molecule = mlatom.molecule.from_numpy(positions * BOHR, np.array(self.numbers))
        self.model.predict(molecule=molecule, **options)
        return molecule


@dataclass
class LearnedEngine(Engine):
    """A learned potential as one of dftcal's engines."""

    program: str
    level: Level
    surface_class: type[LearnedSurface]
    model: Any

    def create_surface(self, system: System) -> Surface:
        """Return the energy surface of a molecule."""
        return self.surface_class(self.model, system.numbers)


def compute_enthalpy(engine: LearnedEngine, smiles: str) -> float:
    """Return H(298.15 K) in hartree, at the minimum nearest to the lowest force-field conformer."""
    molecule = to_explicit_molecule(dftcal.to_species(smiles, None, 1))
    numbers = tuple(atom.GetAtomicNum() for atom in molecule.GetAtoms())
    start = Calculation("", None, numbers, find_low_conformers(molecule, 0)[0], 0, 1)
    return round(float(IdealGas(optimise_geometry(engine, start)).enthalpy()) / HARTREE, 6)


def run_dftcal(smiles: str) -> None:
    """Compute and correct a molecule for the time alone, since the correction was fitted on it."""
    (row,) = dftcal.compute([smiles], multiplicity=1, records=None, progress=False)
    if row.status == "refused":
        raise dftcal.DftcalError(row.message)


def load_methods() -> dict[str, Callable[[str], float | None]]:
    """Return each method as a function of a SMILES, loaded and tried once."""
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", MLATOM_NO_VERSION_CHECK="1")
    import mlatom
    import torch
    import torchani

    torch.set_num_threads(1)
    ani = torchani.models.ANI1ccx(periodic_table_index=True).double().requires_grad_(False)
    aiqm = mlatom.methods(method="AIQM2")
    methods = {
        "ANI-1ccx": partial(
            compute_enthalpy, LearnedEngine("TorchANI", Level("ANI-1ccx"), AniSurface, ani)
        ),
        "AIQM2": partial(
            compute_enthalpy, LearnedEngine("MLatom", Level("AIQM2"), AiqmSurface, aiqm)
        ),
        "dftcal": run_dftcal,
    }
    for method in methods.values():
        method("CCO")
    return methods


def sample_smiles(count: int) -> list[str]:
    """Return the SMILES of a seeded sample. A larger one begins with any smaller one."""
    table = pd.read_csv(require_tables_directory("ppe1694") / "ppe1694" / "enthalpies.csv")
    closed_shells = table.query("charge == 0 and multiplicity == 1").smiles.drop_duplicates()
    organic = [
        s for s in closed_shells if dftcal.to_species(s, None, 1).composition.keys() <= set("CHNO")
    ]
    return np.random.default_rng(0).permutation(organic)[:count].tolist()


def get_cpu_seconds() -> float:
    """Return the processor time of this process and of its finished children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def main() -> None:
    """Run the jobs that the table lacks, and save it after each."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--table", type=Path, default=TABLE_PATH)
    parser.add_argument("--molecules", type=int, default=120)
    arguments = parser.parse_args()
    path = arguments.table.resolve()
    molecules = sample_smiles(arguments.molecules)
    rows = pd.read_csv(path).to_numpy().tolist() if path.exists() else []
    completed = {(smiles, name) for smiles, _, name, *_ in rows}
    # MLatom leaves files in the working directory.
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        methods = load_methods()
        threadpool_limits(1)
        for smiles, name in [(s, n) for s in molecules for n in methods if (s, n) not in completed]:
            enthalpy, start = None, get_cpu_seconds()
            try:
                enthalpy = methods[name](smiles)
            except Exception as error:  # a baseline may raise anything
                print(f"{name} fails on {smiles}: {error}", file=sys.stderr)
            rows.append([smiles, 1, name, enthalpy, round(get_cpu_seconds() - start, 3)])
            write_atomically(path, pd.DataFrame(rows, columns=COLUMNS).to_csv(index=False).encode())


if __name__ == "__main__":
    main()
