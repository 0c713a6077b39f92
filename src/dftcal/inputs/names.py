"""Short names for inputs whose file names are generic."""

import re

from dftcal.core.files import resolve_path
from dftcal.core.sample import Sample

_GENERIC_JOB_NAME = re.compile(
    r"(?i)(opt|freq(s|uency|uencies)?|vibs?|composite|sp|single_?point|energy|output|input|job|"
    r"calc|run|result|relax|dimer|outcar|[-_+]|(?<=_)a\d+|\d)+"
)


def get_short_name(sample: Sample) -> str:
    """Return an input's base name or, if that is generic, its nearest specific directory.

    Examples
    --------
    >>> get_short_name(Sample("jobs/ethanol/freq_a12/output", ""))
    'ethanol'
    >>> get_short_name(Sample("a/CO", ""))
    'CO'
    """
    if sample.name == sample.smiles or not re.fullmatch(r"[^\\[\]=#]+", sample.name):
        return sample.name
    parts = sample.name.split("/")
    if sample.path and sample.job:
        parts = [*resolve_path(sample.path).parent.parts[-2:], *parts]
    return next(
        (part for part in reversed(parts) if not _GENERIC_JOB_NAME.fullmatch(part)), parts[-1]
    )
