"""The published methods as learners, and the corrections that they give once fitted."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.elements import SYMBOLS
from dftcal.core.errors import ModelError
from dftcal.fragments.counts import Counts
from dftcal.inference.matrices import compute_row_basis
from dftcal.inference.student import QUANTILE_95
from dftcal.model.fitting.intervals import fit_power_law_scale
from dftcal.model.fitting.regressor import FragmentRegressor
from dftcal.model.fitting.training import TrainingSet
from dftcal.model.fitting.validation import Learner
from dftcal.published.additive import AdditiveCorrection
from dftcal.published.baselines import ElementOffsets, MeliusBonds, PeterssonBonds
from dftcal.published.lasso.estimator import SubgraphLasso
from dftcal.published.line import evaluate_line
from dftcal.published.properties import PropertyCorrection
from dftcal.published.schema import AdditiveFile, PropertyFile

BASELINES = ("petersson", "elements")
# Fewer rows than this may include none of the largest 5% of errors, so heavy tails are assumed.
_MIN_TAIL_ROW_COUNT = 60


def build_molecule_learners(
    data: TrainingSet, methods: Sequence[str], seed: int = 0, lasso: SubgraphLasso | None = None
) -> dict[str, Learner]:
    """Return the named methods that take a structure alone, each with its counts."""
    additive = {
        "lasso": lasso or SubgraphLasso(seed=seed),
        "melius": MeliusBonds(seed),
        "petersson": PeterssonBonds(),
        "elements": ElementOffsets(),
    }
    return {
        method: Learner(additive[method], additive[method].terms(data.species))
        if method in additive
        else Learner(FragmentRegressor(seed=seed), data.counts)
        for method in dict.fromkeys(methods)
    }


def build_additive_correction(
    estimator: Any, metadata_fields: dict[str, Any], counts: Counts, y: Floats, errors: Floats
) -> AdditiveCorrection:
    """Return the correction of a fitted sum, with intervals from its held-out errors."""
    if not np.isfinite(errors).any():
        raise ModelError("No fold could be predicted, so there is no interval. Add molecules.")
    atomic_numbers = np.flatnonzero(counts.elements.any(axis=0))
    span = compute_row_basis(counts.elements).T[:, atomic_numbers]
    metadata = AdditiveFile(
        **metadata_fields,
        kind=estimator.kind,
        weights=estimator.weights_,
        max_bonds=getattr(estimator, "max_bonds", 0),
        spread=fit_power_law_scale(errors, counts.sizes),
        unseen_scale=float(np.sqrt(np.mean((y / counts.sizes) ** 2))),
        seen=[
            fragment
            for fragment in counts.fragments
            if fragment.family in metadata_fields["allowances"].unseen
        ],
        span=[
            dict(zip((SYMBOLS[n] for n in atomic_numbers), row.tolist(), strict=True))
            for row in span
        ],
    )
    return AdditiveCorrection(metadata)


def build_property_correction(
    estimator: Any,
    metadata_fields: dict[str, Any],
    features: Floats,
    errors: Floats,
    derived: list[str],
) -> PropertyCorrection:
    """Return the correction of a fitted line or network, with intervals from held-out errors."""
    if not np.isfinite(errors).any():
        raise ModelError("No fold could be predicted, so there is no interval. Add rows.")
    line = getattr(estimator, "line_", None)
    min_scale = 0.0
    if line:  # its scale is relative to Pernot's uncertainty, and no narrower than his interval
        deviations = np.hypot(evaluate_line(line, features[:, 0])[1], line.reference_deviation)
        errors = errors / deviations
        min_scale = 1.0 if len(errors) < _MIN_TAIL_ROW_COUNT else 2 / QUANTILE_95
    metadata = PropertyFile(
        **metadata_fields,
        kind="linear" if line else "neural",
        descriptors=list(getattr(estimator, "descriptors", ())),
        derived=[] if line else derived,
        lows=np.nanmin(features, axis=0).tolist(),
        highs=np.nanmax(features, axis=0).tolist(),
        scale=max(fit_power_law_scale(errors, np.ones(len(errors))).scale, min_scale),
        line=line,
        network=getattr(estimator, "network_", None),
    )
    return PropertyCorrection(metadata)
