"""The files come from scripts/run_program_jobs.sh; the expected values are those they print."""

from pathlib import Path

from dftcal.readers import xtb

DATA_DIRECTORY = Path(__file__).parents[1] / "data" / "outputs" / "xtb"


def read(name):
    (job,) = xtb.read(DATA_DIRECTORY / f"{name}.out.gz")
    return job


def test_ion():
    job = read("hydroxide")
    assert (job.numbers, job.charge, job.multiplicity) == ((8, 1), -1, 1)


def test_a_single_point_shows_no_geometry():
    job = read("water_single_point")
    assert (job.numbers, str(job.level), job.energy) == ((), "GFN1-xTB", -5.768487368483)
    assert job.fault
