"""The record of an ``ase.Atoms`` with stored results. Nothing here starts a calculation."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from dftcal.core.calculation import NON_MOLECULE_FAULTS, Calculation
from dftcal.core.errors import InputError
from dftcal.core.level import UNSTATED, Level
from dftcal.core.units import ELECTRONVOLT, WAVENUMBER
from dftcal.readers import common, periodic
from dftcal.readers.ase.keys import (
    count_valence_electrons,
    get_text_keys,
    has_solvent,
    parse_partial_level,
)
from dftcal.readers.ase.level import build_calculator_level, extract_vasp_tags
from dftcal.readers.geometries import has_set_isotopes
from dftcal.readers.tables.columns import RowState, parse_state_labels
from dftcal.readers.vasp.job import classify_tags, find_tag_fault, is_hessian
from dftcal.thermo.vibrations import drop_external_modes

PROGRAM = "ASE"
# In these programs the moment is a result, and the atoms' initial moments are only a guess.
_SELF_CONSISTENT_SPIN_PROGRAMS = ("vasp", "gpaw", "espresso")
_SOLVENT = re.compile(r"solvat|solvent|cavity|dielectric|scrf|pcm|cosmo|smd|alpb|gbsa|environ")
_STALE_RESULTS = "The atoms have changed since the calculator last ran. Compute their energy again."


def from_atoms(atoms: Any) -> Calculation:
    """Return the record of ASE atoms, from the results that their calculator has stored.

    Parameters
    ----------
    atoms
        An ``ase.Atoms``. Its ``info`` may give ``level`` (text, as for `Level.parse`), ``charge``,
        ``multiplicity`` or ``spin`` (both 2S + 1), and ``frequencies`` (in 1/cm: all 3N, or only
        the vibrations; an imaginary one is negative or complex). Keys such as ``xc`` and ``pw``
        give part of the level.

    Returns
    -------
    Calculation
        With a `fault` if the atoms are not one isolated molecule in a known spin state.
    """
    calculator = atoms.calc
    name = str(getattr(calculator, "name", "")).casefold()
    parameters = get_calculator_parameters(calculator)
    tags = extract_vasp_tags(parameters if name == "vasp" else {})
    stored_results = {key: atoms.info[key] for key in ("energy", "magmom") if key in atoms.info}
    results = getattr(calculator, "results", None) or ({} if calculator else stored_results)
    energy = _parse_energy(results.get("energy", np.nan))
    keys = get_text_keys(atoms.info)
    periodic_axes = atoms.pbc | uses_plane_waves(name, parameters)
    is_electron_count = _is_electron_count(keys.get("tot_charge", ""), atoms, periodic_axes.any())
    try:
        info = {k: v for k, v in atoms.info.items() if k != "tot_charge" or not is_electron_count}
        labels, fault = parse_state_labels(info), ""
    except InputError as error:
        labels, fault = RowState(), str(error)
    charges = (
        labels.charge,
        *(parameters.get(key) for key in ("charge", "tot_charge", "net_charge")),
        atoms.get_initial_charges().sum(),
    )
    charge = float(next(value for value in charges if value is not None))
    job = Calculation(
        PROGRAM,
        numbers=tuple(atoms.numbers.tolist()),
        positions=atoms.positions.copy(),
        name=str(atoms.info.get("name", "")),
        charge=round(charge),
        energy=energy * periodic.EV if np.isfinite(energy) else None,
        cell=atoms.cell.array.copy() if atoms.cell.any() else None,
        kind="path" if atoms.get_momenta().any() else classify_tags(tags),
    )
    if results and _has_changed(atoms):
        return replace(job, energy=None).refuse(_STALE_RESULTS)
    job = periodic.attach_forces(job, results.get("forces"))
    try:
        job = _attach_level(job, atoms, name, parameters, keys)
    except InputError as error:
        job = job.refuse(str(error))
    if is_electron_count:
        keys["nelect"] = keys["tot_charge"]
        job = job.add_note(
            "The key tot_charge is read as the number of valence electrons (NELECT)."
        )
    elif job.charge and periodic_axes.any() and "tot_charge" in keys:
        job = job.refuse(
            f"The key tot_charge={keys['tot_charge']} is neither 0 nor the neutral atoms' number "
            "of valence electrons, so the cell may be charged. Remove the key if it is neutral."
        )
    if "kpts" in parameters:
        keys["kpts"] = str(parameters["kpts"])

    job = periodic.check_open_axes(job, periodic_axes)
    job = periodic.check_isolation(job, atoms.cell.array[periodic_axes]).add_slab_metadata(keys)
    # Scripts that swap a slab's metal leave the old masses, which no adsorbate's modes depend on.
    job = common.flag_isotopes(job, has_set_isotopes(atoms, 18 if job.slab else 118))
    job = job.refuse(fault or _find_fault(atoms, name, parameters, charge))
    job = job.refuse(common.SOLVENT) if has_solvent(keys) else job
    job = _attach_spin(job, atoms, labels, name, parameters, results)
    if job.slab and "frequencies" not in atoms.info:  # ASE's own name, for quanta in eV
        return _attach_frequencies(job, atoms.info.get("vib_energies"), ELECTRONVOLT / WAVENUMBER)
    return _attach_frequencies(job, atoms.info.get("frequencies"))


def _parse_energy(value: Any) -> float:
    """Return a stored energy, or NaN if it is not one number."""
    return float(value) if np.ndim(value) == 0 and np.asarray(value).dtype.kind in "fiu" else np.nan


def _is_electron_count(tot_charge: str, atoms: Any, is_periodic: bool) -> bool:
    """Say whether the key ``tot_charge`` holds VASP's NELECT, as in many public databases."""
    if not re.fullmatch(r"\d+", tot_charge) or not (is_periodic or len(atoms) > 1):
        return False
    expected = count_valence_electrons(atoms.numbers.tolist())
    # A metal's valence depends on its potential, but no cell has lost an electron for each atom.
    if expected is None or (is_periodic and len(atoms) > 1 and int(tot_charge) > 2 * expected):
        return int(tot_charge) >= max(len(atoms), 2)
    return int(tot_charge) == expected


