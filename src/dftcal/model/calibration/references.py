"""Attaching a calculated value and a reference to each sample of a calibration."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from dftcal.core.errors import InputError, Reason
from dftcal.core.sample import Refusal, Sample, SampleOrRefusal, iter_usable, try_step
from dftcal.fragments.identity import Identity, compute_identity
from dftcal.inputs.results import read_results
from dftcal.model.calibration.design import get_stated_uncertainty
from dftcal.model.fitting.metadata import determine_table_quantity
from dftcal.model.fitting.training import refuse_uncountable
from dftcal.model.schema import EnergyConvention, Quantity, parse_quantity
from dftcal.readers.tables.rows import Layout
from dftcal.thermo.measured import find_measured

USER_SOURCE = "given"


def determine_quantity(samples: Sequence[SampleOrRefusal], stated: str | None) -> Quantity:
    """Return what is calibrated: from jobs, the enthalpy if each species has frequencies."""
    quantities = {
        determine_table_quantity(row, stated) for row in iter_usable(samples) if not row.job
    }
    jobs = [
        (_get_identity(sample), sample.job.frequencies is not None)
        for sample in iter_usable(samples)
        if sample.job
    ]
    if jobs and not quantities:
        is_complete = {key for key, has_frequencies in jobs if has_frequencies} == {
            key for key, _ in jobs
        }
        quantities = {
            parse_quantity(stated or ("total-enthalpy" if is_complete else "electronic-energy"))
        }
    if len(quantities) > 1 or (jobs and "formation-enthalpy" in quantities):
        raise InputError(
            "Jobs give total energies, and all inputs must give the same quantity. Give jobs and "
            "tables apart, or say with --quantity which total the tables hold."
        )
    return quantities.pop()


def attach_references(
    samples: Sequence[SampleOrRefusal], quantity: Quantity, references: Any, input_unit: str | None
) -> list[SampleOrRefusal]:
    """Return the samples with both values. `references` is the user's table, or None."""
    user_references = _read_user_references(references, input_unit)
    samples = [try_step(partial(_attach_total, quantity), sample) for sample in samples]
    usable_keys = set(map(_get_identity, iter_usable(samples)))
    samples = [  # as the relaxation that a frequency job follows
        sample.sample.refuse(
            Reason.NOT_NEEDED, "Another job has this molecule, with its frequencies."
        )
        if isinstance(sample, Refusal)
        and sample.reason is Reason.NO_FREQUENCIES
        and _get_identity(sample.sample) in usable_keys
        else sample
        for sample in samples
    ]
    return [
        try_step(partial(_attach_reference, user_references), sample)
        for sample in refuse_uncountable(samples)
    ]


def select_lowest_samples(samples: Sequence[SampleOrRefusal]) -> list[SampleOrRefusal]:
    """Keep the lowest sample of each molecule, and mark the others as not needed."""
    lowest: dict[Identity, Sample] = {}
    for sample in sorted(iter_usable(samples), key=lambda sample: sample.calculated):
        lowest.setdefault(_get_identity(sample), sample)

    def reject_duplicate(sample: Sample) -> SampleOrRefusal:
        first = lowest[_get_identity(sample)]
        message = f"{first.origin} has the same molecule, no higher."
        return sample if first is sample else sample.refuse(Reason.NOT_NEEDED, message)

    return [try_step(reject_duplicate, sample) for sample in samples]


def _get_identity(sample: Sample) -> Identity:
    assert sample.species
    return compute_identity(sample.species)


def _attach_total(quantity: Quantity, sample: Sample) -> SampleOrRefusal:
    if sample.job is None:
        return sample
    if sample.job.level is None:
        raise InputError("The file does not say its level of theory. Store it as 'level'.")
    if sample.lends_frequencies:
        message = "It gives its frequencies to an energy at another level."
        return sample.refuse(Reason.NOT_NEEDED, message)
    return sample.replace(calculated=EnergyConvention().compute_total(sample.job, quantity))


def _attach_reference(user_references: dict[Identity, Sample], sample: Sample) -> SampleOrRefusal:
    species, key = sample.species, _get_identity(sample)
    assert species
    if species.atom_count == 1:
        return sample.refuse(Reason.NOT_NEEDED, "A free atom is not needed.")
    if not math.isnan(sample.reference):
        return sample.replace(reference_source=USER_SOURCE)
    if row := user_references.get(key) or user_references.get(key._replace(stereo="")):
        value, uncertainty, source = row.calculated, row.reference_uncertainty, USER_SOURCE
    elif entry := find_measured(species):
        (value, _, source), uncertainty = entry.measurement, get_stated_uncertainty(entry)
    else:
        return sample.refuse(
            Reason.NO_REFERENCE,
            f"There is no measured value for {sample.smiles} with multiplicity "
            f"{species.multiplicity}. Check its structure and spin, or give one with --references.",
        )
    return sample.replace(
        reference=value, reference_uncertainty=uncertainty, reference_source=source
    )


def _read_user_references(table: Any, input_unit: str | None) -> dict[Identity, Sample]:
    """Return the rows of a table of references, in which `calculated` is the reference too."""
    references: dict[Identity, Sample] = {}
    layout = Layout("reference", input_unit, reference="reference")
    for row in read_results(table, layout) if table is not None else ():
        if isinstance(row, Refusal):
            raise InputError(str(row))
        if row.job:
            raise InputError(f"{row.origin}: This is no table of references.")
        first = references.setdefault(_get_identity(row), row)
        if not math.isclose(first.calculated, row.calculated, abs_tol=0.05):
            raise InputError(
                f"{first.origin} and {row.origin} give different references for {row.smiles}. "
                "Keep one."
            )
    return references
