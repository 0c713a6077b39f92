"""The level of theory of an ASE calculator, from its name and parameters."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dftcal.core.level import Level
from dftcal.readers.vasp.level import Tags, build_vasp_level, sanitize_text

ESPRESSO = "Quantum ESPRESSO"
# Beside a functional, ``method`` may be ``hf`` or ``scf`` and name only the kind of calculation.
_METHOD_KEYS = ("xc", "dft_functional", "functional", "exchange", "method")
_SPACING_STEP = 0.05  # Å: integer counts of grid points make the spacing vary from cell to cell
# Parameters that describe the molecule, the numerical method or the output. Any other counts.
_IGNORED_PARAMETERS = re.compile(
    r"charge|tot_charge|mult(iplicity)?|spin(pol)?|uhf|hund|magmoms|nspin|\w*_magnetization.*|"
    r"occupations|smearing|degauss|electronic_temperature|kpts|koffset|kspacing|symmetry|nosym|"
    r"nbands|nbnd|convergence|\w*conv_thr|accuracy|max_?iter\w*|\w*maxstep|nstep|mix\w*|guess|"
    r"eigensolver|diagonalization|random|starting(wfc|pot)|parallel|nproc\w*|num_threads|mem\w*|"
    r"txt|verbos\w*|label|directory|command|prefix|outdir|pseudo_dir|disk_io|chk|cache_api|"
    r"calculation|restart_mode|tprnfor|tstress|ibrav|nat|ntyp|ion_dynamics|assume_isolated|"
    r"\w*(print|convergence|maxiter|max_?cyc|_tol|tolerance|extrapolation)\w*|conv_thr_\w+|"
    r"diago_\w+|\w+_must_converge|adaptive_thr|trust_radius_\w+|bfgs_ndim|upscale|noinv|"
    r"nosym_evc|startingcharge|starting_\w+|title|max_seconds|wf_collect|wfcdir|restart|scratch|"
    r"log\w*|output\w*|timer|pop|save|direct|level_?shift|diis\w*|init_guess|"
    # Grids that follow the cell, and the dipole correction of a slab.
    r"gpts|nr[123][sb]?|celldm.*|poissonsolver|tefield|dipfield|edir|emaxpos|eopreg"
)


def build_calculator_level(
    name: str, parameters: Mapping[str, Any], symbols: Sequence[str], cell_lengths: ArrayLike = ()
) -> Level | None:
    """Return a calculator's level, or None if its parameters do not tell it.

    Except for xTB, the program is among the settings: the same words mean other energies in
    another program. The `cell_lengths`, in Å, turn GPAW's ``gpts`` into a grid spacing.

    Examples
    --------
    >>> parameters = {"xc": "PBE", "mode": {"name": "pw", "ecut": 400}}
    >>> print(build_calculator_level("gpaw", parameters, ["H"]))
    PBE/PAW 400 eV [GPAW]
    """
    remaining_parameters = {
        key: value
        for key, value in parameters.items()
        if value is not None and not _IGNORED_PARAMETERS.fullmatch(key)
        if key != "eamp" or value
    }
    if not remaining_parameters:
        return None
    if name == "vasp":
        return _parse_vasp_parameters(parameters, symbols)
    if name == "gpaw":
        point_counts = [float(word) for word in re.findall(r"\d+", str(parameters.get("gpts")))]
        if len(point_counts) == np.size(cell_lengths) == 3 and all(point_counts):
            spacing = np.mean(np.divide(cell_lengths, point_counts))
            remaining_parameters.setdefault("h", round(spacing / _SPACING_STEP) * _SPACING_STEP)
        level = _build_gpaw_level(remaining_parameters)
    elif name == "espresso":
        level = _parse_espresso_parameters(remaining_parameters, symbols)
    elif name in ("tblite", "xtb") and "method" in remaining_parameters:
        level = Level(_format_parameter(remaining_parameters.pop("method")))
    elif "basis" in remaining_parameters and (
        key := next((k for k in _METHOD_KEYS if k in remaining_parameters), None)
    ):
        level = Level(
            sanitize_text(str(remaining_parameters.pop(key))),
            sanitize_text(str(remaining_parameters.pop("basis"))),
            (sanitize_text(name),),
        )
    else:
        return None
    extra_settings = (
        f"{sanitize_text(key)}={_format_parameter(value)}"
        for key, value in remaining_parameters.items()
    )
    return level and replace(level, settings=(*level.settings, *extra_settings))


def extract_vasp_tags(parameters: Mapping[str, Any]) -> Tags:
    """Return the INCAR tags among the parameters of ASE's VASP calculator."""
    all_parameters = {**parameters, **(parameters.get("custom") or {})}
    # ASE's xc is a shorthand, which it has already spelled out in the other tags.
    return Tags(
        (key.upper(), _format_parameter(value).upper())
        for key, value in all_parameters.items()
        if key != "xc" and value is not None
    )


