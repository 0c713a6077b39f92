"""The family of known levels of theory, as the prior of one more."""

from collections.abc import Collection
from itertools import compress

import msgspec
import numpy as np

from dftcal.core.calculation import Floats
from dftcal.model.schema import Finite, KnownLevels, PoolingParameters, Positive

_MAX_PATTERN_COUNT = 24


class LevelFamily(msgspec.Struct, frozen=True, kw_only=True):
    """The levels of theory that are known, from which every prior is made.

    Attributes
    ----------
    shared
        Their common variances, as a prior without patterns.
    theories, sets, shares
        For each of its `levels`: the level of theory, the set of molecules that it is known on, and
        its weight in the prior.
    weights
        A row for each level and a column for each fragment, as little-endian 32-bit floats.
    products
        Inner products of the levels' errors over the known molecules, less element terms.
    pooling
        The pooling parameters of a new level.
    """

    shared: KnownLevels
    theories: list[str]
    sets: list[str]
    shares: list[Positive]
    weights: bytes
    products: list[list[Finite]]
    pooling: PoolingParameters


def compute_known_levels(
    family: LevelFamily, excluded: Collection[str] = (), similarities: Floats | float = 1.0
) -> KnownLevels:
    """Return the levels' mean and principal components, without the `excluded` levels or sets.

    Each level's share is multiplied by its entry in `similarities`.
    """
    shared = family.shared
    members = zip(shared.levels, family.sets, strict=True)
    is_included = [level not in excluded and name not in excluded for level, name in members]
    weights = np.frombuffer(family.weights, "<f4").reshape(len(is_included), -1)
    shares = np.multiply(family.shares, is_included) * similarities
    shares /= shares.sum()
    # Each row of this maps the levels to one level's deviation from their mean.
    deviations = (np.eye(len(is_included)) - shares) * np.sqrt(shares)[:, None]
    directions = np.linalg.eigh(deviations @ np.array(family.products) @ deviations.T)[1].T[::-1]
    directions = directions[: min(_MAX_PATTERN_COUNT, sum(is_included) - 1)]
    is_seen = np.count_nonzero(weights[is_included], axis=0) > 0
    return msgspec.structs.replace(
        shared,
        levels=[
            level for level, is_member in zip(shared.levels, is_included, strict=True) if is_member
        ],
        fragments=list(compress(shared.fragments, is_seen)),
        mean=(shares @ weights)[is_seen].round(4).tolist(),
        patterns=(directions @ deviations @ weights)[:, is_seen].round(4).tolist(),
        vibrations=list(compress(shared.vibrations, is_seen)),
    )
