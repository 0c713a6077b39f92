import gzip
import shutil
from dataclasses import replace

import numpy as np
import pytest
from ase import Atoms

import dftcal
from dftcal.core.calculation import Scan
from dftcal.core.errors import Reason
from dftcal.core.sample import SampleKind, select_kinds
from dftcal.core.units import BOHR, HARTREE
from dftcal.inputs.results import read_results
from dftcal.inputs.scans import attach_scans
from dftcal.readers import orca, qchem
from dftcal.thermo.flexible_gas import FlexibleGas
from dftcal.thermo.hindered import evaluate_potential
from dftcal.thermo.ideal_gas import IdealGas


@pytest.fixture(scope="module")
def methanol(root):
    return next(read_results(root / "examples" / "methanol.json"))


def rotate_hydroxyl(job, degrees):
    """Return methanol's geometry with its hydroxyl rotated by `degrees`."""
    carbon, oxygen = job.numbers.index(6), job.numbers.index(8)
    hydroxyl_hydrogen = int(
        np.linalg.norm(job.positions - job.positions[oxygen], axis=1).argsort()[1]
    )
    methyl_hydrogen = next(
        i for i, z in enumerate(job.numbers) if z == 1 and i != hydroxyl_hydrogen
    )
    atoms = Atoms(job.numbers, job.positions)
    atoms.rotate_dihedral(
        methyl_hydrogen, carbon, oxygen, hydroxyl_hydrogen, degrees, indices=[hydroxyl_hydrogen]
    )
    return atoms.positions


def make_synthetic_scan(
    sample, degrees, energy=lambda x: 2.5 * (1 - np.cos(3 * x)), order=slice(None)
):
    job = sample.job
    geometries = np.array([rotate_hydroxyl(job, angle)[order] for angle in degrees])
    scan = Scan(job.energy + energy(np.radians(degrees)) / HARTREE, geometries)
    numbers = tuple(np.array(job.numbers)[order].tolist())
    job = replace(
        job, numbers=numbers, positions=geometries[-1], frequencies=None, kind="scan", scan=scan
    )
    return sample.replace(job=job, origin="scan.log").refuse(Reason.BAD_JOB, "A scan.")


@pytest.mark.parametrize(("last", "order"), [(360, slice(None)), (120, slice(None, None, -1))])
def test_a_scan_gives_its_potential(methanol, last, order):
    owner, scan = attach_scans(
        [methanol, make_synthetic_scan(methanol, np.arange(0, last + 1, 15), order=order)]
    )
    (rotor,) = FlexibleGas(IdealGas(owner.job)).motions.rotors
    potential = evaluate_potential(rotor.potential, np.linspace(0, 7, 2000))
    assert (potential.min(), potential.max()) == pytest.approx((0, 5), abs=0.01)
    assert rotor.is_scanned
    assert (scan.kind, scan.lends_rotor) == (SampleKind.SCAN, True)
    assert next(select_kinds([scan], SampleKind.SCAN)) is scan
    assert next(select_kinds([scan])).reason is Reason.NOT_NEEDED


@pytest.mark.parametrize(
    ("degrees", "energy", "cause"),
    [
        (np.arange(0, 61, 10), np.sin, "leaves out 60°"),
        (np.arange(0, 361, 10), lambda x: 9.0 * (x > 4), "off a smooth, periodic curve"),
        (np.arange(3), np.sin, "fewer than 5"),
        (np.arange(9), np.sin, "turns no single bond"),
    ],
)
def test_a_broken_scan_is_named_and_not_used(methanol, degrees, energy, cause):
    owner, scan = attach_scans([methanol, make_synthetic_scan(methanol, degrees, energy)])
    assert not owner.job.scanned_torsions
    assert cause in scan.fault
    assert "scan.log is not used" in owner.job.notes[-1]


def test_a_lower_conformer_is_named(methanol):
    scan = make_synthetic_scan(methanol, np.arange(0, 361, 10), lambda x: 2 * np.cos(3 * x))
    assert "finds a conformer" in attach_scans([methanol, scan])[0].job.notes[-1]


