"""The inputs that ASE's own calculators write. No program runs: each job stops at its input."""

import re
import sys
from contextlib import suppress
from unittest.mock import MagicMock

import numpy as np
import pytest
from ase.calculators.calculator import Calculator
from ase.calculators.espresso import Espresso, EspressoProfile
from ase.calculators.gamess_us import GAMESSUS
from ase.calculators.gaussian import Gaussian
from ase.calculators.mixing import SumCalculator
from ase.calculators.mopac import MOPAC
from ase.calculators.nwchem import NWChem
from ase.calculators.orca import ORCA, OrcaProfile
from ase.calculators.psi4 import Psi4
from ase.calculators.qchem import QChem
from ase.calculators.turbomole import Turbomole

from dftcal.core.errors import EngineError
from dftcal.engines.ase_calculator import AseCalculator
from dftcal.engines.base import System

# With six atoms, equal shares of two unpaired electrons add up to just under two.
ETHYLENE = (6, 6, 1, 1, 1, 1)
POSITIONS = np.array(
    [[0, 0, z] for z in (-1.3, 1.3)] + [[0, y, z] for y in (-2, 2) for z in (-2, 2)]
)


class InputWritten(Exception):
    pass


def raise_input_written(*_, **__):
    raise InputWritten


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def compute_energy(calculator, charge, multiplicity):
    return (
        AseCalculator(calculator)
        .create_surface(System(ETHYLENE, charge, multiplicity))
        .compute_energy(POSITIONS)
    )


def create_orca(**parameters):
    return ORCA(profile=OrcaProfile("orca"), orcasimpleinput="PBE def2-SVP EnGrad", **parameters)


@pytest.mark.parametrize(("charge", "multiplicity"), [(0, 3), (1, 2), (-2, 1), (0, 1)])
@pytest.mark.parametrize(
    ("make", "lines"),
    [
        (create_orca, [r"\*\s*xyz {charge} {multiplicity}\b"]),
        (lambda: Gaussian(method="pbepbe", basis="6-31g"), ["\n{charge} {multiplicity}\n"]),
        (lambda: QChem(method="pbe"), [r"molecule\s+{charge} {multiplicity}\n"]),
        (lambda: NWChem(xc="pbe"), ["charge {charge}\n", "mult {multiplicity}\n"]),
        (lambda: GAMESSUS(userscr="."), [r"ICHARG={charge}\b", r"MULT={multiplicity}\b"]),
    ],
)
def test_a_program_receives_the_state(tmp_path, make, lines, charge, multiplicity):
    calculator = make()
    before = dict(calculator.parameters)
    getattr(calculator, "template", calculator).execute = raise_input_written
    with pytest.raises(InputWritten):
        compute_energy(calculator, charge, multiplicity)
    text = "".join(path.read_text() for path in tmp_path.iterdir() if path.is_file())
    for line in lines:
        assert re.search(line.format(charge=charge, multiplicity=multiplicity), text)
    assert calculator.parameters == before


def test_mopac_receives_the_state(tmp_path):
    calculator = MOPAC(label="m")
    calculator.execute = raise_input_written
    with suppress(InputWritten):
        compute_energy(calculator, 2, 3)
    assert "CHARGE=2 TRIPLET UHF" in (tmp_path / "m.mop").read_text()


def test_psi4_receives_each_state_in_turn(monkeypatch):
    monkeypatch.setitem(sys.modules, "psi4", psi4 := MagicMock(energy=raise_input_written))
    calculator = Psi4(method="pbe", basis="6-31g")
    for charge, multiplicity, reference in [(0, 3, "uhf"), (0, 1, "rhf"), (-1, 2, "uhf")]:
        with pytest.raises(InputWritten):
            compute_energy(calculator, charge, multiplicity)
        assert f"\n{charge} {multiplicity}\n" in psi4.geometry.call_args[0][0]
        psi4.set_options.assert_called_with({"reference": reference})


@pytest.mark.parametrize(
    ("make", "charge", "multiplicity"),
    [
        (lambda: create_orca(mult=1), 0, 3),
        (lambda: create_orca(mult=3), 0, 1),
        (lambda: create_orca(charge=1), 0, 1),
        (lambda: NWChem(dft={"mult": 1}), 0, 3),
        (lambda: GAMESSUS(userscr=".", contrl={"icharg": 1}), 0, 1),
        (lambda: Turbomole(multiplicity=1), 0, 3),
        (lambda: Turbomole(multiplicity=2), 1, 2),
        (lambda: Espresso(profile=EspressoProfile("pw.x", ".")), 1, 2),
    ],
)
def test_a_program_that_is_set_for_another_state_is_refused(make, charge, multiplicity):
    with pytest.raises(EngineError):
        compute_energy(make(), charge, multiplicity)


class FakeCalculator(Calculator):
    """A potential whose energy is 1 eV times the sum of the `info` entries named in ``keys``."""

    implemented_properties = ("energy", "forces")

    def calculate(self, atoms, *_):
        super().calculate(atoms)
        total = sum(atoms.info[key] for key in self.parameters["keys"])
        self.results = {"energy": float(total), "forces": np.zeros((len(atoms), 3))}


@pytest.mark.parametrize(
    "wrap", [lambda calculator: calculator, lambda calculator: SumCalculator([calculator])]
)
def test_any_other_calculator_must_depend_on_the_state(wrap):
    for keys, charge, multiplicity in [([], 0, 3), (["charge"], 2, 3), (["spin"], 1, 2)]:
        with pytest.raises(EngineError):
            compute_energy(wrap(FakeCalculator(keys=keys)), charge, multiplicity)
    assert compute_energy(wrap(FakeCalculator(keys=["charge", "spin"])), 2, 3) == pytest.approx(
        5 / 27.2114
    )
    assert compute_energy(wrap(FakeCalculator(keys=[])), 0, 1) == 0
