"""The options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from dftcal.core.errors import InputError


class Format(StrEnum):
    """How results are written."""

    table = "table"
    csv = "csv"
    json = "json"


Inputs = Annotated[
    list[Path], typer.Argument(metavar="INPUT...", help="Output files, directories or tables.")
]
Models = Annotated[
    list[str] | None,
    typer.Option(
        "--model",
        metavar="NAME|FILE",
        help="A correction; may be repeated. By default, the bundled one for each output's level.",
    ),
]
Calculated = Annotated[
    str, typer.Option(metavar="COLUMN", help="The table's column of calculated values.")
]
InputUnit = Annotated[
    str | None, typer.Option(metavar="UNIT", help="The table's unit, if it does not give one.")
]
Unit = Annotated[
    str, typer.Option("--unit", metavar="UNIT", help="kJ/mol, kcal/mol, eV or hartree.")
]
Confidence = Annotated[
    float, typer.Option("--confidence", help="The confidence level of the intervals.")
]
OutputFormat = Annotated[
    Format | None,
    typer.Option(
        "--format",
        case_sensitive=False,
        help="By default a table, or what the suffix of the output file implies.",
    ),
]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write the results here.")
]
Temperature = Annotated[float, typer.Option(help="In K.")]
Pressure = Annotated[float, typer.Option(help="The standard-state pressure, in bar.")]
PreferExperiment = Annotated[
    bool, typer.Option(help="Take a well-measured enthalpy where there is one.")
]
Explain = Annotated[
    bool, typer.Option("--explain", help="List the terms of each correction and interval.")
]
ExplainIntervals = Annotated[
    bool, typer.Option("--explain", help="List the components of each interval.")
]
Records = Annotated[
    Path, typer.Option(metavar="DIRECTORY", help="Where finished jobs are cached, to resume runs.")
]
Jobs = Annotated[int, typer.Option(metavar="N", help="The number of jobs to run at once.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run the jobs on this Dask cluster.")
]
ModelOutput = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the model here.")
]
Quantity = Annotated[
    str | None,
    typer.Option(
        help="What a table holds: formation-enthalpy (default), total-enthalpy or "
        "electronic-energy."
    ),
]
TableLevel = Annotated[
    str | None, typer.Option(help="The level of inputs that do not say it, as METHOD/BASIS.")
]
Elements = Annotated[str | None, typer.Option(metavar="C,H,N,O", help="The elements to cover.")]
Count = Annotated[int, typer.Option("-n", metavar="N", help="The number of molecules.")]
MaxHeavyAtoms = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="The largest molecule; by default, seven.")
]
AnyUnit = Annotated[
    str | None,
    typer.Option(
        "--unit",
        metavar="UNIT",
        help="kJ/mol (the default), kcal/mol, eV or hartree. Another property has its own.",
    ),
]
Report = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Write a page with the answer and figures.")
]
Names = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE|SPECIES=NAME", help="The mechanism's names; may be repeated."),
]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN=VALUE", help="Use only such rows; may be repeated."),
]


def select_library_arguments(arguments: dict[str, Any], *excluded: str) -> dict[str, Any]:
    """Return a command's ``locals()`` for the library, without its outputs and the `excluded` ones.

    The options are named as the library's parameters. Call this before binding any other name.
    """
    command_only_names = ("output", "output_format", "report", *excluded)
    return {name: value for name, value in arguments.items() if name not in command_only_names}


def parse_conditions(texts: list[str] | None) -> dict[str, list[str]]:
    """Return the values that `Where` allows in each column."""
    allowed_values: dict[str, list[str]] = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not (equals and name.strip()):
            raise InputError(f"'{text}' is not a condition. Write it as --where COLUMN=VALUE.")
        allowed_values.setdefault(name.strip().casefold(), []).append(value)
    return allowed_values