def _attach_level(
    job: Calculation, atoms: Any, name: str, parameters: dict[str, Any], keys: dict[str, str]
) -> Calculation:
    """Set the level from the key ``level``, or else the calculator, or else the other keys."""
    stated_level = Level.parse(str(text)) if (text := atoms.info.get("level")) else None
    symbols = sorted(set(atoms.get_chemical_symbols()))
    if not stated_level and (
        level := build_calculator_level(name, parameters, symbols, atoms.cell.lengths())
    ):
        return replace(job, level=level)
    if (partial_level := parse_partial_level(keys)) is None:
        return replace(job, level=stated_level)
    if stated_level is None:
        level = None if partial_level.method == UNSTATED else partial_level
        return replace(job, level=level, partial_level=partial_level)
    if (level := stated_level.merge_partial(partial_level)) is None:
        raise InputError(
            f"The key level says {stated_level}, but other keys say {partial_level}. Correct one."
        )
    return replace(job, level=level)


def uses_plane_waves(name: str, parameters: Mapping[str, Any]) -> bool:
    """Say whether a calculator is periodic whatever the atoms say."""
    return name in ("vasp", "espresso") or (
        name == "gpaw" and "pw" in str(parameters.get("mode")).casefold()
    )


def get_calculator_parameters(calculator: Any) -> dict[str, Any]:
    """Return the parameters as a file would store them, with pw.x's namelists flattened."""
    raw_parameters = calculator.todict() if hasattr(calculator, "todict") else {}
    parameters = {str(key).casefold(): value for key, value in raw_parameters.items()}
    for key, value in (parameters.pop("input_data", None) or {}).items():
        parameters.update(value if isinstance(value, Mapping) else {key: value})
    return parameters


