"""The slabs and their energies are made up. The gases are real GPAW jobs."""

import runpy

import ase.io
import numpy as np
import pytest
from ase import units
from ase.build import add_adsorbate, fcc111, molecule
from ase.calculators.singlepoint import SinglePointCalculator
from ase.thermochemistry import HarmonicThermo

import dftcal

LEVEL, SLAB = "RPBE/PAW 400 eV [GPAW]", -60.0
REFERENCES = "H2,H2O,CO"
MODES = {
    "CO": [2020, 440, 380, 370, 70, 60],
    "O": [440, 370, 360],
    "O-CO": [-350, *range(200, 1000, 100)],
}


@pytest.fixture(scope="module")
def gases(root):
    frames = ase.io.read(root / "data/gpaw/calibration.xyz", ":")
    formulas = ("H2", "H2O", "CO", "CO2", "O2")
    return {f.get_chemical_formula(): f for f in frames if f.get_chemical_formula() in formulas}


@pytest.fixture(scope="module")
def energies(gases):
    totals = {name: gas.get_potential_energy() for name, gas in gases.items()}
    oxygen = totals["H2O"] - totals["H2"]
    return {"CO": totals["CO"] - 1.5, "O": oxygen + 1.6, "O-CO": totals["CO"] + oxygen + 1.0}


def build_slab(name, energy, level=LEVEL, adsorbate=None, modes=None):
    atoms = fcc111("Pt", (2, 2, 3), vacuum=9, periodic=True)
    if adsorbate:
        add_adsorbate(atoms, molecule(adsorbate), 2.5)
    atoms.info = {"name": name, "level": level} | ({"frequencies": modes} if modes else {})
    atoms.calc = SinglePointCalculator(atoms, energy=SLAB + energy)
    return atoms


@pytest.fixture(scope="module")
def inputs(gases, energies):
    shapes = {"CO": "CO", "O": "O", "O-CO": "CO2"}
    held = [build_slab(name, energies[name], LEVEL, shapes[name], MODES[name]) for name in shapes]
    return [*gases.values(), build_slab("Pt111", 0), *held]


def parse_rows(text):
    return {(row[1], row[2]): row for row in (line.split("\t") for line in text.splitlines())}


def test_catmap_gets_adsorbates_as_they_were_computed(inputs):
    result = dftcal.export(inputs, "catmap", references=REFERENCES)
    rows = parse_rows(result.text)
    assert not result.refused
    assert [float(rows["111", name][3]) for name in MODES] == pytest.approx(
        [-1.5, 1.6, 1.0], abs=1e-4
    )
    assert rows["111", "O-CO"][4] == str([float(f) for f in range(200, 1000, 100)])
    assert "uncorrected" in rows["111", "CO"][5]


def test_a_cycle_through_the_surface_gives_the_gases_own_energy(inputs, gases):
    ct = pytest.importorskip("cantera")
    result = dftcal.export(inputs, "cantera", references=REFERENCES)
    surface = ct.Interface(yaml=result.text, name="surface")
    gas, temperature = surface.adjacent["gas"], 600
    formulas = dict(
        zip(result.names, (i.species.formula for i in result.species.estimates), strict=True)
    )
    thermo = {formulas.get(s.name, s.name): s.thermo for s in (*gas.species(), *surface.species())}
    gibbs = {
        name: (entry.h(temperature) - temperature * entry.s(temperature)) / 1e6
        for name, entry in thermo.items()
    }
    steps = [
        gibbs["CO(S)"] - gibbs["CO"] - gibbs["X(S)"],
        gibbs["O(S)"] + gibbs["H2"] - gibbs["H2O"] - gibbs["X(S)"],
        gibbs["CO2"] + 2 * gibbs["X(S)"] - gibbs["CO(S)"] - gibbs["O(S)"],
    ]
    (shift,) = dftcal.reaction(
        "CO + H2O -> CO2 + H2", list(gases.values()), temperature=temperature
    )
    assert sum(steps) == pytest.approx(shift.gibbs, abs=0.2)
    held = HarmonicThermo(np.multiply(MODES["CO"], units.invcm), -1.5)
    free = next(i.gas for i in result.species.estimates if i.species.formula == "CO")
    expected = held.get_internal_energy(298.15, verbose=False) * 96.4853 - (
        free.enthalpy() - free.energy
    )
    assert (thermo["CO(S)"].h(298.15) - thermo["CO"].h(298.15)) / 1e6 == pytest.approx(
        expected, abs=0.01
    )
    assert surface.site_density == pytest.approx(
        2.5e-8, rel=0.01
    )  # kmol/m², as is usual for Pt(111)
    assert "O-CO(S)" not in surface.species_names


@pytest.mark.parametrize("style", ["plain", "european"])
def test_a_table_gives_what_the_jobs_do(inputs, gases, energies, tmp_path, style):
    lines = ["Name,Energy (eV),Frequencies,Surface,Site", f"slab,{SLAB},,Pt,111"]
    for name, modes in MODES.items():
        words = " ".join(f"{abs(f)}.0{'i' * (f < 0)}" for f in modes)
        lines.append(f"{name},{SLAB + energies[name]:.6f},{words},Pt,111")
    text = "\n".join(lines)
    if style == "european":
        text = "My adsorbates\n\n" + text.replace(",", ";").replace(".", ",")
    (table := tmp_path / "table.csv").write_text(text)
    result = dftcal.export(list(gases.values()), "catmap", references=REFERENCES, surfaces=table)
    assert result.text == dftcal.export(inputs, "catmap", references=REFERENCES).text


