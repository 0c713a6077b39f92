import json

import numpy as np
import pandas as pd
import pytest

import dftcal


@pytest.fixture(scope="module")
def table(made_up_table):
    atoms = [dftcal.to_species(smiles).atom_count for smiles in made_up_table.smiles]
    return made_up_table.assign(zpe=24.0 * np.array(atoms), fold=np.arange(len(atoms)) % 4)


@pytest.fixture
def crystals():
    """Made-up lattice constants, 2% too long."""
    rng = np.random.default_rng(0)
    reference = rng.uniform(3.5, 6.5, 30)
    calculated = 1.02 * reference + rng.normal(0, 0.01, 30)
    columns = {"system": range(30), "calculated (Å)": calculated, "reference": reference}
    return pd.DataFrame(columns).assign(property="lattice constant", method="PBE")


@pytest.mark.parametrize("method", ["lasso", "melius", "petersson", "elements"])
def test_a_saved_sum_serves_correct_and_reaction(table, tmp_path, method):
    result = dftcal.fit(table, method=method)
    dftcal.save_model(result.correction, path := tmp_path / "model.json")
    rows = dftcal.correct(table, path, explain=True)
    assert rows == dftcal.correct(table, result.correction, explain=True)
    frame = rows.to_frame()
    assert ((frame.corrected - table.reference).abs() <= frame.uncertainty).mean() > 0.9
    assert frame.uncertainty.median() < 3 * result.scores[0].max_error
    assert [sum(t.contribution for t in row.explanation) for row in rows] == pytest.approx(
        list(frame.correction)
    )
    (reaction,) = dftcal.reaction("CCCO -> CCOC", table, path)
    values = frame.set_index("smiles").loc[["CCCO", "CCOC"]]
    assert reaction.corrected == pytest.approx(values.corrected.diff().iloc[1])
    assert reaction.uncertainty == pytest.approx(np.hypot(*values.uncertainty))
    known, new, other = dftcal.correct(
        {"CCC": -110, "C1CC1": 47, "CS": -23}, path, input_unit="kJ/mol"
    )
    assert (known.status, new.status, other.status) == ("ok", "extrapolated", "refused")
    assert new.uncertainty > known.uncertainty


def test_total_energies_serve_outputs_by_any_additive_method(root):
    jobs = dftcal.read(root / "examples").to_frame()
    jobs["reference (kJ/mol)"] = [row.experiment for row in dftcal.correct(root / "examples")]
    model = dftcal.fit(jobs, "enthalpy", method="elements").correction
    (row,) = dftcal.correct(root / "examples/methanol.json", model)
    assert row.lower < row.experiment < row.upper
    assert row.gibbs_lower < -162.3 < row.gibbs_upper  # CRC


def test_all_ranks_every_method_on_the_same_folds(table):
    result = dftcal.fit(table, method="all", hidden=2)
    errors = {score.method: score.mae for score in result.scores}
    assert set(errors) == {
        "fragments",
        "lasso",
        "neural",
        "melius",
        "petersson",
        "elements",
        "linear",
    }
    assert list(errors.values()) == sorted(errors.values())
    assert result.correction.card.kind == result.scores[0].method
    assert errors["lasso"] == dftcal.fit(table, method="lasso").scores[0].mae


def test_the_protocol_gives_one_result_on_any_workers(table):
    distributed = pytest.importorskip("distributed")
    options = {"method": "lasso", "resamples": 15, "max_bonds": 2, "threshold": 0.1}
    study = dftcal.fit(table, jobs=1, **options).study
    with distributed.Client(processes=False, n_workers=2, dashboard_address=None) as client:
        on_dask = dftcal.fit(table, scheduler=client, **options).study
    for other in (on_dask, dftcal.fit(table, jobs=2, **options).study):
        assert np.array_equal(study.resampled_weights, other.resampled_weights)
        assert np.array_equal(study.learning, other.learning)
    assert (study.test.sum(), study.r_squared > 0.99) == (5, True)
    assert np.median(study.mae, axis=0) == pytest.approx([0.07, 0.1], abs=0.04)  # the noise is 0.1
    assert study.learning[-1].mean() < study.learning[0].mean()
    rows = study.coefficients()
    assert len(rows) == len(study.terms.names)
    assert all(row.frequency > 0.5 and row.lower <= row.upper for row in rows[:2])


