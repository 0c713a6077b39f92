import sys
import warnings

import numpy as np
import pytest
from ase import Atoms, units
from ase.build import molecule
from ase.thermochemistry import IdealGasThermo
from scipy.spatial.transform import Rotation

from dftcal.core.calculation import Calculation
from dftcal.core.units import ELECTRONVOLT, HARTREE
from dftcal.inputs.results import read_results
from dftcal.readers.outputs import check_job
from dftcal.thermo.atoms import FREE_ATOMS
from dftcal.thermo.formation import (
    compute_atomization_enthalpy,
    compute_atomization_offset,
    compute_element_thermo,
)
from dftcal.thermo.ideal_gas import IdealGas
from dftcal.thermo.inertia import get_masses
from dftcal.thermo.symmetry import find_symmetry
from dftcal.thermo.vibrations import compute_normal_modes, drop_external_modes

CASES = [("water", "nonlinear", 2), ("carbon_dioxide", "linear", 2), ("methyl", "nonlinear", 6)]


def build_job(atoms, frequencies, multiplicity=1, energy=0.0):
    numbers = tuple(atoms.numbers.tolist())
    job = Calculation("", None, numbers, atoms.positions, 0, multiplicity, energy)
    return (
        job
        if frequencies is None
        else Calculation(**vars(job) | {"frequencies": np.array(frequencies)})
    )


def load_example(root, name):
    (entry,) = read_results(root / "examples" / f"{name}.json")
    job = entry.job
    return job, Atoms(job.numbers, job.positions, masses=get_masses(job.numbers))


@pytest.mark.parametrize(("name", "shape", "symmetry"), CASES)
@pytest.mark.parametrize(("temperature", "pressure"), [(298.15, 1.0), (1200.0, 25.0)])
def test_agrees_with_ase(root, name, shape, symmetry, temperature, pressure):
    job, atoms = load_example(root, name)
    spin = (job.multiplicity - 1) / 2
    reference = IdealGasThermo(
        job.frequencies * units.invcm, shape, atoms=atoms, symmetrynumber=symmetry, spin=spin
    )
    gas = IdealGas(job)
    enthalpy = reference.get_enthalpy(temperature, verbose=False) * ELECTRONVOLT
    entropy = reference.get_entropy(temperature, pressure * 1e5, verbose=False) * ELECTRONVOLT
    assert gas.enthalpy(temperature) - job.energy * HARTREE == pytest.approx(enthalpy, abs=1e-3)
    assert gas.entropy(temperature, pressure) == pytest.approx(entropy, abs=1e-6)


@pytest.mark.parametrize(("name", "shape", "symmetry"), CASES)
def test_agrees_with_pmutt(root, name, shape, symmetry):
    job, atoms = load_example(root, name)
    with warnings.catch_warnings(action="ignore"):
        from pmutt.statmech import StatMech, presets

        # It imports pygal, whose finder makes every later import warn.
        sys.meta_path[:] = [
            finder for finder in sys.meta_path if type(finder).__module__ != "pygal"
        ]
        reference = StatMech(
            atoms=atoms,
            geometry=shape,
            symmetrynumber=symmetry,
            vib_wavenumbers=job.frequencies,
            potentialenergy=0.0,
            spin=(job.multiplicity - 1) / 2,
            **presets["idealgas"],
        )
        expected = [get(T=700.0, units="J/mol/K") for get in (reference.get_S, reference.get_Cp)]
    gas = IdealGas(job)
    assert [1000 * gas.entropy(700), 1000 * gas.heat_capacity(700)] == pytest.approx(
        expected, abs=0.03
    )


