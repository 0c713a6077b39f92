"""What ``--update`` changes, checked by Cantera. Valid species are read from Cantera's package."""

import codecs
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import dftcal
from dftcal.mechanisms.mechanism_patch import patch_mechanism
from dftcal.mechanisms.reading import read_mechanism

ct = pytest.importorskip("cantera")
pytest.importorskip("tblite")
GRI = {species.name: species for species in ct.Species.list_from_file("gri30.yaml")}
WATER = -241.82  # kJ/mol, CODATA


def define_species(source, name=None, enthalpy=0.0, entropy=0.0, capacity=0.0):
    """Return a GRI-Mech species with errors, in kJ/mol and J/(mol K), at 298.15 K."""
    thermo = dict(GRI[source].thermo.input_data)
    data = np.array(thermo["data"])
    errors = [capacity, 1e3 * enthalpy - 298.15 * capacity, entropy - np.log(298.15) * capacity]
    data[:, [0, 5, 6]] += np.array(errors) / 8.314462
    thermo["data"] = data.tolist()
    return {"name": name or source, "composition": GRI[source].composition, "thermo": thermo}


def write_yaml(path, species, phases=({"name": "gas", "thermo": "ideal-gas"},)):
    sections = {"phases": phases, "species": species}
    path.write_text(
        "".join(
            f"{key}:\n" + "".join(f"- {json.dumps(entry)}\n" for entry in entries)
            for key, entries in sections.items()
            if entries
        )
    )
    return path


def format_chemkin(species, phase="G"):
    atoms = "".join(f"{symbol:<2}{count:3.0f}" for symbol, count in species["composition"].items())
    low, middle, high = species["thermo"]["temperature-ranges"]
    numbers = [f"{value:15.8E}" for row in species["thermo"]["data"][::-1] for value in row]
    lines = [f"{species['name']:<24}{atoms:<20}{phase}{low:10.2f}{high:10.2f}{middle:8.1f}"]
    lines += ["".join(numbers[start : start + 5]) for start in (0, 5, 10)]
    return "".join(f"{line:<79}{number}\n" for number, line in enumerate(lines, start=1))


def format_thermo(*entries):
    return f"THERMO\n 300.0 1000.0 5000.0\n{''.join(entries)}END\n"


def load_chemkin(*paths):
    from cantera import ck2yaml

    converted = paths[0].with_name(f"{paths[0].name}-{paths[-1].name}.yaml")
    ck2yaml.convert(*map(str, paths), out_name=str(converted), quiet=True, permissive=True)
    return ct.Solution(converted)


def get_enthalpy(gas, name):
    return gas.species(name).thermo.h(298.15) / 1e6


@pytest.fixture
def update(records, tmp_path):
    """Audit a file and write ``new.yaml``; return each row's ``updated``."""

    def run_update(path, species=(), output="new.yaml", **options):
        result = dftcal.audit(path, records=records, progress=False, **options)
        result.update(tmp_path / output, species)
        return {row.name: row.updated for row in result}

    return run_update


@pytest.mark.parametrize(
    "species",
    [
        define_species("CH2(S)", "CH2"),
        define_species("CH2OH", "CH3O"),
        define_species("O2", enthalpy=94.3),
        define_species("H2O", enthalpy=-44, entropy=-118.9),
        define_species("OH", "OHV", enthalpy=390),
        define_species("H2O", "DILUENT", enthalpy=25),
    ],
    ids=["singlet", "isomer", "excited", "liquid", "marked", "presumed"],
)
def test_what_may_be_another_species_is_not_replaced(species, update, tmp_path):
    path = write_yaml(tmp_path / "old.yaml", [species])
    assert update(path) == {species["name"]: ""}
    assert (tmp_path / "new.yaml").read_bytes() == path.read_bytes()


def test_an_isomer_that_the_mechanism_has_too_is_no_alternative(update, tmp_path):
    species = [define_species("CH2", enthalpy=30), define_species("CH2(S)")]
    assert update(write_yaml(tmp_path / "old.yaml", species)) == {"CH2": "enthalpy", "CH2(S)": ""}
    assert get_enthalpy(ct.Solution(tmp_path / "new.yaml"), "CH2") == pytest.approx(391.5, abs=0.5)


