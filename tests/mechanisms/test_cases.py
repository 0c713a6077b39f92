"""Mechanisms that an audit must not damage, with the results that their README gives."""

import shutil

import pytest

from dftcal.mechanisms.reading import read_mechanism

ct = pytest.importorskip("cantera")
pytest.importorskip("tblite")
pytestmark = pytest.mark.needs("cases/mechanisms")


@pytest.fixture(autouse=True)
def copy_cases(shared, tmp_path, monkeypatch):
    shutil.copytree(shared / "cases" / "mechanisms", tmp_path / "cases")
    monkeypatch.chdir(tmp_path / "cases")


@pytest.mark.parametrize(
    ("arguments", "row_count", "enthalpies"),
    [
        ("graphite.yaml", 3, {}),
        ("condensed.inp", 2, {}),
        ("singlet/mechanism.yaml --structures singlet/structures.csv", 3, {}),
        ("duplicate_label.py", 2, {}),
        ("duplicate_reactions.inp", 4, {}),
        ("literature_values.py", 6, {}),
        ("wilhoit.py", 2, {}),
        ("imports/mechanism.yaml", 3, {"H2O": -241.8}),
        ("nasa9_range.yaml", 3, {"NO": 91.2}),
        ("constant_cp.yaml", 2, {"H2O": -241.8}),
        ("cp1251.inp", 3, {"H2O": -241.8}),
        ("override/chem.inp --thermo override/therm.dat", 3, {"H2O": -241.8}),
        ("two_gases.yaml", 4, {"CH4": -74.5}),
        ("nasa9.inp", 3, {"NO": 91.1}),
    ],
)
def test_only_the_injected_errors_are_replaced(
    arguments, row_count, enthalpies, run, records, tmp_path
):
    path, *options = arguments.split()
    output = tmp_path / "new"
    result = run(
        "audit", path, *options, "--update", output, "--records", records, "--format", "csv"
    )
    assert [row["status"] != "refused" for row in result.rows] == [True] * row_count
    assert {row["name"] for row in result.rows if row["updated"]} == enthalpies.keys()
    old, new = read_mechanism(path), read_mechanism(output)
    assert (old.sources[0].encode() == output.read_bytes()) == (not enthalpies)
    for before, after in zip(old.entries, new.entries, strict=True):
        assert (after.limits, len(after.fields)) == (before.limits, len(before.fields))
        if after.name in enthalpies:
            assert after.thermo.enthalpy() == pytest.approx(enthalpies[after.name], abs=0.15)
        elif before.thermo:
            assert after.thermo.enthalpy(900) == before.thermo.enthalpy(900)


def test_wilhoit_functions_are_the_integrals_of_its_heat_capacity():
    from scipy.integrate import quad

    thermo = read_mechanism("wilhoit.py").entries[0].thermo
    assert thermo.enthalpy() == pytest.approx(-145, abs=4)  # 2-chloropropane, NIST WebBook
    rise = quad(thermo.heat_capacity, 298.15, 1500)[0]
    assert thermo.enthalpy(1500) - thermo.enthalpy() == pytest.approx(rise)
    rise = quad(lambda t: thermo.heat_capacity(t) / t, 298.15, 1500)[0]
    assert thermo.entropy(1500) - thermo.entropy() == pytest.approx(rise)


def test_named_species_keep_their_rmg_models(run, records, tmp_path):
    for path, name in (("wilhoit.py", "C[C](Cl)C"), ("literature_values.py", "ONNO_cis")):
        options = "--records", records, "--format", "csv"
        run("audit", path, "--update", output := tmp_path / path, "--species", name, *options)
        (row,) = (row for row in run("audit", output, *options).rows if row["name"] == name)
        assert float(row["score"]) < 0.3
        models = [[type(e.thermo) for e in read_mechanism(p).entries] for p in (path, output)]
        assert models[0] == models[1]
