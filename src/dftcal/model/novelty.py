"""Species that are far from the training set, although it has their bonds, rings and states.

The criterion is an interval far wider than the correction's median. Energies are in kJ/mol.
"""

import math

import numpy as np

from dftcal.core.species import Species
from dftcal.fragments.counts import Counts
from dftcal.fragments.lewis import find_lewis_structure
from dftcal.inference.student import QUANTILE_95
from dftcal.model.correction import FragmentCorrection, SpeciesCorrection

# The maximum ratio of an interval to the median one, for a molecule of up to `_TYPICAL_SIZE` heavy
# atoms. A median below 2 kcal/mol counts as that, since so narrow an interval needs no warning.
_MAX_WIDTH_RATIO = 2.5
_TYPICAL_SIZE = 5
_MIN_MEDIAN_HALF_WIDTH = 8.4
# An element is rare in a correction if under this share of its molecules have it.
_RARE_ELEMENT_SHARE = 0.01
_SUBGRAPH_FAMILIES = {"elements, 1 bond", *(f"elements, {size} bonds" for size in (2, 3, 4))}


def is_unusually_wide(correction: SpeciesCorrection, species: Species, scale: float) -> bool:
    """Say whether an error's `scale` is far above the correction's median for that size."""
    size_factor = math.sqrt(max(len(species.numbers) / _TYPICAL_SIZE, 1))
    median_limit = QUANTILE_95 * scale / size_factor / _MAX_WIDTH_RATIO
    if median_limit <= _MIN_MEDIAN_HALF_WIDTH:
        return False
    median = next((score.median_half_width for score in correction.card.validation), None)
    return median is not None and median_limit > median


def find_unseen_subgraphs(correction: SpeciesCorrection, counts: Counts) -> list[str]:
    """Return the name of each species' smallest subgraph that no training molecule has, or ""."""
    names = [""] * counts.matrix.shape[0]
    if isinstance(correction, FragmentCorrection):
        columns = np.flatnonzero(
            [fragment.family in _SUBGRAPH_FAMILIES for fragment in counts.fragments]
        )
        fragments = [counts.fragments[column] for column in columns]
        unseen = np.flatnonzero(~correction.predictor.model.is_seen(fragments) if fragments else [])
        rows, indices = counts.matrix[:, columns[unseen]].sorted_indices().nonzero()
        for row, first in zip(*np.unique(rows, return_index=True), strict=True):
            names[row] = fragments[unseen[indices[first]]].name
    return names


def describe_novelty(correction: SpeciesCorrection, species: Species, unseen_subgraph: str) -> str:
    """Name what the training molecules lack, for a species whose interval is unusually wide."""
    training = correction.card.training
    rarest = min(species.composition, key=lambda symbol: training.elements[symbol])
    if species.charge:
        kind = "cations" if species.charge > 0 else "anions"
    elif species.multiplicity > 1:
        is_delocalised = max(find_lewis_structure(species).average.radicals) < 0.99
        kind = "resonance-stabilised radicals" if is_delocalised else "radicals"
    elif training.elements[rarest] < _RARE_ELEMENT_SHARE * training.species:
        return f"enough molecules with {rarest}"
    else:
        kind = "molecules"
    if unseen_subgraph:
        return f"{kind} with the fragment {unseen_subgraph}"
    return f"enough {kind} like this one"
