"""Finding the geometry of a frequency job in another file that the job wrote.

Two files belong together if they are in one directory and have the same frequencies.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from dftcal.core.calculation import Calculation, Floats
from dftcal.core.errors import InputError
from dftcal.core.files import read_head, read_text

_WAVENUMBER_TOLERANCE = 0.011  # 1/cm
_LOW_MODE_THRESHOLD = 100.0  # 1/cm; files differ in which of the modes below this they list


def iter_sibling_files(
    path: Path, glob_pattern: str, is_match: Callable[[str], bool]
) -> Iterator[tuple[Path, str]]:
    """Yield the path and text of each sibling of `path` whose head satisfies `is_match`."""
    for sibling_path in sorted(path.parent.glob(glob_pattern)):
        with suppress(InputError):
            if sibling_path.is_file() and is_match(read_head(sibling_path)):
                yield sibling_path, read_text(sibling_path)


def has_same_frequencies(job: Calculation, wavenumbers: Floats) -> bool:
    """Say whether these wavenumbers are the job's own."""
    if job.frequencies is None or not len(job.frequencies):
        return False
    differences = np.abs(job.frequencies[:, None] - wavenumbers).min(axis=1, initial=np.inf)
    return bool(
        (differences[job.frequencies > _LOW_MODE_THRESHOLD] < _WAVENUMBER_TOLERANCE).all()
        and differences.min() < _WAVENUMBER_TOLERANCE
    )
