"""The table that ASE's ``Vibrations.summary()`` prints: all 3N modes, and nothing else."""

import re
from pathlib import Path

import numpy as np

from dftcal.core.calculation import Calculation
from dftcal.core.files import read_text
from dftcal.readers import common

PROGRAM = "ASE vibrations"
_HEADER = re.compile(r"(?m)^ *# +meV +cm\^-1 *\r?\n-{10,}")
_ROWS = re.compile(r" *\n((?: *\d+ +\d+\.\d+i? +\d+\.\d+i? *\n)+)-{10,}")


def is_recognised(head: str) -> bool:
    """Say whether a file that starts like this has ASE's table of modes."""
    return bool(_HEADER.search(head))


def read(path: Path) -> list[Calculation]:
    """Return one record with only `all_modes`, to be paired with a file that has the energy."""
    tables = [_ROWS.match(part) for part in _HEADER.split(read_text(path))[1:]]
    if not tables or tables[-1] is None:
        return [Calculation(PROGRAM, fault=common.CUT_OFF)]
    if len({table[1] for table in tables if table}) > 1:  # ASE appends to an existing log
        fault = "The file has several different tables of modes. Keep only this molecule's."
        return [Calculation(PROGRAM, fault=fault)]
    words = tables[-1][1].split()[2::3]
    modes = [-float(word[:-1]) if word.endswith("i") else float(word) for word in words]
    return [Calculation(PROGRAM, all_modes=np.array(modes))]
