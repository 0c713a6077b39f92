"""The ``dftcal`` command. Each module here parses, calls the library and prints."""

import io
import logging
import sys
from importlib import import_module
from typing import Annotated

import typer

import dftcal
from dftcal.cli.output import sanitize_lines
from dftcal.core.errors import DftcalError
from dftcal.core.files import track_files
from dftcal.core.signals import exit_on_signals

# In the order of the help. Each is the function of that name in the module of that name.
_COMMANDS = "correct compute read reaction rate export audit suggest calibrate fit compare models"

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for _name in _COMMANDS.split():
    app.command()(getattr(import_module(f"dftcal.cli.{_name}"), _name))


def _show_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"dftcal {dftcal.__version__}")
        raise typer.Exit


@app.callback()
def _define_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Remove the systematic error from DFT thermochemistry."""


def main(arguments: list[str] | None = None) -> None:
    """Run the command, with messages on standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # the help has Δ, which cp1252 lacks
        sys.stdout.reconfigure(errors="replace")
    log = logging.getLogger("dftcal")
    log.addHandler(handler := logging.StreamHandler(sys.stderr))
    log.setLevel(logging.INFO)
    try:
        with exit_on_signals(), track_files():
            app(arguments, prog_name="dftcal")
    except DftcalError as error:
        log.error("Error: %s", sanitize_lines(str(error)).rstrip())
        sys.exit(2)
    except MemoryError:
        log.error("Error: There is not enough memory. Give fewer or smaller inputs at a time.")
        sys.exit(2)
    finally:
        log.removeHandler(handler)
