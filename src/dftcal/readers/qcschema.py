"""QCSchema JSON results, versions 1 and 2, as QCEngine and Psi4 write them."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict

import msgspec
import numpy as np

from dftcal.core.calculation import Calculation, Kind
from dftcal.core.elements import SYMBOLS
from dftcal.core.files import read_text
from dftcal.core.level import RESTRICTED_OPEN, Level
from dftcal.core.units import BOHR
from dftcal.readers import bases, common, conventions, printout
from dftcal.thermo.vibrations import compute_normal_modes

_SOLVENT = re.compile(r"pcm|cosmo|smd|solven|solvat|scrf|ddx|alpb|gbsa")
# Any other keyword becomes part of the level, so that no correction matches by accident.
_IGNORED_KEYWORDS = re.compile(
    r".*(conv|_tol|toler|thresh|max_?(it|cyc|mem)|grid|_points|prun|diis|guess|print|screening).*"
    r"|.*(damping_|level_shift|soscf|stability|df_basis|auxbasis|density_fit|_type$|algorithm).*"
    r"|reference|unrestricted|puream|cart|basis|basis__spherical|freeze_core|memory|verbos\w+"
    r"|(scf_)?properties|dertype|points|disp_size|findif\w*|parent_symmetry|accuracy|direct"
    r"|.*(threads|debug|output|save_|write|molden|chkfile|cachelevel|_scheme|_cutoff|incfock).*"
    r"|damp|direct_scf|symmetry"
)
_KINDS: dict[Kind, str] = {
    "path": "'irc': true|'opt_type': 'irc'",
    "scan": "'scan'",
    "saddle point": "'transition': true|'opt_type': 'ts'",
}
_CONSTRAINTS = re.compile(r"constraints|(frozen|fixed|ranged)_\w+")
# Names under which a program runs something other than the published functional. PySCF builds them
# on plain wB97X, or leaves the dispersion out.
_NONSTANDARD_FUNCTIONALS = {
    "pyscf": r"b97-?d|wb97x-d4|wb97x-d3(zero.*)?|wb97x-?d",
    "psi4": r"wb97x-d3zero.*|wb97x-d4.*",
}
_CORRELATED = re.compile(r"2plyp|dsd|^mp\d|^cc", re.IGNORECASE)

_Array = list[float | list[float]]


# The types of the fields that are read. A record is checked against them, and then used as it is.
class _Basis(TypedDict):
    center_data: dict[str, Any]
    atom_map: list[str]


class _Model(TypedDict, total=False):
    method: str
    basis: str | _Basis | None


class _Molecule(TypedDict, total=False):
    symbols: list[str]
    geometry: _Array
    real: list[bool] | None
    masses: list[float] | None
    molecular_charge: float
    molecular_multiplicity: float


class _ResultRecord(TypedDict, total=False):
    input_data: "_ResultRecord"
    specification: "_ResultRecord"
    trajectory: "list[_ResultRecord] | None"
    trajectory_results: "list[_ResultRecord] | None"
    molecule: _Molecule
    model: _Model
    keywords: dict[str, Any] | None
    properties: dict[str, Any] | None
    provenance: dict[str, Any] | None
    stdout: str | None


def is_recognised(head: str) -> bool:
    """Say whether a file that starts like this may be a QCSchema result."""
    return head.lstrip().startswith("{") and bool(
        re.search(r'"(qc_?schema\w*|return_result|molecular_multiplicity)"', head)
    )


def read(path: Path) -> list[Calculation]:
    """Return the result in the file; of an optimisation, its last step."""
    try:
        record = msgspec.json.decode(read_text(path))
    except msgspec.DecodeError:
        return [Calculation("QCSchema", fault="The JSON is cut off or damaged. Write it again.")]
    if record.get("success") is False and "molecule" not in record:
        return [Calculation("QCSchema", fault=common.CRASHED.format(""))]
    steps = record.get("trajectory") or record.get("trajectory_results")
    if "final_energies" in record or "scan_results" in record:  # a torsion drive
        return [Calculation("QCSchema", kind="scan")]
    msgspec.convert(record, _ResultRecord, strict=False)
    job = _read_result(steps[-1] if steps else record)
    if steps:
        optimizer_options = _flatten_keywords(_get_specification(record).get("keywords") or {})
        job = replace(job, kind=printout.find_kind(str(optimizer_options).casefold(), _KINDS))
        if job.kind != "scan" and any(
            _CONSTRAINTS.fullmatch(key) for key in optimizer_options if optimizer_options[key]
        ):
            job = job.refuse(common.FROZEN)
    if record.get("success") is not True:
        fault = common.NOT_OPTIMISED if steps else common.CRASHED.format(" or did not converge")
        job = replace(job, fault=fault if "success" in record else common.NO_ENERGY)
    return printout.finalize_jobs([job], "")


def _get_specification(record: dict[str, Any]) -> Any:
    return record.get("input_data", {}).get("specification", record)


def _read_result(record: dict[str, Any]) -> Calculation:
    specification = _get_specification(record)
    molecule, properties = record["molecule"], record.get("properties") or {}
    provenance = record.get("provenance") or {}
    options = _flatten_keywords(specification.get("keywords") or {})
    real = molecule.get("real") or [True] * len(molecule["symbols"])
    numbers = tuple(
        common.parse_atomic_number(symbol) * bool(is_real)
        for symbol, is_real in zip(molecule["symbols"], real, strict=True)
    )
    charge = float(molecule.get("molecular_charge", 0))
    multiplicity = float(molecule.get("molecular_multiplicity", 1 + (sum(numbers) - charge) % 2))
    results = {f"return_{specification['driver']}": record.get("return_result")}
    results = properties | {key: value for key, value in results.items() if value is not None}
    energy = msgspec.convert(results.get("return_energy"), float | None, strict=False)
    gradient, hessian = (
        msgspec.convert(results.get(f"return_{name}"), _Array | None, strict=False)
        for name in ("gradient", "hessian")
    )
    job = Calculation(
        str(provenance.get("creator", "QCSchema")),
        _build_level(specification["model"], provenance, options, multiplicity, numbers),
        numbers,
        np.array(molecule["geometry"], dtype=float).reshape(len(numbers), 3) * BOHR,
        int(charge),
        int(multiplicity),
        energy,
    )
    if charge % 1 or multiplicity % 1:
        job = job.refuse("The charge or multiplicity is fractional. Run it with whole numbers.")
    if any(
        value and _SOLVENT.search(f"{key} {value}".casefold()) for key, value in options.items()
    ):
        job = job.refuse(common.SOLVENT)
    job = common.check_masses(job, numbers, molecule.get("masses") or ())
    if hessian is not None:
        matrix = np.array(hessian, dtype=float).reshape(3 * len(numbers), 3 * len(numbers))
        frequencies, modes = compute_normal_modes(numbers, job.positions, matrix)
        job = replace(job, frequencies=frequencies, modes=modes)
    spins = printout.find_values(r"@S\^2 Observed:", record.get("stdout") or "")
    gradient_array = np.array(() if gradient is None else gradient, dtype=float).reshape(-1, 3)
    return printout.attach_gradient_values(printout.attach_spin(job, spins[:1]), gradient_array)


def _flatten_keywords(keywords: dict[str, Any]) -> dict[str, Any]:
    """Return the keywords in lower case, with those that Psi4 passes on to its driver."""
    options = {key.casefold(): value for key, value in keywords.items()}
    driver_keywords = options.pop("function_kwargs", None)
    return options | (
        _flatten_keywords(msgspec.convert(driver_keywords, dict[str, Any]))
        if driver_keywords
        else {}
    )


def _build_level(
    model: dict[str, Any],
    provenance: dict[str, Any],
    options: dict[str, Any],
    multiplicity: float,
    numbers: tuple[int, ...],
) -> Level:
    settings = [
        key for key, value in options.items() if value and not _IGNORED_KEYWORDS.fullmatch(key)
    ]
    creator = str(provenance.get("creator", "an unnamed program")).casefold()
    method, (basis, elements) = model["method"].casefold(), _name_basis(model.get("basis"), numbers)
    if creator == "orca":  # a bare D3 means Becke–Johnson damping
        model = {"method": re.sub(r"(?i)(?<!wb97x)-d3$", "-D3(BJ)", model["method"])}
    level = Level(model["method"], basis)
    settings += [*elements, *level.settings]
    if creator in _NONSTANDARD_FUNCTIONALS and re.fullmatch(
        _NONSTANDARD_FUNCTIONALS[creator], method
    ):
        settings.append(f"as in {creator}")
    if level.functional == "B3LYP" and not re.match("b3lyp[5g]", method):
        version = [int(part) for part in re.findall(r"\d+", str(provenance.get("version")))[:2]]
        if creator in ("orca", "turbomole", "molpro") or (creator == "pyscf" and version < [2, 3]):
            settings.append("VWN5")
        elif creator not in ("pyscf", "psi4", "gaussian", "qchem", "q-chem", "nwchem"):
            settings.append(f"as in {creator}")
    if _CORRELATED.search(level.method) and str(options.get("freeze_core")).casefold() != "true":
        settings.append(conventions.ALL_ELECTRON)
    spherical = (
        not (creator == "psi4" and re.match(r"(3-21|6-31)\+*G", level.basis))
        and creator != "nwchem"
    )
    spherical = options.get("puream", options.get("basis__spherical", spherical))
    if str(spherical).casefold() == "false" or options.get("cart"):
        settings += conventions.get_cartesian_settings(level.basis)
    if multiplicity > 1 and str(options.get("reference")).casefold() in ("rohf", "roks"):
        settings.append(RESTRICTED_OPEN)
    return conventions.name_level(creator, level.method, "", level.basis, settings)


def _name_basis(basis: Any, numbers: tuple[int, ...]) -> tuple[str, list[str]]:
    """Name a basis that is given by its name, or shell by shell."""
    if not isinstance(basis, dict):
        return basis or "", []
    centres = (
        msgspec.json.encode(basis["center_data"][key], order="sorted") for key in basis["atom_map"]
    )
    assignments = [
        (SYMBOLS[z], bases.compute_fingerprint(centre.decode()))
        for z, centre in zip(numbers, centres, strict=True)
    ]
    return bases.name_basis(numbers, assignments, str(basis))
