import ast
import csv
import io
import shutil

import cantera
import numpy as np
import pytest
from ase import Atoms, units
from ase.thermochemistry import IdealGasThermo
from cantera import ck2yaml

import dftcal
from dftcal.chemistry.joint_thermochemistry import JointThermochemistry
from dftcal.inputs.results import read_results

NAMES = {"water": "H2O", "O=C=O": "CO2", "carbon_monoxide": "CO", "H2": "H2", "CH3OH": "NO"}


@pytest.fixture(scope="module")
def examples(root):
    return root / "examples"


def load_solution(result, to, directory):
    if to == "cantera":
        return cantera.Solution(yaml=result.text)
    (directory / "thermo.dat").write_text(result.text)
    ck2yaml.convert(
        None, thermo_file=directory / "thermo.dat", out_name=directory / "out.yaml", quiet=True
    )
    species = cantera.Species.list_from_file(str(directory / "out.yaml"))
    return cantera.Solution(thermo="ideal-gas", species=species)


@pytest.mark.parametrize("to", ["cantera", "chemkin"])
def test_cantera_returns_our_values(examples, tmp_path, to):
    result = dftcal.export(examples, to, names=NAMES)
    gas = load_solution(result, to, tmp_path)
    assert gas.species_names == result.names
    assert gas.species("ammonium").charge == 1
    for temperature in np.linspace(298.15, 3000, 12):
        gas.TP = temperature, 1e5
        expected = JointThermochemistry(result.species.estimates, temperature).values
        capacities = [1000 * entry.heat_capacity(temperature) for entry in result.species.thermo]
        constant = cantera.gas_constant / 1000
        assert gas.standard_enthalpies_RT * constant * temperature / 1000 == pytest.approx(
            expected["enthalpy"], abs=0.1
        )
        assert gas.standard_entropies_R * constant == pytest.approx(
            1000 * expected["entropy"], abs=0.3
        )
        assert gas.standard_cp_R * constant == pytest.approx(capacities, abs=0.3)


@pytest.mark.parametrize("to", ["cantera", "chemkin"])
def test_cantera_s_equilibrium_constant_is_ours(examples, tmp_path, to):
    species = load_solution(dftcal.export(examples, to), to, tmp_path).species()
    equation = "carbon_monoxide + 2 hydrogen <=> methanol"
    step = cantera.Reaction(equation=equation, rate=cantera.ArrheniusRate(1, 0, 0))
    gas = cantera.Solution(thermo="ideal-gas", kinetics="gas", species=species, reactions=[step])
    gas.TP = 600, 3e5
    in_bar = gas.equilibrium_constants[0] * (cantera.gas_constant * 600 / 1e5) ** -2
    # Mistaking 1 bar for 1 atm would be 2.7% here.
    assert in_bar == pytest.approx(
        dftcal.reaction(equation, examples, temperature=600)[0].k, rel=0.005
    )


@pytest.mark.parametrize(
    "content",
    [
        "species,name\nwater,W\n",
        "Name;SMILES\nW;O\n",
        "# names\nH2O = W\n",
        "water W\n",
        "name,label\nwater,W",
    ],
)
def test_files_of_names(examples, tmp_path, content):
    (tmp_path / "names.txt").write_text(content)
    assert dftcal.export(examples, "chemkin", names=tmp_path / "names.txt").names[-1] == "W"


@pytest.mark.parametrize(
    ("to", "names", "cause"),
    [
        ("cantera", ["water=X", "methane=x"], "both be called"),
        ("cantera", ["water=methane"], "both be called"),
        ("cantera", ["water=A,H2O=B"], "named both"),
        ("cantera", ["ethane=A"], "No input has"),
        ("chemkin", {"water": "a_name_that_is_too_long"}, "16 plain characters"),
        ("cantera", {"water": "a b"}, "no spaces"),
    ],
)
def test_bad_names(examples, to, names, cause):
    with pytest.raises(dftcal.DftcalError, match=cause):
        dftcal.export(examples, to, names=names)


def test_an_odd_file_name_stays_text(examples, tmp_path):
    shutil.copy(examples / "water.json", tmp_path / '{a:[1],"b"}#é.json')
    assert cantera.Solution(yaml=dftcal.export(tmp_path, "cantera").text).species_names == [
        '{a:[1],"b"}#é'
    ]
    assert dftcal.export(tmp_path, "chemkin").names == ["H2O"]


def test_experiment_is_marked(examples):
    gas = cantera.Solution(yaml=dftcal.export(examples, "cantera", prefer_experiment=True).text)
    assert gas.species("carbon_dioxide").thermo.h(298.15) / 1e6 == pytest.approx(-393.5, abs=0.1)
    assert "ATcT" in gas.species("carbon_dioxide").input_data["note"]


