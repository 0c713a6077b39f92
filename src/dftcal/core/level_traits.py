"""The one classification of levels of theory, by method and by basis."""

import re
from enum import Enum, IntEnum
from functools import cache
from typing import NamedTuple, TypeVar

from dftcal.core.level import Level

_Value = TypeVar("_Value")


class Rung(Enum):
    """A class of methods. The first whose pattern matches the method's name is its class."""

    COMPOSITE = r"^(ro)?(g[1-4]|cbs|w[1-4]|ccca)"
    COUPLED_CLUSTER = r"cc|qci|^bd"
    TIGHT_BINDING = r"gfn"
    SEMI_EMPIRICAL = r"xtb|dftb|^(ro|[ru])?[par]m\d|mndo"
    HARTREE_FOCK = r"^(ro|[ru])?hf(3c)?$"
    DOUBLE_HYBRID = r"wb97[mx]2|dsd|dod|dh$|qidh|pwpb|xyg|pbe02|\d\w*plyp"
    PERTURBATION = r"mp[2-5]"
    OTHER = r""


class BasisSize(IntEnum):
    """In ascending order. A basis that no pattern matches counts as `DOUBLE_ZETA`."""

    MINIMAL = 0
    UNPOLARIZED = 1
    DOUBLE_ZETA = 2
    LARGE = 3  # 6-311G with several d sets, a double-zeta F12 basis, or a method's own
    TRIPLE_ZETA = 4
    QUADRUPLE_ZETA = 5
    PLANE_WAVE = 6


# In each table, the first pattern that matches decides.
_BASIS_SIZES = {
    r"^(paw|pw|uspp)\b|\bev\b": BasisSize.PLANE_WAVE,
    r"[q56]z|cbs\b|pc(seg)?-[34]": BasisSize.QUADRUPLE_ZETA,
    r"tz|pc(seg)?-2": BasisSize.TRIPLE_ZETA,
    r"f12|6-311.*[23]d|cbs|^$": BasisSize.LARGE,
    r"sto-|mini": BasisSize.MINIMAL,
    r"^3-21|^[46]-31\+*g$|lanl2|sdd|d95$": BasisSize.UNPOLARIZED,
}
_D_SET_COUNTS = {
    r"\d-\d+\+*g(\(d[,)].*)?$|sv|cc-pvdz|dzp?$|sto-": 1,
    r"\(2d|cbsb7|cc-pvtz$|cc-pv\(d\+d": 2,
}
_FUNCTIONALS = {
    r"camb3lyp|lcblyp|bhandh": ("lyp", 0.4),
    r"[bx]3lyp|b1lyp": ("lyp", 0.2),
    r"o3lyp": ("lyp", 0.12),
    r"lyp": ("lyp", 0.0),
    r"wb97|lcwpbe|wb9": ("b97", 0.4),
    r"b97[123]?$|b98": ("b97", 0.1),
    r"b97": ("b97", 0.0),
    r"m0[56]2x|m08|m06hf|m11$|cf22|bmk|sogga11x": ("minnesota", 0.5),
    r"mn15$|m0[56]$|mn12sx|pw6b95|b1b95|mpwb1k": ("minnesota", 0.35),
    r"^m(06|11|n12|n15)l": ("minnesota", 0.0),
    r"scan0|tpss0|pbe0|pbeh|hse|b3pw91|b3p86|mpw1|apf": ("pbe", 0.25),
    r"tpssh|scanh": ("pbe", 0.1),
    r"pbe|pw91|p86|tpss|scan|beef": ("pbe", 0.0),
    r"^lda|vwn": ("lda", 0.0),
}
_TRIPLES = re.compile(r"ccsd[(\[]?t|qcisd\(t|bd\(t")
_DISPERSION = re.compile(r"d[234]|d$|v$|vv10|3c$|vdw|nl$|wb97m2")
_DIFFUSE = re.compile(r"\+|aug|^(ma|jun|jul|may|apr)-|pd$|-f12|mtzvpp")
_BASIS_LIMIT = re.compile(r"f12|cbs(?!b\d)")  # CBSB3 to CBSB7 are finite Pople bases
_SEMI_EMPIRICAL = Rung.TIGHT_BINDING, Rung.SEMI_EMPIRICAL
EXACT = "exact"


class LevelTraits(NamedTuple):
    """What a level's errors depend on. The defaults are those of an unknown level.

    Attributes
    ----------
    family
        The functional's design family. It is `EXACT` for a composite method or coupled cluster
        with triples, and empty for any other method.
    exact_exchange
        The fraction at the distance of a bond.
    d_set_count
        The sets of d functions on P, S and Cl, if the basis is known to have only 1 or 2, else 0.
    is_basis_converged
        Whether the basis is near the limit, or is part of the method.
    """

    functional: str = ""
    rung: Rung = Rung.OTHER
    family: str = ""
    exact_exchange: float = 0.0
    has_dispersion: bool = False
    basis_size: BasisSize = BasisSize.DOUBLE_ZETA
    d_set_count: int = 0
    has_diffuse_functions: bool = False
    is_basis_converged: bool = False
    is_f12: bool = False

    @property
    def is_semi_empirical(self) -> bool:
        """Whether the method is semi-empirical, tight binding included."""
        return self.rung in _SEMI_EMPIRICAL

    @property
    def has_large_basis(self) -> bool:
        """Whether the basis is better than a polarised double-zeta one."""
        return self.basis_size >= BasisSize.LARGE


def classify_level(level: Level | None) -> LevelTraits:
    """Return the traits of the level of the energy.

    Examples
    --------
    >>> classify_level(Level.parse("B3LYP-D3(BJ)/6-31G(d)"))[2:5]
    ('lyp', 0.2, True)
    """
    if level is None:
        return LevelTraits()
    return _parse_traits(level.method.casefold(), level.functional, level.basis.casefold())


@cache
def _parse_traits(method: str, functional: str, basis: str) -> LevelTraits:
    compact_method, functional = (re.sub(r"\W", "", t.casefold()) for t in (method, functional))
    rung = next(rung for rung in Rung if re.search(rung.value, functional))
    family, exchange = "", 0.0
    if rung is Rung.COMPOSITE or _TRIPLES.search(method):
        family = EXACT
    elif rung is Rung.DOUBLE_HYBRID:
        family, exchange = "double hybrid", 0.53 if "plyp" in functional else 0.65
    elif rung is Rung.OTHER:
        family, exchange = _look_up(_FUNCTIONALS, functional, ("", 0.0))
    size = _look_up(_BASIS_SIZES, basis, BasisSize.DOUBLE_ZETA)
    has_builtin_basis = not basis and rung in (Rung.COMPOSITE, *_SEMI_EMPIRICAL)
    return LevelTraits(
        functional,
        rung,
        family,
        exchange,
        bool(_DISPERSION.search(compact_method)) or family in ("minnesota", EXACT),
        size,
        _look_up(_D_SET_COUNTS, basis, 0),
        has_builtin_basis or size is BasisSize.PLANE_WAVE or bool(_DIFFUSE.search(basis)),
        has_builtin_basis or size is BasisSize.QUADRUPLE_ZETA or bool(_BASIS_LIMIT.search(basis)),
        "f12" in basis,
    )


def _look_up(table: dict[str, _Value], name: str, default: _Value) -> _Value:
    return next((value for pattern, value in table.items() if re.search(pattern, name)), default)