def build_espresso_level(
    method: str, cutoff: float, density_cutoff: float, potentials: Mapping[str, str]
) -> Level:
    """Return a level of pw.x from its cutoffs in Ry and each element's pseudopotential file."""
    files = (
        f"{element}: {sanitize_text(file.rpartition('/')[2])}"
        for element, file in potentials.items()
    )
    return Level(
        sanitize_text(method),
        f"PW {cutoff:g} Ry",
        (ESPRESSO, f"ecutrho={density_cutoff:g}", *files),
    )


def _format_parameter(value: object) -> str:
    """Spell a parameter the same whether it is a stored object or GPAW's printed text."""
    words = re.findall(r"[^\s,:;=()\[\]{}'\"/]+", str(value))
    return " ".join(word for word in words if word not in ("name", "default", "XC", "array"))


def _build_gpaw_level(remaining_parameters: dict[str, Any]) -> Level | None:
    mode = _format_parameter(remaining_parameters.pop("mode", "fd")).casefold()
    spacing, orbitals = (
        float(remaining_parameters.pop("h", 0.2)),
        _format_parameter(remaining_parameters.pop("basis", "sz")),
    )
    if "pw" in mode.split():
        cutoff = re.search(r"ecut (\S+)", mode)
        basis = f"PAW {float(cutoff[1]) if cutoff else 340:g} eV"
    elif "lcao" in mode.split():
        basis = f"PAW LCAO {orbitals} h={spacing:g}"
    elif "fd" in mode.split():
        basis = f"PAW grid h={spacing:g}"
    else:
        return None
    return Level(_format_parameter(remaining_parameters.pop("xc", "LDA")), basis, ("GPAW",))


def _parse_espresso_parameters(
    remaining_parameters: dict[str, Any], symbols: Sequence[str]
) -> Level | None:
    files = remaining_parameters.pop("pseudopotentials", {})
    if "ecutwfc" not in remaining_parameters or not set(symbols) <= set(files):
        return None
    cutoff = float(remaining_parameters.pop("ecutwfc"))
    return build_espresso_level(
        str(remaining_parameters.pop("input_dft", "functional of the pseudopotentials")),
        cutoff,
        float(remaining_parameters.pop("ecutrho", 4 * cutoff)),
        {symbol: str(files[symbol]) for symbol in symbols},
    )


def _parse_vasp_parameters(parameters: Mapping[str, Any], symbols: Sequence[str]) -> Level | None:
    """Name the potentials as ASE chooses them; it does not store their titles."""
    setups = parameters.get("setups") or {}
    setups = {"base": setups} if isinstance(setups, str) else setups
    tags = extract_vasp_tags(parameters)
    if tags.is_enabled("LDAU") or "LDAU_LUJ" in tags or any(str(key).isdigit() for key in setups):
        return None
    family = f"{parameters.get('pp', '')}{parameters.get('pp_version') or ''}"
    tags["LEXCH"] = {"LDA": "CA", "PBE": "PE", "PW91": "91"}.get(parameters.get("pp", ""), "")
    if tags.is_enabled("LUSE_VDW"):  # here a missing tag is known to have VASP's default
        defaults = Tags(ZAB_VDW="-0.8491", AGGAC="1", PARAM1="0.1234", PARAM2="1", BPARAM="6.3")
        tags = Tags(defaults | tags)
    base = setups.get("base", "minimal")
    level = build_vasp_level(
        tags, [(s, f"{family} {s}{setups.get(s, f' {base}')}") for s in symbols]
    )
    return level and replace(level, settings=(*level.settings, "VASP through ASE"))
