import numpy as np
import pandas as pd
import pytest

import dftcal
from dftcal.core.errors import InputError
from dftcal.core.units import HARTREE


def test_a_fold_never_sees_its_own_references(made_up_table):
    table = made_up_table.assign(fold=np.arange(len(made_up_table)) % 3)
    shifted = table.assign(reference=table.reference + 7.0 * (table.fold == 0))
    before, after = (dftcal.fit(frame).held_out for frame in (table, shifted))
    rows = (table.fold == 0).values
    assert after.errors[:, rows] == pytest.approx(before.errors[:, rows] + 7.0)
    assert after.half_widths[rows] == pytest.approx(before.half_widths[rows])


def test_a_lone_element_is_refused_for_every_method(made_up_table):
    table = pd.concat(
        [made_up_table, pd.DataFrame([["CS", -20, -23, "kJ/mol"]], columns=made_up_table.columns)]
    )
    assert [(score.rows, score.refused) for score in dftcal.fit(table).scores] == [(49, 1)] * 3


def test_an_outlier_is_named_and_left_out(made_up_table):
    table = made_up_table.copy()
    table.loc[12, "calculated"] *= 4.184
    result = dftcal.fit(table)
    assert [row.origin for row in result.skipped] == ["the table, row 13"]
    assert result.scores[0].mae < 0.15


def test_total_energies_fit_like_formation_enthalpies(made_up_table):
    element_energies = {"C": -38.1, "H": -0.58, "O": -75.2}

    def to_total_energies(table):
        compositions = [dftcal.to_species(smiles).composition for smiles in table.smiles]
        shifts = [sum(element_energies[e] * n for e, n in c.items()) for c in compositions]
        renamed = table.drop(columns="unit").rename(columns={"reference": "reference (kJ/mol)"})
        return renamed.assign(calculated=table.calculated / HARTREE + shifts)

    train, test = made_up_table[:-4], made_up_table[-4:]
    with pytest.raises(InputError, match="--quantity"):
        dftcal.fit(to_total_energies(train), input_unit="hartree")
    model = dftcal.fit(
        to_total_energies(train), input_unit="hartree", quantity="electronic-energy"
    ).correction
    expected = dftcal.correct(test, dftcal.fit(train).correction).to_frame()
    actual = dftcal.correct(to_total_energies(test), model, input_unit="hartree").to_frame()
    assert actual.corrected.values == pytest.approx(expected.corrected.values, abs=1e-4)


def test_rmg_beats_the_baselines_by_the_published_margin(shared):
    result = dftcal.fit(shared / "data/rmg/enthalpies.csv", "b3lyp2023/def2tzvp")
    fragments, petersson, elements = result.scores
    assert fragments.mae / 4.184 < 0.92
    assert fragments.mae < 0.6 * petersson.mae < 0.6 * elements.mae
    assert 0.93 <= fragments.coverage <= 0.97
