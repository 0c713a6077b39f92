"""Slabs with invented energies, beside real GPAW jobs of gases."""

from types import SimpleNamespace

import ase.io
import pytest
from ase import Atoms
from ase.calculators.singlepoint import SinglePointCalculator

import dftcal

LEVEL = "RPBE/PAW 400 eV [GPAW]"
# Offsets in Å from a point above the surface.
SHAPES = {
    "": Atoms(),
    "H": Atoms("H"),
    "O": Atoms("O"),
    "OH": Atoms("OH", [(0, 0, 0), (0, 0, 0.97)]),
    "CO": Atoms("CO", [(0, 0, 0), (0, 0, 1.16)]),
    "COH": Atoms("COH", [(0, 0, 0), (0, 0, 1.33), (0.9, 0, 1.7)]),
    "CHO": Atoms("CHO", [(0, 0, 0), (-0.95, 0, 0.55), (1.0, 0, 0.65)]),
    "CO+O": Atoms("COO", [(0, 0, 0), (0, 0, 1.16), (2.8, 0, -0.4)]),
    "CO+OH": Atoms("COOH", [(2.1, 2.1, 0), (2.1, 2.1, 1.16), (0, 0, 0), (0, 0, 0.97)]),
    "2H": Atoms("H2", [(0, 0, -0.9), (2.8, 0, -0.9)]),
}


@pytest.fixture(scope="session")
def reference_gases(root):
    frames = ase.io.read(root / "data/gpaw/calibration.xyz", ":")
    by_formula = {frame.get_chemical_formula(): frame for frame in frames}
    return {formula: by_formula[formula] for formula in ("H2", "H2O", "CO")}


@pytest.fixture(scope="session")
def sum_references(reference_gases):
    """Return the function that gives some atoms' energy in the reference gases, in eV."""
    energies = {name: gas.get_potential_energy() for name, gas in reference_gases.items()}
    oxygen = energies["H2O"] - energies["H2"]
    shares = {"H": energies["H2"] / 2, "O": oxygen, "C": energies["CO"] - oxygen}
    return lambda symbols: sum(shares[symbol] for symbol in symbols)


@pytest.fixture(scope="session")
def build_job(sum_references):
    def build(slab, shape="", adsorption=0.0, slab_energy=-60.0, **keys):
        adsorbate = SHAPES[shape].copy()
        adsorbate.translate([0, 0, slab.positions[:, 2].max() + 1.9])
        atoms = slab + adsorbate
        atoms.info = {k: v for k, v in ({"level": LEVEL} | keys).items() if v is not None}
        energy = slab_energy + adsorption + sum_references(adsorbate.symbols)
        atoms.calc = SinglePointCalculator(atoms, energy=energy)
        return atoms

    return build


@pytest.fixture(scope="session")
def export_surfaces(reference_gases):
    def export(*inputs, gases=None, references="H2,H2O,CO", **options):
        gases = list(reference_gases.values()) if gases is None else gases
        result = dftcal.export([*gases, *inputs], "catmap", references=references, **options)
        rows = [line.split("\t") for line in result.text.splitlines()[1:]]
        rows = [row for row in rows if row[1] != "gas"]
        assert len({tuple(row[:3]) for row in rows}) == len(rows)
        return SimpleNamespace(
            rows=rows,
            energies={(row[1], row[2]): round(float(row[3]), 3) for row in rows},
            refused=result.refused,
            notes=result.notes,
        )

    return export
