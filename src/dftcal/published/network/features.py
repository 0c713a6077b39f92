"""The inputs of a line or a network, from a table's columns or else from the structures."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.errors import InputError, Reason
from dftcal.core.sample import Sample, SampleOrRefusal, iter_usable, try_step
from dftcal.published.network.descriptors import PAPER_DESCRIPTORS, compute_descriptor


def find_missing_descriptors(rows: Sequence[Sample], names: Sequence[str]) -> list[str]:
    """Return the descriptors that the rows' table has no column for."""
    return [name for name in names if not any(name in (row.descriptors or ()) for row in rows)]


def add_descriptors(
    samples: Sequence[SampleOrRefusal],
    derived: Sequence[str],
    records: Path | None = None,
    jobs: int | None = 1,
) -> list[SampleOrRefusal]:
    """Give each row the descriptors that follow from its structure, or NaN."""
    rows = list(iter_usable(samples))
    species = [row.species for row in rows if row.species]
    for name in derived:
        if name not in PAPER_DESCRIPTORS or not species:
            alternative = " or 'smiles'" * (name in PAPER_DESCRIPTORS)
            raise InputError(f"{rows[0].origin}: there is no column '{name}'{alternative}. Add it.")
    columns = {
        name: iter(compute_descriptor(name, species, records, jobs or 1)) for name in derived
    }

    def fill_row(row: Sample) -> Sample:
        computed = {
            name: next(values) if row.species else np.nan for name, values in columns.items()
        }
        return row.replace(descriptors={**(row.descriptors or {}), **computed})

    return [try_step(fill_row, sample) for sample in samples]


def reject_incomplete(
    samples: Sequence[SampleOrRefusal], derived: Sequence[str]
) -> list[SampleOrRefusal]:
    """Refuse the rows that lack the value of a descriptor."""

    def check_row(row: Sample) -> SampleOrRefusal:
        for name in (name for name, value in (row.descriptors or {}).items() if np.isnan(value)):
            if name in derived:
                raise InputError(
                    f"Its {name} cannot be computed. Check its SMILES, charge and spin."
                )
            return row.refuse(
                Reason.MISSING_VALUE, f"There is no {name} value. Add it or remove the row."
            )
        return row

    return [try_step(check_row, sample) for sample in samples]


def build_feature_matrix(rows: Sequence[Sample], names: Sequence[str]) -> Floats:
    """Return the calculated values and these descriptors, as columns."""
    return np.array(
        [[row.calculated, *((row.descriptors or {})[n] for n in names)] for row in rows]
    )
