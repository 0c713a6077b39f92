"""Gaussian inputs with the route of another job."""

import re
from collections.abc import Sequence

from dftcal.core.calculation import Calculation
from dftcal.core.errors import InputError
from dftcal.readers.gaussian.route import find_composite_method
from dftcal.writers.templates.base import (
    SINGLE_POINT_NOTE,
    SOLVENT_NOTE,
    Template,
    format_coordinates,
)

_TASK_KEYWORD = re.compile(
    r"(?i)([fp]?opt\w*|freq\w*|sp|force|irc\w*|scan|stable|geom\w*|guess|scrf|pop\w*|nmr|polar|prop"
    r"|out|output|modredundant|punch|temperature|pressure|scale|units|density|volume|restart|test|name)\b"
)
_NEEDS_MORE_INPUT = re.compile(
    r"(?i)\b(gen|genecp|chkbas\w*|checkbasis|readbasis|extrabasis|pseudo|oniom|counterpoise|charge"
    r"|pbc|massage|external|field|readwindow|rw|td|tda|cis|cas|casscf|eom\w*|sac-ci)\b"
)
_RESTRICTED = re.compile(
    r"(?i)r(?=hf|b[0-9lpm]|m[0-9np]|pbe|pw|wb97|tpss|cam|lc|cc|qci|apf|x3|svwn)"
)
# Gaussian's manual gives these methods "analytic energies" only. Opt then needs a Z-matrix.
_NO_GRADIENT = re.compile(
    r"(?i)[ru]?(ccsd|qcisd|bd)(-t|t|[=(][^/]*\b(tq?|e4t|sdtq)\b)|[ru]?mp5|[ru]?mp4(?![^/]*dq)"
    r"|ro(mp\d|cc|qci|\w*2plyp|dsd|pbe0dh|pbeqidh)|cbsextrap|[ru]?ovgf|ept\b"
)
_OLD_COMPOSITE = re.compile(r"(?i)cbs-?(l?q|4o|qb3o)\b")
_TASK_OPTION = re.compile(r"(?i)(=\(?|\()(restart|readiso\w*)\)?$")


class GaussianTemplate(Template):
    """An optimisation, with frequencies if the route has them; without a gradient, an energy.

    Parameters
    ----------
    route, preamble
        The job's route, and a text with its Link 0 lines.
    later_routes
        The routes of the jobs that follow it in the file. Single points among them are kept.
    """

    def __init__(self, route: str, preamble: str, later_routes: Sequence[str] = ()) -> None:
        method, tasks = _split_route(route)
        if not method:
            raise InputError("The file has no route with a method. Give a complete job.")
        if match := _NEEDS_MORE_INPUT.search(" ".join(method)):
            raise InputError(
                f"The route's '{match[0]}' needs input or states that belong to its own "
                "molecule. Leave out --like to get the geometries, and write the inputs yourself."
            )
        self.has_solvent = "scrf" in tasks
        is_composite = (
            find_composite_method(route) or "//" in route or any(map(_OLD_COMPOSITE.match, method))
        )
        self.is_single_point = not is_composite and any(map(_NO_GRADIENT.match, method))
        later_jobs = [_split_route(later_route) for later_route in later_routes]
        has_frequencies = any(
            "freq" in later_tasks
            for keywords, later_tasks in later_jobs
            if _is_same_method(keywords, method)
        )
        has_frequencies |= "freq" in tasks
        if is_composite or self.is_single_point:
            self.steps = [method]
        elif has_frequencies and any(word.casefold().startswith("iop") for word in method):
            # The second step of "opt freq" is written by Gaussian, without the IOps.
            self.steps = [[*method, "opt"], [*method, "freq", "geom=check", "guess=read"]]
        else:
            self.steps = [[*method, "opt", *["freq"] * has_frequencies]]
        for keywords, later_tasks in later_jobs:
            is_energy_step = (
                not re.search("opt|freq|irc|scan|scrf|nmr|polar", later_tasks)
                and "geom" in later_tasks
            )
            if is_energy_step and not (
                _is_same_method(keywords, method) or _NEEDS_MORE_INPUT.search(" ".join(keywords))
            ):
                self.steps.append([*keywords, "geom=check"])
        resources = re.findall(r"(?im)^ *(%(?:mem|nproc\w*)=\w+)", preamble)
        self.resources = "".join(f"{line}\n" for line in dict.fromkeys(resources))

    def render_files(self, name: str, molecule: Calculation) -> dict[str, str]:
        """Return one input file."""
        is_open_shell = molecule.multiplicity > 1
        jobs = []
        header = f"%chk={name}.chk\n" * (len(self.steps) > 1) + self.resources
        for step in self.steps:
            keywords = ["u" + w[1:] if is_open_shell and _RESTRICTED.match(w) else w for w in step]
            atoms = "" if "geom=check" in step else format_coordinates(molecule)
            state = f"{molecule.charge} {molecule.multiplicity}"
            jobs.append(f"{header}#p {' '.join(keywords)}\n\n{name}\n\n{state}\n{atoms}\n")
        return {f"{name}.gjf": "--Link1--\n".join(jobs)}

    def list_notes(self, elements: set[str]) -> list[str]:
        """Report whether the solvent or the optimisation was dropped."""
        advice = f"{SINGLE_POINT_NOTE} Or give --like an input whose route is ENERGY//GEOMETRY."
        return [SOLVENT_NOTE] * self.has_solvent + [advice] * self.is_single_point


def _split_route(route: str) -> tuple[list[str], str]:
    """Return the keywords of a route's method, and the names of the rest in lower case."""
    text = re.sub(r"\s*=\s*", "=", re.sub(r"(?i)#[pnt]?(?=\s)|#", " ", route))
    text = re.sub(r"(?i)\b(opt|freq|sp)/", r"\1 ", re.sub(r"\s+\(", "(", text))
    keywords = re.findall(r"(?:[^\s,()]|\((?:[^()]|\([^()]*\))*\))+", text)
    tasks = " ".join(match[0] for word in keywords if (match := _TASK_KEYWORD.match(word)))
    method = (_TASK_OPTION.sub("", word) for word in keywords if not _TASK_KEYWORD.match(word))
    return [word for word in method if word.casefold() != "scf"], tasks.casefold()


def _is_same_method(first: list[str], second: list[str]) -> bool:
    return {*map(str.casefold, first)} == {*map(str.casefold, second)}
