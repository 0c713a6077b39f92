"""The files come from scripts/run_program_jobs.sh; the expected values are those they print."""

from pathlib import Path

import pytest

from dftcal.readers import common, psi4

DATA_DIRECTORY = Path(__file__).parents[1] / "data" / "outputs" / "psi4"


def read(name):
    (job,) = psi4.read(DATA_DIRECTORY / f"{name}.out.gz")
    return job


def test_geometry_and_force_are_not_displaced():
    job = read("water")
    first, second = (sum((job.positions[0] - job.positions[i]) ** 2) for i in (1, 2))
    assert first == pytest.approx(second, abs=1e-8)
    assert job.largest_force < 1e-4


def test_options_that_change_the_energy(edited_output):
    (job,) = psi4.read(edited_output("psi4/water_b3lyp", ("print 3", "dft_alpha 0.3")))
    assert job.level.settings == ("6D", "dft_alpha 0.3")


def test_constraints(edited_output):
    (job,) = psi4.read(edited_output("psi4/water_b3lyp", ("print 3", "frozen_distance 1 2")))
    assert job.fault == common.FROZEN
