from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.spatial.transform import Rotation
from scipy.special import mathieu_a

import dftcal
from dftcal.chemistry.vibrations import find_xtb_minimum
from dftcal.core.units import GAS_CONSTANT
from dftcal.thermo.excess import TEMPERATURES, compute_excess_weights
from dftcal.thermo.flexible_gas import FlexibleGas
from dftcal.thermo.hindered import ROTATIONAL_CONSTANT, build_cosine_potential, compute_rotor_levels
from dftcal.thermo.ideal_gas import IdealGas
from dftcal.thermo.levels import Levels

RT = GAS_CONSTANT * 300


@cache
def optimize_job(smiles):
    pytest.importorskip("tblite")
    return find_xtb_minimum(dftcal.to_species(smiles), None)


def build_gas(job):
    return FlexibleGas(IdealGas(job))


def compute_threefold_levels(inverse_q, barrier):
    """Return the levels of a methyl-like rotor, from Pitzer's 1/Qf and V/RT."""
    moment = ROTATIONAL_CONSTANT * (3 / inverse_q) ** 2 / (np.pi * RT)
    energies = compute_rotor_levels(moment, build_cosine_potential({3: barrier * RT}))
    return Levels(energies - energies[0], 1 / 3)


# Pitzer and Gwinn, J. Chem. Phys. 10, 428 (1942), in cal/(mol K).
@pytest.mark.parametrize(
    ("inverse_q", "barrier", "entropy"),
    [(0.25, 0, 3.748), (0.25, 2, 3.355), (0.25, 10, 1.593), (0.45, 5, 1.392), (0.45, 20, 0.303)],
)
def test_entropy_is_that_of_pitzers_tables(inverse_q, barrier, entropy):
    actual = compute_threefold_levels(inverse_q, barrier).entropy(300) / 4.184e-3
    assert actual == pytest.approx(entropy, abs=0.012)


@pytest.mark.parametrize("moment", [1.5, 40.0, 600.0])
def test_the_lowest_level_is_mathieus(moment):
    scale, barrier = 9 * ROTATIONAL_CONSTANT / moment / 4, 12.0
    expected = barrier / 2 + scale * mathieu_a(0, barrier / 4 / scale)
    assert compute_rotor_levels(moment, build_cosine_potential({3: barrier}))[0] == pytest.approx(
        expected, rel=1e-3
    )


@pytest.mark.parametrize("temperature", [300, 1500, 6000])
def test_a_heavy_rotor_is_classical(temperature):
    moment, thermal = 300.0, GAS_CONSTANT * temperature
    weight = quad(
        lambda x: np.exp(-(3 - 3 * np.cos(3 * x) + 2 - 2 * np.cos(x)) / thermal), 0, np.pi
    )
    expected = np.sqrt(np.pi * thermal * moment / ROTATIONAL_CONSTANT) * weight[0] / np.pi
    energies = compute_rotor_levels(moment, build_cosine_potential({1: 4.0, 3: 6.0}))
    assert np.exp(-energies / thermal).sum() == pytest.approx(expected, rel=2e-3)


# Benson, Thermochemical Kinetics (1976), and by counting.
@pytest.mark.parametrize(
    ("smiles", "number", "mirror_forms"),
    [
        ("CC", 18, 1),
        ("CC(C)(C)C", 972, 1),
        ("Cc1ccccc1", 6, 1),
        ("CC#CC", 18, 1),
        ("OO", 2, 1),
        ("[CH2]C", 6, 1),
        ("C1CCCC1", 10, 1),
        ("CCC(C)O", 9, 2),
        ("C[C@H](Cl)[C@H](Cl)C", 9, 1),
        ("C[C@@H](Cl)[C@H](Cl)C", 18, 2),
        ("C/C=C/C=C\\C", 9, 1),
    ],
)
def test_the_total_symmetry_number(smiles, number, mirror_forms):
    assert build_gas(optimize_job(smiles)).symmetry == (number, mirror_forms)


