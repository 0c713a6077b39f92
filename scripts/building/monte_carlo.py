"""Fitting a `MonteCarloModel`, whose variances and weights both come from every row."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.fragments.counts import Counts
from dftcal.fragments.details import DETAILED_SET
from dftcal.fragments.hashing import hash_fragments
from dftcal.inference.hyperparameters import LogVariances, fit_hyperparameters, limit_threads
from dftcal.inference.iterative import IterativeSolver
from dftcal.inference.linear_model import Observations, condition
from dftcal.model.detailed_descriptors import compute_detailed_descriptors
from dftcal.model.fitting.process import build_family_prior, estimate_log_variance
from dftcal.model.monte_carlo_model import ELEMENT_FRAGMENTS
from dftcal.model.schema import MonteCarloParameters

_ROUND_COUNT = 11
_SAVED_DRAW_COUNT = 32
# Normal priors on the log variances, relative to the variance that element terms leave.
_FAMILY_MEAN = -6.5
_RESIDUAL_MEAN = -5.0
_DEVIATION = 3.0


class MonteCarloFit(NamedTuple):
    """A model's parameters, with each row's leave-one-out error and its variance."""

    parameters: MonteCarloParameters
    errors: Floats
    variances: Floats


def fit_monte_carlo(
    counts: Counts, y: Floats, stated_variances: Floats, descriptors: Floats | None = None
) -> MonteCarloFit:
    """Fit values, each with a known variance of its own, on detailed counts.

    The log variance of a row's residual is linear in `descriptors`, by default the detailed ones.
    """
    log_variance = estimate_log_variance(counts, y)
    solver = IterativeSolver(np.random.default_rng(0))
    families, weights = build_family_prior(counts, log_variance + _FAMILY_MEAN, _DEVIATION)
    descriptors = compute_detailed_descriptors(counts) if descriptors is None else descriptors
    unit_deviations = np.ones(descriptors.shape[1] - 1)
    means = np.r_[log_variance + _RESIDUAL_MEAN, 0 * unit_deviations]
    deviations = np.r_[_DEVIATION, unit_deviations]
    residuals = LogVariances(0 * y, descriptors, means, deviations)
    noise = stated_variances + 1e-6 * np.exp(log_variance)
    observations = Observations(counts.matrix, counts.elements, y, noise)
    hyperparameters = fit_hyperparameters(observations, weights, residuals, solver, _ROUND_COUNT)
    with limit_threads():
        posterior = condition(
            hyperparameters.prior_variances,
            observations.add_noise(hyperparameters.residual_variances),
            replace(solver, draw_count=_SAVED_DRAW_COUNT),
        )
    atomic_numbers = np.flatnonzero(counts.elements.any(axis=0))
    keys = hash_fragments(
        [*counts.fragments, *(ELEMENT_FRAGMENTS[number] for number in atomic_numbers)]
    )
    order = np.argsort(keys)
    draws = np.vstack([posterior.draws, posterior.fixed_draws[atomic_numbers]])
    parameters = hyperparameters.weight_parameters.tolist()
    model_parameters = MonteCarloParameters(
        fragment_set=DETAILED_SET,
        max_heavy_atoms=int(counts.sizes.max()),
        family_log_variances=dict(zip(families, parameters, strict=False)),
        other_log_variance=log_variance + _FAMILY_MEAN,
        trait_slopes=parameters[len(families) :],
        noise_slopes=hyperparameters.residual_parameters.tolist(),
        keys=keys[order].tobytes(),
        weights=np.r_[posterior.weights, posterior.fixed_weights[atomic_numbers]][order]
        .astype("<f4")
        .tobytes(),
        draws=draws[order].clip(-6e4, 6e4).astype("<f2").tobytes(),
    )
    errors, variances = posterior.leave_one_out()
    return MonteCarloFit(model_parameters, errors, variances + hyperparameters.typical_variances)
