"""``dftcal read``."""

from functools import partial
from pathlib import Path

import dftcal
from dftcal.cli import options
from dftcal.cli.causes import format_causes
from dftcal.cli.files import check_outputs
from dftcal.cli.output import (
    OutputRecord,
    format_record_table,
    group_by_level,
    report_and_exit,
    sanitize_lines,
    write_records,
)
from dftcal.core.units import STANDARD_TEMPERATURE


def read(
    inputs: options.Inputs,
    temperature: options.Temperature = STANDARD_TEMPERATURE,
    pressure: options.Pressure = 1.0,
    output_format: options.OutputFormat = None,
    output: options.Output = None,
) -> None:
    """Show what was read from each output, and its uncorrected thermochemistry."""
    check_outputs([output], inputs)
    records = dftcal.read(inputs, temperature=temperature, pressure=pressure).to_records()
    title = f"Energies in hartree, unscaled, at {temperature:g} K and {pressure:g} bar\n"
    write_records(records, output_format, output, partial(_format_table, title, inputs))
    report_and_exit(records)


def _format_table(title: str, inputs: list[Path], records: list[OutputRecord]) -> str:
    names = ["name", "smiles", "charge", "multiplicity", "energy", "zpe", "enthalpy", "gibbs"]
    names.append("symmetry_number")
    headings = {"charge": "q", "multiplicity": "mult", "symmetry_number": "σ"}
    for level, rows in group_by_level(records).items():
        programs = ", ".join(dict.fromkeys(row["program"] for row in rows))
        title += "\n" + sanitize_lines(f"From {programs}, at {level or 'an unknown level'}", "")
        title += format_record_table(rows, names, "hartree", headings)
    if rows := [row for row in records if row.get("atomization_dfh_kj_mol") is not None]:
        heading = {"atomization_dfh_kj_mol": "raw ΔfH(298.15 K) in kJ/mol, from your atoms"}
        title += "\n" + format_record_table(rows, ["name", *heading], "kJ/mol", heading)
    return title + format_causes(records, inputs=inputs)
