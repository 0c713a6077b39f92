"""``dftcal compute``."""

from pathlib import Path
from typing import Annotated

import typer

import dftcal
from dftcal.cli import options
from dftcal.cli.correct import write_corrected
from dftcal.cli.files import check_outputs
from dftcal.core.units import STANDARD_TEMPERATURE


def compute(
    molecules: Annotated[
        list[str],
        typer.Argument(
            metavar="MOLECULE...", help="SMILES, files of SMILES, geometries or directories."
        ),
    ],
    level: Annotated[
        str,
        typer.Option(
            "--level", metavar="LEVEL", help="Such as pbe/def2-svp//gfn2-xtb, which runs PySCF."
        ),
    ] = "GFN2-xTB",
    model: options.Models = None,
    charge: Annotated[int | None, typer.Option(help="For geometries that give none.")] = None,
    multiplicity: Annotated[
        int | None, typer.Option(help="2S + 1, for carbenes, diradicals and excited spin states.")
    ] = None,
    records: options.Records = Path("dftcal-jobs"),
    seed: Annotated[int, typer.Option(help="The seed of the conformer search.")] = 0,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    temperature: options.Temperature = STANDARD_TEMPERATURE,
    pressure: options.Pressure = 1.0,
    unit: options.Unit = "kJ/mol",
    confidence_level: options.Confidence = 0.95,
    explain: options.Explain = False,
    output_format: options.OutputFormat = None,
    output: options.Output = None,
    report: options.Report = None,
) -> None:
    """Search conformers, optimise and take the Hessian, then correct the result."""
    check_outputs([output, report], [*molecules, *(model or []), records])
    rows = dftcal.compute(**options.select_library_arguments(locals()))
    write_corrected(rows, (temperature, pressure, confidence_level), output_format, output, report)
