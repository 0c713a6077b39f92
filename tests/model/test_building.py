"""The family of levels, fitted on the smaller molecules of the two measured sets."""

import numpy as np
import pandas as pd
import pytest

import dftcal
from scripts.building.labels import ReferenceData, compute_labels
from scripts.building.levels import FamilyFit, LevelColumn

LEVELS = {"rmg": ["b3lyp2023/def2tzvp", "bp862023/def2tzvp"], "ppe1694": ["PBE", "B3LYP", "TPSS"]}


@pytest.fixture(scope="module")
def table(shared):
    parts = [
        pd.read_csv(shared / "data" / name / "enthalpies.csv").assign(set=name) for name in LEVELS
    ]
    combined = pd.concat(parts, ignore_index=True)
    return combined.assign(g4=combined.g42023.fillna(combined.G4))[combined.smiles.str.len() < 8]


def build_evidence(table):
    states = zip(table.smiles, table.multiplicity, strict=True)
    species = [dftcal.to_species(smiles, None, multiplicity) for smiles, multiplicity in states]
    values = table[["g4", "reference", "reference_uncertainty"]].to_numpy().T * 4.184
    return ReferenceData.from_species(species, table.set.to_numpy(), *values)


def test_a_label_follows_a_precise_measurement_and_serves_both_sets(table):
    labels = compute_labels(build_evidence(table), np.ones(len(table), dtype=bool))
    water = labels.values[(table.smiles == "O").to_numpy()]
    assert water.tolist() == pytest.approx([-241.8, -241.8], abs=0.2)  # ATcT


def test_rows_that_are_left_out_leave_no_trace_at_any_level(table):
    is_training, predictions = (table.fold != 0).to_numpy(), []
    numeric_columns = ["g4", "reference", *LEVELS["rmg"], *LEVELS["ppe1694"]]
    noise = (
        np.random.default_rng(0).normal(0, 50, table[numeric_columns].shape) * ~is_training[:, None]
    )
    for variant in (table, table.assign(**(table[numeric_columns] + noise))):
        columns = {
            level: LevelColumn("PBE", name, variant[level].to_numpy() * 4.184, 1.0)
            for name, levels in LEVELS.items()
            for level in levels
        }
        evidence = build_evidence(variant)
        fit = FamilyFit(evidence, columns, variant.g4.to_numpy(), is_training)
        test = np.flatnonzero(~is_training & (variant.set == "rmg"))
        predictions.append(
            fit.condition_level(LEVELS["rmg"][0])[1].predict(evidence.counts.select_rows(test))
        )
    assert np.array_equal(predictions[0].values, predictions[1].values)
    assert np.array_equal(predictions[0].scales, predictions[1].scales)
    errors = (table.reference - table[LEVELS["rmg"][0]]).to_numpy()[test] * 4.184
    assert np.abs(errors - predictions[0].values).mean() < np.abs(errors).mean() / 2