def test_an_estimate_replaces_only_a_named_species_and_a_users_job_any(update, tmp_path):
    definition = define_species("CH3CHO", "CH2CHOOH", enthalpy=300)
    definition["composition"] = {"C": 2, "H": 4, "O": 2}
    path = write_yaml(tmp_path / "old.yaml", [definition])
    (row,) = dftcal.audit(path, records=tmp_path / "jobs")
    assert (row.status, row.updated, row.source) == ("suspect", "", "GFN2-xTB, corrected")
    assert update(path, ["CH2CHOOH"]) == {"CH2CHOOH": "enthalpy, entropy, heat_capacity"}
    thermo = ct.Solution(tmp_path / "new.yaml").species(0).thermo
    assert thermo.h(298.15) / 1e6 == pytest.approx(row.enthalpy, abs=0.1)
    assert (thermo.min_temp, thermo.max_temp) == (200, 6000)
    assert "enthalpy" in update(path, inputs=tmp_path / "jobs")["CH2CHOOH"]


def test_a_wrong_heat_capacity_is_replaced_and_the_rest_preserved(update, tmp_path):
    path = write_yaml(tmp_path / "old.yaml", [define_species("CH4", capacity=12)])
    assert update(path) == {"CH4": "heat_capacity"}
    new, expected = ct.Solution(tmp_path / "new.yaml").species(0).thermo, GRI["CH4"].thermo
    assert new.h(298.15) == pytest.approx(expected.h(298.15), abs=1e3)
    for temperature in (300, 700, 1500, 2500):
        assert new.cp(temperature) == pytest.approx(expected.cp(temperature), rel=0.04)


def test_an_outlier_of_the_entropy_table_replaces_nothing(update, tmp_path):
    # `chemicals` has 301.4 J/(mol K) for methyl formate, and the calculation agrees with 286.
    thermo = {"model": "constant-cp", "h0": "-357.8 kJ/mol", "s0": "286 J/mol/K", "cp0": 64400.0}
    species = {"name": "CH3OCHO", "composition": {"C": 2, "H": 4, "O": 2}, "thermo": thermo}
    assert update(write_yaml(tmp_path / "old.yaml", [species])) == {"CH3OCHO": ""}


def test_a_lost_minus_sign_in_the_low_range_leaves_the_high_range(update, tmp_path):
    species = define_species("CH2CHO")
    species["thermo"]["data"][0][3] *= -1
    assert update(write_yaml(tmp_path / "old.yaml", [species])) == {"CH2CHO": "polynomials"}
    new, expected = ct.Solution(tmp_path / "new.yaml").species(0).thermo, GRI["CH2CHO"].thermo
    for temperature, tolerance in ((600, 0.05), (1200, 0.005), (3000, 0.005)):
        assert new.cp(temperature) == pytest.approx(expected.cp(temperature), rel=tolerance)


def test_an_impossible_low_range_is_replaced_by_measurements(update, tmp_path):
    species = define_species("CH4")
    species["thermo"]["data"][0][0] = 0.0
    assert update(write_yaml(tmp_path / "old.yaml", [species])) == {
        "CH4": "enthalpy, entropy, heat_capacity"
    }
    new, expected = ct.Solution(tmp_path / "new.yaml").species(0).thermo, GRI["CH4"].thermo
    for temperature in (300, 1200):
        assert new.h(temperature) == pytest.approx(expected.h(temperature), abs=1e6)
        assert new.s(temperature) == pytest.approx(expected.s(temperature), abs=2e3)