def test_the_points_of_orca_and_q_chem(methanol, tmp_path):
    """The texts are made up, in the layout of the programs' own."""
    job, energies = methanol.job, [-115.1, -115.2]
    symbols, geometries = Atoms(job.numbers).symbols, [rotate_hydroxyl(job, a) for a in (0, 30)]
    texts = {
        orca: "* O   R   C   A *\n|  1> ! B3LYP def2-SVP Opt\n|  2> %geom Scan D 1 2 3 4 end end\n"
        "****END OF INPUT****\n",
        qchem: "Welcome to Q-Chem\nUser input:\n$rem\njobtype pes_scan\nmethod b3lyp\n$end\n",
    }
    for energy, positions in zip(energies, geometries, strict=True):
        rows = list(
            enumerate(zip(symbols, positions, Atoms(job.numbers).get_masses(), strict=True))
        )
        texts[orca] += "RELAXED SURFACE SCAN STEP\nHAS CONVERGED\nCARTESIAN COORDINATES (A.U.)\n"
        for i, (symbol, (x, y, z), mass) in rows:
            texts[orca] += (
                f" {i} {symbol} 1.0 0 {mass:.3f} {x / BOHR:f} {y / BOHR:f} {z / BOHR:f}\n"
            )
        texts[orca] += f"\nFINAL SINGLE POINT ENERGY {energy}\n"
        table = "".join(f" {i + 1} {s} {x:f} {y:f} {z:f}\n" for i, (s, (x, y, z), _) in rows)
        texts[qchem] += f"Standard Nuclear Orientation\n{table}\nFinal energy is {energy}\n"
        texts[qchem] += f"OPTIMIZATION CONVERGED\n{table}\nPES scan, value: 0.0\n"
    for reader, text in texts.items():
        (path := tmp_path / "made_up.out").write_text(text)
        (parsed_job,) = reader.read(path)
        assert parsed_job.scan.energies.tolist() == energies
        assert parsed_job.scan.geometries == pytest.approx(np.array(geometries), abs=1e-5)


# Arkane's results, in J/(mol K). For the diol it counts the mirror image, which a torsion reaches.
@pytest.mark.needs("cases/arkane")
@pytest.mark.parametrize(
    ("name", "entropies", "capacities", "mirror_entropy"),
    [
        ("12-butadiene", [294.3, 507.8], [75.4, 164.0, 190.5], 0),
        ("1-propene-12-diol", [324.7, 583.2], [97.8, 192.8, 214.8], 5.76),
    ],
)
def test_real_scans_agree_with_arkane(shared, name, entropies, capacities, mirror_entropy):
    *_, sample = read_results(shared / "cases/arkane/rotors" / name)
    gas = FlexibleGas(IdealGas(sample.job))
    assert all(rotor.is_scanned for rotor in gas.motions.rotors)
    assert 1e3 * gas.entropy([300, 1500]) + mirror_entropy == pytest.approx(entropies, abs=2.5)
    assert 1e3 * gas.heat_capacity([300, 1000, 1500]) == pytest.approx(capacities, abs=3.2)


@pytest.mark.needs("cases/arkane")
def test_scans_beside_a_named_job_are_found(shared, run):
    directory = shared / "cases/arkane/rotors/12-butadiene"
    from_directory, from_file = (
        run("correct", path, "--format", "csv") for path in (directory, directory / "freq.out.gz")
    )
    assert (from_directory.status, len(from_directory.rows)) == (0, 2)
    assert "is from the scan" in from_file.rows[0]["message"]
    assert from_file.rows[0]["entropy"] == from_directory.rows[0]["entropy"]


@pytest.mark.needs("cases/arkane")
def test_a_truncated_scan_never_corrupts_its_job(shared, tmp_path):
    directory = shared / "cases/arkane/rotors/12-butadiene"
    shutil.copy(directory / "freq.out.gz", tmp_path)
    text = gzip.decompress((directory / "scan_1_2.out.gz").read_bytes())
    expected_entropy = 1e3 * FlexibleGas(IdealGas(next(read_results(directory)).job)).entropy()
    for end in np.linspace(0, len(text), 200, dtype=int):
        (tmp_path / "scan.out").write_bytes(text[:end])
        gas = FlexibleGas(IdealGas(next(read_results(tmp_path)).job))
        assert 1e3 * gas.entropy() == pytest.approx(expected_entropy, abs=1)
    assert dftcal.correct(tmp_path)[0].status == "ok"
