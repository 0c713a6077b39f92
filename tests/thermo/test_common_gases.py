import json

import numpy as np
import pytest

from dftcal import to_species
from dftcal.fragments.identity import compute_identity
from dftcal.fragments.perception import perceive_species
from dftcal.thermo.common_gases import GASES_FILE, find_bundled_vibrations

LINEAR = {"O=C=O", "C#N", "[N-]=[N+]=O", "O=C=S", "C#C"}
GASES = [json.loads(line)["smiles"] for line in GASES_FILE.read_text().splitlines()]


@pytest.mark.parametrize("smiles", GASES)
def test_each_gas_is_a_minimum_of_its_own_structure(smiles):
    species = to_species(smiles)
    job = find_bundled_vibrations(species)
    perceived = perceive_species(job.numbers, job.positions, job.charge, job.multiplicity)
    assert compute_identity(perceived)[:3] == compute_identity(species)[:3]
    is_linear = smiles in LINEAR or species.atom_count == 2
    assert len(job.frequencies) == 3 * species.atom_count - 6 + is_linear
    assert job.frequencies.min() > 0


@pytest.mark.parametrize(
    ("smiles", "harmonic"),  # Huber and Herzberg (1979)
    [("[H][H]", 4401), ("N#N", 2359), ("O=O", 1580), ("[C-]#[O+]", 2170), ("Cl", 2991)],
)
def test_diatomics_are_near_their_measured_wavenumbers(smiles, harmonic):
    np.testing.assert_allclose(
        find_bundled_vibrations(to_species(smiles)).frequencies, harmonic, 0.04
    )


def test_the_lookup_is_by_structure_charge_and_spin():
    assert find_bundled_vibrations(to_species("[O][O]")) is find_bundled_vibrations(
        to_species("O=O")
    )
    assert find_bundled_vibrations(to_species("O=O", multiplicity=1)) is None
    assert find_bundled_vibrations(to_species("[OH-]")) is None
    assert find_bundled_vibrations(to_species("C=CO")) is None