@pytest.mark.parametrize(
    ("jobs", "cause"),
    [
        ([build_slab("CO", -15, LEVEL, "CO"), build_slab("O", -5, LEVEL, "O")], "No clean slab"),
        (
            [build_slab("Pt", 0, "RPBE/PAW 500 eV [GPAW]"), build_slab("CO", -15, LEVEL, "CO")],
            "its clean slab",
        ),
        (
            [build_slab("Pt", 0, "PBE/PAW 400 eV"), build_slab("CO", -15, "PBE/PAW 400 eV", "CO")],
            "the reference",
        ),
        (
            [build_slab("Pt", 0), build_slab("CO", -15, LEVEL, "CO", [-300, -200, 1, 2, 3, 4])],
            "several imaginary",
        ),
    ],
)
def test_an_adsorbate_that_cannot_be_placed_is_left_out(gases, jobs, cause):
    result = dftcal.export([*gases.values(), *jobs], "catmap", references=REFERENCES)
    assert not result.adsorbates
    assert cause in result.refused[0]


def test_the_setup_file_and_the_warning_for_oxygen(gases, tmp_path, run):
    ase.io.write(jobs := tmp_path / "gases.xyz", list(gases.values()))
    done = run(
        "export", jobs, "--to", "catmap", "--reference", "H2,O2,CO", "-o", tmp_path / "e.txt"
    )
    assert "seems to be off by" in done.err
    assert "seems" not in run("export", jobs, "--to", "catmap", "--reference", "H2,H2O,CO2").err
    setup = runpy.run_path(str(tmp_path / "e.gases.py"))
    assert setup["ideal_gas_params"]["O2_g"] == [2, "linear", 1]
    assert setup["atoms_dict"]["H2O_g"].get_chemical_formula() == "H2O"
    # H2 has 0.27 eV of zero-point energy and 0.09 of heat, and is zero on our scale.
    total = gases["H2"].get_potential_energy() + 0.357
    assert total + 2 * setup["element_offsets"]["H"] == pytest.approx(0, abs=0.005)


def test_a_database_is_calibrated_by_its_keys(root, tmp_path):
    from ase.db import connect

    with connect(path := tmp_path / "hub.db") as database:
        for frame in ase.io.read(root / "data/gpaw/calibration.xyz", ":"):
            bare = ase.Atoms(frame.numbers, frame.positions, cell=frame.cell, pbc=frame.pbc)
            spin = {"multiplicity": 3} if frame.get_chemical_formula() == "O2" else {}
            for functional, factor in (("RPBE", 1), ("other", 1.1)):
                energy = factor * frame.get_potential_energy()
                database.write(bare, epot=energy, state="gas", dftfunctional=functional, **spin)
    result = dftcal.calibrate(path, where={"dftfunctional": "rpbe"}, level="RPBE/PAW 400 eV")
    plain = dftcal.calibrate(root / "data/gpaw/calibration.xyz")
    assert [r.predicted for r in result.rows] == pytest.approx(
        [r.predicted for r in plain.rows], abs=0.01
    )


def test_inputs_for_pw_x(tmp_path):
    (like := tmp_path / "slab.pwi").write_text(
        "&control\n pseudo_dir='./pp'\n/\n&system\n ibrav=0, nat=1, ntyp=2, ecutwfc=45,"
        " input_dft='BEEF-vdW', degauss=0.02\n/\nATOMIC_SPECIES\n"
        "Pt 195.1 pt.upf\nO 16.0 o_pbe.upf\n"
    )
    rows = dftcal.suggest("H,O", 3, like=like, folder=tmp_path / "jobs")
    oxygen = next(row.file for row in rows if row.multiplicity == 3)
    assert ase.io.read(oxygen, format="espresso-in").get_chemical_formula() == "O2"
    with open(oxygen) as file:  # noqa: PTH123
        lists, cards = ase.io.espresso.read_fortran_namelist(file)
    system = lists["system"]
    assert (system["ecutwfc"], system["input_dft"], system["tot_magnetization"]) == (
        45,
        "BEEF-vdW",
        2,
    )
    assert cards[1].endswith("o_pbe.upf")


def test_a_generic_file_name_is_replaced_by_its_directory(root, tmp_path):
    for directory, name in (("wet", "freq"), ("swamp_gas", "composite")):
        (tmp_path / directory).mkdir()
        source = root / "examples" / ("water.json" if directory == "wet" else "methane.json")
        (tmp_path / directory / f"{name}.json").write_bytes(source.read_bytes())
    assert dftcal.export(tmp_path, "chemkin").names == ["swamp_gas", "wet"]
    assert dftcal.export(tmp_path / "wet/freq.json", "rmg").names == ["wet"]


def test_a_formula_never_passes_for_a_better_known_isomer(tmp_path):
    pytest.importorskip("tblite")
    dftcal.compute(["O=NN1OO1", "CC=O", "C=CO"], records=tmp_path)
    names = dftcal.export(tmp_path, "chemkin").names
    assert sorted(name.partition("-")[::2] != (name, "") for name in names) == [False, True, True]
    assert "C2H4O" in names
    assert "N2O3" not in names


def test_the_advised_references_are_hydrides(root):
    frames = [f for f in ase.io.read(root / "data/gpaw/calibration.xyz", ":") if len(f) < 10]
    warnings = dftcal.export(frames, "catmap", references="H2,O2,CO,N2").warnings
    assert "H2O serves better" in warnings[0]
    assert warnings[-1].endswith("--reference H2,H2O,CH4,NH3.")
