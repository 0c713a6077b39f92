"""Uncertainties for measured values that hold against the newer values of RMG's reference set.

RMG's values are only a check: none is taken over. Most are from a later version of ATcT. The
others are single measurements, which are often the very ones that the compilations list.
"""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from dftcal import to_species
from dftcal.fragments.identity import Identity, compute_identity
from scripts.measured_sources import ATCT, BURCAT, KCAL, MeasuredValue

#: The share of checked rows that a rule for unchecked ones must cover. It is above 95% because
#: the rows that can be checked are the better-known molecules.
COVERAGE = 0.98
MAX_SHIFT = 4.0  # kJ/mol; a value that is further from the newer one is dropped
_ROUNDING = 0.0005 * KCAL  # of RMG's table
# RMG's SMILES have no stereochemistry, but these names do.
_STEREO = {
    "(E)-Diazene": "[H]/N=N/[H]",
    "cis-1,2-Dichloroethene": r"Cl/C=C\Cl",
    "trans-2-Butene": "C/C=C/C",
    "(Z)-2-Pentene": r"C/C=C\CC",
}


def read_newer_values(data_directory: Path) -> dict[Identity, MeasuredValue]:
    """Return RMG's reference values."""
    values = {}
    for row in pd.read_csv(data_directory / "rmg" / "enthalpies.csv").itertuples():
        species = to_species(_STEREO.get(row.name, row.smiles), row.charge, row.multiplicity)
        uncertainty = np.nan_to_num(row.reference_uncertainty * KCAL, nan=np.inf)
        value = MeasuredValue(
            row.name, species, row.reference * KCAL, uncertainty, row.reference_source
        )
        values[compute_identity(species)] = value
    return values


class UncertaintyModel:
    """Gives each value an uncertainty, from how far such values have proved to be off.

    Attributes
    ----------
    factor
        By how much a stated uncertainty must grow to cover ATcT's own later changes.
    floor
        The distance from ATcT, in kJ/mol, of a compilation's value that theory confirms.
    """

    def __init__(
        self, newer: dict[Identity, MeasuredValue], values: Sequence[MeasuredValue]
    ) -> None:
        self.newer = newer
        old_values = {
            compute_identity(value.species): value for value in values if value.source == ATCT
        }
        new_values = {key: value for key, value in newer.items() if value.source == "ATcT"}
        best_values = old_values | new_values
        ratios = [
            abs(value.enthalpy - new_values[key].enthalpy) / value.uncertainty
            for key, value in old_values.items()
            if key in new_values and value.uncertainty
        ]
        residuals = [
            abs(value.enthalpy - best_values[key].enthalpy)
            for value in values
            if math.isinf(value.uncertainty)
            and (key := compute_identity(value.species)) in best_values
        ]
        self.factor = float(np.quantile(ratios, COVERAGE))
        self.floor = float(np.quantile(residuals, COVERAGE))

    def estimate_uncertainty(self, value: MeasuredValue, is_confirmed: bool) -> float:
        """Return the 95% uncertainty in kJ/mol, which is infinite for a value proved wrong."""
        stated_uncertainty = value.uncertainty if math.isfinite(value.uncertainty) else 0
        uncertainty = value.uncertainty * (self.factor if value.source in (ATCT, BURCAT) else 1)
        uncertainty = min(uncertainty, self.floor if is_confirmed else math.inf)
        newer_value = self.newer.get(compute_identity(value.species))
        if newer_value and uncertainty:
            residual = abs(value.enthalpy - newer_value.enthalpy) + _ROUNDING
            if residual > MAX_SHIFT:
                return math.inf
            if newer_value.source == "ATcT":
                uncertainty = residual + newer_value.uncertainty
            else:
                uncertainty = max(
                    residual, min(uncertainty, residual + self.factor * newer_value.uncertainty)
                )
        return _round_up(max(stated_uncertainty, uncertainty))


def _round_up(number: float) -> float:
    """Keep two digits."""
    if not 0 < number < math.inf:
        return number
    digits = 1 - math.floor(math.log10(number))
    return math.ceil(round(number * 10**digits, 6)) / 10**digits
