"""Which clean slab, site and name each job gets. All slab energies are invented."""

import numpy as np
import pytest
from ase.build import bulk, fcc100, fcc111, graphene, surface
from ase.db import connect
from ase.io import write

import dftcal
from dftcal.core.level import Level
from dftcal.surfaces.levels import are_compatible, remove_hubbard_terms

PLATINUM = fcc111("Pt", (2, 2, 3), vacuum=9, periodic=True)


def build_rocksalt(formula):
    return surface(bulk(formula, "rocksalt", a=4.2, cubic=True), (1, 0, 0), 2, 9, periodic=True)


def remove_top_atom(slab, symbol):
    index = max((a.index for a in slab if a.symbol == symbol), key=lambda i: slab.positions[i, 2])
    return slab[np.arange(len(slab)) != index]


def replace_atom(slab, index, symbol):
    alloy = slab.copy()
    alloy[index].symbol = symbol
    return alloy


OXIDE = build_rocksalt("MgO")
HOSTS = [*map(build_rocksalt, ("MgO", "TiC", "TiN", "PdH")), graphene(size=(3, 3, 1), vacuum=9)]


@pytest.mark.parametrize("slab", [PLATINUM, *HOSTS], ids=lambda slab: str(slab.symbols.formula))
@pytest.mark.parametrize("is_named", [True, False])
def test_adsorbates_may_share_elements_with_the_slab(build_job, export_surfaces, slab, is_named):
    expected = {"O": 3.0, "OH": 1.2, "H": -0.2, "CO": -0.5}
    jobs = [
        build_job(slab, shape, expected.get(shape, 0), name=(shape or "slab") if is_named else None)
        for shape in (*expected, "")
    ]
    result = export_surfaces(*jobs)
    assert result.energies == {("site", name): energy for name, energy in expected.items()}
    assert not result.refused


@pytest.mark.parametrize("slab", [PLATINUM, OXIDE], ids=["metal", "oxide"])
@pytest.mark.parametrize("names", [("O", "OH"), ("a", "b"), ("slab_O", "slab_OH"), ("o", "oh")])
def test_a_covered_slab_never_replaces_a_missing_clean_one(build_job, export_surfaces, slab, names):
    result = export_surfaces(
        *(build_job(slab, s, 1, name=n) for s, n in zip(("O", "OH"), names, strict=True))
    )
    assert not result.rows
    assert len(result.refused) == 2


def test_a_vacancy_is_another_slab(build_job, export_surfaces):
    defective = remove_top_atom(OXIDE, "O")
    slabs = [build_job(OXIDE, name="slab"), build_job(defective, "", 0, -50, name="slab_O_vacancy")]
    result = export_surfaces(
        *slabs,
        build_job(OXIDE, "OH", 1.2, name="OH"),
        build_job(defective, "CO", -1.0, -50, name="CO_on_O_vacancy"),
    )
    assert result.energies == {("site_Mg8O8", "OH"): 1.2, ("site_Mg8O7", "CO"): -1.0}
    assert "Both" in export_surfaces(*slabs, build_job(OXIDE, "OH", name="job")).refused[0]
    assert "named OH" in export_surfaces(slabs[1], build_job(OXIDE, "OH", name="OH")).refused[0]


def test_a_hydroxylated_slab_serves_the_jobs_that_are_named_after_their_adsorbate(
    build_job, export_surfaces
):
    jobs = [build_job(OXIDE, name="slab"), build_job(OXIDE, "CO+OH", 0.7, name="CO")]
    result = export_surfaces(*jobs, build_job(OXIDE, "OH", 1.0, name="hydroxylated"))
    assert [(row[2], float(row[3])) for row in result.rows] == [("CO", -0.3)]
    # Another adsorbate's job is no reference, and the name does not fit the clean slab.
    for name in ("OH", "job2", "TS"):
        result = export_surfaces(*jobs, build_job(OXIDE, "OH", 1.0, name=name))
        assert "named CO" in result.refused[0]


