"""The bonds on either side of a saddle point, as its imaginary mode shows them."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from dftcal.core.calculation import Calculation, Floats
from dftcal.core.elements import get_covalent_radius
from dftcal.fragments.perception import BOND_RATIO

Bonds = frozenset[tuple[int, int]]
_H2_BOND_LENGTH = 0.74  # Å
# Over the sum of covalent radii: from a clearly intact bond to a clearly broken one.
_INTACT_RATIO = 1.0
_STRETCHED_RATIO = 1.15
_WEAK_RATIO = 1.5
_BROKEN_RATIO = 2.3
# Relative to the largest change: where a bond may be forming or breaking, and where it must be.
_MIN_OPTIONAL_SCORE = 0.08
_MIN_REQUIRED_SCORE = 0.6
_MAX_PAIR_COUNT = 9


def compute_distance_ratios(job: Calculation) -> Floats:
    """Return each distance over the length of a single bond; no atom is near itself."""
    radii = np.array([get_covalent_radius(number) for number in job.numbers])
    distances = np.linalg.norm(job.positions[:, None] - job.positions, axis=2)
    np.fill_diagonal(distances, np.inf)
    return distances / np.maximum(np.add.outer(radii, radii), _H2_BOND_LENGTH)


def iter_bond_changes(job: Calculation) -> Iterator[tuple[Bonds, Bonds]]:
    """Yield each way to read the imaginary mode as bonds before and after, the simplest first."""
    if job.modes is None or job.frequencies is None:
        return
    ratios, mode = compute_distance_ratios(job), job.modes[job.frequencies.argmin()]
    first, second = np.nonzero(np.triu(ratios < _BROKEN_RATIO))
    vectors = job.positions[first] - job.positions[second]
    rates = ((mode[first] - mode[second]) * vectors).sum(axis=1) / np.linalg.norm(vectors, axis=1)
    pair_ratios = ratios[first, second]
    scores = np.abs(rates) * np.interp(
        pair_ratios, [_INTACT_RATIO, _STRETCHED_RATIO, _WEAK_RATIO, _BROKEN_RATIO], [0.1, 1, 1, 0.1]
    )
    # Two atoms on one centre move with its angle, which seldom means that a bond changes.
    is_bonded = ratios < BOND_RATIO
    is_geminal = (is_bonded @ is_bonded)[first, second] & (pair_ratios > BOND_RATIO)
    scores = scores * np.where(is_geminal, 0.4, 1)
    pairs = list(zip(first.tolist(), second.tolist(), strict=True))
    scores = scores / (scores.max() or 1)
    ranked = [i for i in np.argsort(-scores)[:_MAX_PAIR_COUNT] if scores[i] > _MIN_OPTIONAL_SCORE]
    required = [
        i
        for i in ranked
        if scores[i] > _MIN_REQUIRED_SCORE and not is_geminal[i] and pair_ratios[i] < _WEAK_RATIO
    ]
    optional = [i for i in ranked if i not in required]
    bonded = {pairs[i] for i in np.flatnonzero(pair_ratios < BOND_RATIO)}
    for size in range(not required, len(optional) + 1):
        for subset in combinations(optional, size):
            changing = [*required, *subset]
            unchanged = bonded - {pairs[i] for i in changing}
            before, after = (
                frozenset(unchanged | {pairs[i] for i in changing if sign * rates[i] > 0})
                for sign in (1, -1)
            )
            yield before, after


def find_connecting_bonds(job: Calculation) -> list[tuple[int, int]]:
    """Return a geometry's short bonds, and the shortest others that make it connected."""
    ratios, components = compute_distance_ratios(job), np.arange(len(job.numbers))
    first, second = np.triu_indices(len(components), 1)
    bonds = []
    for pair in np.argsort(ratios[first, second], kind="stable"):
        a, b = int(first[pair]), int(second[pair])
        if ratios[a, b] < BOND_RATIO or components[a] != components[b]:
            bonds.append((a, b))
            components[components == components[b]] = components[a]
    return bonds
