import numpy as np
import pytest
from ase import Atoms
from ase.build import add_adsorbate, bulk, fcc111, graphene, molecule
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from dftcal.core.calculation import Calculation
from dftcal.readers.periodic import MIN_IMAGE_DISTANCE, attach_moment, check_isolation


def record(atoms, charge=0):
    numbers = tuple(atoms.numbers.tolist())
    return Calculation("", numbers=numbers, positions=atoms.positions, charge=charge)


def build_isolated_job(atoms, charge=0):
    return check_isolation(record(atoms, charge), atoms.cell.array[atoms.pbc])


@given(
    st.sampled_from(["H2O", "C6H6", "trans-butane", "CH3CH2OH"]),
    st.tuples(*[st.floats(-20, 20)] * 3),
    st.integers(0, 4),
)
def test_a_molecule_is_unwrapped_in_any_cell(name, shift, skew):
    atoms = molecule(name, cell=[[14, 0, 0], [14 * skew + 3, 13, 0], [2, -13 * skew, 15]], pbc=True)
    expected = pdist(atoms.positions)
    atoms.translate(shift)
    atoms.wrap()
    job = build_isolated_job(atoms)
    assert not job.fault
    assert pdist(job.positions) == pytest.approx(expected)


def test_a_chain_longer_than_half_its_box_is_unwrapped():
    atoms = Atoms("C10", [(1.3 * i, 0, 0) for i in range(10)], cell=[19, 9, 9], pbc=True)
    atoms.translate([12, 0, 0])
    atoms.wrap()
    assert np.ptp(build_isolated_job(atoms).positions[:, 0]) == pytest.approx(11.7)


def test_extended_systems_are_no_molecules():
    slab = fcc111("Pt", (2, 2, 3), vacuum=10)
    add_adsorbate(slab, molecule("CO"), 3.0)
    for atoms in (slab, bulk("Si"), bulk("Cu"), graphene(vacuum=10)):
        job = build_isolated_job(atoms)
        assert job.slab
        assert job.numbers == ()


def test_two_molecules_and_ions_are_refused():
    water = molecule("H2O", cell=[20] * 3, pbc=True)
    other = water.copy()
    other.translate([4, 0, 0])
    assert "2 separate molecules" in build_isolated_job(water + other).fault
    assert "charge of +1" in build_isolated_job(water, charge=1).fault


@pytest.mark.parametrize(("extra", "refused"), [(-0.01, True), (0.01, False)])
def test_the_box_must_leave_a_gap(extra, refused):
    atoms = Atoms(
        "N2", [(0, 0, 0), (0, 0, 1.1)], cell=[20, 20, 1.1 + MIN_IMAGE_DISTANCE + extra], pbc=True
    )
    assert ("too small" in build_isolated_job(atoms).fault) == refused


def test_a_missing_cell_is_refused():
    assert "no cell" in build_isolated_job(molecule("H2O", pbc=True)).fault


@pytest.mark.parametrize(
    ("formula", "moment", "multiplicity"),
    [("H2O", None, 1), ("O2", -1.99, 3), ("OH", 1, 2), ("Ar", None, 1), ("CH2", 0, 1), ("N", 3, 4)],
)
def test_multiplicities(formula, moment, multiplicity):
    job = attach_moment(record(Atoms(formula)), moment)
    assert (job.multiplicity, job.fault) == (multiplicity, "")


@pytest.mark.parametrize(
    ("formula", "moment", "cause"),
    [
        *[(name, None, "without spin") for name in ("O2", "S2", "OS", "NH", "CH2", "C", "H", "NO")],
        ("O2", 0, "no magnetic moment"),
        ("O2", 1.6, "fractional"),
        ("H2O", 1, "impossible"),
    ],
)
def test_improper_spin_states(formula, moment, cause):
    assert cause in attach_moment(record(Atoms(formula)), moment).fault


@pytest.mark.parametrize(("image_distance", "note_count"), [(5.5, 1), (6.1, 0)])
def test_a_small_box_gets_a_note(image_distance, note_count):
    job = build_isolated_job(
        Atoms("N2", [(0, 0, 0), (0, 0, 1.1)], cell=[20, 20, 1.1 + image_distance], pbc=True)
    )
    assert (job.fault, len(job.notes)) == ("", note_count)
