"""Fitting the process of a new level of theory, with the known levels as its prior."""

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.fragments.counts import Counts
from dftcal.inference.hyperparameters import LogVariances
from dftcal.inference.student import DEGREES_OF_FREEDOM
from dftcal.model.fitting.process import WeightFit, fit_weights
from dftcal.model.fragment_model import compute_log_variances
from dftcal.model.predictor import Predictor
from dftcal.model.prior import PATTERN_FAMILY, VIBRATION_FAMILY, CalibratedModel, CalibrationPrior
from dftcal.model.schema import GaussianProcessParameters, IntervalParameters
from dftcal.model.store import load_variance_defaults

# The mean and standard deviation of the prior on each log variance: of the patterns, relative to
# the known levels'; of the remainder and of a species' residual, relative to a whole level's.
PATTERNS_PRIOR = (0.0, 1.0)
REMAINDER_PRIOR = (-1.5, 1.0)
RESIDUAL_PRIOR = (0.0, 1.0)
# That of each family, trait and descriptor, which only many rows can move.
DETAIL_PRIOR = (0.0, 0.5)


def build_weight_prior(prior: CalibrationPrior, extended: Counts) -> LogVariances:
    """Return the prior on the variances of the weights of counts with pattern columns."""
    family_names = np.array([fragment.family for fragment in extended.fragments])
    is_pattern, is_extra = (
        family_names == PATTERN_FAMILY,
        np.isin(family_names, (PATTERN_FAMILY, VIBRATION_FAMILY)),
    )
    base = np.where(is_extra, 0.0, compute_log_variances(prior.known, extended.fragments))
    has_remainder = ~is_extra & ~prior.is_new(extended.fragments)
    families = family_names[:, None] == list(prior.known.family_log_variances)
    details = np.c_[families, [fragment.traits for fragment in extended.fragments]]
    design = np.c_[is_pattern, has_remainder, details * has_remainder[:, None]].astype(float)
    priors = [PATTERNS_PRIOR, REMAINDER_PRIOR, *[DETAIL_PRIOR] * details.shape[1]]
    return LogVariances(base, design, *np.transpose(priors))


def build_residual_prior(
    prior: CalibrationPrior, counts: Counts, log_variance_shift: float = 0.0
) -> LogVariances:
    """Return the prior on the residual variances, with its mean moved by `log_variance_shift`."""
    base = counts.descriptors @ prior.known.noise_slopes
    priors = [
        (RESIDUAL_PRIOR[0] + log_variance_shift, RESIDUAL_PRIOR[1]),
        *[DETAIL_PRIOR] * (counts.descriptors.shape[1] - 1),
    ]
    return LogVariances(base, counts.descriptors, *np.transpose(priors))


def compute_stated_variances(
    prior: CalibrationPrior, counts: Counts, uncertainty: Floats
) -> Floats:
    """Return the variance of references with these 95% uncertainties; zero stands for unknown."""
    return np.where(
        uncertainty > 0, (uncertainty / 1.96) ** 2, prior.compute_reference_variances(counts)
    )


def fit_calibration(
    prior: CalibrationPrior,
    counts: Counts,
    y: Floats,
    uncertainty: Floats,
    log_variance_shift: float = 0.0,
) -> tuple[Predictor, WeightFit]:
    """Fit the errors `y`, in kJ/mol, of a few species whose references have this uncertainty."""
    known, extended = prior.known, prior.extend_counts(counts)
    fit = fit_weights(
        extended,
        y - counts.matrix @ prior.compute_weights(counts.fragments),
        compute_stated_variances(prior, counts, uncertainty),
        build_weight_prior(prior, extended),
        build_residual_prior(prior, counts, log_variance_shift),
    )
    patterns, remainder, *details = fit.hyperparameters.weight_parameters.tolist()
    family_details = zip(known.family_log_variances.items(), details, strict=False)
    families = {name: value + remainder + detail for (name, value), detail in family_details}
    process = GaussianProcessParameters(
        family_log_variances=families | {PATTERN_FAMILY: patterns, VIBRATION_FAMILY: 0.0},
        other_log_variance=known.other_log_variance + remainder,
        trait_slopes=np.add(known.trait_slopes, details[len(families) :]).tolist(),
        noise_slopes=(known.noise_slopes + fit.hyperparameters.residual_parameters).tolist(),
        all_weights=None,
        **fit.get_solution(),
    )
    model = CalibratedModel(counts, process, prior)
    median_variance = float(np.median(model.compute_variances(counts)))
    intervals = IntervalParameters(
        scale=1.0, degrees_of_freedom=DEGREES_OF_FREEDOM, unseen_variance=median_variance
    )
    return Predictor(model, intervals, load_variance_defaults()), fit
