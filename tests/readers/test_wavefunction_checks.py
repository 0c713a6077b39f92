"""What is checked in the record of any program. The numbers are made up unless they say not."""

import numpy as np
import pytest
from ase.build import molecule

import dftcal
from dftcal.core.calculation import Calculation
from dftcal.core.level import Level
from dftcal.readers.outputs import check_job, find_reader


def build_job(name, modes=None, method="B3LYP", vectors=None, **fields):
    """A job whose vibrations are these, and otherwise at 1,000 1/cm."""
    atoms = molecule(name)
    count = 3 * len(atoms) - (5 if name in ("H2", "HF", "N2", "CO2") else 6)
    frequencies = None if modes is None else np.sort([*modes, *[1000.0] * (count - len(modes))])
    numbers = tuple(atoms.numbers.tolist())
    fields |= {"energy": -1.0, "frequencies": frequencies, "modes": vectors}
    return Calculation("", Level(method), numbers, atoms.positions, **fields)


@pytest.mark.parametrize(
    ("name", "modes", "possible"),
    [
        ("H2", [5481], True),  # these four are HF/STO-3G's
        ("HF", [4474], True),
        ("H2O", [2170, 4140, 4391], True),
        ("N2", [2670], True),
        ("N2", [3500], False),
        ("CO2", [3300], False),
        ("CH4", [4500], False),
        ("H2O", [3700, 3800, 3900], False),
        ("H2CO", [2900, 3500, 3600, 3700], False),
    ],
)
def test_impossible_frequencies(name, modes, possible):
    assert ("impossible" not in check_job(build_job(name, modes)).fault) == possible


@pytest.mark.parametrize(
    ("method", "multiplicity", "spin", "bearable"),
    [
        ("M06-2X", 2, 0.85, True),
        ("B3LYP", 2, 1.7, False),
        ("B3LYP", 1, 1.0, False),
        ("B3LYP", 3, 1.02, False),
        ("B2PLYP-D3(BJ)", 2, 0.9, True),
        ("B2PLYP-D3(BJ)", 2, 1.05, False),
        ("MP2", 3, 2.04, True),
        ("MP2", 2, 0.97, False),
        ("HF", 2, 1.13, False),
        ("CCSD(T)", 2, 1.35, True),
        ("G4(MP2)", 2, 1.35, True),
        ("CBS-QB3", 1, 1.0, False),
    ],
)
def test_spin_contamination(method, multiplicity, spin, bearable):
    checked = check_job(
        build_job("CH3", None, method, multiplicity=multiplicity, spin_squared=spin)
    )
    assert (not checked.fault) == bearable


@pytest.mark.parametrize(
    ("name", "modes", "kind"),
    [
        ("C2H6", [-20], "molecule"),
        ("2-butyne", [-20], "molecule"),
        ("C2H6", [-60], "saddle point"),
        ("C2H6", [-20, -10], "saddle point"),
        ("C2H4", [-20], "saddle point"),
        ("C6H6", [-20], "saddle point"),
        ("CH3CN", [-20], "saddle point"),
    ],
)
def test_only_a_torsion_may_be_slightly_imaginary(name, modes, kind):
    checked = check_job(build_job(name, modes))
    assert (checked.kind, bool(checked.fault)) == (kind, kind != "molecule")


def test_the_vector_of_a_mode_tells_whether_it_is_a_torsion():
    positions = molecule("C2H6").positions  # along z
    halves = np.sign(positions[:, 2:])
    twist, stretch = halves * np.cross([0, 0, 1], positions), halves * [0, 0, 1]
    assert not check_job(build_job("C2H6", [-20], vectors=np.array([twist, *[stretch] * 17]))).fault
    assert check_job(build_job("C2H6", [-20], vectors=np.array([stretch, *[twist] * 17]))).fault


def test_a_free_rotor_keeps_its_vector_when_its_index_changes():
    positions = molecule("C2H6").positions
    halves = np.sign(positions[:, 2:])
    twist, stretch = halves * np.cross([0, 0, 1], positions), halves * [0, 0, 1]
    checked = check_job(build_job("C2H6", [-20, 10], vectors=np.array([twist, *[stretch] * 17])))
    assert checked.frequencies[0] == 10
    assert np.array_equal(checked.modes[:2], [stretch, twist])


def test_a_frequency_near_zero_gives_the_entropy_of_a_free_rotor():
    """Pitzer's Q = 2.7935 (10³⁸ I T)^½ / σ, with I in g cm², and S = R (ln Q + ½)."""
    hydrogens = molecule("C2H6").positions[2:5, :2]
    moment = 1.007825 * (hydrogens**2).sum() / 2 * 1.66054e-40
    expected = np.log(2.7935 * (1e38 * moment * 298.15) ** 0.5 / 3) + 0.5
    x = check_job(build_job("C2H6", [-0.01])).frequencies[0] / 207.22
    assert x / np.expm1(x) - np.log(-np.expm1(-x)) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    ("line", "program"),
    [
        (" *  GAMESS VERSION = made up  *", "GAMESS"),
        (" dscf (made up) : TURBOMOLE rev. V0", "Turbomole"),
        (" CP2K| version string: made up", "CP2K"),
    ],
)
def test_another_program_is_named(tmp_path, line, program):
    (tmp_path / "job.out").write_text(line)
    for inputs in (tmp_path, tmp_path / "job.out"):
        (row,) = dftcal.read(inputs)
        assert f"output of {program}, which is not supported" in row.message
    (tmp_path / "results.csv").write_text(f"smiles,program,message\nO,{program},{row.message}")
    assert find_reader(tmp_path / "results.csv") is None


def test_a_damaged_output_is_refused_in_plain_words(edited_output):
    (row,) = dftcal.read(edited_output("vasp/co_rpbe450_sp", ("ions per type", "")))
    assert "damaged" in row.message
    assert "Error" not in row.message
