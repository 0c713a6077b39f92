"""Every public output against the values that its own text prints."""

import math

import pandas as pd
import pytest
from rdkit import Chem

import dftcal

KT = 3.166811563e-6 * 298.15  # hartree
CAUSES = {
    "optimisation did not converge": "optimisation did not converge",
    "linear geometry": "bending mode is missing",
    "imaginary mode": "saddle point",
    "solvent": "solvent",
    "cut off": "cut off",
    "crashed": "crashed",
    "no electronic energy": "no electronic energy",
    "frequencies only": "frequencies only",
    "no energy or frequencies": "no energy or frequencies",
    "no geometry": "no geometry",
}


@pytest.fixture(scope="module")
def readings(shared):
    table = pd.read_csv(shared / "outputs" / "expected.csv")
    return [(row, *dftcal.read(shared / "outputs" / row.file)) for row in table.itertuples()]


@pytest.mark.needs("outputs/expected.csv")
def test_verdicts(readings):
    assert len(readings) == 40
    for expected, row in readings:
        energy_alone = row.status == "ok" and row.zpe is None
        assert energy_alone == expected.should.split(": ")[-1].startswith("no frequencies"), (
            expected.file
        )
        assert (row.zpe is not None) == (expected.should == "read"), expected.file
        assert not energy_alone or "no frequencies" in row.message
        if row.status == "refused":
            cause = next(message for label, message in CAUSES.items() if label in expected.should)
            assert cause in row.message


@pytest.mark.needs("outputs/expected.csv")
def test_structures_and_energies(readings):
    for expected, row in readings:
        has_geometry = expected.program != "ase-vibrations" and "no geometry" not in expected.should
        if isinstance(expected.smiles, str) and has_geometry:
            assert row.smiles == Chem.CanonSmiles(expected.smiles)
            assert (row.charge, row.multiplicity) == (expected.charge, expected.multiplicity)
        if not math.isnan(expected.electronic_energy_hartree):
            assert row.energy == pytest.approx(expected.electronic_energy_hartree, abs=1e-8)


@pytest.mark.needs("outputs/expected.csv")
def test_thermochemistry_where_the_printout_is_right(readings):
    checked = 0
    for expected, row in readings:
        composite, atom = not isinstance(expected.basis, str), row.zpe == 0
        if row.zpe is not None and not (composite or atom or math.isnan(expected.H298_hartree)):
            assert row.zpe == pytest.approx(expected.zpe_hartree, abs=2e-6)
            assert row.enthalpy == pytest.approx(expected.H298_hartree, abs=5e-6)
            # The programs use 1 atm and their own symmetry number, and count no optical isomers.
            isomers = 2 if row.smiles == "OO" else 1
            factor = row.symmetry_number / expected.symmetry_number / isomers / 1.01325
            gibbs = expected.G298_hartree + KT * math.log(factor)
            assert row.gibbs == pytest.approx(gibbs, abs=2e-5), expected.file
            checked += 1
    assert checked >= 11


@pytest.mark.parametrize(
    ("name", "column", "value", "tolerance"),
    [
        ("gaussian/benzene", "symmetry_number", 12, 0),
        ("gaussian/ethane_cbsqb3", "symmetry_number", 6, 0),
        ("orca/water", "symmetry_number", 2, 0),
        ("orca/phenoxide", "symmetry_number", 2, 0),
        ("orca/water", "energy", -76.425912545290, 0),
        ("gaussian/ethane_cbsqb3", "zpe", 0.074372, 1e-6),
        ("orca/cl_atom", "enthalpy", -460.145178917891 + 0.002360, 1e-6),
        ("gaussian/al_atom_400K", "enthalpy", -242.328707909 + 0.002360, 1e-6),
        ("gaussian/al_atom_400K", "entropy", 164.554, 0.02),
        ("vasp/h_atom", "entropy", 114.72, 0.01),
        ("vasp/water_lda_ibrion5_split", "entropy", 189.1, 0.05),
    ],
)
@pytest.mark.needs("outputs/expected.csv")
def test_faults_of_other_tools(readings, name, column, value, tolerance):
    (row,) = [row for expected, row in readings if expected.file.startswith(name)]
    assert getattr(row, column) == pytest.approx(value, abs=tolerance, rel=0)