def _has_changed(atoms: Any) -> bool:
    computed_atoms = getattr(atoms.calc, "atoms", None)
    return computed_atoms is not None and not (
        np.array_equal(computed_atoms.numbers, atoms.numbers)
        and np.allclose(computed_atoms.positions, atoms.positions, rtol=0, atol=1e-6)
        and np.allclose(computed_atoms.cell.array, atoms.cell.array, rtol=0, atol=1e-6)
    )


def _find_fault(atoms: Any, name: str, parameters: dict[str, Any], charge: float) -> str:
    if abs(charge - round(charge)) > 0.01:
        return "The charge is fractional. Run the job with a whole number."
    if atoms.get_momenta().any():
        return NON_MOLECULE_FAULTS["path"]
    if any(
        _SOLVENT.search(word) for word in (name, *(k for k, v in parameters.items() if _is_set(v)))
    ):
        return common.SOLVENT
    tags = extract_vasp_tags(parameters if name == "vasp" else {})
    if "NELECT" in tags:
        return "NELECT is set, so the cell may be charged. Give the OUTCAR or vasprun.xml."
    if is_hessian(tags):
        return "ASE keeps a displaced geometry of a VASP Hessian. Give the OUTCAR or vasprun.xml."
    return find_tag_fault(tags)


def _is_set(value: object) -> bool:
    return str(value).casefold() not in ("none", "false", "", "{}", "[]")


def _attach_spin(
    job: Calculation,
    atoms: Any,
    labels: RowState,
    name: str,
    parameters: dict[str, Any],
    results: Mapping[str, Any],
) -> Calculation:
    moment = None
    if "magmom" in results:
        moment = float(np.linalg.norm(results["magmom"]))
    stated_multiplicities = [labels.multiplicity, *map(parameters.get, ("multiplicity", "mult"))]
    if states := {float(value) for value in stated_multiplicities if value is not None}:
        multiplicity = states.pop()
        if (
            states
            or multiplicity % 1
            or (moment is not None and abs(moment + 1 - multiplicity) > periodic.MOMENT_TOLERANCE)
        ):
            job = job.refuse(
                "The stated multiplicity is fractional, or is not the one that was computed. "
                "Give it once, as 2S + 1."
            )
        return replace(job, multiplicity=int(multiplicity))

    initial_moments = atoms.get_initial_magnetic_moments()
    if moment is None and "magmoms" in results:
        moment = float(np.linalg.norm(np.sum(results["magmoms"], axis=0)))
    elif moment is None and initial_moments.any() and name not in _SELF_CONSISTENT_SPIN_PROGRAMS:
        moment = float(np.linalg.norm(initial_moments.sum(axis=0)))
        job = job.add_note("The multiplicity is taken from the initial magnetic moments.")
    # Calculators store a moment of zero for a job without spin.
    job_with_spin = periodic.attach_moment(job, moment or None)
    if job_with_spin.fault and not job.fault and "magmom" not in results:
        hint = " If the state was right, store its 2S + 1 under the key 'multiplicity'."
        return replace(job_with_spin, fault=job_with_spin.fault + hint)
    return job_with_spin


def _attach_frequencies(job: Calculation, raw_frequencies: Any, factor: float = 1.0) -> Calculation:
    if raw_frequencies is None or not (job.numbers or job.slab):
        return job
    words = (
        raw_frequencies.replace(",", " ").replace("i", "j").split()
        if isinstance(raw_frequencies, str)
        else raw_frequencies
    )
    try:
        values = np.array([complex(str(word)) for word in np.ravel(words)], dtype=complex)
    except ValueError:
        values = np.array([np.nan])
    if not np.isfinite(values).all():
        return job.refuse("A frequency is not a number. Compute the frequencies again.")
    values *= factor
    modes = np.where(np.abs(values.imag) > np.abs(values.real), -np.abs(values.imag), values.real)
    if job.slab:
        return job.replace_slab_modes(modes) if len(modes) else job
    if len(modes) == 3 * len(job.numbers):
        return drop_external_modes(job, modes)
    return replace(job, frequencies=np.sort(modes))
