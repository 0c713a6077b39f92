"""Optimise molecules in PySCF, take their Hessians, and save each job as QCSchema JSON.

The files in ``examples/`` and ``tests/data/recipes/`` come from this script::

    uv run --group pyscf python scripts/run_pyscf_jobs.py b3lyp-d3bj examples water=O

In the place of a SMILES, an XYZ file is a guess at a saddle point. That made the job in
``data/saddle_points/``. A job whose file exists is skipped, so an interrupted run resumes.
"""

import argparse
import json
from pathlib import Path

import pyscf
from pyscf import dft, gto
from pyscf.geomopt.geometric_solver import optimize
from pyscf.tools import finite_diff
from rdkit import Chem
from rdkit.Chem import Descriptors, rdDistGeom, rdForceFieldHelpers

BASIS = "def2-tzvp"
ULTRAFINE_GRID = (99, 590)
# The name written to the file: PySCF's functional, and its dispersion with the parameter set.
METHODS = {
    "b3lyp-d3bj": ("b3lyp", "d3bj"),
    "b97-d3bj": ("gga_xc_b97_d", "d3bj:b97d"),
    "m06-2x": ("m062x", None),
    "pbe0": ("pbe0", None),
}


def build_initial_molecule(smiles: str) -> gto.Mole:
    """Embed a SMILES in three dimensions, with all its radical electrons parallel."""
    if smiles.endswith(".xyz"):
        return gto.M(atom=smiles, basis=BASIS, spin=None, verbose=0, max_memory=6000)
    molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
    rdDistGeom.EmbedMolecule(molecule, randomSeed=1)
    if rdForceFieldHelpers.MMFFHasAllMoleculeParams(molecule):
        rdForceFieldHelpers.MMFFOptimizeMolecule(molecule)
    symbols = [atom.GetSymbol() for atom in molecule.GetAtoms()]
    return gto.M(
        atom=list(zip(symbols, molecule.GetConformer().GetPositions(), strict=True)),
        basis=BASIS,
        charge=Chem.GetFormalCharge(molecule),
        spin=Descriptors.NumRadicalElectrons(molecule),
        verbose=0,
        max_memory=6000,
    )


def build_solver(molecule: gto.Mole, method: str, is_coarse: bool = False) -> dft.rks.KohnShamDFT:
    """Set up the calculation, unrestricted where the molecule has unpaired electrons.

    With `is_coarse`, it uses density fitting and a coarser grid.
    """
    functional, dispersion = METHODS[method]
    solver = dft.KS(molecule, xc=functional)
    solver.disp = dispersion
    solver.grids.atom_grid = (45, 302) if is_coarse else ULTRAFINE_GRID
    solver.conv_tol = 1e-9 if is_coarse else 1e-10
    return solver.density_fit() if is_coarse else solver


def run_job(name: str, smiles: str, method: str) -> dict:
    """Return the QCSchema record of a Hessian at the optimised geometry."""
    is_saddle = smiles.endswith(".xyz")
    initial_solver = build_solver(build_initial_molecule(smiles), method, is_coarse=is_saddle)
    options = {"transition": True, "trust": 0.03} if is_saddle else {}
    molecule = optimize(initial_solver, assert_convergence=True, maxsteps=100, **options)
    solver = build_solver(molecule, method).run()
    gradient = solver.nuc_grad_method().kernel()
    if is_saddle:  # with a breaking bond, the analytic Hessian's equations may not converge
        coarse_gradient = build_solver(molecule, method, is_coarse=True).run().nuc_grad_method()
        hessian = finite_diff.kernel(coarse_gradient.set(grid_response=True), 0.005).transpose(
            0, 2, 1, 3
        )
    else:
        hessian = solver.Hessian().kernel().transpose(0, 2, 1, 3)
    return {
        "schema_name": "qcschema_output",
        "schema_version": 1,
        "provenance": {"creator": "PySCF", "version": pyscf.__version__, "routine": "hessian"},
        "driver": "hessian",
        "model": {"method": method, "basis": BASIS},
        "keywords": {"atom_grid": ULTRAFINE_GRID},
        "molecule": {
            "schema_name": "qcschema_molecule",
            "schema_version": 2,
            "name": name,
            "symbols": molecule.elements,
            "geometry": molecule.atom_coords().round(8).ravel().tolist(),
            "molecular_charge": molecule.charge,
            "molecular_multiplicity": molecule.spin + 1,
        },
        "success": bool(solver.converged),
        "properties": {
            "calcinfo_natom": molecule.natm,
            "return_energy": round(float(solver.e_tot), 9),
            "return_gradient": gradient.round(8).ravel().tolist(),
        },
        "return_result": hessian.round(7).ravel().tolist(),
    }


def main() -> None:
    """Run each job that has no file yet."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=METHODS)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("molecules", nargs="+", metavar="NAME=SMILES")
    arguments = parser.parse_args()
    arguments.output_directory.mkdir(parents=True, exist_ok=True)
    for name, smiles in (entry.split("=", 1) for entry in arguments.molecules):
        path = arguments.output_directory / f"{name}.json"
        if not path.exists():
            temporary_path = path.with_suffix(".partial")
            temporary_path.write_text(json.dumps(run_job(name, smiles, arguments.method)) + "\n")
            temporary_path.replace(path)
            print(path, flush=True)


if __name__ == "__main__":
    main()
