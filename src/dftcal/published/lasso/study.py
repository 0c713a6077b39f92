"""The validation protocol of the subgraph paper: a fixed test set, and resamples of the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from dftcal.core.calculation import Floats
from dftcal.core.errors import DftcalError, ModelError
from dftcal.core.results import Results
from dftcal.engines.workers import iter_outcomes, open_executor
from dftcal.fragments.counts import Counts
from dftcal.model.fitting.molecules import assign_groups
from dftcal.published.lasso.estimator import FOLD_COUNT, SubgraphLasso
from dftcal.published.lasso.path import tune_penalty

TEST_FRACTION = 0.1
TRAINING_FRACTION = 0.6
LEARNING_FRACTIONS = np.arange(1, 11) / 10
MIN_MOLECULE_COUNT = 35
_CHUNK_SIZE = 10


@dataclass(slots=True, kw_only=True)
class Coefficient:
    """One subgraph's weight, with its 95% interval and normalised model frequency in resamples."""

    fragment: str
    bonds: int
    weight: float
    lower: float
    upper: float
    frequency: float


@dataclass(frozen=True)
class LassoStudy:
    """All that the subgraph paper measures, in kJ/mol.

    Attributes
    ----------
    terms, y, test
        The counts, the errors, and the mask of the test set, on which nothing is fitted.
    weights, predicted, predicted_by_bonds
        The model fitted on all the other rows, its prediction for every row, and that of a model
        with only atoms and bonds.
    resampled_weights
        Of shape (resamples, subgraphs).
    mae, within
        Of shape (resamples, 2): on each resample's training and validation rows, the mean absolute
        error, and the fraction of errors below `threshold`.
    learning
        The test set's mean absolute error, of shape (`LEARNING_FRACTIONS`, repeats).
    """

    terms: Counts
    y: Floats
    test: np.ndarray
    weights: Floats
    predicted: Floats
    predicted_by_bonds: Floats
    resampled_weights: Floats
    mae: Floats
    within: Floats
    threshold: float
    learning: Floats

    def test_mae(self, bonds_only: bool = False) -> float:
        """Return the mean absolute error on the test set."""
        predicted = self.predicted_by_bonds if bonds_only else self.predicted
        return float(np.abs(self.y - predicted)[self.test].mean())

    @property
    def r_squared(self) -> float:
        """That of the predicted against the true errors of the test set."""
        return float(
            1 - np.mean((self.y - self.predicted)[self.test] ** 2) / self.y[self.test].var()
        )

    @property
    def chosen(self) -> np.ndarray:
        """The columns of the model's subgraphs, by decreasing RMS contribution."""
        effects = np.abs(self.weights) * np.sqrt(self.terms.matrix.power(2).mean(axis=0))
        return np.argsort(-effects, kind="stable")[: np.count_nonzero(self.weights)]

    def coefficients(self) -> Results[Coefficient]:
        """Return a row for every subgraph, the `chosen` first and then by their frequency."""
        lower, upper = np.quantile(self.resampled_weights, [0.025, 0.975], axis=0)
        frequency = (self.resampled_weights != 0).mean(axis=0)
        unselected = [c for c in np.argsort(-frequency, kind="stable") if not self.weights[c]]
        return Results(
            Coefficient(
                fragment=self.terms.names[column],
                bonds=int(self.terms.bonds[column]),
                weight=float(self.weights[column]),
                lower=float(lower[column]),
                upper=float(upper[column]),
                frequency=float(frequency[column]),
            )
            for column in [*self.chosen, *unselected]
        )

    def correlations(self, columns: Sequence[int] | np.ndarray) -> Floats:
        """Return Pearson's correlation between the counts of these subgraphs."""
        counts = self.terms.matrix[:, columns].toarray()
        counts -= counts.mean(axis=0)
        counts /= np.maximum(np.linalg.norm(counts, axis=0), 1e-12)
        return counts.T @ counts


