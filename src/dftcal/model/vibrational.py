"""GFN2-xTB's zero-point energy and heat content at 298.15 K, as a sum over small fragments.

It replaces a Hessian where GFN2-xTB is only further evidence on a user's molecule.
"""

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.fragments import families
from dftcal.fragments.counts import Counts
from dftcal.fragments.families import Fragment
from dftcal.model.store import load_packed

VIBRATIONAL_FILE = "vibrational.msgpack.gz"
#: Each of a molecule's fragments in these families must have a weight.
REQUIRED_FAMILIES = (
    "atom types, 0 bonds",
    families.BONDS,
    families.RINGS,
    families.CHARGE,
    families.SPIN,
)
_MIN_ATOM_COUNT = 8  # a smaller molecule may be atypical, and its Hessian is cheap


def format_term_name(fragment: Fragment) -> str:
    """Return the key of a fragment's weight."""
    return f"{fragment.family}: {fragment.name}"


def estimate_vibrational_enthalpies(
    counts: Counts, weights: dict[str, float] | None = None
) -> Floats:
    """Return the sums in kJ/mol, and NaN for a molecule that needs its Hessian."""
    weight_by_name = weights or load_packed(VIBRATIONAL_FILE, dict)
    unseen_counts = counts.sum_matching(
        lambda fragment: (
            fragment.family in REQUIRED_FAMILIES
            and format_term_name(fragment) not in weight_by_name
        )
    )
    values = counts.matrix @ np.array(
        [weight_by_name.get(format_term_name(fragment), 0.0) for fragment in counts.fragments]
    )
    return np.where(
        (unseen_counts == 0) & (counts.elements.sum(axis=1) >= _MIN_ATOM_COUNT), values, np.nan
    )
