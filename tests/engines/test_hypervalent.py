from itertools import combinations

import numpy as np
import pytest

import dftcal
from dftcal.engines.jobs import search_conformers
from dftcal.engines.xtb import Xtb

T_SHAPE, SQUARE = [90, 90, 180], [90] * 4 + [180] * 2


# The shapes of VSEPR theory, by the angles between the fluorine atoms.
@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    ("molecule", "angles"),
    [
        ("FCl(F)F", T_SHAPE),
        ("InChI=1S/BrF3/c2-1(3)4", T_SHAPE),
        ("FI(F)F", [80, 80, 160]),  # in the crystal
        ("CCl(F)F", [180]),
        ("F[Kr]F", [180]),
        ("F[Xe](F)(F)F", SQUARE),
        ("FCl(F)(F)(F)F", [90] * 4 + SQUARE),
        ("FS(F)(F)F", [90] * 4 + [110, 180]),
    ],
)
def test_a_hypervalent_molecule_gets_its_shape(molecule, angles, seed):
    job = search_conformers(Xtb(), dftcal.to_species(molecule), seed)
    vectors = job.positions[np.equal(job.numbers, 9)] - job.positions[np.argmax(job.numbers)]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    actual = [np.degrees(np.arccos(np.clip(a @ b, -1, 1))) for a, b in combinations(vectors, 2)]
    assert sorted(actual) == pytest.approx(angles, abs=25)


def test_chlorine_trifluoride_is_computed():
    (row,) = dftcal.compute("FCl(F)F", records=None)
    assert row.lower < -158.9 < row.upper  # the JANAF tables