def test_catmap_s_formula_gives_back_our_reaction_enthalpy(examples):
    """CatMAP's ideal-gas mode adds ASE's zero-point energy and heat content to each energy."""
    result = dftcal.export(examples, "catmap", references=["H2", "H2O", "CH4", "NH3"])
    rows = {r["species_name"]: r for r in csv.DictReader(io.StringIO(result.text), delimiter="\t")}
    assert [float(rows[name]["formation_energy"]) for name in ("H2", "H2O", "CH4")] == [0, 0, 0]

    def compute_enthalpy(name, file, shape):
        (entry,) = read_results(examples / f"{file}.json")
        quanta = np.array(ast.literal_eval(rows[name]["frequencies"])) * units.invcm
        atoms = Atoms(entry.job.numbers, entry.job.positions)
        energy = float(rows[name]["formation_energy"])
        return IdealGasThermo(quanta, shape, energy, atoms, 1, 0).get_enthalpy(
            298.15, verbose=False
        )

    products = compute_enthalpy("CH3OH", "methanol", "nonlinear") + compute_enthalpy(
        "H2O", "water", "nonlinear"
    )
    reactants = compute_enthalpy("CO2", "carbon_dioxide", "linear") + 3 * compute_enthalpy(
        "H2", "hydrogen", "linear"
    )
    (expected,) = dftcal.reaction("CO2 + 3 H2 -> CH3OH + H2O", examples, unit="eV")
    assert products - reactants == pytest.approx(expected.corrected, abs=1e-4)


def test_catmap_energies_as_csv_stay_on_the_dft_scale(run, examples):
    result = run(
        "export", examples, "--to", "catmap", "--reference", "H2,H2O,CH4,NH3", "--format", "csv"
    )
    rows = {row["name"]: row for row in result.rows}
    energy = dftcal.read(examples / "water.json")[0].energy * 27.211386246
    assert float(rows["H2O"]["corrected_energy"]) == pytest.approx(energy, abs=1e-6)
    assert float(rows["H2O"]["uncertainty"]) == 0 < float(rows["CO2"]["uncertainty"])
    assert result.status == 1
    assert "ammonium" in result.err


@pytest.mark.parametrize(
    ("references", "cause"),
    [
        ([], "--reference"),
        (["H2", "H2O", "CH4"], "cannot be made"),
        (["H2", "O2", "H2O"], "from the others"),
    ],
)
def test_bad_references(examples, references, cause):
    with pytest.raises(dftcal.DftcalError, match=cause):
        dftcal.export(examples, "catmap", references=references)


def test_co_in_names_and_references(examples):
    result = dftcal.export(examples, "cantera", names=["CO=CH3OH", "O=H2O"])
    assert dict(zip(result.species.smiles, result.names, strict=True))["CO"] == "CH3OH"
    files = [examples / f"{name}.json" for name in ("hydrogen", "water", "methanol")]
    for options in (
        {"names": ["CO=CO"], "references": ["H2"]},
        {"references": ["H2", "H2O", "CO"]},
    ):
        with pytest.raises(dftcal.DftcalError, match="No input has the formula 'CO'"):
            dftcal.export(files, "catmap", **options)


def test_measured_values_are_written_by_default(run, examples):
    gas = cantera.Solution(yaml=run("export", examples, "--to", "cantera").out)
    enthalpies = {entry.name: entry.thermo.h(298.15) / 1e6 for entry in gas.species()}
    assert [enthalpies["hydrogen"], enthalpies["oxygen"]] == pytest.approx([0, 0], abs=1e-6)
    assert enthalpies["carbon_dioxide"] == pytest.approx(-393.51, abs=0.1)  # CODATA
    assert gas.species("oxygen").thermo.cp(2000) / 1e3 == pytest.approx(37.74, abs=0.3)  # JANAF
    text = run("export", examples, "--to", "cantera", "--no-prefer-experiment").out
    gas = cantera.Solution(yaml=text)
    predicted = dftcal.correct(examples / "carbon_dioxide.json")[0].corrected
    assert gas.species("carbon_dioxide").thermo.h(298.15) / 1e6 == pytest.approx(predicted)
    assert gas.species("oxygen").thermo.h(298.15) == pytest.approx(0, abs=1)


def test_chemkin_keeps_a_fifth_element_and_a_sixth(tmp_path):
    pytest.importorskip("tblite")
    dftcal.compute(["FC(Cl)Br", "OC(F)(Cl)C#N", "O"], records=tmp_path / "jobs")
    result = dftcal.export(tmp_path / "jobs", "chemkin")
    compositions = [
        entry.composition for entry in load_solution(result, "chemkin", tmp_path).species()
    ]
    assert {"C": 1, "H": 1, "F": 1, "Cl": 1, "Br": 1} in compositions
    assert {"C": 2, "H": 1, "F": 1, "Cl": 1, "N": 1, "O": 1} in compositions
    assert {"H": 2, "O": 1} in compositions


