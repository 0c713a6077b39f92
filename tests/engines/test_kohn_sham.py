import json

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import dftcal
from dftcal.core.errors import EngineError
from dftcal.core.level import Level
from dftcal.core.units import BOHR, HARTREE
from dftcal.engines.base import System
from dftcal.engines.jobs import get_system, optimise_geometry
from dftcal.engines.kohn_sham import KohnSham
from dftcal.engines.pair_dispersion import (
    compute_chai_damping,
    compute_grimme_damping,
    compute_pair_dispersion,
)
from dftcal.engines.plan import plan_stages
from dftcal.engines.starts import find_stored_geometry
from dftcal.engines.xtb import Xtb
from dftcal.fragments.smiles import to_species
from dftcal.readers.outputs import find_reader, read_output

pytest.importorskip("pyscf")
WATER = System((8, 1, 1), 0, 1), np.array([[0, 0, 0.22], [0, 1.44, -0.89], [0, -1.44, -0.89]])


def compute_energy(level, system, positions):
    return KohnSham(Level.parse(level)).create_surface(system).compute_energy(positions)


def test_lda_has_its_correlation():
    # Kotochigova et al., NIST's atomic reference data: the LDA energy of helium, with VWN5.
    helium = compute_energy("lda/cc-pvqz", System((2,), 0, 1), np.zeros((1, 3)))
    assert helium == pytest.approx(-2.834836, abs=5e-4)


@pytest.mark.parametrize(
    ("level", "settings"),
    [
        ("pbe/def2-svp", {"xc": "pbe"}),
        ("PBE-D3(BJ)/def2-svp", {"xc": "pbe", "disp": "d3bj"}),
        ("tpssh-d4/6-31g*", {"xc": "tpssh", "disp": "d4"}),
        ("m06-2x-d3/6-31g", {"xc": "m062x", "disp": "d3zero"}),
        ("b3lyp/6-31g [VWN5]", {"xc": "b3lyp5"}),
    ],
)
def test_energy_is_that_of_a_plain_pyscf_job(level, settings):
    actual = compute_energy(level, *WATER)
    from pyscf import dft, gto

    atoms = list(zip("OHH", WATER[1], strict=True))
    molecule = gto.M(atom=atoms, unit="bohr", basis=Level.parse(level).basis, verbose=0)
    plain = dft.RKS(molecule).set(chkfile=None, **settings)
    assert actual == pytest.approx(plain.kernel(), abs=1.5e-4)


@pytest.mark.parametrize(
    ("name", "level"),
    [("orca/water_b3lyp_def2tzvp_orca4", "b3lyp/def2-tzvp [VWN5]")],
)
def test_energy_is_that_of_another_program(shared, name, level):
    (path,) = (shared / "outputs").glob(f"{name}*")
    (job,) = read_output(path, find_reader(path))
    assert KohnSham(Level.parse(level)).level == job.level
    actual = compute_energy(level, System(job.numbers, 0, 1), job.positions / BOHR)
    assert actual == pytest.approx(job.energy, abs=1.5e-4)


def test_a_complete_job_matches_the_example_run_without_density_fitting(root, tmp_path):
    (actual,) = dftcal.compute("[H][H]", "b3lyp-d3bj/def2-tzvp", records=tmp_path, progress=False)
    (expected,) = dftcal.correct(root / "examples/hydrogen.json")
    assert actual.level == expected.level == "B3LYP-D3(BJ)/def2-TZVP"
    assert actual.corrected == pytest.approx(expected.corrected, abs=0.1)
    assert actual.entropy == pytest.approx(expected.entropy, abs=0.02)


def test_raw_pbe_is_by_atomization_and_the_atom_jobs_agree(tmp_path):
    level = "pbe/def2-svp//gfn2-xtb"
    (without_atoms,) = dftcal.compute("O", level, records=tmp_path, progress=False)
    with_atoms, *_ = dftcal.compute(["O", "[H]", "[O]"], level, records=tmp_path, progress=False)
    assert "atomization route" in without_atoms.message
    assert "your atom jobs" in with_atoms.message
    assert without_atoms.raw == pytest.approx(with_atoms.raw, abs=0.05)
    assert without_atoms.lower < -241.8 < without_atoms.upper
    (path,) = tmp_path.glob("pbe*/H2O-*.json")
    assert json.loads(path.read_text())["level"] == "PBE/def2-SVP//GFN2-xTB"


@pytest.mark.parametrize(
    ("level", "cause"),
    [
        ("pbe", "needs a basis"),
        ("nonsense/def2-svp", "cannot run"),
        ("pbe/nonsense", "cannot run"),
        ("b2plyp-d3bj/def2-tzvp", "double hybrids"),
        ("b3lyp-d2/def2-tzvp", "D2 dispersion"),
        ("pbe/def2-svp [LASPH]", "cannot be set"),
        ("gfn0-xtb", "tblite runs"),
    ],
)
def test_a_level_that_cannot_run_is_refused_before_any_job(level, cause):
    with pytest.raises(EngineError, match=cause):
        plan_stages(Level.parse(level))


