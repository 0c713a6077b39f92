"""Rebuild the packaged geometries and frequencies of the common gases, in PySCF.

    uv run --extra pyscf python scripts/build_common_gases.py

A gas that the file has is skipped, so an interrupted run resumes. Delete the file to start anew.
"""

import json
from dataclasses import replace
from typing import Any

from ase import Atoms

from dftcal import to_species
from dftcal.core.calculation import Calculation, Floats
from dftcal.core.level import Level
from dftcal.core.species import Species
from dftcal.engines.base import Surface, System
from dftcal.engines.jobs import optimise_geometry, search_conformers
from dftcal.engines.kohn_sham import KohnSham
from dftcal.engines.xtb import Xtb
from dftcal.thermo.common_gases import GASES_FILE

MAX_TZVP_ATOM_COUNT = (
    5  # atoms; a larger gas gets def2-SVP, since its Hessian in def2-TZVP takes minutes
)
RESPONSE_GRID = (30, 110)  # points for the response of the density, which needs few
# GFN2-xTB puts these two at their anti form. They are twisted from there, by so many degrees.
DIHEDRAL_ROTATIONS = {"OO": 65, "NN": 90}
GASES = {
    "hydrogen": "[H][H]",
    "hydrogen fluoride": "F",
    "hydrogen chloride": "Cl",
    "hydroxyl": "[OH]",
    "nitrogen": "N#N",
    "oxygen": "[O][O]",
    "carbon monoxide": "[C-]#[O+]",
    "nitric oxide": "[N]=O",
    "fluorine": "FF",
    "chlorine": "ClCl",
    "water": "O",
    "hydrogen sulfide": "S",
    "ammonia": "N",
    "methyl": "[CH3]",
    "methane": "C",
    "carbon dioxide": "O=C=O",
    "hydrogen cyanide": "C#N",
    "hydroperoxyl": "[O]O",
    "nitrogen dioxide": "[O]N=O",
    "nitrous oxide": "[N-]=[N+]=O",
    "acetylene": "C#C",
    "formaldehyde": "C=O",
    "methanol": "CO",
    "ethylene": "C=C",
    "formic acid": "OC=O",
    "ethane": "CC",
    "sulfur dioxide": "O=S=O",
    "carbonyl sulfide": "O=C=S",
    "hydrogen peroxide": "OO",
    "isocyanic acid": "N=C=O",
    "ethanol": "CCO",
    "propene": "C=CC",
    "propane": "CCC",
    "acetaldehyde": "CC=O",
    "acetic acid": "CC(=O)O",
    "chloromethane": "CCl",
    "ketene": "C=C=O",
    "hydrazine": "NN",
    "acetonitrile": "CC#N",
    "methylamine": "CN",
    "ethylene oxide": "C1CO1",
    "dimethyl ether": "COC",
    "methyl formate": "COC=O",
    "acetone": "CC(C)=O",
}


class FastKohnSham(KohnSham):
    """Fits the Coulomb term alone, on a grid that is finer only where a methyl group may turn."""

    def create_surface(self, system: System) -> Surface:
        """Return a surface on which a force counts as zero once it is near the grid's noise."""
        surface = super().create_surface(system)
        surface.tolerance = 4.5e-4
        return surface

    def build_solver(
        self, system: System, positions: Floats, finer: int = 0, tight_fit: bool = False
    ) -> Any:
        """Return PySCF's object for this geometry."""
        solver = super().build_solver(
            system, positions, -1 if len(system.numbers) <= MAX_TZVP_ATOM_COUNT else 0
        )
        solver.second_grids = type(solver.grids)(solver.mol).set(atom_grid=RESPONSE_GRID)
        return solver


def find_lowest_conformer(species: Species) -> Calculation:
    """Return GFN2-xTB's, twisted where that is known to be wrong."""
    start = search_conformers(Xtb(), species, seed=0)
    if species.smiles not in DIHEDRAL_ROTATIONS:
        return start
    atoms = Atoms(start.numbers, start.positions)
    last_index = len(start.numbers) - 1
    rotated_atoms = range(last_index // 2 + 2, last_index + 1)
    atoms.rotate_dihedral(
        2, 0, 1, last_index, DIHEDRAL_ROTATIONS[species.smiles], indices=rotated_atoms
    )
    return replace(start, positions=atoms.positions)


def compute_gas_record(name: str, smiles: str) -> dict[str, object]:
    """Return the minimum that is nearest to GFN2-xTB's lowest conformer."""
    guide_engine, species = Xtb(), to_species(smiles)
    level = Level("PBE", "def2-TZVP" if species.atom_count <= MAX_TZVP_ATOM_COUNT else "def2-SVP")
    job = optimise_geometry(FastKohnSham(level), find_lowest_conformer(species), guide_engine)
    assert job.frequencies is not None
    return {
        "name": name,
        "smiles": smiles,
        "multiplicity": job.multiplicity,
        "level": str(job.level),
        "numbers": job.numbers,
        "positions_angstrom": job.positions.round(5).tolist(),
        "frequencies_per_cm": job.frequencies.round(1).tolist(),
    }


def main() -> None:
    """Add each gas that the file lacks."""
    lines = GASES_FILE.read_text(encoding="utf-8").splitlines() if GASES_FILE.exists() else []
    stored_names = {json.loads(line)["name"] for line in lines}
    for name, smiles in GASES.items():
        if name not in stored_names:
            line = json.dumps(compute_gas_record(name, smiles))
            with GASES_FILE.open("a", encoding="utf-8") as file:
                file.write(f"{line}\n")
            print(name, flush=True)


if __name__ == "__main__":
    main()