def test_the_test_set_is_in_no_fit_of_the_protocol(table):
    options = {"method": "lasso", "resamples": 3, "max_bonds": 1}
    first = dftcal.fit(table, **options).study
    second = dftcal.fit(table.assign(reference=table.reference + 9 * first.test), **options).study
    assert np.array_equal(first.resampled_weights, second.resampled_weights)
    assert np.array_equal(first.predicted, second.predicted)


def test_the_network_on_the_command_line(table, tmp_path, run):
    table.to_csv(path := tmp_path / "t.csv", index=False)
    fitted = run("fit", path, "--method", "neural", "--hidden", 2, "-o", tmp_path / "n.json")
    for expected_text in ("5-2-1", "Wx3j (zpe)", "Wyj", "by their weights: calculated"):
        assert expected_text in fitted.out
    rows = run("correct", path, "--model", tmp_path / "n.json", "--format", "csv").rows
    assert [float(row["corrected"]) for row in rows] == pytest.approx(
        list(table.reference), abs=2.5
    )
    assert (
        "not a sum of fragments"
        in run("reaction", "CCO -> COC", path, "--model", tmp_path / "n.json").err
    )
    with pytest.raises(dftcal.DftcalError, match="no column 'zpe'"):
        dftcal.correct(table.drop(columns="zpe"), tmp_path / "n.json")


def test_a_missing_zero_point_energy_is_computed(table, tmp_path):
    pytest.importorskip("tblite")
    small = table[:16].drop(columns=["zpe", "fold"]).assign(fold=np.arange(16) % 8)
    model = dftcal.fit(small, method="neural", hidden=2, records=tmp_path).correction
    assert model.card.derived == ["atoms", "zpe", "double_bonds"]
    assert model.card.lows[2] == pytest.approx(116, abs=4)  # methane's, from its spectrum
    assert [row.status for row in dftcal.correct(small[:2], model)] == ["ok", "ok"]


def test_a_network_takes_any_descriptors(crystals):
    crystals = crystals.assign(
        ionic=np.arange(30) % 2, reference=lambda t: t.reference + 0.1 * t.ionic
    )
    result = dftcal.fit(crystals, method="neural", descriptors=["ionic"], hidden=2)
    assert result.scores[0].mae < 0.02 < dftcal.fit(crystals, method="linear").scores[0].mae
    assert (result.correction.card.property, result.correction.card.unit) == (
        "lattice constant",
        "Å",
    )


def test_a_line_corrects_a_new_crystal_in_any_unit(crystals, tmp_path):
    dftcal.save_model(dftcal.fit(crystals, method="linear").correction, path := tmp_path / "l.json")
    new = pd.DataFrame(
        [
            (5.1, "angstrom", "PBE"),
            (510, "pm", "pbe"),
            (7.5, "Å", ""),
            (510, "Å", ""),
            (5.1, "GPa", ""),
            (5.1, "Å", "LDA"),
        ],
        columns=["calculated", "unit", "method"],
    )
    rows = dftcal.correct(new, path)
    assert [row.status for row in rows] == ["ok", "ok", "extrapolated", *["refused"] * 3]
    assert rows[0].corrected == pytest.approx(rows[1].corrected) == pytest.approx(5, abs=0.005)
    assert 0.02 < rows[0].uncertainty < rows[2].uncertainty < 0.04
    assert dftcal.correct(new, path, unit="pm")[0].corrected == pytest.approx(500, abs=0.5)
    with pytest.raises(dftcal.DftcalError, match="--where method=VALUE"):
        dftcal.fit(pd.concat([crystals, crystals.assign(method="LDA")]), method="linear")


@pytest.mark.parametrize("kind", ["lasso", "melius", "neural", "linear"])
def test_each_released_kind_opens(root, table, kind, tmp_path):
    path = root / f"tests/data/{kind}-v2.json"
    frame = dftcal.correct(table, path).to_frame()
    assert ((frame.corrected - table.reference).abs() <= frame.uncertainty).mean() > 0.9
    model = json.loads(path.read_text())
    model |= {"lows": [], "span": []}
    (tmp_path / "m.json").write_text(json.dumps(model))
    with pytest.raises(dftcal.DftcalError, match="not a valid model"):
        dftcal.load_model(tmp_path / "m.json")
