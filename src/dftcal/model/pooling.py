"""One value from a corrected calculation and the structure estimate. Energies are in kJ/mol.

Both errors follow Student's t, and they are correlated. The pooled value is the posterior mean,
given both. Where they agree, that weighs each by its precision. Where they conflict, the one with
the wider and heavier tails is down-weighted, and for a good calculation that is the estimate.
"""

from typing import NamedTuple

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.fragments.counts import Counts
from dftcal.model.budget import Budgets, Component, compute_scales
from dftcal.model.detailed_descriptors import can_be_excited, compute_detailed_descriptors
from dftcal.model.predictor import Predictor
from dftcal.model.schema import PoolingParameters

STRUCTURE_DEGREES_OF_FREEDOM = 3.0  # degrees of freedom
# Student's t is a normal error whose variance is multiplied by a random factor. This is its grid.
_VARIANCE_FACTORS = np.exp(np.linspace(-1.5, 11.1, 10))


class PoolingSources(NamedTuple):
    """The inputs of pooling, for each species.

    Attributes
    ----------
    descriptors
        The species' `DETAILED_DESCRIPTORS`.
    calculation, structure
        The squared scale of each one's error. It is infinite for an inapplicable estimate.
    """

    descriptors: Floats
    calculation: Floats
    structure: Floats


class PooledEstimate(NamedTuple):
    """The weight of the structure estimate in the pooled value, and the remaining squared scale.

    `disagreement` is the part of that which is due to the conflict between the sources.
    """

    shares: Floats
    variances: Floats
    disagreement: Floats | float = 0.0


def build_pooling_sources(
    predictor: Predictor, counts: Counts, scales: Floats, structure_variances: Floats
) -> PoolingSources:
    """Return the sources, from a predictor's scales and the structure estimate's squared ones.

    The estimate covers only ground states, so it has no weight for a possibly excited state.
    """
    noise_variances = predictor.intervals.scale**2 * predictor.model.compute_reference_variances(
        counts
    )
    return PoolingSources(
        compute_detailed_descriptors(counts),
        np.maximum(scales**2 - noise_variances, 1e-6),
        np.where(can_be_excited(counts), np.inf, structure_variances),
    )


def pool_estimates(
    pooling: PoolingParameters, sources: PoolingSources, differences: Floats
) -> PooledEstimate:
    """Pool calculations with structure estimates that are `differences` higher, without noise."""
    has_estimate = np.isfinite(sources.structure + differences)
    differences = np.where(has_estimate, differences, 0.0)[:, None]
    base_variances = sources.calculation * np.exp(sources.descriptors @ pooling.calculation_slopes)
    calculation_factors, structure_factors = (
        np.ravel(factors) for factors in np.meshgrid(_VARIANCE_FACTORS, _VARIANCE_FACTORS)
    )
    calculation_variances = base_variances[:, None] * calculation_factors
    inflated_variances = sources.structure * (1 + sources.structure / pooling.doubt**2)
    structure_variances = (
        np.where(has_estimate, inflated_variances, 1e12 * base_variances)[:, None]
        * structure_factors
    )
    covariance = pooling.correlation * np.sqrt(calculation_variances * structure_variances)
    total_variances = calculation_variances + structure_variances - 2 * covariance
    log_posterior = _compute_log_prior(calculation_factors, pooling.tails) + _compute_log_prior(
        structure_factors, STRUCTURE_DEGREES_OF_FREEDOM
    )
    log_posterior = log_posterior - (np.log(total_variances) + differences**2 / total_variances) / 2
    posterior = np.exp(log_posterior - log_posterior.max(axis=1, keepdims=True))
    posterior /= posterior.sum(axis=1, keepdims=True)
    grid_shares = (calculation_variances - covariance) / total_variances
    # The value stays between the two, although a strong correlation would take it outside.
    shares = (posterior * grid_shares).sum(axis=1).clip(0, 1) * has_estimate
    factor_prior = np.exp(_compute_log_prior(_VARIANCE_FACTORS, pooling.tails))
    posterior *= factor_prior.sum() / (
        factor_prior @ _VARIANCE_FACTORS
    )  # from variances to squared scales
    disagreement = (posterior * ((grid_shares - shares[:, None]) * differences) ** 2).sum(axis=1)
    remaining = (
        posterior * (calculation_variances - grid_shares * (calculation_variances - covariance))
    ).sum(axis=1)
    return PooledEstimate(shares, remaining + disagreement, disagreement)


def compute_interval_variances(
    pooling: PoolingParameters, sources: PoolingSources, pooled: PooledEstimate
) -> Floats:
    """Return the squared scales of Student-t errors against measured values."""
    floors = np.exp(sources.descriptors @ pooling.floor_slopes)
    return pooled.variances * np.exp(sources.descriptors @ pooling.slopes) + floors


def pool_budgets(
    pooling: PoolingParameters, sources: PoolingSources, pooled: PooledEstimate, budgets: Budgets
) -> Budgets:
    """Split the `compute_interval_variances` by component, from the calculations' own `budgets`."""
    floors = np.exp(sources.descriptors @ pooling.floor_slopes)
    variances = compute_interval_variances(pooling, sources, pooled) - floors
    disagreement = variances * pooled.disagreement / pooled.variances
    variances -= disagreement
    parts = dict(budgets)
    parts.pop(Component.REFERENCE_NOISE)
    factors = variances * (1 - pooled.shares) / compute_scales(parts) ** 2
    return {name: part * factors for name, part in parts.items()} | {
        Component.STRUCTURE: variances * pooled.shares,
        Component.DISAGREEMENT: disagreement,
        Component.REFERENCE_NOISE: floors,
    }


def compute_pooled_matrix(
    pooling: PoolingParameters,
    sources: PoolingSources,
    pooled: PooledEstimate,
    calculation: Floats,
    structure: Floats,
) -> Floats:
    """Return the joint scale matrix of pooled values, from those of the two sources.

    Its diagonal has the variances of `pooled`, which here are the `compute_interval_variances`.
    """
    shares, variance_factors = (
        pooled.shares,
        np.exp(sources.descriptors @ pooling.calculation_slopes),
    )
    weights = (1 - shares) * np.sqrt(variance_factors)
    joint = np.outer(weights, weights) * calculation + np.outer(shares, shares) * structure
    cross_terms = weights * shares * np.sqrt(np.diag(calculation) * np.diag(structure))
    joint += np.diag(2 * max(pooling.correlation, 0) * cross_terms)
    floors = np.minimum(np.exp(sources.descriptors @ pooling.floor_slopes), pooled.variances)
    factors = np.sqrt((pooled.variances - floors) / np.diag(joint))
    return joint * np.outer(factors, factors) + np.diag(floors)


def _compute_log_prior(factors: Floats, degrees_of_freedom: float) -> Floats:
    """Return the unnormalised log prior of variance `factors` on a logarithmic grid."""
    return -degrees_of_freedom / 2 * (np.log(factors) + 1 / factors)
