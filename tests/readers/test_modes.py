"""Normal modes and cells. The masses are ASE's, and the conditions are those of any vibration."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from ase.build import fcc111, molecule
from ase.calculators.singlepoint import SinglePointCalculator
from ase.data import atomic_masses, atomic_masses_common

from dftcal import to_species
from dftcal.core.errors import InputError
from dftcal.engines import jobs
from dftcal.engines.xtb import Xtb
from dftcal.readers import saved_job
from dftcal.readers.outputs import check_job, find_reader, read_atoms, read_output

DATA = Path(__file__).parents[1] / "data"
# Half of the last digit that a program prints.
ROUNDING = {"Gaussian": 5e-3, "Psi4": 5e-3, "xtb": 5e-3, "Q-Chem": 5e-4}


def read(path):
    reader = find_reader(path)
    return read_output(path, reader) if reader else []


def iter_jobs_with_modes(*directories):
    for path in sorted(path for directory in directories for path in directory.rglob("*.*")):
        try:
            jobs = read(path)
        except InputError:
            continue
        for job in jobs:
            if job.frequencies is not None and len(job.numbers) > 1:
                yield path, job


def assert_vibrations(job, name=""):
    """Under the mass metric, modes are orthonormal and have no momentum or angular momentum."""
    assert job.modes.shape == (len(job.frequencies), len(job.numbers), 3), name
    masses = atomic_masses_common[list(job.numbers)]
    roots = np.sqrt(masses)[:, None]
    weighted = (job.modes * roots).reshape(len(job.modes), -1)
    centred = job.positions - masses @ job.positions / masses.sum()
    rigid = [(m * roots).ravel() for a in np.eye(3) for m in (a, np.cross(a, centred))]
    _, sizes, axes = np.linalg.svd(rigid, full_matrices=False)
    # A rounded digit is worth most on a heavy atom. Some programs use average masses.
    average = np.abs(atomic_masses[list(job.numbers)] / masses - 1).max()
    tolerance = 4 * ROUNDING.get(job.program, 0) * roots.max() + average + 1e-3
    assert np.linalg.norm(weighted, axis=1) == pytest.approx(1, abs=1e-4), name
    assert np.abs(weighted @ weighted.T - np.eye(len(weighted))).max() < tolerance, name
    assert np.abs(weighted @ axes[sizes > 0.1].T).max() < tolerance, name


def assert_water(job):
    """Wilson, Decius and Cross: the bend, then the symmetric and the antisymmetric stretch."""
    oxygen, hydrogens = job.numbers.index(8), np.equal(job.numbers, 1)
    bonds = job.positions[hydrogens] - job.positions[oxygen]
    bonds /= np.linalg.norm(bonds, axis=1)[:, None]
    moves = job.modes[:, hydrogens] - job.modes[:, [oxygen]]
    bend, *stretches = (moves * bonds).sum(axis=2) / np.linalg.norm(moves, axis=2)
    assert np.abs(bend).max() < 0.2
    assert np.abs(stretches).min() > 0.98
    assert np.sign(np.prod(stretches, axis=1)).tolist() == [1, -1]


def test_every_real_output_has_true_modes(shared):
    programs, waters = set(), set()
    for path, job in iter_jobs_with_modes(shared / "outputs", shared / "cases/outputs"):
        if job.program == "xtb" and not list(path.parent.glob("g98.out*")):
            assert job.modes is None  # xtb prints none
            continue
        assert_vibrations(job, path.name)
        programs.add(job.program)
        if sorted(job.numbers) == [1, 1, 8]:
            assert_water(job)
            waters.add(job.program)
    assert programs == {"Gaussian", "ORCA", "Q-Chem", "Psi4", "NWChem", "Molpro", "VASP", "xtb"}
    assert waters >= {"Gaussian", "ORCA", "Psi4", "NWChem", "VASP"}


@pytest.mark.parametrize("directory", ["outputs/nwchem", "outputs/psi4", "recipes"])
def test_our_own_outputs_have_true_modes(directory):
    jobs = list(iter_jobs_with_modes(DATA / directory))
    assert len(jobs) >= 3
    for path, job in jobs:
        assert_vibrations(job, path.name)
        if sorted(job.numbers) == [1, 1, 8]:
            assert_water(job)


def test_a_damaged_table_costs_only_the_modes(edited_output):
    (job,) = read(edited_output("orca/water", ("0.422505   0.588252", "********   0.588252")))
    assert (job.modes, len(job.frequencies), check_job(job).fault) == (None, 3, "")


def test_gaussians_precise_modes_are_preferred(edited_output):
    heading = " Harmonic frequencies (cm**-1)"
    (default_job,) = read(edited_output("gaussian/nh_triplet"))
    values = np.zeros((2, 3))
    values[:, 2] = [-0.07179 if number == 7 else 0.99742 for number in default_job.numbers]
    rows = "".join(
        f"   {axis + 1}     {atom + 1}     {default_job.numbers[atom]}     {value:13.5f}\n"
        for (atom, axis), value in np.ndenumerate(values)
    )
    precise = f"{heading}\n Coord Atom Element:\n{rows}{heading}"
    (job,) = read(edited_output("gaussian/nh_triplet", (heading, precise)))
    assert job.modes[0] / np.linalg.norm(job.modes) == pytest.approx(values, abs=1e-5)


def test_a_computed_job_keeps_its_modes_in_its_record(tmp_path):
    pytest.importorskip("tblite")
    with Xtb().limit_threads():
        job = jobs.search_conformers(Xtb(), to_species("O"), 0)
    assert_vibrations(job)
    assert_water(job)
    path = tmp_path / "water.json"
    path.write_bytes(saved_job.encode(job))
    record = json.loads(path.read_text())
    assert record["schema_version"] == 1
    assert read(path)[0].modes == pytest.approx(job.modes, abs=5e-6)
    path.write_text(json.dumps(record | {"frequencies_per_cm": [1500.0]}))
    assert read(path)[0].modes is None


def test_a_record_from_before_modes_opens_without_them():
    (job,) = read(DATA / "job-v1.json")
    assert (job.modes, len(job.frequencies), check_job(job).fault) == (None, 3, "")


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("vasp/h_atom_pw91.OUTCAR.gz", "vasp-out"),
        ("vasp/co_pbe350_opt.vasprun.xml.gz", "vasp-xml"),
        ("vasp/propane.CONTCAR.gz", "vasp"),
        ("h2_relax.pwo.gz", "espresso-out"),
        ("h2_gpaw25.txt.gz", "gpaw-out"),
    ],
)
def test_the_cell_is_the_one_that_ase_reads(name, form, request, tmp_path):
    from ase.io import read as ase_read

    directory = (
        request.getfixturevalue("shared") / "outputs" if "/" in name else DATA / "outputs/ase"
    )
    plain = tmp_path / "plain"
    plain.write_bytes(gzip.decompress((directory / name).read_bytes()))
    (job,) = read(directory / name)
    assert job.cell == pytest.approx(ase_read(plain, format=form).cell.array, abs=1e-6)


def test_a_slab_keeps_its_cell_and_a_free_molecule_has_none():
    slab, water = fcc111("Pt", (2, 2, 2), vacuum=8), molecule("H2O")
    for atoms in (slab, water):
        atoms.calc = SinglePointCalculator(atoms, energy=-10.0)
    assert read_atoms(slab).slab
    assert np.array_equal(read_atoms(slab).cell, slab.cell.array)
    assert read_atoms(water).cell is None


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("orca/water", "0     1.008", "0     2.014"),
        ("qchem/co_", "Has Mass   12.00000", "Has Mass   13.00335"),
        ("gaussian/h2o2", "and mass   1.00783", "and mass   2.01410"),
        ("molpro/formaldehyde", "int;", "mass,H=2.014;"),
    ],
)
def test_isotopes_are_marked(edited_output, name, old, new):
    assert not read(edited_output(name))[0].has_isotopes
    assert read(edited_output(name, (old, new)))[0].has_isotopes


def test_isotopes_are_marked_by_xtb_and_ase():
    water = molecule("H2O")
    water.set_masses([15.999, 2.014, 2.014])
    assert read_atoms(water).has_isotopes
    assert read(DATA / "outputs/xtb/heavy_water.out.gz")[0].has_isotopes