@pytest.mark.parametrize(("column", "error"), [(5, 600), (6, 1), (0, 0.5), (4, -1e-12)])
def test_a_broken_polynomial_is_refitted_to_its_own_values(column, error, update, tmp_path):
    species = define_species("C3H7")  # which has no structure
    species["thermo"]["data"][1][column] += error
    if column == 4:
        species["name"] = "NC3H7"
    assert "polynomials" in update(write_yaml(tmp_path / "old.yaml", [species]))[species["name"]]
    new, old = ct.Solution(tmp_path / "new.yaml").species(0).thermo, GRI["C3H7"].thermo
    assert (new.min_temp, new.max_temp) == (old.min_temp, old.max_temp)
    assert (new.h(298.15), new.s(298.15)) == pytest.approx((old.h(298.15), old.s(298.15)))
    for temperature in (300, 900, 1100, 2000):
        assert new.cp(temperature) == pytest.approx(old.cp(temperature), rel=0.05)


@pytest.mark.parametrize(
    "thermo",
    [
        {"model": "constant-cp", "h0": "-51.8 kcal/mol", "s0": "45.1 cal/mol/K", "cp0": 33600.0},
        {
            "model": "Shomate",
            "temperature-ranges": [298, 1700],
            "data": [[30.1, 6.8, 6.8, -2.5, 0.08, -225.9, 243.4]],
        },
    ],
)
def test_other_models_stay_what_they_are(thermo, update, tmp_path):
    path = write_yaml(tmp_path / "old.yaml", [define_species("H2O") | {"thermo": thermo}])
    assert update(path)["H2O"].startswith("enthalpy")
    old, new = (ct.Solution(tmp_path / name).species(0).thermo for name in ("old.yaml", "new.yaml"))
    assert (type(new), new.max_temp, new.cp(900)) == (type(old), old.max_temp, old.cp(900))
    assert new.h(298.15) / 1e6 == pytest.approx(WATER, abs=0.05)
    assert new.s(298.15) / 1e3 == pytest.approx(188.8, abs=0.3)


@pytest.mark.parametrize("order", [1, -1])
def test_a_species_that_shares_an_anchor_keeps_its_values(order, update, tmp_path):
    thermo = json.dumps(define_species("H2O", enthalpy=25)["thermo"])
    names = ["H2O", "H2O*"][::order]
    (path := tmp_path / "old.yaml").write_text(
        "phases:\n- {name: gas, thermo: ideal-gas}\nspecies:\n"
        + "".join(
            f"- name: {name}\n  composition: {{H: 2, O: 1}}\n  thermo: {text}\n"
            for name, text in zip(names, (f"&shared {thermo}", "*shared"), strict=True)
        )
    )
    assert update(path) == {"H2O": "enthalpy", "H2O*": ""}
    gas = ct.Solution(tmp_path / "new.yaml")
    assert get_enthalpy(gas, "H2O") == pytest.approx(WATER, abs=0.05)
    assert get_enthalpy(gas, "H2O*") == get_enthalpy(ct.Solution(path), "H2O*")


def test_an_imported_species_is_patched_in_a_copy(update, tmp_path):
    (directory := tmp_path / "inputs").mkdir()
    imported = write_yaml(directory / "water.yaml", [define_species("H2O", enthalpy=25)], ())
    write_yaml(directory / "oxygen.yaml", [define_species("O2")], ())
    selections = [{"water.yaml/species": "all"}, {"oxygen.yaml/species": ["O2"]}]
    selections.append({"gri30.yaml/species": ["H2"]})
    phase = {"name": "gas", "thermo": "ideal-gas", "species": selections}
    path = write_yaml(directory / "old.yaml", (), [phase])
    content = imported.read_bytes()
    (tmp_path / "new-water.yaml").write_text("unrelated")
    assert update(path) == {"H2O": "enthalpy", "O2": "", "H2": ""}
    gas = ct.Solution(tmp_path / "new.yaml")
    assert (gas.n_species, get_enthalpy(gas, "H2O")) == (3, pytest.approx(WATER, abs=0.05))
    for output in (imported, path):
        with pytest.raises(dftcal.DftcalError, match="one of the inputs"):
            update(path, output=output)
    assert (imported.read_bytes(), (tmp_path / "new-water.yaml").read_text()) == (
        content,
        "unrelated",
    )


