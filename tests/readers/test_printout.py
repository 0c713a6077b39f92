"""What holds for the readers of ORCA, Q-Chem, Psi4, NWChem, Molpro and xtb alike."""

import csv
import gzip
from pathlib import Path

import numpy as np
import pytest

from dftcal.fragments.perception import perceive_species
from dftcal.readers import common, conventions, molpro, nwchem, orca, outputs, psi4, qchem, xtb

READERS = {m.__name__.rpartition(".")[2]: m for m in (orca, qchem, psi4, nwchem, molpro, xtb)}
DATA_DIRECTORY = Path(__file__).parents[1] / "data" / "outputs"
CAUSES = {
    "cut off": "cut off",
    "solvent": "solvent",
    "crashed": "crashed",
    "imaginary": "saddle point",
    "no electronic energy": "no electronic energy",
    "no geometry": "no geometry",
}


def read_output_text(path):
    return gzip.decompress(path.read_bytes()).decode()


def read_checked_jobs(path, program):
    return [outputs.check_job(job) for job in READERS[program].read(path)]


@pytest.fixture(params=READERS)
def program(request):
    return request.param


@pytest.mark.needs("outputs/expected.csv")
def test_public_outputs(shared, program):
    from rdkit import Chem

    with (shared / "outputs" / "expected.csv").open(encoding="utf-8") as stream:
        rows = [row for row in csv.DictReader(stream) if row["program"] == program]
    assert rows
    for row in rows:
        path = shared / "outputs" / row["file"]
        assert outputs.find_reader(path) is READERS[program]
        (job,) = read_checked_jobs(path, program)
        assert (job.charge, job.multiplicity) == (int(row["charge"]), int(row["multiplicity"]))
        if printed := row["electronic_energy_hartree"]:
            digits = min(len(printed.partition(".")[2]), 9)
            assert job.energy == pytest.approx(float(printed), abs=0.6 * 10**-digits, rel=0)
        else:
            assert job.energy is None
        if row["smiles"] and job.numbers:
            actual = perceive_species(job.numbers, job.positions, job.charge, job.multiplicity)
            assert actual.smiles == Chem.CanonSmiles(row["smiles"])
        if row["zpe_hartree"] and len(job.numbers) > 1:
            zpe = job.frequencies[job.frequencies > 0].sum() / 2 / 219474.63
            slack = 2e-5 if program == "nwchem" else 2e-6  # it converts with rounded constants
            assert zpe == pytest.approx(float(row["zpe_hartree"]), abs=slack)
        cause = next((words for key, words in CAUSES.items() if key in row["should"]), "")
        assert cause in job.fault
        assert bool(cause) == bool(job.fault)


def assert_cuts_give_no_other_numbers(source, program, scratch):
    text = read_output_text(source)
    expected = read_checked_jobs(source, program)[-1]
    for size in [
        *np.linspace(0, len(text), 12, dtype=int),
        *range(len(text) - 900, len(text), 299),
    ]:
        scratch.write_text(text[:size], encoding="utf-8")
        job = read_checked_jobs(scratch, program)[-1]
        if not job.fault:
            assert (job.energy, job.level) == (expected.energy, expected.level), (source.name, size)
            np.testing.assert_array_equal(job.frequencies, expected.frequencies)


def test_public_outputs_truncated_anywhere(shared, program, tmp_path):
    for source in (shared / "outputs" / program).iterdir():
        assert_cuts_give_no_other_numbers(source, program, tmp_path / "cut.out")


@pytest.mark.parametrize("name", ["psi4", "nwchem", "xtb"])
def test_local_outputs_truncated_anywhere(name, tmp_path):
    assert_cuts_give_no_other_numbers(
        DATA_DIRECTORY / name / "water.out.gz", name, tmp_path / "cut.out"
    )


def test_only_the_programs_own_output_is_recognised(program):
    mentions = (
        "name,program\nwater,Welcome to Q-Chem\n",
        "Job 12 started: module load orca nwchem psi4 molpro xtb\n",
        "! B3LYP def2-TZVP\n# * O   R   C   A *\n* xyz 0 1\n",
    )
    assert not any(READERS[program].is_recognised(text) for text in mentions)
    for path in DATA_DIRECTORY.glob("*/water.out.gz"):
        assert READERS[program].is_recognised(read_output_text(path)) == (
            path.parent.name == program
        )


@pytest.mark.parametrize(
    ("numbers", "frozen", "requested", "expected"),
    [
        ((8, 1, 1), 1, True, []),
        ((8, 1, 1), 0, True, ["all-electron"]),
        ((17, 1), 1, True, ["chosen core"]),
        ((1, 1), 0, True, []),
        ((1, 1), 0, False, ["all-electron"]),
    ],
)
def test_frozen_core(numbers, frozen, requested, expected):
    assert conventions.get_core_settings(numbers, frozen, requested) == expected


def read_local_output(name):
    """Read a file of scripts/run_program_jobs.sh; the expected values are those that it prints."""
    (job,) = READERS[name.partition("/")[0]].read(DATA_DIRECTORY / f"{name}.out.gz")
    return job