def test_the_moment_of_a_symmetric_top_is_half_its_own():
    job = optimize_job("CC")
    carbons, hydrogens = (job.positions[np.equal(job.numbers, z)] for z in (6, 1))
    axis = np.diff(carbons, axis=0)[0] / np.linalg.norm(np.diff(carbons, axis=0))
    top = 1.007825 * (np.cross(hydrogens - carbons[0], axis) ** 2).sum() / 2
    (rotor,) = build_gas(job).motions.rotors
    assert rotor.moment == pytest.approx(top / 2, rel=1e-4)


# NIST and TRC, in J/(mol K). The harmonic entropies are 20 to 40 too high.
@pytest.mark.parametrize(
    ("smiles", "entropy"), [("Cc1ccccc1", 320.8), ("CC#CC", 283.3), ("C1CCCC1", 292.9)]
)
def test_free_rotors_and_puckers_need_no_fit(smiles, entropy):
    job = optimize_job(smiles)
    lengths = np.linalg.norm(job.modes, axis=(1, 2), keepdims=True)
    for modes in (job.modes, (job.modes / lengths).round(2), None):
        assert 1e3 * build_gas(replace(job, modes=modes)).entropy() == pytest.approx(entropy, abs=2)


def test_the_entropy_of_a_soft_mode_is_bounded():
    job = optimize_job("C1CC(=O)C1")
    softer = (job.replace_frequencies(np.r_[size, job.frequencies[1:]]) for size in (5, 0.01))
    assert np.ptp([1e3 * build_gas(variant).entropy() for variant in softer]) < 0.01


def test_neither_a_rotation_nor_the_order_of_atoms_matters():
    job, rotation = optimize_job("CCC(C)O"), Rotation.random(random_state=0).as_matrix()
    order = np.random.default_rng(0).permutation(len(job.numbers))
    other = replace(
        job,
        numbers=tuple(np.array(job.numbers)[order].tolist()),
        positions=job.positions[order] @ rotation,
        modes=job.modes[:, order] @ rotation,
    )
    assert build_gas(other).entropy(700) == pytest.approx(build_gas(job).entropy(700), abs=1e-7)


def test_corrected_functions_agree_with_each_other(root):
    species = dftcal.export(root / "examples" / "methanol.json", "cantera").species
    thermo = species.thermo[0]
    heat = quad(thermo.heat_capacity, 298.15, 2500)[0]
    entropy_change = quad(
        lambda temperature: thermo.heat_capacity(temperature) / temperature, 298.15, 2500
    )[0]
    assert thermo.enthalpy(2500) - thermo.enthalpy() == pytest.approx(heat, abs=1e-5)
    assert thermo.entropy(2500) - thermo.entropy() == pytest.approx(entropy_change, abs=1e-8)
    assert thermo.enthalpy() == species.estimates[0].corrected


def test_the_addition_passes_through_its_numbers():
    assert compute_excess_weights("heat_capacity", TEMPERATURES)[:, 1:] == pytest.approx(
        np.eye(4), abs=1e-4
    )
    assert np.abs(compute_excess_weights("heat_capacity", np.geomspace(10, 6000, 99))).max() < 1.15


def test_methanol_has_its_measured_values_and_a_narrow_interval(root):
    (row,) = dftcal.correct(root / "examples" / "methanol.json")
    assert row.entropy_lower < 239.9 < row.entropy_upper < row.entropy_lower + 8
    assert abs(row.heat_capacity - 44.1) < row.heat_capacity_uncertainty < 4


def test_octane_has_trcs_heat_capacity(tmp_path):
    pytest.importorskip("tblite")
    for temperature, measured in ((300, 188.7), (1000, 437.2)):
        (row,) = dftcal.compute("CCCCCCCC", temperature=temperature, records=tmp_path)
        assert row.heat_capacity == pytest.approx(measured, abs=6)
