"""A fit to signed sums of simulated species, whose fragment weights are known."""

import numpy as np
import pytest
from scipy import sparse

from dftcal.fragments.counts import Counts
from dftcal.fragments.families import Fragment
from scripts.building.reaction_fit import ReactionFit, SignedSums

SPECIES_COUNT = 200
FRAGMENT_COUNT = 12
FORMATION_COUNT = 60


def test_reactions_determine_weights_that_formation_enthalpies_lack():
    rng = np.random.default_rng(0)
    matrix = rng.poisson(1.0, (SPECIES_COUNT, FRAGMENT_COUNT)).astype(float)
    matrix[:FORMATION_COUNT, 6:] = 0  # only the reactions hold the last six fragments
    atom_counts = np.arange(SPECIES_COUNT) % 2 + 1.0  # species of one parity are isomers
    counts = Counts(
        sparse.csr_array(matrix),
        [Fragment("simulated", str(index)) for index in range(FRAGMENT_COUNT)],
        np.c_[atom_counts, np.zeros(SPECIES_COUNT)],
        np.ones((SPECIES_COUNT, 1)),
    )
    weights = rng.normal(0, 4, FRAGMENT_COUNT)
    species_values = matrix @ weights + rng.normal(0, 0.5, SPECIES_COUNT)

    # Two sources measure the same species, with their own offsets and noise.
    identity = np.eye(SPECIES_COUNT)
    reactants = rng.integers(SPECIES_COUNT, size=400)
    products = (reactants + 2 * rng.integers(1, SPECIES_COUNT // 2, 400)) % SPECIES_COUNT
    formations = identity[:FORMATION_COUNT]
    stoichiometry = np.r_[formations, formations, identity[products] - identity[reactants]]
    row_counts = [FORMATION_COUNT, FORMATION_COUNT, 400]
    sources = np.repeat(["measured", "noisy", "reactions"], row_counts)
    values = stoichiometry @ species_values
    values += np.repeat([3.0, -5.0, 0.0], row_counts) * (stoichiometry @ atom_counts)
    values += np.repeat([0.2, 2.0, 0.1], row_counts) * rng.standard_t(4, len(values))
    values[150] += 60  # an outlier
    sums = SignedSums(sparse.csr_array(stoichiometry), sources, sources)

    formation_rows, training_rows, test_rows = np.arange(120), np.arange(400), np.arange(400, 520)
    baseline = ReactionFit(counts, sums.select_rows(formation_rows), values[formation_rows])
    fit = ReactionFit(counts, sums.select_rows(training_rows), values[training_rows])

    assert baseline.posterior.weights[6:FRAGMENT_COUNT] == pytest.approx(0)
    assert fit.posterior.weights[:FRAGMENT_COUNT] == pytest.approx(weights, abs=0.3)
    assert fit.posterior.fixed_weights[:2] == pytest.approx([3, -5], abs=0.6)
    noise_scales = np.sqrt(fit.hyperparameters.typical_variances)
    assert noise_scales[60] > 4 * noise_scales[0]
    assert fit.hyperparameters.factors.argmax() == 150

    means, half_widths = fit.predict_sums(sums.select_rows(test_rows))
    errors = np.abs(means - values[test_rows])
    # Without shared residuals, the median would be at least 0.674 × √2 × 0.5 = 0.48.
    assert np.median(errors) < 0.35
    assert np.mean(errors <= half_widths) > 0.9

    # Balanced reactions say nothing of their source's element offsets.
    unbalanced = SignedSums(sparse.csr_array(identity[:1]), sources[-1:], sources[-1:])
    assert np.isnan(fit.predict_sums(unbalanced)).all()
    with pytest.raises(ValueError, match="reactions"):
        baseline.predict_sums(unbalanced)
