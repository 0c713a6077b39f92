import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import KFold, cross_val_predict

import dftcal
from dftcal import ElementOffsets, FragmentRegressor, PeterssonBonds, to_species
from dftcal.core.errors import ModelError
from dftcal.fragments.counts import count_fragments
from dftcal.model.fitting.molecules import assign_folds


@pytest.fixture(scope="module")
def data(made_up_table):
    return list(made_up_table.smiles), (made_up_table.reference - made_up_table.calculated).values


@pytest.mark.parametrize(
    ("estimator", "max_mae"),
    [(FragmentRegressor(), 0.15), (PeterssonBonds(), 0.15), (ElementOffsets(), 0.8)],
)
def test_scikit_learn_contract(data, estimator, max_mae):
    X, y = data
    predicted = cross_val_predict(clone(estimator), X, y, cv=KFold(4, shuffle=True, random_state=0))
    assert np.abs(predicted - y).mean() < max_mae


def test_petersson_solves_a_closed_form():
    fitted = PeterssonBonds().fit(["C", "CC", "C=C"], [4.0, 8.0, 9.0])
    assert fitted.weights_ == pytest.approx({"C-H": 1, "C-C": 2, "C=C": 5})
    assert fitted.predict(["c1ccccc1"]) == pytest.approx([6 + 3 * 2 + 3 * 5])


def test_element_constants_and_row_order_change_nothing(data):
    X, y = data
    tests = ["CCCCCCCCCC=O", "OCCO", "C1CC1"]
    element_offsets = {"C": -1e5, "H": -1300.0, "O": -2e5}

    def compute_shift(molecules):
        compositions = [to_species(smiles).composition for smiles in molecules]
        return np.array([sum(element_offsets[e] * n for e, n in c.items()) for c in compositions])

    baseline = FragmentRegressor().fit(X, y)
    shifted = FragmentRegressor().fit(X[::-1], (y + compute_shift(X))[::-1])
    assert shifted.predict(tests) - compute_shift(tests) == pytest.approx(
        baseline.predict(tests), abs=1e-5
    )
    assert shifted.predict_half_width(tests) == pytest.approx(
        baseline.predict_half_width(tests), 1e-4
    )


def test_posterior_matches_the_textbook_formula(data):
    """Bayesian linear regression in weight space, with zero precision on the element terms."""
    X, y = data
    posterior = FragmentRegressor().fit(X, y).predictor_.model
    counts = count_fragments([to_species(smiles) for smiles in [*X, "OCCO", "C1CC1", "CCCC=C"]])
    design = np.hstack([counts.elements[:, [1, 6, 8]], counts.matrix.toarray()])
    train, test = design[: len(X)], design[len(X) :]
    noise = np.array(posterior.process.noise_variances)
    prior = np.r_[0, 0, 0, 1 / posterior.compute_prior_variances(counts.fragments)]
    covariance = np.linalg.inv(train.T / noise @ train + np.diag(prior))
    queries = counts.select_rows(np.arange(len(X), len(design)))
    assert posterior.predict_means(queries) == pytest.approx(
        test @ covariance @ train.T @ (y / noise), 1e-5
    )
    expected = test @ covariance @ test.T + np.diag(posterior.compute_residual_variances(queries))
    assert posterior.compute_covariance(queries) == pytest.approx(expected, 1e-4)


def test_intervals_cover_simulated_heavy_tailed_errors():
    rng = np.random.default_rng(1)
    links = ["C", "C(C)", "CO", "C(=O)", "CN", "C=C", "C(F)", "CS"]
    smiles = {"".join(rng.choice(links, rng.integers(2, 6))) + "C" for _ in range(1300)}
    counts = count_fragments([to_species(text) for text in sorted(smiles)])
    bonds = [i for i, f in enumerate(counts.fragments) if f.family == "elements, 2 bonds"]
    y = counts.matrix[:, bonds] @ rng.normal(0, 3, len(bonds))
    y += rng.standard_t(4, len(y)) * np.sqrt(counts.sizes / 8)
    train, test = np.split(rng.permutation(len(y)), [400])
    fitted = FragmentRegressor().fit(counts.select_rows(train), y[train])
    errors = np.abs(y[test] - fitted.predict(counts.select_rows(test)))
    for level, tolerance in ((0.95, 0.03), (0.68, 0.08)):
        covered = errors <= fitted.predict_half_width(counts.select_rows(test), level)
        assert covered.mean() == pytest.approx(level, abs=tolerance)


def test_an_uncertain_reference_has_less_weight(data):
    X, y = data
    perturbed, uncertainty = y + 0.5 * np.eye(len(y))[0], 50 * np.eye(len(y))[0]
    errors = [
        abs(FragmentRegressor().fit(X, perturbed, u).predict(X[:1])[0] - 2)
        for u in (None, uncertainty)
    ]
    assert errors[1] < errors[0]


def test_undetermined_elements_give_nan():
    alkenes = ["C=C" + "C" * n for n in range(7)]
    predicted = FragmentRegressor().fit(alkenes, range(2, 9)).predict(["C1CC1", "CC", "CO"])
    assert np.isnan(predicted).tolist() == [False, True, True]


def test_too_few_rows():
    with pytest.raises(ModelError, match="Add molecules"):
        FragmentRegressor().fit(["C", "CC", "CO"], [1, 2, 3])


def test_folds_keep_copies_and_stereoisomers_together(data):
    smiles = ["C/C=C/C", "C/C=C\\C", "CC=CC", *data[0]]
    folds = assign_folds(count_fragments([to_species(text) for text in smiles]), 10)
    assert len(set(folds[:3])) == 1
    assert len(set(folds)) == 10


@pytest.mark.parametrize(
    "name",
    ["FragmentRegressor", "ElementOffsets", "PeterssonBonds", "MeliusBonds", "SubgraphLasso"],
)
def test_nothing_is_predicted_for_elements_that_the_fit_does_not_determine(data, name):
    estimator = getattr(dftcal, name)()
    predicted = estimator.fit(*data).predict(iter(["CCCl", "CCO", "N"]))
    assert np.isnan(predicted).tolist() == [True, False, True]
    # Alkenes are all (CH2)n, which says nothing of carbon and hydrogen apart.
    estimator.fit(["C=C" + "C" * n for n in range(8)], [2.0 * n + 4 for n in range(8)])
    assert np.isnan(estimator.predict(["C=CC(C)C", "CCC"])).tolist() == [False, True]


def test_the_network_predicts_nothing_for_an_unseen_element(made_up_table):
    X, y = made_up_table[["smiles", "calculated"]], made_up_table.reference
    network = dftcal.NeuralNetwork(["atoms"], hidden=2).fit(X, y - X.calculated)
    assert np.isnan(network.predict([("CCCl", -110.0), ("CCO", -230.0)])).tolist() == [True, False]