@pytest.mark.parametrize("level", ["pbe/def2-svp//gfn2-xtb", "LDA/def2-SVP//GFN2-xTB", "gfn2-xtb"])
def test_the_bundled_levels_can_be_typed_or_copied(level):
    typed = plan_stages(Level.parse(level))[-1].level
    (listed,) = [row.level for row in dftcal.models() if Level.parse(row.level) == typed]
    assert plan_stages(Level.parse(listed))[-1].level == typed


def build_hydride(number, length):
    return System((1, number), 0, 1), np.array([[0, 0, 0], [0, 0, length]])


# From Psi4 1.11, with exact integrals and a (99, 590) grid. For D4, its D3(BJ) term is replaced by
# that of dftd4 4.2.
@pytest.mark.parametrize(
    ("level", "molecule", "expected"),
    [
        ("wb97x/6-31g", WATER, -76.363544),
        ("wb97x-d3bj/6-31g", WATER, -76.397544),
        ("wb97x-d4/6-31g", WATER, -76.397300),
        ("wb97m-d4/6-31g", WATER, -76.395778),
        ("b97m-d3bj/6-31g", WATER, -76.403287),
        ("b97-d3bj/6-31g", WATER, -76.346351),
        ("mpw3lyp/6-31g", WATER, -76.356767),
        ("b3lyp/lanl2dz", build_hydride(17, 2.4), -15.538458),
        ("b3lyp-d3bj/def2-svp", build_hydride(53, 3.05), -298.393616),
    ],
)
def test_a_name_means_what_it_does_in_psi4(level, molecule, expected):
    assert compute_energy(level, *molecule) == pytest.approx(expected, abs=1.2e-4)


def test_pair_dispersion_is_that_of_the_paper():
    # Far apart, two argon atoms attract by C6 / r^6, with Grimme's C6 of 4.61 J nm^6 / mol.
    far = np.array([[0, 0, 0], [0, 0, 20 / BOHR]])
    assert compute_pair_dispersion(["Ar", "Ar"], far, compute_chai_damping)[
        0
    ] * HARTREE == pytest.approx(-4.61e-3 / 2**6)
    near, step = np.random.default_rng(0).normal(0, 3, (2, 4, 3)) * [[[1]], [[1e-6]]]
    for damping in (compute_chai_damping, compute_grimme_damping):
        up, down = (
            compute_pair_dispersion(list("CHON"), near + s, damping)[0] for s in (step, -step)
        )
        gradient = compute_pair_dispersion(list("CHON"), near, damping)[1]
        assert np.vdot(gradient, step) == pytest.approx((up - down) / 2, rel=1e-4)


@pytest.mark.parametrize("smiles", ["O=C=O", "[OH]"])
def test_one_step_from_a_stored_geometry_finds_the_relaxed_energy(smiles):
    engine, start = (
        KohnSham(Level.parse("wb97x-d/6-31g(d)")),
        find_stored_geometry(to_species(smiles)),
    )
    surface, (first, *others) = (
        engine.create_coarse_surface(get_system(start)),
        start.positions / BOHR,
    )

    def compute_scaled_energy(scale):
        middle = (first + others[-1]) / 2
        return surface.compute_energy(middle + scale * (start.positions / BOHR - middle))

    lowest = minimize_scalar(compute_scaled_energy, (0.99, 1.0), tol=1e-3).fun
    assert optimise_geometry(engine, start, Xtb(), hessian=False).energy == pytest.approx(
        lowest, abs=6e-5
    )


def test_the_gradient_is_without_vv10_too():
    system, positions = build_hydride(1, 1.5)
    surface, step = KohnSham(Level.parse("wb97x-d4/6-31g")).create_surface(system), positions / 300
    slope = (
        surface.compute_energy(positions + step) - surface.compute_energy(positions - step)
    ) / 0.01
    assert surface.evaluate(positions)[1][1, 2] == pytest.approx(slope, abs=2e-5)


# The core electrons are those of each basis's paper.
@pytest.mark.parametrize(
    ("basis", "number", "core"),
    [
        ("LANL2DZ", 9, 0),
        ("LANL2DZ", 35, 28),
        ("ma-def2-SVP", 35, 0),
        ("ma-def2-SVP", 53, 28),
        ("def2-mTZVP", 53, 28),
        ("SBKJC", 9, 2),
        ("ccECP-cc-pVDZ", 17, 10),
        ("BFD-VDZ", 9, 2),
        ("STO-3G", 53, 0),
    ],
)
def test_a_basis_gets_its_core_potentials(basis, number, core):
    solver = KohnSham(Level("PBE", basis)).build_solver(*build_hydride(number, 3.0))
    assert solver.mol.nelectron == 1 + number - core


@pytest.mark.parametrize(
    "level",
    ["pbe/gth-dzvp", "pbe/minao", "b97-3c/def2-svp", "wb97x-v-d4/def2-svp", "pbe-vv10/def2-svp"],
)
def test_what_pyscf_would_run_as_another_level_is_refused(level):
    with pytest.raises(EngineError):
        compute_energy(level, *build_hydride(53, 3.05))


def test_a_basis_that_differs_between_programs_is_marked():
    # Psi4's DZP gives water an energy 17 kJ/mol lower.
    level = KohnSham(Level.parse("pbe/dzp")).level
    assert KohnSham(level).level == level != Level.parse("pbe/dzp")