def test_alloys_with_one_composition_and_cell(build_job, export_surfaces):
    exposed, buried = replace_atom(PLATINUM, 11, "Ni"), replace_atom(PLATINUM, 5, "Ni")
    slabs = [build_job(exposed, "", 0, -60, name="a"), build_job(buried, "", 0, -61, name="b")]
    jobs = [build_job(exposed, "CO", -1.5, -60), build_job(buried, "CO", -1.1, -61)]
    assert export_surfaces(*slabs, *jobs).energies == {
        ("site_a", "CO"): -1.5,
        ("site_b", "CO"): -1.1,
    }
    assert "structure" in export_surfaces(slabs[1], jobs[0]).refused[0]


def test_facets_sizes_and_thicknesses_are_separate_sites(build_job, export_surfaces):
    slabs = [PLATINUM, fcc111("Pt", (3, 3, 3), vacuum=9), fcc100("Pt", (2, 2, 3), vacuum=9)]
    slabs.append(fcc111("Pt", (2, 2, 4), vacuum=9))
    jobs = [
        build_job(slab, shape, -0.5 * index * bool(shape), -60 - index)
        for index, slab in enumerate(slabs)
        for shape in ("", "CO")
    ]
    sites = ["111_Pt12", "111_Pt27", "100_Pt12", "111_Pt16"]
    assert export_surfaces(*jobs).energies == {(s, "CO"): -0.5 * i for i, s in enumerate(sites)}


def test_atom_order_translation_and_vacuum_do_not_matter(build_job, export_surfaces):
    job = build_job(replace_atom(PLATINUM, 11, "Ni"), "CO", -1.5)
    moved = job[::-1]
    moved.cell[2, 2] += 3
    moved.translate([1.3, 0.4, 14])
    moved.wrap()
    moved.calc = type(job.calc)(moved, energy=job.get_potential_energy())
    result = export_surfaces(build_job(replace_atom(PLATINUM, 11, "Ni")), moved)
    assert result.energies == {("site", "CO"): -1.5}


def test_runs_of_one_slab_must_agree(build_job, export_surfaces):
    jobs = [build_job(PLATINUM), build_job(PLATINUM, "CO", -1.5)]
    assert not export_surfaces(*jobs, build_job(PLATINUM, slab_energy=-59.995)).refused
    result = export_surfaces(*jobs, build_job(PLATINUM, slab_energy=-59.7))
    assert not result.rows
    assert "differ by 0.30 eV" in result.refused[0]


def test_isomers_coverages_and_coadsorbates_are_all_kept(build_job, export_surfaces):
    expected = {"COH": 0.4, "CHO": 0.1, "H": -0.2, "2H": -0.3, "CO+O": 0.5}
    jobs = [build_job(PLATINUM, shape, energy) for shape, energy in expected.items()]
    result = export_surfaces(build_job(PLATINUM), *jobs, build_job(PLATINUM, "CHO", 0.3))
    names = ["COH", "CHO", "H", "(H)2", "(CO)(O)"]
    assert result.energies == {
        ("site", n): e for n, e in zip(names, expected.values(), strict=True)
    }
    assert ["is lower" in fault for fault in result.refused] == [True]


@pytest.mark.parametrize(
    ("shape", "keys", "expected"),
    [
        ("CO", {"name": "Pt111-CO"}, "CO"),
        ("CO", {"name": "co_top"}, "CO"),
        ("CO+O", {"name": "CO_O"}, "(CO)(O)"),
        ("CO+O", {"name": "O-CO"}, "O-CO"),
        ("CO+O", {"name": "CO_oxidation_TS"}, "(CO)(O)-"),
        ("CO", {"species": "CO*", "image": "TS"}, "CO-"),
        ("COH", {"name": "co_hydrogenation", "frequencies": [-900, 2000]}, "COH-"),
        ("2H", {"name": "H_0.5ML"}, "(H)2"),
        ("CHO", {"name": "Pt12", "species": "HCO"}, "HCO"),
    ],
)
def test_names(build_job, export_surfaces, shape, keys, expected):
    result = export_surfaces(build_job(PLATINUM), build_job(PLATINUM, shape, **keys))
    assert [row[2] for row in result.rows] == [expected]


