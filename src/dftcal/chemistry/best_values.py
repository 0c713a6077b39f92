"""The best value for each requested structure: measured, from a user's jobs, or computed now."""

from collections.abc import Sequence
from typing import Any

from dftcal.chemistry.estimates import Estimate
from dftcal.chemistry.known_species import create_measured_estimate, find_precise_measurement
from dftcal.chemistry.species_registry import ANY_LEVEL, SpeciesRegistry
from dftcal.core.errors import Reason
from dftcal.core.files import PathLike
from dftcal.core.sample import Refusal, Sample
from dftcal.core.species import Species
from dftcal.engines.plan import plan_stages
from dftcal.fragments.identity import Identity, compute_identity
from dftcal.inputs.running import compute_samples


def find_best_values(
    requested_species: Sequence[Species],
    user_registry: SpeciesRegistry,
    records: PathLike | None,
    **workers: Any,
) -> dict[Identity, Estimate | Refusal]:
    """Return an estimate with frequencies for each structure, or why there is none."""
    outcomes: dict[Identity, Estimate | Refusal] = {}
    pending_samples: list[Sample] = []
    for key, species in {
        compute_identity(species): species for species in requested_species
    }.items():
        if estimate := _select_from_user_jobs(user_registry, key):
            outcomes[key] = estimate
        else:
            pending_samples.append(Sample(str(len(pending_samples)), species.smiles, species))
    computed_samples = (
        compute_samples(pending_samples, plan_stages(None), records, **workers)
        if pending_samples
        else []
    )
    registry = SpeciesRegistry(computed_samples, ())
    refusals = {refusal.name: refusal for refusal in registry.refusals}
    for sample, job in zip(pending_samples, computed_samples, strict=True):
        assert sample.species
        key, named_sample = compute_identity(sample.species), sample.replace(name=sample.smiles)
        if sample.name not in refusals and job.sample.species:
            outcomes[key] = registry.get_estimate(compute_identity(job.sample.species))
        elif (measurement := find_precise_measurement(sample.species)) and isinstance(job, Sample):
            outcomes[key] = create_measured_estimate(
                named_sample.replace(job=job.job), measurement, ANY_LEVEL
            )
        else:
            outcomes[key] = named_sample.refuse(Reason.BAD_JOB, refusals[sample.name].fault)
    return outcomes


def _select_from_user_jobs(user_registry: SpeciesRegistry, key: Identity) -> Estimate | None:
    """Return the user's job with the smallest error; if `key` has no stereo, the lowest isomer."""
    keys = [
        candidate
        for candidate in user_registry.species
        if candidate[:3] == key[:3] and key.stereo in ("", candidate.stereo)
    ]
    estimates = [
        user_registry.get_with_vibrations(candidate, correction)
        for candidate in keys
        for correction in user_registry.species[candidate]
    ]
    estimates = [
        estimate for estimate in estimates if estimate.gas and estimate.status != "suspect"
    ]
    lowest = min(estimates, key=lambda estimate: estimate.corrected, default=None)
    same_isomer = (
        estimate
        for estimate in estimates
        if lowest and compute_identity(estimate.species) == compute_identity(lowest.species)
    )
    return min(same_isomer, key=lambda estimate: estimate.scale, default=None)
