"""``dftcal correct``."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

import dftcal
from dftcal.cli import options
from dftcal.cli.causes import format_causes
from dftcal.cli.files import check_outputs
from dftcal.cli.output import (
    OutputRecord,
    format_budget,
    format_record_table,
    format_terms_table,
    get_decimal_count,
    group_by_level,
    report_and_exit,
    sanitize_lines,
    write_records,
)
from dftcal.core.results import Records, Results
from dftcal.core.units import STANDARD_TEMPERATURE

if TYPE_CHECKING:
    from dftcal.api.corrected_values import CorrectedValue

_HEADINGS = {"multiplicity": "mult", "uncertainty": "±"}
_THERMAL_HEADINGS = {"gibbs_raw": "raw ΔfG", "gibbs": "ΔfG", "gibbs_uncertainty": "±"}
_THERMAL_HEADINGS |= {"entropy_raw": "raw S", "entropy": "S", "entropy_uncertainty": "±"}


def correct(
    inputs: options.Inputs,
    model: options.Models = None,
    temperature: options.Temperature = STANDARD_TEMPERATURE,
    pressure: options.Pressure = 1.0,
    calculated: options.Calculated = "calculated",
    input_unit: options.InputUnit = None,
    where: options.Where = None,
    level: options.TableLevel = None,
    quantity: options.Quantity = None,
    unit: options.AnyUnit = None,
    confidence_level: options.Confidence = 0.95,
    explain: options.Explain = False,
    jobs: Annotated[int, typer.Option(metavar="N", help="The cores to use on a large table.")] = 1,
    output_format: options.OutputFormat = None,
    output: options.Output = None,
    report: options.Report = None,
) -> None:
    """Correct formation enthalpies, Gibbs energies and entropies, and give each an interval."""
    arguments = options.select_library_arguments(locals())
    from dftcal.api.model_io import load_models
    from dftcal.model.schema import FORMATION_ENTHALPY

    check_outputs([output, report], [*inputs, *(model or [])])
    corrections = load_models(model)
    arguments.update(model=corrections, where=options.parse_conditions(where))
    rows = dftcal.correct(**arguments)
    other_properties = (
        correction.card.property
        for correction in corrections
        if correction.card.property != FORMATION_ENTHALPY
    )
    conditions = temperature, pressure, confidence_level
    write_corrected(
        rows, conditions, output_format, output, report, next(other_properties, ""), inputs
    )


def write_corrected(
    rows: "Results[CorrectedValue]",
    conditions: tuple[float, float, float],
    output_format: options.Format | None,
    output: Path | None,
    report: Path | None,
    other_property: str = "",
    inputs: Sequence[Path] = (),
) -> NoReturn:
    """Write rows that were made at this temperature, pressure and confidence, and exit."""
    records = Records(rows)
    title = other_property or f"ΔfH({conditions[0]:g} K)"
    write_records(records, output_format, output, partial(_format_table, title, conditions, inputs))
    if report:
        dftcal.report(rows, report, confidence_level=conditions[2])
    report_and_exit(records)


def _format_table(
    title: str,
    conditions: tuple[float, float, float],
    inputs: Sequence[Path],
    records: Sequence[OutputRecord],
) -> str:
    (_, pressure, confidence), unit, parts = conditions, records[0]["unit"], []
    names = ["name", "smiles", "multiplicity", "raw", "corrected", "uncertainty"]
    names += ["experiment", "status"] if "experiment" in records[0] else ["status"]
    if not any(record["smiles"] for record in records):
        del names[1:3]
    for level, rows in group_by_level(records).items():
        source = sanitize_lines(f"From {level}") * bool(level)
        text = f"{title} in {unit}, with {confidence * 100:g}% intervals\n{source}\n"
        parts.append(text + format_record_table(rows, names, unit, _HEADINGS))
    if rows := [record for record in records if record.get("entropy") is not None]:
        text = f"ΔfG in {unit} and S in J/(mol K), at {pressure:g} bar\n\n"
        parts.append(
            text + format_record_table(rows, ["name", *_THERMAL_HEADINGS], unit, _THERMAL_HEADINGS)
        )
    text = "\n".join(parts) + format_causes(records, inputs=inputs)
    for record in records:
        if terms := record.get("explanation"):
            text += "\n" + format_terms_table(record["name"], terms, record["correction"], unit)
        if components := record.get("uncertainty_budget"):
            text += "\n" + format_budget(components, unit, get_decimal_count(unit))
    return text