@pytest.mark.parametrize(
    ("slab_keys", "job_keys", "cause"),
    [
        ({}, {"adsorption": -14.8}, "implausible"),
        ({}, {"adsorption": 12.0}, "implausible"),
        ({}, {"frequencies": [0.01, 0.01, 0.05, 0.05, 0.06, 0.25]}, "highest frequency"),
        ({}, {"charge": -1}, "charge of -1"),
        ({}, {"species": "neb"}, "NEB"),
        ({"tot_charge": 120}, {"tot_charge": 131}, "another charge"),
        ({"kpts": "4x4"}, {"kpts": "6x6x1"}, "k-points 6x6x1"),
        ({"facet": "(100)"}, {"facet": "1x1x1"}, "facet 111"),
        ({"level": None}, {"level": None}, "--level"),
        ({"level": None, "xc": "PBE"}, {"level": None, "xc": "PBE"}, "the reference"),
        ({"level": None, "xc": "RPBE", "pw": 500}, {"level": None, "xc": "RPBE", "pw": 500}, "500"),
    ],
)
def test_refusals(build_job, export_surfaces, slab_keys, job_keys, cause):
    result = export_surfaces(
        build_job(PLATINUM, **slab_keys), build_job(PLATINUM, "CO", **job_keys)
    )
    assert not result.rows
    assert cause in result.refused[0]


def test_a_stated_level_reaches_slabs(build_job, export_surfaces):
    jobs = [build_job(PLATINUM, level=None), build_job(PLATINUM, "CO", -1.5, level=None)]
    assert export_surfaces(*jobs, level="RPBE/PAW").energies == {("site", "CO"): -1.5}


def test_hubbard_terms_matter_only_on_the_gases_elements():
    gas, slab = Level("PBE", "PAW 400 eV"), "PBE/PAW 400 eV [DFT+U type 2 on {} l=2 U=4.0 J=0.0]"
    assert are_compatible(gas, remove_hubbard_terms(Level.parse(slab.format("Fe")), {"O"}))
    assert not are_compatible(gas, remove_hubbard_terms(Level.parse(slab.format("O")), {"O"}))


def test_a_database_by_its_keys(build_job, export_surfaces, reference_gases, tmp_path, run):
    with connect(path := tmp_path / "jobs.db") as database:
        for xc, shift in (("RPBE", 0.0), ("PBE", -0.3)):
            keys = {"xc": xc, "pw": 400, "facet": "(111)"}
            database.write(build_job(PLATINUM), species="", **keys)
            for site, energy in (("top", -1.2), ("fcc", -1.4)):
                job = build_job(PLATINUM, "CO", energy + shift)
                database.write(job, species="CO", site=site, **keys)
    expected = {("111", "CO"): -1.4, ("111_top", "CO"): -1.2}
    selected, unselected = export_surfaces(path, where={"xc": "RPBE"}), export_surfaces(path)
    assert (selected.energies, selected.refused) == (expected, [])
    assert (unselected.energies, len(unselected.refused)) == (expected, 2)
    write(gases := tmp_path / "gases.xyz", list(reference_gases.values()))
    command = "export", gases, path, "--to", "catmap", "--reference", "H2,H2O,CO"
    assert (run(*command, "--where", "xc=RPBE").status, run(*command).status) == (0, 1)
    assert run(*command, "--where", "xc=RPBE", "--format", "csv").status == 1


def test_unnamed_rows_are_exported_by_formula(reference_gases, tmp_path):
    with connect(path := tmp_path / "gases.db") as database:
        for gas in reference_gases.values():
            database.write(gas, level=gas.info["level"])
    assert dftcal.export(path, "cantera").names == ["H2", "H2O", "CO"]


def test_a_site_on_carbon_keeps_the_adsorbates_carbon(build_job, reference_gases):
    cantera = pytest.importorskip("cantera")
    quanta = [0.01, 0.01, 0.05, 0.05, 0.06, 0.25]
    jobs = [build_job(HOSTS[-1]), build_job(HOSTS[-1], "CO", vib_energies=quanta)]
    result = dftcal.export([*reference_gases.values(), *jobs], "cantera", references="H2,H2O,CO")
    phase = cantera.Interface(yaml=result.text, name="surface")
    assert phase.species("X(S)").composition == {"C": 1}
    assert phase.species("CO(S)").composition == {"C": 2, "O": 1}
