"""Public plane-wave and surface files. The expected energies, in eV, are from their README."""

import json

import pytest

import dftcal

pytestmark = pytest.mark.needs("cases/surfaces")
METHANATION = "CO + 3 H2 -> CH4 + H2O"


@pytest.fixture
def cases(shared):
    return shared / "cases/surfaces"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("oxide_MADE.xyz", {("site", "O"): 3.0, ("site", "OH"): 1.2}),
        ("hydrogen_monolayer_MADE.xyz", {("site", "H"): -0.25, ("site", "H4"): -0.8}),
        ("two_facets.xyz", {("111", "CO"): -1.674, ("100", "CO"): -1.604}),
    ],
)
def test_slab_jobs(cases, export_surfaces, name, expected):
    result = export_surfaces(cases / name, gases=[cases / "gases.xyz"])
    assert (result.energies, result.refused) == (expected, [])


def test_a_database_of_facets(cases, export_surfaces):
    result = export_surfaces(cases / "copper_facets.db.gz", gases=[])
    expected = {"100": (-0.629, -0.030, 0.359), "111": (-0.396, 0.179, 0.847)}
    for site, energies in expected.items():
        assert tuple(result.energies[site, name] for name in ("CO", "CHO", "COH")) == energies
    assert not result.refused
    gases = export_surfaces(cases / "copper_facets.db.gz", gases=[], where={"state": "gas"})
    assert not gases.rows + gases.refused


@pytest.mark.parametrize("unit", ["meV", "THz"])
def test_frequency_units(cases, export_surfaces, unit):
    result = export_surfaces(
        gases=[cases / "gases.xyz"], surfaces=cases / f"frequencies_{unit}.csv"
    )
    assert json.loads(result.rows[0][4])[-1] == 1752.6


def test_the_input_unit_is_not_the_surface_tables(cases, export_surfaces):
    result = export_surfaces(
        gases=[cases / "gases_hartree.csv"],
        input_unit="hartree",
        quantity="electronic-energy",
        surfaces=cases / "carbon_monoxide_on_platinum.csv",
    )
    assert result.energies == {("111", "CO"): -1.386}


def test_platinum_tables(cases, export_surfaces):
    options = {"quantity": "electronic-energy", "references": "H2,H2O,CH4,NH3"}
    options["gases"] = [cases / "platinum_gases.csv"]
    result = export_surfaces(surfaces=cases / "wrong_scale.csv", **options)
    assert result.energies == {("111", "NH2"): 0.241}
    assert ["implausible" in fault for fault in result.refused] == [True, True]
    result = export_surfaces(surfaces=cases / "platinum_adsorbates.csv", **options)
    assert (len(result.energies), result.refused) == (185, [])


@pytest.mark.parametrize(("functional", "expected"), [("PBE", -3.172), ("RPBE", -2.790)])
def test_two_functionals(cases, functional, expected):
    path = cases / "two_functionals_MADE.db.gz"
    rows = [row for row in dftcal.read(path) if row.level == f"{functional}/PW 550 eV"]
    energies = {row.name: row.energy * 27.211386 for row in rows}
    change = energies["CH4"] + energies["H2O"] - energies["CO"] - 3 * energies["H2"]
    assert change == pytest.approx(expected, abs=1e-3)
    (stated,) = dftcal.reaction(METHANATION, path, level=f"{functional}/PAW")
    (selected,) = dftcal.reaction(METHANATION, path, where={"xc": functional})
    assert stated.raw == pytest.approx(selected.raw)


def test_levels_of_reactions(cases):
    (row,) = dftcal.reaction(METHANATION, cases / "two_cutoffs_MADE.db.gz", level="BEEF-vdW/PAW")
    assert (row.status, "mixed" in row.message) == ("refused", True)
    (row,) = dftcal.reaction("CO2 + H2 -> CO + H2O", cases / "gpaw_gpts_MADE.db.gz")
    assert row.status != "refused"


@pytest.mark.parametrize(
    ("name", "status", "text"),
    [
        ("copper_cluster.xyz", "refused", "slab or a solid with pbc unset"),
        ("tot_charge_MADE.db.gz", "ok", "tot_charge"),
        ("small_boxes_MADE.xyz", "ok", "box is small"),
        ("zero_masses_MADE.xyz", "ok", ""),
        ("espresso_7_4_stress.out.gz", "refused", "solid"),
    ],
)
def test_reading(cases, name, status, text):
    assert {(r.status, text in r.message) for r in dftcal.read(cases / name)} == {(status, True)}
