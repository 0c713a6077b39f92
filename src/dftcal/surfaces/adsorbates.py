"""The record of a species on a surface, from a slab job or a table. Energies are in kJ/mol."""

from collections import Counter
from typing import NamedTuple

from dftcal.core.calculation import Floats
from dftcal.core.errors import Reason
from dftcal.core.level import Level
from dftcal.core.sample import Refusal, Sample

DEFAULT_SURFACE = "surface"
DEFAULT_SITE = "site"
#: An imaginary mode above this, in 1/cm, marks a saddle point. A smaller one is noise.
MIN_REACTION_MODE = 100.0


class Adsorbate(NamedTuple):
    """An adsorbate or a surface saddle point, as it was computed.

    Attributes
    ----------
    label
        The user's name for it, where that tells it from others of its formula; else empty.
    formula
        Its formula as the user spells it, or else empty.
    energy
        Its electronic energy, less the clean slab's.
    frequencies
        All that were given, in 1/cm; an imaginary one is negative.
    surface, site
        The material, and the facet or other kind of site.
    binding_site
        Its position on that facet, such as ``top``, if a key or a column states it.
    site_area
        In Å², if it is known.
    structural_formula, graph_key
        From a job's geometry: a condensed formula, and a key that differs between isomers.
    """

    label: str
    formula: str
    origin: str
    composition: Counter[str]
    energy: float
    frequencies: Floats | None
    is_saddle: bool
    surface: str
    site: str
    binding_site: str = ""
    site_area: float | None = None
    level: Level | None = None
    structural_formula: str = ""
    graph_key: str = ""

    def refuse(self, fault: str, reason: Reason = Reason.BAD_INPUT) -> Refusal:
        """Return the refusal of this adsorbate."""
        return Sample(self.label or self.formula, self.origin).refuse(reason, fault)