@pytest.mark.parametrize(
    ("symbols", "distance", "frequencies", "multiplicity", "entropy", "capacity"),
    [  # JANAF at 298.15 K and 1 bar
        ("OH", 0.9697, [3570], 2, 183.71, 29.99),
        ("NO", 1.1508, [1876], 2, 210.76, 29.85),
        ("O", 0, [], 3, 161.06, 21.91),
        ("C", 0, [], 3, 158.10, 20.84),
        ("F", 0, [], 2, 158.75, 22.75),
        ("S", 0, [], 3, 167.83, 23.67),
    ],
)
def test_electronic_levels(symbols, distance, frequencies, multiplicity, entropy, capacity):
    atoms = Atoms(symbols, [[0, 0, distance * i] for i in range(len(symbols))])
    gas = IdealGas(build_job(atoms, frequencies, multiplicity))
    assert 1000 * gas.entropy() == pytest.approx(entropy, abs=0.3)
    assert 1000 * gas.heat_capacity() == pytest.approx(capacity, abs=0.1)
    assert gas.enthalpy(500.5) - gas.enthalpy(499.5) == pytest.approx(gas.heat_capacity(500), 1e-5)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *[("CH4", (12, 1)), ("C6H6", (12, 1)), ("C2H6", (6, 1)), ("NH3", (3, 1)), ("C60", (60, 1))],
        *[("H2O2", (2, 2)), ("C3H4_D2d", (4, 1)), ("CH3OH", (1, 1)), ("N2H4", (2, 2))],
        *[("CO2", (2, 1)), ("N2O", (1, 1)), ("C2H2", (2, 1)), ("BF3", (6, 1)), ("H", (1, 1))],
    ],
)
def test_symmetry_of_noisy_geometries(name, expected):
    atoms, random = molecule(name), np.random.default_rng(0)
    atoms = atoms[random.permutation(len(atoms))]
    positions = Rotation.random(rng=1).apply(atoms.positions) + random.normal(
        0, 0.003, (len(atoms), 3)
    )
    assert find_symmetry(atoms.numbers.tolist(), positions) == expected


def test_a_nearly_linear_molecule_has_four_modes(root, edited_example):
    def displace_carbon(record):
        geometry = np.reshape(record["molecule"]["geometry"], (3, 3))
        across = np.cross(geometry[0] - geometry[2], [0.3, 0.5, 0.8])
        geometry[1] += 0.003 / 0.529 * across / np.linalg.norm(across)
        record["molecule"]["geometry"] = geometry.ravel().tolist()

    (entry,) = read_results(edited_example("carbon_dioxide", displace_carbon))
    assert len(entry.job.frequencies) == 4
    assert 1000 * IdealGas(entry.job).entropy() == pytest.approx(213.8, abs=0.3)


def test_a_saddle_point_is_not_hidden_among_the_rotations():
    modes = np.array([3800.0, 3700, 120, 100, 60, 5, -2, -10, -900])
    assert "900i" in check_job(drop_external_modes(build_job(molecule("H2O"), None), modes)).fault


def test_a_spring_has_its_closed_form_frequency():
    hessian = np.zeros((6, 6))
    hessian[np.ix_([2, 5], [2, 5])] = [[0.37, -0.37], [-0.37, 0.37]]
    (frequency,), _ = compute_normal_modes([1, 1], np.array([[0, 0, 0], [0, 0, 0.74]]), hessian)
    assert frequency == pytest.approx(219474.63 * np.sqrt(0.37 / (1837.153 / 2)), rel=1e-5)


def test_atomization_takes_water_from_0_k_to_298_k():
    """With JANAF's atoms at 0 K, ΔfH(0 K) = -238.92 kJ/mol must become -241.83.

    A rigid, harmonic water holds 0.02 kJ/mol more heat than the real one (9.904).
    """
    frequencies = [1595.0, 3657.0, 3756.0]
    energy = -238.92 - 2 * 216.035 - 246.79 - sum(frequencies) / 2 * 0.011962657
    atoms = {s: check_job(build_job(Atoms(s), None, m)) for s, m in (("H", 2), ("O", 3))}
    offsets = {symbol: compute_atomization_offset(job) for symbol, job in atoms.items()}
    water = build_job(molecule("H2O"), frequencies, energy=energy / HARTREE)
    assert compute_atomization_enthalpy(water, offsets) == pytest.approx(-241.83 + 0.02, abs=0.02)


@pytest.mark.needs("data/gibbs/elements_janaf.csv")
def test_constants_against_janaf(shared):
    import pandas as pd

    for row in pd.read_csv(shared / "data/gibbs/elements_janaf.csv").itertuples():
        atom = FREE_ATOMS[row.element]
        assert atom.enthalpy == pytest.approx(
            row.atom_dHf_298K_kJmol, abs=max(atom.uncertainty, 0.2)
        )
        entropy = 1000 * compute_element_thermo({row.element: 1}, 298.15, 1.0)[1]
        assert entropy == pytest.approx(row.element_S298_per_atom_JmolK, abs=0.02)


def test_atoms_against_the_crc_handbook():
    with warnings.catch_warnings(action="ignore"):
        from chemicals.elements import periodic_table
        from chemicals.heat_capacity import CRC_standard_data

    for symbol, atom in FREE_ATOMS.items():
        cas = "7782-42-5" if symbol == "C" else periodic_table[symbol].CAS  # listed as graphite
        assert atom.enthalpy == pytest.approx(CRC_standard_data.Hfg[cas] / 1000, abs=0.1), symbol