def split_groups(
    groups: np.ndarray, fraction: float, seed: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mask of a random `fraction` of the groups, and a fold for each of its rows."""
    distinct, group_indices = np.unique(groups, return_inverse=True)
    ranks = np.random.default_rng(seed).permutation(len(distinct))[group_indices]
    mask = ranks < round(fraction * len(distinct))
    return mask, ranks[mask] % FOLD_COUNT


def run_lasso_study(
    estimator: SubgraphLasso,
    terms: Counts,
    y: Floats,
    resamples: int,
    threshold: float,
    jobs: int = 1,
    scheduler: Any = None,
) -> LassoStudy:
    """Run the protocol. Each resample has its own seed, so `jobs` does not affect the result."""
    groups = assign_groups(terms)
    seed = estimator.seed
    if groups.max() + 1 < MIN_MOLECULE_COUNT:
        raise ModelError(
            f"Resampling takes {MIN_MOLECULE_COUNT} different molecules. Use --resamples 0."
        )
    test = split_groups(groups, TEST_FRACTION, [seed, 0])[0]
    training = np.flatnonzero(~test)
    full_model = clone(estimator).fit(terms.select_rows(training), y[training])
    bond_model = clone(estimator).set_params(max_bonds=min(estimator.max_bonds, 1))
    bond_model.fit(terms.select_rows(training), y[training])

    repeats = int(np.clip(resamples // 100, 2, 10))
    splits = [(TRAINING_FRACTION, (seed, 1, index)) for index in range(resamples)]
    splits += [
        (fraction, (seed, 2, index)) for fraction in LEARNING_FRACTIONS for index in range(repeats)
    ]
    matrix = terms.matrix[training]
    fit = partial(
        fit_splits, matrix, y[training], groups[training], full_model.penalties_, estimator.sparsest
    )
    split_weights = _fit_in_chunks(fit, splits, jobs, scheduler)

    metrics = []
    for weights, (fraction, split_seed) in zip(split_weights[:resamples], splits, strict=False):
        mask = split_groups(groups[training], fraction, split_seed)[0]
        errors = np.abs(y[training] - matrix @ weights)
        metrics.append([[e.mean(), np.mean(e < threshold)] for e in (errors[mask], errors[~mask])])
    learning = np.abs(y[test, None] - terms.matrix[test] @ split_weights[resamples:].T).mean(axis=0)
    mae, within = np.moveaxis(np.array(metrics), 2, 0)
    return LassoStudy(
        terms=terms,
        y=y,
        test=test,
        weights=np.array([full_model.weights_.get(name, 0.0) for name in terms.names]),
        predicted=full_model.predict(terms),
        predicted_by_bonds=bond_model.predict(terms),
        resampled_weights=split_weights[:resamples],
        mae=mae,
        within=within,
        threshold=threshold,
        learning=learning.reshape(len(LEARNING_FRACTIONS), repeats),
    )


def fit_splits(
    matrix: sparse.csr_array,
    y: Floats,
    groups: np.ndarray,
    penalties: Floats,
    sparsest: bool,
    splits: Sequence[tuple[float, Sequence[int]]],
) -> Floats:
    """Return the weights for each fraction and seed, with the penalty tuned in each."""
    weights = []
    with threadpool_limits(1):
        for fraction, seed in splits:
            mask, folds = split_groups(groups, fraction, seed)
            weights.append(tune_penalty(matrix[mask], y[mask], folds, penalties, sparsest).weights)
    return np.array(weights)


def _fit_in_chunks(fit: Any, splits: list[Any], jobs: int, scheduler: Any) -> Floats:
    tasks = [
        partial(fit, splits[start : start + _CHUNK_SIZE])
        for start in range(0, len(splits), _CHUNK_SIZE)
    ]
    chunk_weights = {}
    with (
        open_executor(jobs, scheduler) as executor,
        tqdm(desc="Resampling", total=len(splits), unit="fit", delay=3, mininterval=5) as bar,
    ):
        for index, outcome in iter_outcomes(executor, tasks):
            if isinstance(outcome, Exception):
                cause = outcome if isinstance(outcome, DftcalError) else repr(outcome)
                raise ModelError(f"A resample failed: {cause}") from outcome
            chunk_weights[index] = outcome
            bar.update(len(outcome))
    return np.vstack([chunk_weights[index] for index in range(len(tasks))])