def test_chemkin_patches_the_first_entry_of_each_file_that_counts(update, tmp_path):
    water = format_chemkin(define_species("H2O", enthalpy=25))
    methane = format_chemkin(define_species("CH4", enthalpy=25))
    liquid = format_chemkin(define_species("H2O", "WATER", enthalpy=-44), "L")
    header = "ELEMENTS C H O END\nSPECIES H2O CH4 WATER END\n"
    (path := tmp_path / "chem.inp").write_text(header + format_thermo(water, water))
    (thermo := tmp_path / "therm.dat").write_text(format_thermo(water, methane, liquid))
    assert update(path, output="new.dat", thermo=thermo) == {"H2O": "enthalpy", "CH4": "enthalpy"}
    copies = tmp_path / "new-chem.inp", tmp_path / "new.dat"
    assert [copy.read_text().count(water) for copy in copies] == [1, 1]
    gas = load_chemkin(*copies)
    enthalpies = [get_enthalpy(gas, name) for name in ("H2O", "CH4", "WATER")]
    assert enthalpies == pytest.approx([WATER, -74.5, WATER - 44], abs=0.1)


@pytest.mark.parametrize("encoding", ["cp1251", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("kind", ["chemkin", "cantera"])
def test_no_other_byte_changes(kind, encoding, line_end, tmp_path):
    species = define_species("H2O")
    text = f"! вода…\n{format_thermo(format_chemkin(species))}"
    if kind == "cantera":
        text = f"# вода…\n{write_yaml(tmp_path / 'plain', [species]).read_text()}"
    (path := tmp_path / "old").write_bytes(text.replace("\n", line_end).encode(encoding))
    mechanism = read_mechanism(path)
    patched = patch_mechanism(mechanism, {0: mechanism.entries[0].thermo.shift_values(1, 0)})
    new_text = codecs.decode(patched.sources[0].encode(), encoding)
    changed = patched.entries[0].fields[5::7]
    assert [field.value for field in changed] == pytest.approx([-30173.454, -29884.025], abs=0.01)
    for field, original in zip(changed, mechanism.entries[0].fields[5::7], strict=True):
        replacement = patched.sources[0].text[field.start : field.end]
        new_text = new_text.replace(
            replacement, mechanism.sources[0].text[original.start : original.end]
        )
    assert new_text.encode(encoding) == path.read_bytes()


def test_every_gas_is_audited_and_any_other_phase_is_named(records, run, tmp_path):
    species = [define_species("H2O", enthalpy=-44), define_species("O2"), define_species("H2")]
    models = {"H2O": "fixed-stoichiometry", "O2": "ideal-gas", "H2": "ideal-gas"}
    phases = [{"name": f"{n}_phase", "thermo": m, "species": [n]} for n, m in models.items()]
    path = write_yaml(tmp_path / "old.yaml", species, phases)
    path.write_text(path.read_text() + "reactions:\n- equation: [\n")
    result = run("audit", path, "--records", records, "--format", "csv")
    assert (result.status, {row["name"] for row in result.rows}) == (0, {"O2", "H2"})
    assert list(result.rows[0])[-1] == "updated"
    assert "H2O_phase" in result.err
    assert "reactions are not loaded" in result.err


def test_a_phase_has_the_species_that_cantera_selects():
    path = Path(ct.__file__).parent / "data" / "ohn.yaml"  # which skips undeclared elements
    names = {entry.name for entry in read_mechanism(path).entries if entry.is_gas}
    assert names == set(ct.Solution(path).species_names)


def test_a_large_mechanism_loads_in_little_memory():
    pytest.importorskip("resource")
    path = Path(ct.__file__).parent / "data" / "example_data" / "n-hexane-NUIG-2015.yaml"
    script = (
        "import resource, sys\n"
        "from dftcal.mechanisms import reading, solver\n"
        "(gas,) = solver.load_gas_phases(mechanism := reading.read_mechanism(sys.argv[1]))\n"
        "print(len(mechanism.entries), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, path])
    species_count, peak = map(int, output.split())
    assert species_count == 1268
    assert peak * (1 if sys.platform == "darwin" else 1024) < 2e9
