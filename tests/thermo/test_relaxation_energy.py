"""The energy that forces imply, against the energy that GFN2-xTB really gains."""

from dataclasses import replace

import numpy as np
import pytest

from dftcal.core.units import BOHR
from dftcal.engines.jobs import get_system, search_conformers
from dftcal.engines.xtb import Xtb
from dftcal.fragments.smiles import to_species
from dftcal.readers.outputs import check_job
from dftcal.thermo.relaxation_energy import estimate_relaxation_energy

pytest.importorskip("tblite")


def build_displaced_job(smiles, displacement):
    """Return a job whose atoms are moved by about this many Å, and how much its energy rose."""
    engine = Xtb()
    with engine.limit_threads():
        job = search_conformers(engine, to_species(smiles), 0)
        moved = job.positions + np.random.default_rng(0).normal(
            0, displacement, job.positions.shape
        )
        energy, gradient = engine.create_surface(get_system(job)).evaluate(moved / BOHR)
    forces = {"gradient": gradient, "largest_force": np.abs(gradient).max()}
    return replace(job, positions=moved, **forces), energy - job.energy


@pytest.mark.parametrize("smiles", ["O=C=O", "CCO", "c1ccsc1", "ClC=O"])
def test_the_estimate_is_within_a_factor_of_two(smiles):
    job, energy_change = build_displaced_job(smiles, 0.01)
    assert 0.5 < estimate_relaxation_energy(job) / energy_change < 2
    noise = 0.01 + np.cross([0, 0.01, 0.02], job.positions)  # a net force and a torque
    assert estimate_relaxation_energy(replace(job, gradient=job.gradient + noise)) == pytest.approx(
        estimate_relaxation_energy(job), rel=0.02
    )


def test_a_large_force_is_refused_only_if_it_costs_much_energy():
    near, far = (
        check_job(build_displaced_job("CCO", displacement)[0]) for displacement in (0.005, 0.03)
    )
    assert (near.largest_force > 0.005, near.relaxation_energy > 0, near.fault) == (True, True, "")
    assert "not optimised" in far.fault
    assert (
        "not optimised"
        in check_job(replace(far, gradient=None, fault="", relaxation_energy=0)).fault
    )
