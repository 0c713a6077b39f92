import json

import pandas as pd
import pytest

import dftcal
from dftcal.core.errors import ModelError
from dftcal.model.store import BUNDLED_DIRECTORY, load_shared_structures, unpack_structures

QUERIES = {"CCCCCCCCC=O": -290.0, "OCCO": -340.0}


@pytest.fixture(scope="module")
def correction(made_up_table):
    return dftcal.fit(made_up_table, level="made-up/none").correction


@pytest.mark.parametrize("name", ["model.json", "model.json.gz"])
def test_a_saved_model_predicts_the_same(correction, tmp_path, name):
    dftcal.save_model(correction, tmp_path / name)
    before, after = (
        dftcal.correct(QUERIES, model, input_unit="kJ/mol", explain=True)
        for model in (correction, tmp_path / name)
    )
    assert before == after
    assert before[0].status == "ok"


def test_a_saved_bundled_model_stands_alone(root, tmp_path):
    dftcal.save_model(dftcal.load_model("rmg-b3lyp-d3bj"), tmp_path / "copy.json")
    assert isinstance(json.loads((tmp_path / "copy.json").read_text())["structures"], dict)
    examples = root / "examples" / "water.json"
    assert dftcal.correct(examples, tmp_path / "copy.json") == dftcal.correct(examples)


def test_format_version_1_still_opens(root):
    """The file was fitted on made-up errors of 2 per carbon, -5 per oxygen and 3 per C=O."""
    path = root / "tests" / "data" / "model-v1.json.gz"
    row, ring = dftcal.correct(
        {"CCCCCCCCC=O": -320.0, "C1CCCCC1": -130.0}, path, input_unit="kJ/mol"
    )
    assert (row.status, ring.status) == ("ok", "extrapolated")
    assert row.correction == pytest.approx(2 * 9 - 5 + 3, abs=0.15)
    assert 0.1 < row.uncertainty < 0.6


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("model-v1", [-146.776569, 2.862270, -155.984294, 0.707746]),
        ("fit-v2", [-146.982047, 2.465696, -155.778376, 0.910543]),
    ],
)
def test_a_released_fit_predicts_what_its_own_release_printed(root, name, printed):
    values = {"C/C=C\\CCCC=O": -160.0, "CC1CCCCC1": -170.0}
    rows = dftcal.correct(values, root / f"tests/data/{name}.json.gz", input_unit="kJ/mol")
    actual = [number for row in rows for number in (row.corrected, row.uncertainty)]
    assert actual == pytest.approx(printed, abs=1e-5)
    assert [row.energy_share for row in rows] == [1, 1]


def test_a_released_calibration_predicts_what_its_own_release_printed(root):
    rows = dftcal.correct(root / "data/gpaw/test.xyz", root / "tests/data/calibration-v2.json.gz")
    assert [row.corrected for row in rows[:3]] == pytest.approx(
        [-9.032599, -184.749999, -290.122606]
    )
    # Today's intervals add the energy that a job's forces show it to lie above its minimum.
    for row, printed in zip(rows, [17.475933, 11.849924, 11.855486], strict=False):
        assert 0 <= round(row.uncertainty - printed, 5) < 1.5


def test_a_pooled_calibration_of_format_3_predicts_what_its_own_release_printed(root):
    rows = dftcal.correct(root / "data/gpaw/test.xyz", root / "tests/data/calibration-v3.json.gz")
    actual = [number for row in rows[:3] for number in (row.corrected, row.uncertainty)]
    assert actual == pytest.approx(
        [-9.858412, 9.891591, -182.79764, 11.270719, -293.07034, 11.41224]
    )


@pytest.fixture(scope="module")
def saved_xtb(tmp_path_factory):
    path = tmp_path_factory.mktemp("xtb") / "xtb.json"
    dftcal.save_model(dftcal.load_model("gfn2-xtb"), path)
    return path


