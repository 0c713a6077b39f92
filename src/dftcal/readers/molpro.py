"""Molpro output files.

Molpro runs a script, so only one result is read: that of the last frequency calculation, or else
the last energy.
"""

import re
from dataclasses import replace
from pathlib import Path

from dftcal.core.calculation import Calculation, Kind
from dftcal.core.files import read_text
from dftcal.core.level import RESTRICTED_OPEN
from dftcal.core.units import BOHR
from dftcal.readers import bases, common, conventions, modes, printout
from dftcal.readers.printout import FLOAT, XYZ, find_last_group, find_last_value, slice_from_last

_BANNER = r"\*\*\* +PROGRAM SYSTEM MOLPRO +\*\*\*"
_ANALYSIS = "FREQUENCIES * CALCULATION OF NORMAL MODES"
_OPTIMISED = "Current geometry (xyz format, in Angstrom)"
_ATOM = rf" *\d+ +(?P<label>\S+) +(?P<charge>{FLOAT}){XYZ}"
_RESULT = rf"\n !(\S+) +(?:STATE +(\d+)\.\d +|total )?(?i:energy):? +({FLOAT})"
_OCCUPIED = r"Final (?:alpha )?occupancy:(.*)(?:\n Final beta +occupancy:(.*))?"
_SUPPORTED_METHODS = re.compile(r"HF|KS|R?MP2|R?CCSD(\(T\))?(-F12[abc]?)?")
_NOT_OPTIMISED = r"(?i:no convergence in max\w*\.? number of iterations|optg not converged)"
_FAILURES = {
    _NOT_OPTIMISED: common.NOT_OPTIMISED,
    r"\? ?(?i:no convergence)": common.SCF_FAILED,
    r"\? Error|ERROR EXIT|GLOBAL ERROR|ERROR DETECTED": common.CRASHED.format(""),
}
_ISOTOPES = r"\bmass *,.*="
_FAULTS = {
    r"\b(cosmo|pcm)\b": common.SOLVENT,
    _ISOTOPES: common.ISOTOPES,
    r"\b(inactive|active|constraint) *,": common.FROZEN,
    r"\bdummy *,": common.GHOSTS,
    r"\bqmmm\b": common.LAYERED,
}
_KINDS: dict[Kind, str] = {
    "scan": r"\benddo\b",
    "path": r"\b(irc|qsdpath|srsteep)\b",
    "saddle point": r"\broot *[=,] *2\b",
}
_SETTINGS = {
    r"\b(dkroll|dkho|dkhp|x2c)\b": "relativistic",
    r"\b(dip|quad|field)\+? *,": "field",
    r"\blattice *,": "point charges",
    r"\b(exchange|factor|dftfac|rangehybrid)\b": "changed functional",
}


def is_recognised(head: str) -> bool:
    """Say whether a file that starts like this is a Molpro output."""
    return printout.has_banner(head, _BANNER)


def read(path: Path) -> list[Calculation]:
    """Return the result of the file."""
    head, _, body = read_text(path).partition("PROGRAM SYSTEM MOLPRO")
    deck = re.sub(r"(?m)!.*|\*\*\*,.*|^.*[ \t]: .*", "", head.casefold())
    analysis = slice_from_last(body, _ANALYSIS)
    preceding_text = body[: len(body) - len(analysis)]
    job = Calculation("Molpro", kind=printout.find_kind(deck, _KINDS))
    job = job.refuse(printout.find_fault(body, _FAILURES))
    if not re.search(
        "calculation terminated|Variable memory released", slice_from_last(body, "PROGRAM *")
    ):
        job = job.refuse(printout.describe_failure(body, {}))
    job = job.refuse(printout.find_fault(deck, _FAULTS))
    job = common.flag_isotopes(job, re.search(_ISOTOPES, deck))

    if analysis:
        job = _attach_frequencies(printout.attach_atoms(job, analysis, _ATOM, BOHR), analysis)
    elif preceding_text.rfind(_OPTIMISED) > preceding_text.rfind(" ATOMIC COORDINATES"):
        job = printout.attach_atoms(
            job, slice_from_last(preceding_text, _OPTIMISED), rf" *(?P<label>[A-Za-z]\S*){XYZ}"
        )
    else:
        job = printout.attach_atoms(
            job, slice_from_last(preceding_text, " ATOMIC COORDINATES"), _ATOM, BOHR
        )

    occupied = common.find_last_match(_OCCUPIED, preceding_text)
    result = common.find_last_match(_RESULT, preceding_text)
    nuclear_charge = find_last_group(r"NUCLEAR CHARGE: +(\d+)", preceding_text)
    if not (occupied and result and nuclear_charge):
        return [job]
    alpha, beta = (sum(map(int, row.split())) for row in (occupied[1], occupied[2] or occupied[1]))
    job = replace(
        job, charge=int(nuclear_charge) - alpha - beta, multiplicity=abs(alpha - beta) + 1
    )
    job = _attach_level(
        replace(job, energy=_read_energy(result, preceding_text)), result, preceding_text, deck
    )
    if analysis and re.search(_RESULT, analysis):
        job = job.add_note("The energy is the frequency job's; later ones in the file are unused.")
    return printout.finalize_jobs([job], "")


def _attach_frequencies(job: Calculation, analysis: str) -> Calculation:
    wavenumbers = []
    for block in analysis.split("Normal Modes")[1:]:
        sign = -1 if block.startswith(" of imaginary") else 1
        wavenumbers += list(sign * abs(printout.parse_wavenumbers(r"Wavenumbers \[cm-1\]", block)))
    norm = find_last_value("Gradient norm at reference geometry:", analysis)
    job = printout.attach_gradient_norm(job, norm)
    vectors = modes.parse_coordinate_rows(
        analysis.partition("Normal Modes")[2], r"\w+?[XYZ]\d+", job
    )
    return modes.attach_projected_modes(job, common.parse_floats(wavenumbers), vectors)


