"""VASP's POSCAR and CONTCAR: a geometry and nothing else."""

import re
from dataclasses import replace

import numpy as np

from dftcal.core.calculation import Calculation
from dftcal.readers import common, periodic

PROGRAM = "VASP POSCAR"
_FAULT = "The file is a geometry, with no energy or frequencies. Give the OUTCAR or vasprun.xml."
_FLOAT = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_VECTOR = rf"[ \t]*{_FLOAT}[ \t]+{_FLOAT}[ \t]+{_FLOAT}(?:[ \t\r].*)?\n"
_LAYOUT = re.compile(
    rf"(?P<comment>.*)\n[ \t]*(?P<scale>{_FLOAT}(?:[ \t]+{_FLOAT}){{0,2}})[ \t\r]*(?:[!#].*)?\n"
    rf"(?P<cell>(?:{_VECTOR}){{3}})(?:[ \t]*(?P<symbols>[A-Z].*)\n)?"
    r"[ \t]*(?P<counts>\d+(?:[ \t]+\d+)*)[ \t\r]*(?:[!#].*)?\n(?:[ \t]*[Ss].*\n)?"
    # XDATCAR starts in the same way, but numbers its configurations.
    rf"[ \t]*(?P<frame>[DdCcKk])(?!.*onfig).*\n(?P<rows>(?:{_VECTOR})+)"
)


def is_recognised(head: str) -> bool:
    """Say whether a file that starts like this is a POSCAR or CONTCAR."""
    return bool(_LAYOUT.match(head + "\n"))


def read_geometry(head: str) -> Calculation:
    """Return the geometry at the start of a file, with the fault that it has no results."""
    job = Calculation(PROGRAM, fault=_FAULT)
    parts = _LAYOUT.match(head + "\n")
    if parts is None:
        return job
    cell, positions = (
        np.array([row.split()[:3] for row in parts[name].splitlines()], dtype=float)
        for name in ("cell", "rows")
    )
    counts = [int(count) for count in parts["counts"].split()]
    labels = (parts["symbols"] or parts["comment"]).split()[: len(counts)]
    elements = [common.parse_atomic_number(label.partition("/")[0]) for label in labels]
    if len(elements) < len(counts) or 0 in elements or len(positions) < sum(counts):
        return job
    scale = common.parse_floats(parts["scale"].split())
    if scale[0] < 0:  # the cell's volume
        scale = np.cbrt(-scale[:1] / abs(np.linalg.det(cell)))
    positions = positions[: sum(counts)]
    positions = (positions @ cell if parts["frame"] in "Dd" else positions) * scale
    numbers = tuple(np.repeat(elements, counts).tolist())
    job = replace(job, numbers=numbers, positions=positions, cell=cell * scale)
    return periodic.attach_moment(periodic.check_isolation(job, cell * scale), None)