def test_a_saved_copy_of_a_large_model_stands_alone(saved_xtb):
    assert isinstance(json.loads(saved_xtb.read_text())["error"], dict)
    original, copy = (
        dftcal.correct({"CCO": -11.31}, model, input_unit="hartree", explain=True)
        for model in ("gfn2-xtb", saved_xtb)
    )
    assert original == copy
    assert original[0].corrected < 0


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model["error"].update(keys=""),
        lambda model: model["error"].update(draws=""),
        lambda model: model["error"].update(weights=model["error"]["weights"][16:]),
        lambda model: model["error"].update(weights="/" * 16 + model["error"]["weights"][16:]),
        lambda model: model["error"].update(fragment_set=9),
        lambda model: model.update(error="../family.msgpack"),
        lambda model: model.update(error="family.msgpack.gz"),
        lambda model: model["pooling"]["slopes"].pop(),
    ],
)
def test_damaged_large_files(saved_xtb, tmp_path, change):
    model = json.loads(saved_xtb.read_text())
    change(model)
    (tmp_path / "model.json").write_text(json.dumps(model))
    with pytest.raises(ModelError, match="not a valid model"):
        dftcal.load_model(tmp_path / "model.json")


def test_fragment_names_are_those_that_models_were_saved_with():
    from dftcal.fragments.counts import count_fragments

    for name in ("rmg-g4", "ppe1694-pbe"):
        model = dftcal.load_model(name)
        structures = load_shared_structures(model.card.structures)
        saved, smiles = (
            unpack_structures(structures).select_rows(model.card.rows),
            structures.smiles,
        )
        rows = [i for i, row in enumerate(model.card.rows) if "[" not in smiles[row]]
        recounted = count_fragments([dftcal.to_species(smiles[model.card.rows[i]]) for i in rows])
        assert recounted.fragments == saved.select_rows(rows).fragments
        assert (recounted.matrix != saved.select_rows(rows).matrix).nnz == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda model: model.update(schema_version=99), "Upgrade dftcal"),
        (lambda model: model.update(schema="other"), "not a dftcal model"),
        (lambda model: model.pop("error"), "not a valid model"),
        (lambda model: model["error"]["dual_weights"].pop(), "differ in length"),
        (lambda model: model["structures"]["columns"].__setitem__(0, 10**6), "not a valid model"),
        (lambda model: model.update(structures="../../etc/passwd"), "not a valid model"),
        (lambda model: model.update(rows=[10**6]), "not a valid model"),
    ],
)
def test_damaged_files(correction, tmp_path, change, cause):
    path = tmp_path / "model.json"
    dftcal.save_model(correction, path)
    model = json.loads(path.read_text())
    change(model)
    path.write_text(json.dumps(model))
    with pytest.raises(ModelError, match=cause):
        dftcal.load_model(path)


def test_a_wrong_name_suggests_the_right_one():
    with pytest.raises(ModelError, match="ppe1694-g4 or rmg-g4"):
        dftcal.load_model("G4")


def test_every_level_is_bundled_in_under_15_mb():
    assert len(dftcal.models()) == 16 + 29 + 16 + 3 + 24
    assert sum(path.stat().st_size for path in BUNDLED_DIRECTORY.rglob("*")) < 15e6


@pytest.mark.parametrize("data_set", ["rmg", "ppe1694"])
def test_each_bundled_model_fits_its_own_column(shared, data_set):
    table = pd.read_csv(shared / "data" / data_set / "enthalpies.csv").iloc[::7]
    for summary in dftcal.models():
        if summary.name.startswith(data_set):
            model = dftcal.load_model(summary.name)
            column = model.card.training.source.rpartition(" ")[2]
            rows = dftcal.correct(table.dropna(subset=column), model, calculated=column).to_frame()
            references = table.dropna(subset=column).reference.values * 4.184
            assert abs(rows.corrected - references).mean() < summary.mae * 1.2
