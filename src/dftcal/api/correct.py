"""Corrected formation enthalpies from outputs or tables."""

from typing import Any

from dftcal.api.corrected_values import CorrectedValue, build_corrected_rows
from dftcal.api.model_io import Models, load_models, load_species_corrections
from dftcal.chemistry.formation import Conditions
from dftcal.core.arguments import wrap_public
from dftcal.core.errors import InputError
from dftcal.core.results import Results
from dftcal.core.units import STANDARD_TEMPERATURE, parse_unit
from dftcal.inputs.results import apply_stated_level, read_results
from dftcal.model.correction import SpeciesCorrection
from dftcal.model.schema import parse_quantity
from dftcal.readers.tables.rows import Layout
from dftcal.readers.tables.sheets import Where


@wrap_public
def correct(
    inputs: Any,
    model: Models = None,
    *,
    temperature: float = STANDARD_TEMPERATURE,
    pressure: float = 1.0,
    calculated: str = "calculated",
    input_unit: str | None = None,
    where: Where | None = None,
    level: str | None = None,
    quantity: str | None = None,
    unit: str | None = None,
    confidence_level: float = 0.95,
    explain: bool = False,
    jobs: int = 1,
) -> Results[CorrectedValue]:
    """Correct formation enthalpies, and give each an interval.

    Parameters
    ----------
    inputs
        One or a list of: the path of an output, a directory or a table; ASE atoms; a DataFrame; a
        mapping from SMILES or RDKit molecules to calculated values.
    model
        Corrections, as bundled names, files or objects. Without one, an output gets the bundled
        correction for its own level. Any other level is estimated from the inputs themselves.
    temperature, pressure
        In K and bar. Another temperature needs frequencies.
    calculated, input_unit
        For tables: the column of values, and their unit if the table does not give it.
    where
        For tables: the value or values that some columns must have for a row to be used.
    level, quantity
        For a table with no model: its level of theory, and whether it holds the
        ``formation-enthalpy``, ``total-enthalpy`` or ``electronic-energy``. Give at least one.
    unit
        The unit of the results: kJ/mol by default, or for another property its correction's own.
    confidence_level
        The fraction of intervals that should contain the true value.
    explain
        Whether to list the fragments behind each correction.
    jobs
        The number of processes, for a table of many thousands of rows.

    Returns
    -------
    Results
        One `CorrectedValue` for each molecule, in order. Bad input gives a refused row.

    Examples
    --------
    >>> (row,) = correct({"CCO": -234.0}, "ppe1694-g4", input_unit="kJ/mol")
    >>> row.status, row.lower < -235.0 < row.upper
    ('ok', True)
    """
    models, layout = load_models(model), Layout(calculated, input_unit, where)
    conditions = Conditions(temperature, pressure, confidence_level)
    if len(models) == 1 and not isinstance(models[0], SpeciesCorrection):
        from dftcal.api.correct_property import correct_property

        if temperature != STANDARD_TEMPERATURE:
            raise InputError(
                f"{models[0].name} has no temperature dependence. Leave out --temperature."
            )
        return correct_property(inputs, models[0], layout, unit, confidence_level)
    corrections, unit = load_species_corrections(models), parse_unit(unit or "kJ/mol")
    layout = layout._replace(unit=input_unit and parse_unit(input_unit))
    samples = apply_stated_level(
        read_results(inputs, layout), level, quantity and parse_quantity(quantity)
    )
    return build_corrected_rows(samples, corrections, conditions, unit, explain, jobs)
