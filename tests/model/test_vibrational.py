import numpy as np
import pytest

import dftcal
from dftcal.fragments.counts import count_fragments
from dftcal.model.vibrational import estimate_vibrational_enthalpies


def test_the_sum_over_fragments_stands_for_a_hessian(tmp_path):
    pytest.importorskip("tblite")
    smiles = ["CC(O)CC#N", "O=C=O", "C[Si](C)(C)C"]
    dftcal.compute(smiles[0], records=tmp_path)
    (job,) = dftcal.read(tmp_path)
    enthalpies = estimate_vibrational_enthalpies(
        count_fragments(list(map(dftcal.to_species, smiles)))
    )
    assert enthalpies[0] == pytest.approx((job.enthalpy - job.energy) * 2625.5, abs=3)
    assert np.isnan(enthalpies[1:]).all()
