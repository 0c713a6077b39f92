"""The files come from scripts/run_program_jobs.sh; the expected values are those they print."""

from pathlib import Path

from dftcal.readers import nwchem

DATA_DIRECTORY = Path(__file__).parents[1] / "data" / "outputs" / "nwchem"


def read(name):
    (job,) = nwchem.read(DATA_DIRECTORY / f"{name}.out.gz")
    return job


def test_force():
    assert read("water_pbe").largest_force == 0.103558


def test_the_scf_part_of_a_double_hybrid_is_not_its_energy():
    assert read("water_b2plyp").energy is None


def test_a_changed_functional_is_another_level(edited_output):
    (default_job,) = nwchem.read(edited_output("nwchem/water_pbe0"))
    (job,) = nwchem.read(edited_output("nwchem/water_pbe0", ("Exchange  0.250", "Exchange  0.300")))
    assert str(default_job.level) == "PBE0/def2-SVP [6D]"
    assert job.level != default_job.level


def test_energy_of_another_geometry_is_not_used(edited_output):
    (job,) = nwchem.read(edited_output("nwchem/water_pbe0", ("9.142636289322", "9.152636289322")))
    assert job.energy is None
