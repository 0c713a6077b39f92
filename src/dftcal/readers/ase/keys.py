"""What the keys of a database row or of ``Atoms.info`` say about the level and the electrons."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from dftcal.core.elements import get_valence_electron_count
from dftcal.core.errors import InputError
from dftcal.core.level import UNSTATED, Level
from dftcal.readers.tables.sheets import is_missing, normalize_header, to_text
from dftcal.readers.vasp.level import DISPERSIONS, sanitize_text

_FUNCTIONAL_KEYS = ("functional", "xc", "dftfunctional", "dft_functional", "xc_functional")
# The unit of each key for the plane-wave cutoff; empty where programs differ.
_CUTOFF_UNITS = {"pw": "eV", "encut": "eV", "pw_cutoff": "", "ecut": "", "energy_cutoff": ""}
_CUTOFF_UNITS |= {"cutoff": "", "cutoff_energy": "", "ecutwfc": "Ry"}
_MIN_CUTOFF_IN_EV = 150  # a smaller value without a unit could be in Ry or hartree
_SETTING_KEYS = ("psp", "pseudopotential", "pseudopotentials", "potcar", "setups", "efield")
_SOLVENT_KEYS = ("implicit", "lsol", "solvent", "solvation", "vaspsol")
_FUNCTIONAL_ALIASES = {"bf": "BEEF-vdW", "beef": "BEEF-vdW", "pe": "PBE", "rp": "RPBE"}
_FUNCTIONAL_ALIASES |= {"re": "revPBE", "ps": "PBEsol"}
_DISPERSION_KEYS = ("ivdw", "dispersion", "vdw_corr", "vdw")
LEVEL_KEYS = (*_FUNCTIONAL_KEYS, *_CUTOFF_UNITS, *_SETTING_KEYS, *_DISPERSION_KEYS, "basis")
_UNSET = re.compile(r"(?i)0(\.0*)?|\.?f(alse)?\.?|no|off|vacuum|gas")


def get_text_keys(info: Mapping[str, Any]) -> dict[str, str]:
    """Return the scalar keys as text, with names in lower case."""
    return {normalize_header(str(k)): to_text(v) for k, v in info.items() if np.isscalar(v)}


def has_solvent(keys: Mapping[str, str]) -> bool:
    """Say whether a key such as ``implicit`` switches on a solvent model."""
    return bool(_select_keys(keys, _SOLVENT_KEYS))


def count_valence_electrons(numbers: Iterable[int]) -> int | None:
    """Return the neutral atoms' s and p valence electrons, or None with a d- or f-block element."""
    counts = [
        get_valence_electron_count(number) if 0 < number <= 118 else None for number in numbers
    ]
    return None if None in counts else sum(filter(None, counts))


def parse_partial_level(keys: Mapping[str, str]) -> Level | None:
    """Return what keys such as ``xc``, ``pw`` and ``psp`` state of the level, if anything.

    Examples
    --------
    >>> print(parse_partial_level({"xc": "RP", "pw": "500.0", "ivdw": "12"}))
    RPBE-D3(BJ)/PW 500 eV
    """
    method_keys = (*_FUNCTIONAL_KEYS, *["method"] * ("basis" in keys))
    methods = {
        key: Level(_FUNCTIONAL_ALIASES.get(value.casefold(), sanitize_text(value)))
        for key, value in _select_keys(keys, method_keys).items()
    }
    level = max(
        methods.values(), key=lambda candidate: len(candidate.method), default=Level(UNSTATED)
    )
    cutoffs = {k: _format_cutoff(k, v) for k, v in _select_keys(keys, _CUTOFF_UNITS).items()}
    if not all(map(level.merge_partial, methods.values())):
        raise InputError(f"The keys {' and '.join(methods)} name different functionals. Keep one.")
    if len(set(cutoffs.values())) > 1:
        raise InputError(f"The keys {' and '.join(cutoffs)} give different cutoffs. Keep one.")
    method = level.method
    settings = [
        f"{key}={sanitize_text(value)}" for key, value in _select_keys(keys, _SETTING_KEYS).items()
    ]
    settings += ["DFT+U"] * bool(_select_keys(keys, ["ldau"]))
    for key, value in _select_keys(keys, _DISPERSION_KEYS).items():
        dispersion = DISPERSIONS.get(int(value), "") if re.fullmatch(r"\d{1,3}", value) else value
        if method != UNSTATED and re.fullmatch(r"(?i)d[234][\w()-]*|ts|mbd", dispersion):
            combined = Level(f"{level.functional}-{dispersion}").method
            if method in (level.functional, combined):
                method = combined
                continue
        settings.append(f"{key}={sanitize_text(value)}")
    bases = [*cutoffs.values(), *map(sanitize_text, _select_keys(keys, ["basis"]).values()), ""]
    level = Level(method, bases[0], tuple(settings))
    return None if level == Level(UNSTATED) else level


def _select_keys(keys: Mapping[str, str], names: Iterable[str]) -> dict[str, str]:
    """Return the keys among `names` that are set. Databases fill the others with 0 or False."""
    values = {name: keys.get(name, "") for name in names}
    return {k: v for k, v in values.items() if not (is_missing(v) or _UNSET.fullmatch(v))}


def _format_cutoff(key: str, text: str) -> str:
    match = re.fullmatch(r"(?i)(\d+\.?\d*)\s*(ev|ry)?", text)
    if match is None:
        return f"PW {sanitize_text(text)}"
    cutoff, unit = float(match[1]), {"ev": "eV", "ry": "Ry"}.get((match[2] or "").casefold())
    unit = unit or _CUTOFF_UNITS[key] or "eV" * (cutoff >= _MIN_CUTOFF_IN_EV)
    return f"PW {cutoff:g} {unit}" if unit else f"PW ecut={cutoff:g}"
