import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rdkit import Chem
from rdkit.Chem import rdDistGeom
from sklearn.base import clone
from sklearn.linear_model import Lasso
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import dftcal
from dftcal.published.kekule import count_double_bonds, count_kekule_subgraphs
from dftcal.published.lasso.path import solve_path
from dftcal.published.lasso.study import split_groups

FOLDS = KFold(4, shuffle=True, random_state=0)


def count_subgraphs(smiles, max_bonds=4):
    terms = count_kekule_subgraphs([dftcal.to_species(smiles)], max_bonds)
    return dict(zip(terms.names, terms.matrix.toarray()[0], strict=True))


def test_kekule_counts_by_hand():
    benzene = {"C": 6, "H": 6, "C-C": 3, "C=C": 3, "C-C=C": 6}
    assert count_subgraphs("c1ccccc1", 2) == benzene
    assert [
        count_double_bonds(dftcal.to_species(s)) for s in ("c1ccc2ccccc2c1", "C[N+](=O)[O-]")
    ] == [
        5,
        1,
    ]


@pytest.mark.parametrize(
    "smiles", ["Cc1ccccc1O", "c1ccc2c(c1)ccc1ncccc12", "[CH2]C=CC", "c1ccnnc1"]
)
def test_no_spelling_changes_the_kekule_form(smiles):
    spellings = Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(smiles), 12, randomSeed=1)
    assert all(count_subgraphs(other) == count_subgraphs(smiles) for other in spellings)


@given(st.integers(0, 10**6), st.integers(4, 30), st.integers(2, 40))
def test_the_path_is_optimal_even_with_dependent_columns(seed, rows, columns):
    rng = np.random.default_rng(seed)
    X = rng.poisson(0.7, (rows, columns)).astype(float)
    X = np.c_[X, X[:, 0], X[:, 0] + X[:, 1], 2 * X[:, 1]]
    y = X[:, :3] @ [5, -3, 1] + rng.normal(size=rows)
    penalties = np.geomspace(10, 1e-4, 16)
    for penalty, weights in zip(
        penalties, solve_path(X.T @ X / rows, X.T @ y / rows, penalties), strict=True
    ):
        correlations = X.T @ (y - X @ weights) / rows / penalty
        assert np.abs(correlations).max() < 1.001
        assert correlations[weights != 0] == pytest.approx(np.sign(weights[weights != 0]), abs=1e-3)


def test_the_lasso_reaches_scikit_learn_s_objective(made_up_table):
    y = (made_up_table.reference - made_up_table.calculated).to_numpy()
    lasso = dftcal.SubgraphLasso().fit(made_up_table.smiles, y)
    terms = lasso.terms(made_up_table.smiles)
    sklearn_lasso = Lasso(lasso.penalty_, fit_intercept=False, tol=1e-9, max_iter=10**6)
    sklearn_lasso.fit(terms.matrix.toarray(), y)
    weights = np.array([lasso.weights_.get(name, 0) for name in terms.names]), sklearn_lasso.coef_
    first, second = (
        np.mean((y - terms.matrix @ w) ** 2) / 2 + lasso.penalty_ * np.abs(w).sum() for w in weights
    )
    assert first == pytest.approx(second, rel=1e-5)
    assert 0 < lasso.errors_.argmin() < len(lasso.errors_) - 1
    assert dftcal.SubgraphLasso(sparsest=True).fit(terms, y).penalty_ > lasso.penalty_


@pytest.mark.parametrize(
    ("estimator", "max_mae"),
    [
        (dftcal.SubgraphLasso(), 0.2),
        (dftcal.MeliusBonds(), 0.3),
        (dftcal.NeuralNetwork(["atoms", "double_bonds"], hidden=2), 1.0),
    ],
)
def test_pipelines_and_cross_validation(made_up_table, estimator, max_mae):
    pipeline = make_pipeline(FunctionTransformer(), clone(estimator))
    y = made_up_table.reference - made_up_table.calculated
    predicted = cross_val_predict(pipeline, made_up_table[["smiles", "calculated"]], y, cv=FOLDS)
    assert np.abs(predicted - y).mean() < max_mae


def test_a_search_finds_that_bonds_are_needed(made_up_table):
    y = (
        made_up_table.reference
        - made_up_table.calculated
        + 4 * made_up_table.smiles.str.endswith("OC")
    )
    search = GridSearchCV(dftcal.SubgraphLasso(), {"max_bonds": [0, 2]}, cv=FOLDS)
    assert search.fit(list(made_up_table.smiles), y).best_params_ == {"max_bonds": 2}


def test_melius_terms_of_water_by_hand():
    water = Chem.AddHs(Chem.MolFromSmiles("O"))
    rdDistGeom.EmbedMolecule(water, randomSeed=1)
    water.GetConformer().SetPositions(np.array([[0, 0, 0], [1.0, 0, 0], [0, 0.9, 0.1]]))
    terms = dftcal.MeliusBonds().terms([water])
    lengths = np.exp(-3) + np.exp(-3 * np.hypot(0.9, 0.1))
    expected = {
        "H": 2,
        "O": 1,
        "exp(−3R) of H-O": lengths,
        "spin": -2,
        "neighbour H": 2,
        "neighbour O": 2,
    }
    assert dict(zip(terms.names, terms.matrix.toarray()[0], strict=True)) == pytest.approx(expected)


def test_the_network_is_the_paper_s_equation_and_is_seeded():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (80, 2))
    y = 0.3 * np.tanh(3 * X[:, 1] - 1.5) + rng.normal(0, 0.005, 80)
    fitted = dftcal.NeuralNetwork(["x"]).fit(X, y)
    assert list(fitted.hidden_errors_) == list(range(2, 11))
    assert min(fitted.hidden_errors_.values()) < 0.01
    assert clone(fitted).fit(X[::-1], y[::-1]).network_ == fitted.network_
    network = fitted.network_
    inputs = np.append((X[0] - network.lows) / network.spans, 1)
    z = sum(
        wy / (1 + np.exp(-4 * inputs @ wx))
        for wx, wy in zip(network.input_weights, network.output_weights, strict=True)
    )
    assert X[0, 0] + fitted.predict(X[:1])[0] == pytest.approx(
        network.lows[0] + z * network.spans[0]
    )


def test_the_line_is_weighted_least_squares():
    rng = np.random.default_rng(0)
    x, u = rng.uniform(3, 7, 30), rng.uniform(0, 0.05, 30)
    y = 0.1 + 0.97 * x + rng.normal(0, 0.04, 30)
    line = dftcal.LinearCorrection().fit(x, y - x, u).line_
    (slope, intercept), covariance = np.polyfit(
        x, y, 1, w=(line.model_variance + u**2) ** -0.5, cov="unscaled"
    )
    assert (line.slope, line.intercept, line.slope_variance) == pytest.approx(
        (slope, intercept, covariance[0, 0])
    )
    assert line.model_variance == pytest.approx(
        np.sum((y - intercept - slope * x) ** 2) / 28 - np.mean(u**2)
    )


def test_a_resample_keeps_copies_together():
    groups = np.repeat(np.arange(50), 3)
    mask, folds = split_groups(groups, 0.6, [0, 1])
    assert mask.sum() == 90
    assert (pd.Series(mask).groupby(groups).nunique() == 1).all()
    assert (pd.Series(folds).groupby(groups[mask]).nunique() == 1).all()
