"""The expensive step of correcting a batch, which a worker can run while the parent reads."""

import pickle
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from dftcal.chemistry.estimates import Estimate
from dftcal.core.calculation import Floats
from dftcal.core.species import Species
from dftcal.fragments.counts import count_fragments
from dftcal.fragments.hashing import hash_species
from dftcal.model.assessment import Assessment, assess_values
from dftcal.model.correction import SpeciesCorrection
from dftcal.model.detailed_descriptors import has_paired_radicals
from dftcal.model.estimated_correction import EstimatedCorrection
from dftcal.model.novelty import find_unseen_subgraphs


class BatchAssessment(NamedTuple):
    """An assessment, and further properties of each species from its fragment counts.

    Attributes
    ----------
    isomer_keys
        A hash that isomers share.
    has_paired_radicals, unseen_subgraphs
        Whether it has paired radicals, and its smallest subgraph that the correction lacks.
    """

    assessment: Assessment
    isomer_keys: Sequence[int]
    has_paired_radicals: np.ndarray
    unseen_subgraphs: list[str]


class Assessor:
    """Submits assessments to an executor or, without one, evaluates them lazily."""

    def __init__(self, executor: Executor | None = None) -> None:
        self._executor = executor
        self._serialize = lru_cache(pickle.dumps)

    def submit_batch(
        self, correction: SpeciesCorrection, estimates: Sequence[Estimate]
    ) -> Callable[[], BatchAssessment]:
        """Return a callable that returns the result, or raises a `StructureError`."""
        arguments = (
            [estimate.species for estimate in estimates],
            np.array([estimate.raw for estimate in estimates]),
        )
        if self._executor is None or isinstance(correction, EstimatedCorrection):
            return partial(_assess_batch, correction, *arguments)
        return self._executor.submit(
            partial(_assess_in_worker, self._serialize(correction), *arguments)
        ).result


def _assess_batch(
    correction: SpeciesCorrection, species: list[Species], raw: Floats
) -> BatchAssessment:
    counts = count_fragments(species, detailed=True)
    if isinstance(correction, EstimatedCorrection):
        assessment = correction.get_assessment(species)
    else:
        assessment = assess_values(correction, species, counts, raw)
    isomer_keys = hash_species(counts.basic) if correction.card.pooling else ()
    subgraphs = find_unseen_subgraphs(correction, counts)
    return BatchAssessment(assessment, isomer_keys, has_paired_radicals(counts), subgraphs)


# A worker caches each deserialized correction, and so that object's cached properties.
_load_correction = lru_cache(pickle.loads)


def _assess_in_worker(correction: bytes, species: list[Species], raw: Floats) -> BatchAssessment:
    return _assess_batch(_load_correction(correction), species, raw)
