"""PySCF's settings for the method that a name means in the papers and other programs."""

import re
from typing import NamedTuple

from dftcal.core.errors import EngineError
from dftcal.core.level import Level
from dftcal.engines.pair_dispersion import Damping, compute_chai_damping, compute_grimme_damping
from dftcal.readers.conventions import NOT_IN_PYSCF

# PySCF's own "lda" has no correlation, and its "b3lyp" depends on a configuration file. It builds
# the other three on VWN5, where libxc and Psi4 have the local correlation of Gaussian's B3LYP.
_FUNCTIONALS = {"LDA": "lda,vwn5"} | {
    name: f"{name.lower()}g" for name in ("B3LYP", "MPW3LYP", "MPW3PW", "REVB3LYP")
}
_DISPERSION = re.compile(r"(?i)(.+?)-(d3-?\(?bj\)?|d3-?\(?(?:zero|0)\)?|d3|d4)")
_DISPERSION_VERSIONS = {"D3": "d3zero", "D3(BJ)": "d3bj", "D4": "d4"}
# With dispersion these mean the -V functional, with that dispersion in place of VV10 (Najibi and
# Goerigk, 2018 and 2020). PySCF's own "wb97x-d4" is built on the wB97X of 2008.
_VV10_REPLACED = ("wb97x", "wb97m", "b97m")
# PySCF would leave out a composite's own basis and terms, run VV10 for rVV10, or count dispersion
# twice.
_MISINTERPRETED_METHOD = re.compile(r"(?i)3c\b|rvv10|97[xm]-?v-d")


class Functional(NamedTuple):
    """A method's parts by their conventional names, and as PySCF's ``xc``, ``disp`` and ``nlc``."""

    name: str
    dispersion: str
    xc: str
    disp: str | None = None
    nlc: str | bool = ""
    pair_damping: Damping | None = None


# Each was fitted together with its dispersion, and PySCF does not take it by name.
_REFITTED_FUNCTIONALS = {
    "wB97X-D": Functional("wB97X", "D", "hyb_gga_xc_wb97x_d", pair_damping=compute_chai_damping),
    "wB97X-D3": Functional("wB97X", "D3", "hyb_gga_xc_wb97x_d3", "d3zero:wb97x"),
    "B97-D": Functional("B97", "D", "gga_xc_b97_d", pair_damping=compute_grimme_damping),
}


def find_functional(method: str, vwn5: bool = False) -> Functional:
    """Return the settings for a method, or refuse it. With `vwn5`, B3LYP is ORCA's.

    Examples
    --------
    >>> find_functional("wB97X-D4")[:5]
    ('wB97X', 'D4', 'wb97x_v', 'd4:wb97x', False)
    """
    if functional := _REFITTED_FUNCTIONALS.get(Level(method).method):
        return functional
    if NOT_IN_PYSCF.search(f"{method}/") or _MISINTERPRETED_METHOD.search(method):
        raise EngineError(
            f"dftcal cannot run {method} in PySCF: it takes no double hybrids, correlated or 3c "
            "methods, added D2 dispersion, rVV10, or dispersion on top of VV10. Run it in your "
            "own program."
        )
    match = _DISPERSION.fullmatch(method)
    name, suffix = (match[1], match[2].upper()) if match else (method, "")
    name = "LDA" if name.casefold() in ("svwn", "svwn5", "lsda") else Level(name).method
    xc = "b3lyp5" if name == "B3LYP" and vwn5 else _FUNCTIONALS.get(name.upper(), name)
    if re.fullmatch(r"[\w-]+", xc):  # PySCF would read PBE0-13 as PBE0 less libxc's number 13
        xc = re.sub(r"(?i)-(?!d[34])", "_", xc)
    if not suffix:
        return Functional(name, "", xc)
    dispersion, key = "D3(BJ)" if "BJ" in suffix else suffix[:2], name.replace("-", "").casefold()
    version = _DISPERSION_VERSIONS[dispersion]
    if key == "b97":  # with dispersion, the name means Grimme's refitted GGA
        return Functional(name, dispersion, "gga_xc_b97_d", f"{version}:b97d")
    if key in _VV10_REPLACED:
        return Functional(name, dispersion, f"{key}_v", f"{version}:{key}", False)
    return Functional(name, dispersion, xc, f"{version}:{key}")
