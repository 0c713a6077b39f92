"""A user's job or input file, as the template for the inputs of other molecules."""

import logging
import re
from pathlib import Path

from dftcal.core.errors import InputError
from dftcal.core.files import read_head, read_text

# In this package, `gaussian` and `orca` are the templates' own modules.
from dftcal.readers import gaussian as gaussian_reader
from dftcal.readers import orca as orca_reader
from dftcal.readers.ase import espresso as espresso_reader
from dftcal.readers.outputs import find_reader
from dftcal.writers.templates.base import Template
from dftcal.writers.templates.espresso import EspressoTemplate, is_input
from dftcal.writers.templates.gaussian import GaussianTemplate
from dftcal.writers.templates.orca import OrcaTemplate
from dftcal.writers.templates.vasp import VaspTemplate, find_vasp_file

_ROUTE = re.compile(r"(?m)^ *#.*(\n.*\S.*)*")
_LOG = logging.getLogger(__name__)


def read_template(path: Path) -> Template | None:
    """Return the settings of a job; None for an output of a program that we write no input for."""
    try:
        if settings_path := find_vasp_file(path):
            return VaspTemplate(settings_path)
        reader, head = find_reader(path), read_head(path)
        if reader is gaussian_reader:
            return _from_gaussian_output(read_text(path))
        if reader is orca_reader:
            return OrcaTemplate(orca_reader.extract_echoed_input(read_text(path)))
        if espresso_reader.is_recognised(head) or is_input(head):
            return EspressoTemplate(read_text(path))
        if reader:
            _LOG.warning(
                "%s is no VASP, pw.x, Gaussian or ORCA job, so geometries are written.", path
            )
            return None
        if re.search(r"(?m)^\s*\*\s*(?i:xyz|int|gzmt)|^\s*%\s*(?i:coords)", head):
            return OrcaTemplate(read_text(path))
        jobs = re.split(r"(?i)--link1--", read_text(path))
        if routes := list(filter(None, map(_ROUTE.search, jobs))):
            route, *later_routes = (re.sub("!.*", "", match[0]) for match in routes)
            return GaussianTemplate(route, routes[0].string[: routes[0].start()], later_routes)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    raise InputError(
        f"{path} is no input or output of VASP, pw.x, Gaussian or ORCA. Name one with --like."
    )


def _from_gaussian_output(text: str) -> GaussianTemplate:
    step, parse_route = gaussian_reader.find_main_step(text), gaussian_reader.read_route
    jobs = text.partition(step)[2].split("Normal termination")
    later_routes = [parse_route(job) for job in jobs if "internal job step" not in job[:2000]]
    return GaussianTemplate(parse_route(step), step[:20_000], later_routes)
