"""Preserving the computed differences between conformers and stereoisomers that are given together.

Pooling pulls each value towards one structure estimate, which would shrink those differences. So
all the forms of a molecule get the shift of one anchor: the lowest that passes screening.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dftcal.chemistry.estimates import Estimate
from dftcal.core.calculation import Floats
from dftcal.fragments.identity import Identity, compute_identity
from dftcal.fragments.smiles import to_species
from dftcal.model.assessment import Assessment
from dftcal.model.budget import Component
from dftcal.model.correction import SpeciesCorrection


class _Anchor(NamedTuple):
    smiles: str
    multiplicity: int
    total_shift: float
    share: float
    variances: Floats


class IsomerAligner:
    """Stores the shift of each molecule across batches."""

    def __init__(self) -> None:
        self._anchors: dict[SpeciesCorrection, dict[int, list[_Anchor]]] = defaultdict(dict)

    def align_shifts(
        self, estimates: Sequence[Estimate], keys: Sequence[int], assessment: Assessment
    ) -> Assessment:
        """Return the assessment of one correction's estimates, with one shift for each molecule.

        Isomers have the same `keys`, so only such rows are compared.
        """
        anchors_by_key = self._anchors[estimates[0].correction]
        total_shifts = assessment.shifts + assessment.pooling
        raw_values = [estimate.raw for estimate in estimates]
        order = np.lexsort(
            [
                np.where(assessment.is_consistent, raw_values, np.abs(assessment.pooling)),
                ~assessment.is_consistent,
            ]
        )
        pooling, shares = assessment.pooling.copy(), assessment.shares.copy()
        budgets = {**assessment.budgets, Component.STEREOISOMER: np.zeros(len(estimates))}
        variances = np.column_stack(list(budgets.values()))
        columns = zip(total_shifts.tolist(), shares.tolist(), variances, strict=True)
        candidates = [
            _Anchor(estimate.species.smiles, estimate.species.multiplicity, *row)
            for estimate, row in zip(estimates, columns, strict=True)
        ]
        for row in order[(np.isfinite(total_shifts) & ~assessment.is_outlier)[order]].tolist():
            anchors = anchors_by_key.setdefault(keys[row], [])
            if not (match := _find_matching_anchor(candidates[row], anchors)):
                anchors.append(candidates[row])
                continue
            anchor, is_same_isomer = match
            pooling[row], shares[row] = anchor.total_shift - assessment.shifts[row], anchor.share
            if is_same_isomer:
                variances[row] = anchor.variances
            else:
                variances[row, -1] = ((anchor.total_shift - total_shifts[row]) / 2) ** 2
        budgets = dict(zip(budgets, variances.T, strict=True))
        return assessment._replace(pooling=pooling, shares=shares, budgets=budgets)


def _find_matching_anchor(
    candidate: _Anchor, anchors: list[_Anchor]
) -> tuple[_Anchor, bool] | None:
    """Return the anchor with the same skeleton, and whether it is the same stereoisomer too."""
    for anchor in anchors:
        if anchor[:2] == candidate[:2]:
            return anchor, True
    for anchor in anchors:
        candidate_key, anchor_key = (
            _compute_identity(*candidate[:2]),
            _compute_identity(*anchor[:2]),
        )
        if candidate_key[:3] == anchor_key[:3]:
            return anchor, candidate_key == anchor_key
    return None


@lru_cache(maxsize=50_000)
def _compute_identity(smiles: str, multiplicity: int) -> Identity:
    return compute_identity(to_species(smiles, None, multiplicity))
