"""A level of theory, as a value that compares equal however it was spelled."""

import re
from dataclasses import dataclass

from dftcal.core.errors import InputError

_METHOD_NAMES = (
    "B3LYP B2PLYP BLYP BP86 B97 CAM-B3LYP CBS-QB3 G4 G4(MP2) HF LDA M06 M06-2X M06-L M08-SO PBE "
    "PBE0 PW91 RPBE revPBE TPSS r2SCAN wB97X wB97X-V wB97M wB97M-V mPW2PLYP BEEF-vdW GFN1-xTB "
    "GFN2-xTB MP2 CCSD CCSD(T) DLPNO-CCSD(T)"
)
_METHOD_ALIASES = {"pbe1pbe": "PBE0", "pbepbe": "PBE", "tpsstpss": "TPSS", "b+hflyp": "B3LYP"}
_METHOD_ALIASES |= {"b3lypg": "B3LYP", "b3lyp5": "B3LYP5"}
_METHOD_ALIASES |= {name: f"GFN{n}-xTB" for n in "12" for name in (f"gfn{n}", f"xtb{n}")}
_METHOD_ALIASES |= {"dlpnoccsd(t0)": "DLPNO-CCSD(T)", "mp4sdtq": "MP4", "mp4sdq": "MP4(SDQ)"}
_DISPERSIONS = {"d3bj": "D3(BJ)", "d3zero": "D3", "d30": "D3", "d3": "D3", "d4": "D4"}
_DISPERSIONS |= {"d2": "D", "d": "D"}
_SPELLED_DISPERSION = re.compile(r"(?i)(.+?)[-_ ](d3[-_ ]?\(?(?:bj|zero|0)\)?|d[34])")
# Here brackets mean that a term is perturbative or approximate: CCSD(T) is not CCSDT.
_SIGNIFICANT_BRACKETS = re.compile(r"cc|ci[sd(]|^bd")
_NO_D_FUNCTIONS = re.compile(r"(?i)sto-\dg")
_NO_F_FUNCTIONS = re.compile(
    r"(?i)\d-\d+\+*g[^f]*|(ma-)?(def2?-)?m?sv(p|\(p\)|pd)?|(\w+-)?cc-p(w?c)?vdz|dzp?|pc(seg)?-[01]"
)
CUSTOM_BASIS = "gen"
UNSTATED = "?"  # the method of a partial level that gives only its basis or settings
_CUTOFF = re.compile(r"(?i)(?<![\d.])\d+(?:\.\d+)? ?(?:eV|Ry)\b|ecut=[\d.]+")
RESTRICTED_OPEN = "restricted open-shell"
_LEVEL_TEXT = re.compile(r"(?P<method>[^/\[\]]+)(?:/(?P<basis>[^\[\]]+))?(?:\[(?P<settings>.*)\])?")


def _normalize_name(text: str) -> str:
    name = re.sub(r"(?<=ccsd)-t\b", "[t]", text.casefold().replace("ω", "w"))
    return re.sub(r"[-_\s]" if _SIGNIFICANT_BRACKETS.search(name) else r"[-_()\s]", "", name)


_METHODS = {_normalize_name(name): name for name in _METHOD_NAMES.split()} | _METHOD_ALIASES


