"""``dftcal export``."""

import logging
from pathlib import Path
from typing import Annotated

import typer

import dftcal
from dftcal.cli import options
from dftcal.cli.files import check_outputs
from dftcal.cli.options import Format
from dftcal.cli.output import write_records, write_text
from dftcal.core.errors import InputError
from dftcal.core.generated import write_generated_files

_LOG = logging.getLogger(__name__)


def export(
    inputs: options.Inputs,
    to: Annotated[str, typer.Option(metavar="cantera|chemkin|rmg|catmap", help="The format.")],
    model: options.Models = None,
    names: options.Names = None,
    reference: Annotated[
        list[str] | None,
        typer.Option(
            "--reference",
            "--references",
            metavar="SPECIES,...",
            help="For CatMAP and surfaces, the gases that keep their DFT energies.",
        ),
    ] = None,
    surfaces: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Adsorbates' energies and frequencies.")
    ] = None,
    prefer_experiment: options.PreferExperiment = True,
    calculated: options.Calculated = "calculated",
    input_unit: options.InputUnit = None,
    where: options.Where = None,
    level: options.TableLevel = None,
    quantity: options.Quantity = None,
    confidence: options.Confidence = 0.95,
    output_format: Annotated[
        Format | None,
        typer.Option(
            "--format", case_sensitive=False, help="For CatMAP's energies as CSV or JSON."
        ),
    ] = None,
    output: options.Output = None,
) -> None:
    """Write corrected thermochemistry for Cantera, Chemkin, RMG or CatMAP."""
    setup_path = (
        output.with_suffix(".gases.py")
        if output and to.casefold() == "catmap" and not output.is_char_device()
        else None
    )
    check_outputs([output, setup_path], [*inputs, surfaces, *(model or []), *(names or [])])
    suffix = output.suffix.casefold() if output else ""
    resolved_format = output_format or {".csv": Format.csv, ".json": Format.json}.get(
        suffix, Format.table
    )
    if resolved_format is not Format.table and to.casefold() != "catmap":
        raise InputError("Only CatMAP's energies come as CSV or JSON. Use --to catmap.")
    result = dftcal.export(
        inputs,
        to,
        model,
        names=names,
        references=reference or (),
        surfaces=surfaces,
        prefer_experiment=prefer_experiment,
        calculated=calculated,
        input_unit=input_unit,
        where=options.parse_conditions(where),
        level=level,
        quantity=quantity,
        confidence_level=confidence,
    )
    if setup_path:
        write_generated_files({setup_path: result.setup})
    if resolved_format is Format.table:
        write_text([result.text], output)
    else:
        write_records(result.energies.to_records(), resolved_format, output, str)
    for line in result.notes:
        _LOG.info("%s", line)
    if setup_path:
        _LOG.info("Wrote %s, whose lines CatMAP's setup file needs.", setup_path)
    elif result.setup:
        _LOG.info("%s", result.setup)
    for line in result.warnings:
        _LOG.warning("Warning: %s", line)
    for line in result.refused:
        _LOG.warning("Left out %s", line)
    if result.suspect:
        _LOG.warning("Suspect: %s", ", ".join(result.suspect))
    _LOG.info("Exported %s", ", ".join(result.names))
    if result.adsorbates and resolved_format is not Format.table:
        _LOG.warning(
            "Left out every adsorbate: CSV and JSON hold the gases alone. Use a .txt file."
        )
        raise typer.Exit(1)
    if result.adsorbates:
        _LOG.info("Uncorrected, on surfaces: %s", ", ".join(result.adsorbates))
    raise typer.Exit(1 if result.refused or result.suspect else 0)