@pytest.mark.parametrize(
    ("name", "level", "multiplicity", "energy", "frequencies"),
    [
        ("psi4/water", "B3LYP/STO-3G", 1, -75.32269884, [2015.573, 3612.1492, 3838.3398]),
        ("psi4/hydroxyl", "HF/STO-3G", 2, -74.36488568, [4064.1064]),
        ("psi4/dioxide", "HF/STO-3G", 1, -185.06839053, [566.424, 566.424, 1435.0084, 2535.237]),
        ("psi4/water_mp2", "MP2/6-31G(d) [6D]", 1, -76.19673078, None),
        ("psi4/water_b2plyp", "B2PLYP/def2-SVP [all-electron]", 1, -76.28975554, None),
        ("psi4/water_ccsdt", "CCSD(T)/STO-3G [all-electron]", 1, -75.01514543, None),
        ("psi4/water_wb97xd", "wB97X-D/STO-3G", 1, -75.30868243, None),
        (
            "nwchem/water",
            "B3LYP-D3(BJ)/6-31G(d) [6D]",
            1,
            -76.409527861145,
            [1713.04, 3727.05, 3848.97],
        ),
        ("nwchem/hydroxyl", "M06-2X/sto-3g", 2, -74.581144057559, [3717.36]),
        ("nwchem/dioxide", "HF/sto-3g", 1, -185.068390461447, [566.13, 566.13, 1435.36, 2536.0]),
        ("nwchem/water_mp2", "MP2/cc-pVDZ", 1, -76.228323468508, None),
        ("nwchem/water_b2plyp_whole", "B2PLYP/sto-3g", 1, -75.213193197965, None),
        ("nwchem/water_ccsdt", "CCSD(T)/sto-3g [all-electron]", 1, -75.015145423999726, None),
        ("nwchem/water_pbe", "PBE/sto-3g", 1, -75.228517064718, None),
        ("xtb/water", "GFN2-xTB", 1, -5.070544361276, [1538.64, 3645.61, 3653.92]),
        ("xtb/water_scaled", "GFN2-xTB", 1, -5.070544361276, [1538.64, 3645.61, 3653.92]),
        ("xtb/hydroxyl", "GFN2-xTB", 2, -4.428374968185, [3573.99]),
        ("xtb/dioxide", "GFN2-xTB", 1, -10.308452266475, [600.04, 600.04, 1425.14, 2593.74]),
        (
            "xtb/flat_ammonia",
            "GFN2-xTB",
            1,
            -4.416505973491,
            [-974.73, 1461.35, 1461.41, 3620.70, 3732.23, 3732.39],
        ),
        ("psi4/water_b3lyp5", "B3LYP/STO-3G [VWN5]", 1, -75.27783899639655, None),
    ],
)
def test_local_results(name, level, multiplicity, energy, frequencies):
    job = read_local_output(name)
    assert (str(job.level), job.multiplicity, job.fault) == (level, multiplicity, "")
    assert job.energy == pytest.approx(energy, abs=1e-8, rel=0)
    assert job.frequencies == (frequencies and pytest.approx(frequencies, abs=0.02))


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("psi4/solvent", common.SOLVENT),
        ("psi4/scf_failed", common.SCF_FAILED),
        ("psi4/not_optimised", common.NOT_OPTIMISED),
        ("psi4/crashed", common.CRASHED.format("")),
        ("psi4/water_mp3", common.UNSUPPORTED.format("MP3", "Psi4")),
        ("nwchem/solvent", common.SOLVENT),
        ("nwchem/scf_failed", common.SCF_FAILED),
        ("nwchem/not_optimised", common.NOT_OPTIMISED),
        ("xtb/solvent", common.SOLVENT),
        ("xtb/scf_failed", common.SCF_FAILED),
        ("xtb/not_optimised", common.NOT_OPTIMISED),
        ("xtb/heavy_water", common.ISOTOPES),
        ("xtb/water_frozen", common.FROZEN),
        ("xtb/water_fixed", common.FROZEN),
        ("xtb/water_restrained", common.FROZEN),
    ],
)
def test_local_faults(name, fault):
    assert read_local_output(name).fault == fault


@pytest.mark.parametrize(("name", "printed"), [("psi4", 0.754430503), ("nwchem", 0.7520)])
def test_local_spins(name, printed):
    assert read_local_output(f"{name}/hydroxyl").spin_squared == pytest.approx(printed, abs=1e-8)


@pytest.mark.parametrize(
    ("name", "kind"), [("psi4/water_scan", "scan"), ("nwchem/saddle", "saddle point")]
)
def test_local_kinds(name, kind):
    job = read_local_output(name)
    assert (job.kind, job.fault) == (kind, "")


def test_gradient_is_in_the_frame_of_the_positions(shared):
    jobs = [read_local_output("nwchem/water_pbe"), read_local_output("psi4/water")]
    jobs += qchem.read(shared / "outputs" / "qchem" / "co_m08so_gen.out.gz")
    for job in jobs:  # a free molecule feels no torque
        assert np.abs(job.gradient).max() == pytest.approx(job.largest_force, abs=1e-7)
        assert np.cross(job.positions, job.gradient).sum(axis=0) == pytest.approx(0, abs=2e-6)
