"""The level of theory in a Gaussian route section."""

import re
from collections.abc import Iterable

from dftcal.core.calculation import Kind
from dftcal.core.level import RESTRICTED_OPEN, Level
from dftcal.readers.conventions import ALL_ELECTRON, CHOSEN_CORE, name_level

_COMPOSITE_METHOD = re.compile(r"(ro)?cbs-?(qb3|4m|apno)|g[1-4](b3|mp2|mp2b3)?|w1(u|bd|ro)?")
_CORRELATED_METHOD = re.compile(r"(?:ro|r|u)?(mp[2-5](?:sdq|sdtq|dq)?|ccsd|ccd|qcisd)\b(.*)")
# Methods whose energy is not read. The SCF energy that some of them print is not theirs.
_UNSUPPORTED_METHOD = re.compile(
    r"(?:ro|r|u)?(oniom|casscf|cas|casmp2|gvb|cisd|cid|bd|qcid|eom\w*|sac-?ci|ovgf|ept|zindo"
    r"|uff|amber|dreiding|dftba?|external)\b"
)
_DISPERSIONS = {"gd2": "-D", "gd3": "-D3", "gd3bj": "-D3(BJ)", "pfd": "-PFD"}
# These keywords include Becke–Johnson damping, though their names do not say so.
_BJ_DAMPED_FUNCTIONALS = {
    "B2PLYPD3": "B2PLYP-D3(BJ)",
    "B97D3": "B97-D3(BJ)",
    "PW6B95D3": "PW6B95-D3(BJ)",
}
# Keywords that change the energy. They become part of the level, so that no correction matches.
_CHANGES_ENERGY = re.compile(
    r"(td|tda|cis|counterpoise|field|charge|massage|window|readwindow|rw|full|dkh\w*"
    r"|douglaskroll\w*|resc)\b"
)
# The options of overlay 3 for printing, storage, symmetry, thresholds and the grid.
_IGNORED_OPTIONS = {f"3/{option}" for option in (11, 18, *range(24, 35), 36, 37, 59, 60, 75)}


def split_keywords(route: str) -> list[str]:
    """Split a route into lower-case keywords, each with its options."""
    text = re.sub(r"\s*=\s*", "=", re.sub(r"^\s*#[pnt]?(?=\s)|#", " ", route.casefold()))
    return re.findall(r"(?:[^\s,/()]|\((?:[^()]|\([^()]*\))*\))+", text)


def find_composite_method(route: str) -> str | None:
    """Return the name of the composite method that a route asks for, if any."""
    for word in split_keywords(route):
        name, options = re.fullmatch(r"([^=(]*)(.*)", word).groups()  # type: ignore[union-attr]
        if _COMPOSITE_METHOD.fullmatch(name):
            return name.upper() + (options.upper() if options not in ("", "=restart") else "")
    return None


def find_correlated_method(route: str) -> str | None:
    """Return the name of the wavefunction method that a route asks for, if any."""
    for word in split_keywords(route):
        if match := _CORRELATED_METHOD.match(word):
            name, options = match[1].upper(), set(re.findall(r"\w+", match[2].upper()))
            if name.startswith("MP4"):
                part = next(iter({name[3:], *options} & {"SDQ", "DQ"}), None)
                return f"MP4({part})" if part else "MP4"
            return name + "".join(f"({part})" for part in ("T", "TQ") if part in options)
    return None


def find_unsupported_method(route: str) -> str | None:
    """Return the name of a method that a route asks for and that is not read, if any."""
    return next(
        (m[1].upper() for m in map(_UNSUPPORTED_METHOD.match, split_keywords(route)) if m), None
    )


def classify_route(route: str) -> Kind:
    """Return what a route asks for. A relaxed scan shows only in the rest of the input."""
    for word in split_keywords(route):
        if re.match(r"irc|(bomd|admp)\b|[fp]?opt\w*[=(].*\bpath\b|freq.*\bprojected", word):
            return "path"
        if re.match(r"scan\b", word):
            return "scan"
        if re.match(r"[fp]?opt\w*[=(].*\b(ts|qst[23]|saddle=[1-9])\b", word):
            return "saddle point"
    return "molecule"


def find_changed_options(route: str) -> list[str]:
    """Return the internal options of a route that change the energy. Zero is the default."""
    words = " ".join(word for word in split_keywords(route) if word.startswith("iop"))
    options = re.findall(r"\b(3/\d+|8/10)=(-?\d+)", words)
    return [f"IOp({o}={value})" for o, value in options if int(value) and o not in _IGNORED_OPTIONS]


def parse_route_settings(route: str) -> list[str]:
    """Return the options of a route that change the energy, dispersion apart."""
    settings = find_changed_options(route)
    for word in split_keywords(route):
        if _CHANGES_ENERGY.match(word):
            settings.append(ALL_ELECTRON if word == "full" else re.split("[=(]", word)[0])
        elif word.startswith("int") and re.search("dkh|douglas|resc", word):
            settings.append("relativistic")
        elif re.search(r"[=(,](full|window|rw|readwindow|freeze\w+)\b", word) and re.match(
            r"(ro|r|u)?(mp[2-5]|cc|qcisd|b2plyp|mpw2plyp|dsd|pbe0dh|pbeqidh)", word
        ):
            settings.append(ALL_ELECTRON if "full" in word else CHOSEN_CORE)
    return settings


def parse_dispersion(route: str) -> str:
    """Return the suffix for the dispersion that a route adds, such as ``-D3(BJ)``."""
    for word in split_keywords(route):
        if match := re.fullmatch(r"em[a-z]*[=(]+(\w+)\)?", word):
            return _DISPERSIONS.get(match[1], "" if match[1] == "none" else f"-{match[1]}")
    return ""


def build_scf_level(
    route: str, label: str, basis: str, basis_settings: Iterable[str], multiplicity: int
) -> Level:
    """Name the level of a job from its route and the labels that Gaussian printed.

    Parameters
    ----------
    label
        From ``SCF Done: E(label)``, such as ``UB3LYP``.
    basis, basis_settings
        The name of the basis, and the settings that complete it.
    """
    settings = [*parse_route_settings(route), *basis_settings]
    # In RO3LYP and ROLYP the O belongs to the functional.
    restricted_open = re.match(r"RO(?!3LYP|LYP|PBE$|-|\+)", label)
    name = label[2:] if restricted_open else label[1:]
    if restricted_open and multiplicity > 1:
        settings.append(RESTRICTED_OPEN)
    method = find_correlated_method(route) or _BJ_DAMPED_FUNCTIONALS.get(name.upper()) or name
    return name_level("Gaussian", method, parse_dispersion(route).lstrip("-"), basis, settings)
