"""The level of theory that a set of VASP tags stands for."""

import re
from collections.abc import Sequence

from dftcal.core.level import Level

# Values of GGA, METAGGA and XC. A number is the internal code that OUTCAR prints for LEXCH.
_NAMES = {"CA": "LDA", "PZ": "LDA", "2": "LDA", "91": "PW91", "7": "PW91", "PE": "PBE", "8": "PBE"}
_NAMES |= {"RP": "RPBE", "9": "RPBE", "RE": "revPBE", "PS": "PBEsol", "AM": "AM05", "BF": "BEEF"}
_NAMES |= {"R2SCAN": "r2SCAN", "RSCAN": "rSCAN", "RTPSS": "revTPSS", "M06L": "M06-L"}
_NAMES |= {name: name for name in ("SCAN", "TPSS", "MS0", "MS1", "MS2", "PBE")}
_POTENTIAL_FAMILIES = {"PAW_PBE": "PE", "PAW_GGA": "91", "PAW_RPBE": "RP", "PAW": "CA"}

_B3 = {"AEXX": 0.2, "AGGAX": 0.72, "AGGAC": 0.81, "ALDAC": 0.19}
_DF1, _DF2 = {"AGGAC": 0.0, "ZAB_VDW": -0.8491}, {"AGGAC": 0.0, "ZAB_VDW": -1.8867}
_VV10 = {"IVDW_NL": 2.0, "CPARAM": 0.0093}
# By semi-local part, exact exchange and non-local correlation: names, and the tags they imply.
_FUNCTIONALS: dict[tuple[str, bool, bool], dict[str, dict[str, float]]] = {
    ("PBE", True, False): {
        "PBE0": {},
        "HSE06": {"HFSCREEN": 0.2},
        "HSE03": {"HFSCREEN": 0.3},
        "HF": {"AEXX": 1.0, "AGGAC": 0.0, "ALDAC": 0.0},
    },
    ("PBEsol", True, False): {"PBEsol0": {}, "HSEsol": {"HFSCREEN": 0.2}},
    ("SCAN", True, False): {"SCAN0": {}},
    ("GGA=B3", True, False): {"B3LYP": _B3},
    ("GGA=B5", True, False): {"B3LYP5": _B3},
    ("BEEF", False, True): {"BEEF-vdW": {"ZAB_VDW": -1.8867}},
    ("revPBE", False, True): {"vdW-DF": _DF1},
    ("GGA=OR", False, True): {"optPBE-vdW": _DF1},
    ("GGA=CX", False, True): {"vdW-DF-cx": _DF1},
    ("GGA=BO", False, True): {"optB88-vdW": _DF1 | {"PARAM1": 0.1833, "PARAM2": 0.22}},
    ("GGA=MK", False, True): {
        "optB86b-vdW": _DF1 | {"PARAM1": 0.1234, "PARAM2": 1.0},
        "rev-vdW-DF2": _DF2 | {"PARAM1": 0.1234, "PARAM2": 0.7114},
    },
    ("GGA=ML", False, True): {"vdW-DF2": _DF2, "rVV10": _VV10 | {"BPARAM": 6.3}},
    ("SCAN", False, True): {"SCAN+rVV10": _VV10 | {"BPARAM": 15.7}},
    ("r2SCAN", False, True): {"r2SCAN+rVV10": _VV10 | {"BPARAM": 11.95}},
}
DISPERSIONS = {1: "D2", 10: "D2", 11: "D3", 12: "D3(BJ)", 13: "D4", 2: "TS", 20: "TS"}
DISPERSIONS |= {21: "TS-HI", 202: "MBD", 4: "dDsC", -1: "unnamed dispersion"}
DISPERSIONS |= {-3: "D3 of unknown damping"}
# Published damping parameters. OUTCAR prints those in use; vasprun.xml only those that were set.
_DAMPING_TAGS = ("VDW_S6", "VDW_S8", "VDW_SR", "VDW_A1", "VDW_A2")
_DAMPING = {
    "PBE-D2": (0.75, None, 1.0, None, None),
    "PBE-TS": (1.0, None, 0.94, None, None),
    "PBE-D3": (1.0, 0.722, 1.217, None, None),
    "RPBE-D3": (1.0, 0.514, 0.872, None, None),
    "revPBE-D3": (1.0, 1.01, 0.923, None, None),
    "PBEsol-D3": (1.0, 0.612, 1.345, None, None),
    "PBE0-D3": (1.0, 0.928, 1.287, None, None),
    "B3LYP-D3": (1.0, 1.703, 1.261, None, None),
    "PBE-D3(BJ)": (1.0, 0.7875, None, 0.4289, 4.4407),
    "RPBE-D3(BJ)": (1.0, 0.8318, None, 0.182, 4.0094),
    "revPBE-D3(BJ)": (1.0, 2.355, None, 0.5238, 3.5016),
    "PBEsol-D3(BJ)": (1.0, 2.9491, None, 0.4466, 6.1742),
    "PBE0-D3(BJ)": (1.0, 1.2177, None, 0.4145, 4.8593),
    "B3LYP-D3(BJ)": (1.0, 1.9889, None, 0.3981, 4.4211),
}
_SWITCHES = ("LASPH", "LRHFCALC", "LTHOMAS", "LMODELHF", "LRSCOR", "LSPIRAL", "LVDWSCS")
_OFF_AT_ZERO = ("EFIELD", "EFIELD_PEAD", "BEXT", "ICORELEVEL", "I_CONSTRAINED_M", "EXXOEP")
_NUMBER = re.compile(r"(?:(\d{1,4})\*)?([-+]?(?:\d+\.?\d*|\.\d+)(?:[ED][-+]?\d+)?)")


