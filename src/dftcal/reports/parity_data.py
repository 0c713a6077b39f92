"""The rows of any result whose references are known, in one form."""

from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.errors import InputError
from dftcal.core.units import get_conversion_factor


class ParityData(NamedTuple):
    """References with their raw and corrected values; a fit's are out of sample."""

    names: list[str]
    smiles: list[str]
    reference: Floats
    raw: Floats
    corrected: Floats
    half_widths: Floats
    unit: str

    @property
    def errors(self) -> Floats:
        """Reference minus corrected."""
        return self.reference - self.corrected


def collect_parity_data(result: Any, unit: str | None = None) -> ParityData:
    """Return the rows of a fit, a calibration or `dftcal.correct` that have a reference."""
    rows = getattr(result, "rows", result)
    if hasattr(result, "held_out"):
        held_out = result.held_out
        source_unit = result.correction.card.unit
        reference = np.array([row.reference for row in rows])
        raw, corrected = reference - result.raw_errors, reference - held_out.errors[0]
        values = np.c_[reference, raw, corrected, held_out.half_widths]
    elif isinstance(rows, list) and rows and hasattr(rows[0], "smiles"):
        reference_field, corrected_field = (
            ("experiment", "corrected") if rows is result else ("reference", "predicted")
        )
        values = np.array(
            list(map(attrgetter(reference_field, "raw", corrected_field, "uncertainty"), rows)),
            float,
        )
        source_unit = rows[0].unit
    else:
        raise InputError("This figure is for the result of `fit`, `calibrate` or `correct`.")
    # A value with no uncertainty is an element's, which is zero by definition.
    indices = np.flatnonzero(np.isfinite(values[:, :3]).all(axis=1) & (values[:, 3] != 0))
    reference, raw, corrected, widths = values[indices].T * get_conversion_factor(
        source_unit, unit or source_unit
    )
    names, smiles = ([getattr(rows[row], name) for row in indices] for name in ("name", "smiles"))
    return ParityData(names, smiles, reference, raw, corrected, widths, unit or source_unit)