def test_no_chemkin_name_starts_with_end(examples, tmp_path):
    shutil.copy(examples / "water.json", tmp_path / "endo-water.json")
    assert dftcal.export(tmp_path, "chemkin").names == ["H2O"]
    with pytest.raises(dftcal.DftcalError, match="END"):
        dftcal.export(tmp_path, "chemkin", names={"H2O": "End1"})


def test_catmap_gets_the_names_that_it_knows(tmp_path):
    pytest.importorskip("tblite")
    from ase.build import molecule

    gases = ["[H][H]", "O", "C", "OC=O", "CCO", "COC", "[OH]", "[H]"]
    dftcal.compute(gases, records=tmp_path)
    result = dftcal.export(tmp_path, "catmap", references="H2,H2O,CH4")
    assert set(result.names) == {"H2", "H2O", "CH4", "HCOOH", "CH3CH2OH", "CH3OCH3", "HO", "H1"}
    assert len(molecule("CH3OCH3")) == 9
    assert "'HO_g': [1, 'linear', 0.5]" in result.setup
    with pytest.raises(dftcal.DftcalError, match="electrochemistry"):
        dftcal.export(tmp_path, "catmap", references="H2,H2O,CH4", names={"[OH]": "OH"})


@pytest.fixture(scope="module")
def plane_waves(shared):
    tables = shared / "cases/tables"
    energies_only = tables / "vasp_7_gases_energies_only.xyz"
    return tables / "vasp_7_gases.xyz", energies_only, dftcal.calibrate(energies_only)


def compute_methanation(path):
    """The energy of CO + 3 H2 -> CH4 + H2O in eV, and what ASE adds to it for ΔrH(298.15 K)."""
    import ase.io
    from ase.thermochemistry import IdealGasThermo
    from ase.units import invcm

    frames = {atoms.info["name"]: atoms for atoms in ase.io.read(path, ":")}
    energy = added = 0.0
    for name, amount in {"CO": -1, "H2": -3, "CH4": 1, "H2O": 1}.items():
        atoms = frames[name]
        energy += amount * atoms.get_potential_energy()
        modes = np.atleast_1d(atoms.info["frequencies"]) * invcm
        atoms.pbc = False
        gas = IdealGasThermo(modes, "linear" if len(atoms) == 2 else "nonlinear", atoms=atoms)
        added += amount * gas.get_enthalpy(298.15, verbose=False)
    return energy, added


@pytest.mark.needs("cases/tables")
def test_catmap_energies_do_not_depend_on_the_source_of_frequencies(plane_waves):
    *inputs, model = plane_waves
    computed, borrowed = (
        {
            gas.name: gas
            for gas in dftcal.export(path, "catmap", model, references="H2,H2O,CH4").energies
        }
        for path in inputs
    )
    measured = (-74.52 - 241.83 + 110.52) / 96.48533  # ATcT's CH4, H2O and CO
    expected = compute_methanation(inputs[0])[1] - measured
    assert computed["CO"].formation_energy == pytest.approx(expected, abs=0.002)
    for name, gas in borrowed.items():
        assert abs(gas.formation_energy - computed[name].formation_energy) <= gas.uncertainty < 0.15
    assert borrowed["CO"].formation_energy == pytest.approx(expected, abs=0.02)


@pytest.mark.needs("cases/tables")
def test_a_raw_reaction_enthalpy_has_its_zero_point_energy(plane_waves):
    import ase.io

    with_modes, energies_only, model = plane_waves
    equation = "CO + 3 H2 -> CH4 + H2O"
    (row,) = dftcal.reaction(equation, with_modes, model)
    assert row.raw == pytest.approx(sum(compute_methanation(with_modes)) * 96.48533, abs=0.05)
    assert sum(term.contribution for term in row.remaining) == pytest.approx(row.correction)
    smiles = {"CH4": "C", "H2": "[H][H]", "H2O": "O", "CO": "[C-]#[O+]"}
    frames = [atoms for atoms in ase.io.read(energies_only, ":") if atoms.info["name"] in smiles]
    table = {smiles[atoms.info["name"]]: atoms.get_potential_energy() for atoms in frames}
    for source, unit in ((energies_only, None), (table, "eV")):
        (other,) = dftcal.reaction(equation, source, model, input_unit=unit)
        assert (other.raw, other.gibbs_raw) == pytest.approx((row.raw, row.gibbs_raw), abs=1.5)