class Tags(dict[str, str]):
    """VASP's tags, in upper case. A value is text, and may be followed by a comment."""

    def get_word(self, name: str) -> str:
        """Return a tag's first word; empty if it is unset."""
        word = (self.get(name, "").split() or [""])[0]
        return "" if word in ("--", "NONE") else word

    def is_enabled(self, name: str) -> bool:
        """Say whether a logical tag is true."""
        return self.get_word(name).lstrip(".").startswith("T")

    def get_numbers(self, name: str) -> list[float]:
        """Return the numbers that a tag's value starts with."""
        values = []
        for word in self.get(name, "").split():
            if not (match := _NUMBER.fullmatch(word)):
                break
            values += [float(match[2].replace("D", "E"))] * int(match[1] or 1)
        return values

    def get_number(self, name: str, default: float = 0.0) -> float:
        """Return a tag's number, or the default if it has none."""
        return (self.get_numbers(name) or [default])[0]


def sanitize_text(text: str) -> str:
    """Remove the punctuation that a level's text reserves."""
    return " ".join(re.sub(r"[;\[\]/]", " ", text).split())


def build_vasp_level(tags: Tags, potentials: Sequence[tuple[str, str]]) -> Level | None:
    """Return the level, or None if the tags do not tell the functional or the cutoff.

    Parameters
    ----------
    tags
        The job's tags. One that is missing is taken to have the functional's standard value.
    potentials
        The element and title of each potential, in the job's order.

    Examples
    --------
    >>> print(build_vasp_level(Tags(ENCUT="400", IVDW="12"), [("O", "PAW_PBE O 08Apr2002")]))
    PBE-D3(BJ)/PAW 400 eV [O: PAW_PBE O 08Apr2002]
    """
    semilocal = _identify_semilocal(tags, [title for _, title in potentials])
    if not semilocal or not tags.get_number("ENCUT"):
        return None
    method, settings = _identify_functional(tags, semilocal)
    if code := int(tags.get_number("IVDW", tags.is_enabled("LVDW"))):
        method += "-" + DISPERSIONS.get(code, f"IVDW{code}")
        defaults = _DAMPING.get(method, (1.0, 0.0, 0.0, 0.0, 0.0))
        pairs = zip(_DAMPING_TAGS, defaults, strict=True)
        settings += _list_changed_tags(
            tags, {name: value for name, value in pairs if value is not None}
        )
    settings += [name for name in _SWITCHES if tags.is_enabled(name)]
    settings += ["spin-orbit"] * tags.is_enabled("LSORBIT")
    for name, default in {"XC_C": 1, "VCA": 1, **dict.fromkeys(_OFF_AT_ZERO, 0)}.items():
        if any(value != default for value in tags.get_numbers(name)):
            settings.append(f"{name}={' '.join(f'{value:g}' for value in tags.get_numbers(name))}")
    for name in ("LIBXC1", "LIBXC2", "SDFTD3_DAMPING", "DFTD4_MODEL", "LIBMBD_METHOD"):
        settings += [f"{name}={sanitize_text(tags.get_word(name))}"] * bool(tags.get_word(name))
    if semilocal == "PW91" and tags.get_number("VOSKOWN"):
        settings.append("VOSKOWN")
    if tags.is_enabled("LDAU"):
        form = f"DFT+U type {tags.get_number('LDAUTYPE', 2):g}"
        shells = zip(potentials, *(tags.get_numbers(f"LDAU{x}") for x in "LUJ"), strict=False)
        settings += [
            f"{form} on {element} l={shell:g} U={u:.1f} J={j:.1f}"
            for (element, _), shell, u, j in shells
            if shell >= 0 and (u or j)
        ]
    settings += [f"{element}: {sanitize_text(title)}" for element, title in potentials]
    kind = "USPP" if all(title.startswith("US") for _, title in potentials) else "PAW"
    return Level(method, f"{kind} {round(tags.get_number('ENCUT'), 1):g} eV", tuple(settings))


