"""``dftcal reaction``."""

from functools import partial
from typing import Annotated

import typer

import dftcal
from dftcal.cli import options
from dftcal.cli.files import check_outputs
from dftcal.cli.output import (
    OutputRecord,
    format_budget,
    format_columns,
    format_terms_table,
    get_decimal_count,
    report_and_exit,
    sanitize_lines,
    write_records,
)
from dftcal.core.units import STANDARD_TEMPERATURE

_VERDICTS = {
    "yes": "The raw ΔrH could have been trusted: the whole interval is within 1 kcal/mol of it.",
    "no": "The raw ΔrH could not have been trusted: it is outside the interval.",
    "unclear": "The raw ΔrH is inside the interval, but is not shown to be good to 1 kcal/mol.",
}


def reaction(
    equation: Annotated[
        str, typer.Argument(help="Such as 'CO2 + H2 -> CO + H2O', or a file with one on each line.")
    ],
    inputs: options.Inputs,
    model: options.Models = None,
    temperature: options.Temperature = STANDARD_TEMPERATURE,
    pressure: options.Pressure = 1.0,
    prefer_experiment: options.PreferExperiment = True,
    calculated: options.Calculated = "calculated",
    input_unit: options.InputUnit = None,
    where: options.Where = None,
    level: options.TableLevel = None,
    quantity: options.Quantity = None,
    unit: options.Unit = "kJ/mol",
    confidence_level: options.Confidence = 0.95,
    explain: options.ExplainIntervals = False,
    output_format: options.OutputFormat = None,
    output: options.Output = None,
    report: options.Report = None,
) -> None:
    """Correct ΔrH, ΔrG and K, and show what did not cancel."""
    check_outputs([output, report], [equation, *inputs, *(model or [])])
    arguments = options.select_library_arguments(locals(), "equation")
    arguments.update(where=options.parse_conditions(where))
    rows = dftcal.reaction(equation, **arguments)
    records = rows.to_records()
    conditions = f"at {temperature:g} K and {pressure:g} bar"
    conditions += f", with {confidence_level * 100:g}% intervals"
    write_records(records, output_format, output, partial(_format_reactions, conditions))
    if report:
        dftcal.report(rows, report, confidence_level=confidence_level)
    report_and_exit(records)


def _format_reactions(conditions: str, records: list[OutputRecord]) -> str:
    return "\n\n".join(_format_reaction(conditions, record) for record in records)


def _format_reaction(conditions: str, row: OutputRecord) -> str:
    if row["status"] == "refused":
        return sanitize_lines(row["reaction"], f"Refused: {row['message']}")
    unit = row["unit"]
    values = [[f"ΔrH ({unit})", row["raw"], row["corrected"], row["lower"], row["upper"]]]
    if row["gibbs"] is not None:
        suffixes = ("_raw", "", "_lower", "_upper")
        values.append([f"ΔrG ({unit})", *(row[f"gibbs{suffix}"] for suffix in suffixes)])
        values.append(
            [
                "K",
                *(f"{row[f'k{suffix}']:.3g}" if row[f"k{suffix}"] else None for suffix in suffixes),
            ]
        )
    remarks = filter(None, [_VERDICTS.get(row["raw_trusted"]), row["message"]])
    parts = [
        sanitize_lines(f"{row['reaction']}   ({row['status']}; {conditions})"),
        format_columns(["", "raw", "corrected", "lower", "upper"], values, get_decimal_count(unit)),
        sanitize_lines(*remarks, *row["species"]),
        sanitize_lines(f"Cancels: {', '.join(row['cancelled']) or 'only the atoms'}"),
        format_terms_table("does not cancel", row["remaining"], row["correction"], unit),
    ]
    parts += [
        f"The interval of {symbol}:\n{format_budget(components, unit, get_decimal_count(unit))}"
        for symbol, key in (("ΔrH", "uncertainty_budget"), ("ΔrG", "gibbs_uncertainty_budget"))
        if (components := row.get(key))
    ]
    return "\n".join(parts)