def _read_energy(result: re.Match[str], text: str) -> float | None:
    """Return the last energy, brought up to date if an optimisation has moved the atoms since."""
    energy, trailing_text = float(result[3]), text[result.end() :]
    if " ATOMIC COORDINATES" in (slice_from_last(trailing_text, _OPTIMISED) or trailing_text):
        return None
    if "PROGRAM * OPT" not in trailing_text and _OPTIMISED not in trailing_text:
        return energy
    final_energy = find_last_value("ENERGY=", slice_from_last(trailing_text, _OPTIMISED)[:300])
    steps = re.findall(rf"\n +\d+ +{FLOAT} +({FLOAT})", trailing_text.partition(_OPTIMISED)[0])
    if steps and not (final_energy and abs(final_energy - float(steps[-1])) < 1e-6):
        final_energy = float(steps[-1])  # a long title cuts the number after it short
    # The optimiser's first or last energy shows that it used this same method.
    endpoint_energies = [
        *printout.find_values(r"\n +1", trailing_text.partition("ENERGY(OLD)")[2])[:1],
        final_energy,
    ]
    return (
        final_energy
        if any(endpoint and abs(endpoint - energy) < 1e-6 for endpoint in endpoint_energies)
        else None
    )


def _attach_level(job: Calculation, result: re.Match[str], text: str, deck: str) -> Calculation:
    text = text[: result.start()]
    method = re.sub(r"^(?:RHF-)?(?:DF-)?(?:U|R(?=HF|KS))?", "", result[1])
    settings = [name for pattern, name in _SETTINGS.items() if re.search(pattern, deck)]
    is_supported = bool(_SUPPORTED_METHODS.fullmatch(method)) and result[2] in (None, "1")
    reference = find_last_group(r"\n !([RU](?:HF|KS)) STATE", text + result[0])

    if method == "KS":
        commands = set(re.findall(r"\b[ru]?ks\b *,? *([^;}\n]*)", deck))
        words = [w.strip() for c in commands for w in c.split(",") if w.strip() and "=" not in w]
        method = " ".join(words).upper() or "LDA"
        settings += ["VWN5"] * (method == "B3LYP")
        # It is not certain that the SCF's energy includes dispersion, nor that it is the last word.
        is_supported &= len(commands) == 1 and not re.search(r"disp|-d[234]?\b|-d3|2plyp|dsd", deck)
    elif method != "HF":
        frozen_count = find_last_group(
            r"Number of core orbitals: +(\d+)", slice_from_last(text, "PROGRAM *"), "0"
        )
        settings += conventions.get_core_settings(
            job.numbers, int(frozen_count), not re.search(r"\bcore\b", deck)
        )
        is_supported &= reference.endswith("HF")
    if "F12" in method:
        # Both variants are printed, and nothing says which of them a Hessian belongs to.
        method = method.rstrip("abc") + find_last_group(r"CCSD\S*-F12([abc])", text + result[0])
        is_supported &= job.frequencies is None
    if job.multiplicity > 1 and reference.startswith("R"):
        settings.append(RESTRICTED_OPEN)

    library_text = slice_from_last(text[: text.rfind("selected for orbital group")], "\n Using ")
    basis, elements = bases.name_basis(
        job.numbers, _read_basis_assignments(text, library_text, deck), deck + text
    )
    settings += elements
    if "cartesian" in library_text[:40].casefold():
        settings += conventions.get_cartesian_settings(basis)
    if re.search(r"\becp *,", deck) and not basis.casefold().startswith("def2"):
        settings.append("ECP")
    level = conventions.name_level("Molpro", method, "", basis, settings)
    job = replace(job, level=level)
    if is_supported:
        return job
    # A result is labelled by its theory, which need not be what the user calls it.
    command = (
        find_last_group(r"PROGRAM \* (RS2C|RS[23])", text) if method.startswith("RSPT") else ""
    )
    if reference.endswith("KS") and re.search("disp|-d", deck):
        command = f"{method} with dispersion"
    return printout.mark_unsupported(job, command or method)


def _read_basis_assignments(text: str, library_text: str, deck: str) -> list[tuple[str, str]]:
    """Return each element's basis: its names in the library, and a hash of any explicit shells."""
    setting = find_last_group(r"SETTING BASIS += +(\S+)", text)
    parts: dict[str, list[str]] = {}
    for symbol, name in re.findall(r"Library entry (\S+) +[A-Z] (\S+)", library_text):
        # A Pople basis takes its shells from the entries of smaller ones.
        pople = re.fullmatch(r"\d-\d+\+*G[^=]*", setting)
        parts.setdefault(symbol.casefold(), []).append(setting if pople else name)
    shell_pattern = (
        r"(?m)(?:^|(?<=[;{]))\s*([spdfg]) *, *(\w+) *,( *\d*\.\d[^;\n]*(?:[;\s]+c *,[^;\n]*)*)"
    )
    for shell, symbol, exponents in re.findall(shell_pattern, deck):
        if not common.parse_atomic_number(symbol):  # numbered by its index in the geometry
            return []
        parts.setdefault(symbol, []).append(bases.compute_fingerprint(shell + exponents))
    joined = {symbol: " + ".join(dict.fromkeys(names)) for symbol, names in parts.items()}
    assignments = [
        (symbol, bases.compute_fingerprint(name) if "#" in name else name)
        for symbol, name in joined.items()
    ]
    # The input also names the bases of elements that this molecule lacks.
    assigned = set(re.findall(r"=([^,]+)", setting))
    return assignments + [("", name) for name in assigned if len(assigned) > 1]