@dataclass(frozen=True, eq=False)
class Level:
    """What decides a molecule's energy, apart from numerical settings.

    Attributes
    ----------
    method
        The functional or method, with its dispersion. ``-D3`` alone means zero damping.
    basis
        The basis set or cutoff; empty for a composite or semi-empirical method.
    settings
        Whatever else changes the energy, such as ``6D`` for Cartesian functions. A setting of
        the form ``O: name`` is the potential of one element, or its share of the basis ``gen``.
    geometry
        The level of the geometry and frequencies, if it is another.

    Examples
    --------
    >>> level = Level.parse("pbe1pbe-d3bj/Def2TZVP")
    >>> str(level), level == Level("PBE0-D3(BJ)", "def2-TZVP")
    ('PBE0-D3(BJ)/def2-TZVP', True)
    """

    method: str
    basis: str = ""
    settings: tuple[str, ...] = ()
    geometry: "Level | None" = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "method", _canonicalize_method(self.method))
        object.__setattr__(self, "basis", _canonicalize_basis(self.basis))
        settings = {_drop_absent_shells(setting, self.basis) for setting in self.settings} - {""}
        if self.functional == "B3LYP5":
            object.__setattr__(self, "method", self.method.replace("B3LYP5", "B3LYP"))
            settings.add("VWN5")
        object.__setattr__(self, "settings", tuple(sorted(settings, key=str.casefold)))
        if self.geometry and self.geometry == Level(self.method, self.basis, self.settings):
            object.__setattr__(self, "geometry", None)

    @classmethod
    def parse(cls, text: str) -> "Level":
        """Read ``method/basis [setting; setting]//geometry level``; only the method is required."""
        energy, _, geometry = text.partition("//")
        match = _LEVEL_TEXT.fullmatch(energy.strip())
        if match is None or "//" in geometry:
            raise InputError(f"'{text}' is not a level of theory. Write it as METHOD/BASIS.")
        settings = tuple(part.strip() for part in (match["settings"] or "").split(";"))
        return cls(
            match["method"],
            match["basis"] or "",
            tuple(filter(None, settings)),
            cls.parse(geometry) if geometry else None,
        )

    def __str__(self) -> str:
        return (
            self.method
            + (f"/{self.basis}" if self.basis else "")
            + (f" [{'; '.join(self.settings)}]" if self.settings else "")
            + (f"//{self.geometry}" if self.geometry else "")
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Level) and self._get_key() == other._get_key()

    def __hash__(self) -> int:
        return hash(self._get_key())

    def _get_key(self) -> tuple[object, ...]:
        basis = re.sub(r"[-_\s]", "", self.basis.casefold())
        return (
            _normalize_name(self.method),
            basis,
            tuple(map(str.casefold, self.settings)),
            self.geometry,
        )

    def covers(self, other: "Level") -> bool:
        """Return whether `other` is this level, perhaps with the potentials of fewer elements."""
        if other.basis.casefold() == CUSTOM_BASIS and not other._get_potentials():
            return False  # nothing says which basis it is
        if (
            bool(self.geometry) != bool(other.geometry)
            or self._strip_potentials() != other._strip_potentials()
        ):
            return False
        return other._get_potentials() <= self._get_potentials() and (
            not (self.geometry and other.geometry) or self.geometry.covers(other.geometry)
        )

    def merge_potentials(self, other: "Level") -> "Level | None":
        """Return the level that covers both, or None if they differ in more than their elements."""
        geometry = (
            self.geometry and other.geometry and self.geometry.merge_potentials(other.geometry)
        )
        merged = Level(
            self.method, self.basis, (*self.settings, *other._get_potentials()), geometry
        )
        elements = {potential.partition(":")[0] for potential in merged._get_potentials()}
        is_consistent = len(elements) == len(merged._get_potentials()) and merged.covers(self)
        return merged if is_consistent and merged.covers(other) else None

    def merge_partial(self, partial: "Level") -> "Level | None":
        """Return this level with what a `partial` one adds, or None if they conflict.

        Examples
        --------
        >>> print(Level.parse("PBE-D3/PAW").merge_partial(Level("PBE", "PW 550 eV")))
        PBE-D3/PAW 550 eV
        """
        if partial.method != UNSTATED and Level(partial.method) not in (
            Level(self.method),
            Level(self.functional),
        ):
            return None
        basis = self.basis or partial.basis
        if cutoff := _CUTOFF.search(partial.basis):
            basis += "" if _CUTOFF.search(basis) else f" {cutoff[0]}"
            if _normalize_name(_CUTOFF.findall(basis)[0]) != _normalize_name(cutoff[0]):
                return None
        elif partial.basis and Level("", basis) != Level("", partial.basis):
            return None
        return Level(self.method, basis, (*self.settings, *partial.settings), self.geometry)

    def list_equivalent_levels(self, multiplicity: int) -> list["Level"]:
        """Return all the levels that a job at this one is at: a closed shell is restricted too."""
        if multiplicity > 1:
            return [self]
        geometries = self.geometry.list_equivalent_levels(1) if self.geometry else [None]
        settings = self.settings, (*self.settings, RESTRICTED_OPEN)
        return [
            Level(self.method, self.basis, variant, geometry)
            for variant in settings
            for geometry in geometries
        ]

    def _get_potentials(self) -> set[str]:
        return {setting for setting in self.settings if re.match(r"[A-Z][a-z]?: ", setting)}

    def _strip_potentials(self) -> "Level":
        return Level(self.method, self.basis, tuple(set(self.settings) - self._get_potentials()))

    @property
    def functional(self) -> str:
        """The method without its dispersion."""
        return re.sub(r"-D(3\(BJ\)|3|4)?$", "", self.method)


def _canonicalize_method(text: str) -> str:
    key = _normalize_name(text)
    if key in _METHODS:
        return _METHODS[key]
    for suffix, dispersion in _DISPERSIONS.items():
        stem = key.removesuffix(suffix)
        if stem != key and stem in _METHODS:
            return f"{_METHODS[stem]}-{dispersion}"
    if match := _SPELLED_DISPERSION.fullmatch(text.strip()):
        return f"{_canonicalize_method(match[1])}-{_DISPERSIONS[_normalize_name(match[2])]}"
    return text.strip()


def _drop_absent_shells(setting: str, basis: str) -> str:
    """Leave out of a setting the Cartesian shells that a basis does not have."""
    if setting.upper() not in ("6D", "10F", "6D 10F"):
        return setting
    if _NO_D_FUNCTIONS.fullmatch(basis):
        return ""
    shells = setting.upper()
    return shells.removesuffix("10F").strip() if _NO_F_FUNCTIONS.fullmatch(basis) else shells


def _canonicalize_basis(text: str) -> str:
    name = text.strip().replace("**", "(d,p)").replace("*", "(d)")
    if match := re.fullmatch(r"(?i)def2[-_]?(\S+)", name):
        return "def2-" + match[1].upper().replace("SVPP", "SV(P)")
    if match := re.fullmatch(r"(?i)(aug-)?cc-pv(.)z", name):
        return f"{'aug-' if match[1] else ''}cc-pV{match[2].upper()}Z"
    return re.sub(r"(?i)^(\d-\d+\+*)g(.*)", lambda m: f"{m[1]}G{m[2].lower()}", name)