def _identify_semilocal(tags: Tags, titles: list[str]) -> str:
    meta = tags.get_word("METAGGA")
    if meta.strip(".") in ("T", "TRUE") or (meta in ("", "F") and tags.is_enabled("LMETAGGA")):
        return ""
    components = re.split(r"[!#]|FUNCTIONAL", tags.get("XC", ""))[0].split()
    candidates = {
        "XC": "+".join(components) if tags.get_word("XC") else "",
        "METAGGA": "" if meta.strip(".") in ("F", "FALSE") else meta,
        "GGA": tags.get_word("GGA"),
        "LEXCH": tags.get_word("LEXCH"),
    }
    for name, value in candidates.items():
        if value:
            return _NAMES.get(value, sanitize_text(f"{name}={value}"))
    # Some GW potentials for PBE are titled like those for the LDA.
    families = {title.split()[0] for title in titles if not re.match(r"PAW \S+_GW", title)}
    return _NAMES.get(_POTENTIAL_FAMILIES.get(families.pop(), ""), "") if len(families) == 1 else ""


def _identify_functional(tags: Tags, semilocal: str) -> tuple[str, list[str]]:
    """Return the nearest named functional, and the tags in which the job departs from it."""
    is_hybrid, is_nonlocal = tags.is_enabled("LHFCALC"), tags.is_enabled("LUSE_VDW")
    unnamed = {semilocal + "+HF" * is_hybrid + "+vdW" * is_nonlocal: _DF1 if is_nonlocal else {}}
    # These are shown whenever they are in force, so if missing they have VASP's defaults.
    effective_tags = Tags(AEXX="0.25", HFSCREEN="0", AGGAC="1", ALDAC="1") if is_hybrid else Tags()
    if semilocal.startswith("GGA="):
        effective_tags["IVDW_NL"] = "1"
    effective_tags.update(
        entry for entry in tags.items() if entry != ("IVDW_NL", "-1")
    )  # -1 means unset
    candidates = []
    for name, implied in _FUNCTIONALS.get((semilocal, is_hybrid, is_nonlocal), unnamed).items():
        defaults = {"AGGAC": 1.0, "ALDAC": 1.0, "AMGGAC": 1.0}
        if is_hybrid:
            defaults |= {"AEXX": 0.25, "HFSCREEN": 0.0}
        semilocal_fraction = (
            1 - tags.get_number("AEXX", implied.get("AEXX", 0.25)) if is_hybrid else 1.0
        )
        defaults |= dict.fromkeys(("ALDAX", "AGGAX", "AMGGAX"), semilocal_fraction) | implied
        if is_nonlocal:
            defaults.setdefault("IVDW_NL", 1.0)
        if semilocal in ("GGA=BO", "GGA=MK"):
            defaults = {"PARAM1": 0.1234, "PARAM2": 1.0} | defaults
        if name in unnamed and is_nonlocal:
            defaults |= {"BPARAM": 6.3, "CPARAM": 0.0093}
        distance = sum(
            abs(effective_tags.get_number(tag, value) - value) for tag, value in defaults.items()
        )
        # Any semilocal exchange or correlation makes the job DFT, however near it is to HF.
        if name != "HF" or not _list_changed_tags(effective_tags, defaults):
            candidates.append((distance, name, _list_changed_tags(effective_tags, defaults)))
    return min(candidates)[1:]


def get_standard_tags(method: str) -> dict[str, float]:
    """Return the tags that a named functional implies, which an OUTCAR may not show."""
    tags_by_functional = {
        name: tags for group in _FUNCTIONALS.values() for name, tags in group.items()
    }
    return tags_by_functional.get(method, {})


def _list_changed_tags(tags: Tags, defaults: dict[str, float]) -> list[str]:
    """List the tags that differ from `defaults`, to the precision of OUTCAR."""
    return [
        f"{name}={round(tags.get_number(name), 4):g}"
        for name, value in defaults.items()
        if abs(tags.get_number(name, value) - value) > 1.5e-4
    ]
