"""The large fit, against the closed form of the same regression and against a known truth."""

from functools import partial
from itertools import product

import numpy as np
import pytest

import dftcal
from dftcal.fragments.counts import count_fragments
from dftcal.inference.iterative import IterativeSolver
from dftcal.model.fragment_model import compute_log_variances
from dftcal.model.monte_carlo_model import MonteCarloModel
from scripts.building import monte_carlo

LINKS = ["C", "C(C)", "O", "C(=O)", "C(F)", "C=C", "N", "C1CC1"]


@pytest.fixture(scope="module")
def problem():
    """Chains whose values are sums of random weights on their bonds and angles, with noise of 1."""
    rng = np.random.default_rng(0)
    smiles = ["C" + "".join(links) for links in product(LINKS, repeat=4)]
    species = [dftcal.to_species(text) for text in rng.choice(smiles, 900, replace=False)]
    counts = count_fragments(species, detailed=True)
    used = [
        fragment.family in ("elements, 1 bond", "elements, 2 bonds")
        for fragment in counts.fragments
    ]
    truth = counts.matrix @ (rng.normal(0, 15, len(used)) * used) + 40 * counts.elements[:, 6]
    y = truth + rng.normal(size=len(truth))
    train, test = counts.select_rows(np.arange(600)), counts.select_rows(np.arange(600, 900))
    solver = partial(IterativeSolver, exact_column_count=300)  # so conjugate gradients have work
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(monte_carlo, "IterativeSolver", solver)
        fit = monte_carlo.fit_monte_carlo(train, y[:600], np.zeros(600))
    return fit, train, test, y


def test_intervals_hold_for_new_species_and_for_their_differences(problem):
    fit, _, test, y = problem
    model = MonteCarloModel(fit.parameters)
    errors = y[600:] - model.predict_means(test)
    assert np.abs(errors).mean() < 1.3
    assert 0.8 < np.std(errors / np.sqrt(model.compute_variances(test))) < 1.35
    joint = model.compute_covariance(test)
    assert np.diag(joint) == pytest.approx(model.compute_variances(test))
    pairs = np.diff(np.eye(300), axis=0)
    assert 0.8 < np.std(pairs @ errors / np.sqrt(np.diag(pairs @ joint @ pairs.T))) < 1.35


def test_it_agrees_with_the_exact_posterior(problem):
    fit, train, test, y = problem
    model = MonteCarloModel(fit.parameters)
    names = sorted({*train.fragments, *test.fragments})
    column = {fragment: index for index, fragment in enumerate(names)}

    def build_design(counts):
        dense = np.zeros((len(counts.elements), len(names)))
        dense[:, [column[fragment] for fragment in counts.fragments]] = counts.matrix.toarray()
        return np.c_[
            dense * np.exp(compute_log_variances(fit.parameters, names) / 2), 1e3 * counts.elements
        ]

    train_design, test_design = build_design(train), build_design(test)
    kernel, cross = (
        train_design @ train_design.T + np.diag(model.compute_residual_variances(train)),
        test_design @ train_design.T,
    )
    exact = (test_design**2).sum(axis=1) - (np.linalg.solve(kernel, cross.T).T * cross).sum(axis=1)
    inverse = np.linalg.inv(kernel)
    assert np.abs(model.predict_means(test) - cross @ inverse @ y[:600]).mean() < 0.2
    assert 0.8 < np.median(np.add(*model.compute_weight_variances(test)) / exact) < 1.3
    held_out_errors = inverse @ y[:600] / np.diag(inverse)
    assert np.corrcoef(fit.errors, held_out_errors)[0, 1] > 0.95
