"""The level of theory of an NWChem task."""

import re

from dftcal.core.calculation import Calculation
from dftcal.core.level import RESTRICTED_OPEN, Level
from dftcal.readers import bases, conventions, printout
from dftcal.readers.printout import FLOAT, find_last_group, find_last_value

# A functional is printed as a sum of parts, here each part's first word and its weight.
_FUNCTIONALS = {
    "Hartree-Fock 0.2, Slater 0.8, Becke 0.72, Lee-Yang-Parr 0.81, VWN I RPA 0.19": "B3LYP",
    "Hartree-Fock 0.25, PerdewBurkeErnzerhof 0.75, Perdew 1, PerdewBurkeErnz. 1": "PBE0",
    "PerdewBurkeErnzerhof 1, Perdew 1, PerdewBurkeErnz. 1": "PBE",
    "Hartree-Fock 0.54, M06-2X 1, M06-2X 1": "M06-2X",
    "Becke 1, Lee-Yang-Parr 1": "BLYP",
    "Hartree-Fock 0.53, Becke 0.47, Lee-Yang-Parr 0.73, MP2 0.27": "B2PLYP",
}
_DOUBLE_HYBRID_ENERGIES = (r"DFT\+MP2 energy", "DFT energy =")
_PART = re.compile(rf"\n +(VWN(?: [IV]+)?(?: RPA)?|\S+)[^\n]*?  ({FLOAT})")
_DISPERSIONS = {"2": "D", "3": "D3", "4": "D3(BJ)", "DFT-D3": "D3", "DFT-D3BJ": "D3(BJ)"}
_CHANGES_ENERGY = re.compile(
    r"(?m)^[ \t]*((?:smear|fon|cdft|sic|xdm|efield|bq|bsse|noscf)\b.*|disp\b.*\b(?:s6|s8|alpha).*)"
)


def build_task_level(
    job: Calculation, method: str, task: str, summary: str, shells: str, deck: str
) -> Level:
    """Name the level of a task.

    Parameters
    ----------
    method
        The kind of energy that the task printed, such as ``DFT`` or ``MP2``.
    summary
        The text from the summary of the task's basis on.
    shells
        The text from the exponents of the task's basis on.
    deck
        The lower-case input up to the task; empty if it was not echoed.
    """
    basis, settings = bases.name_basis(
        job.numbers, _read_basis_assignments(summary, shells, deck), deck + task
    )
    settings += _CHANGES_ENERGY.findall(deck)
    if "(cartesian)" in summary[:100]:
        settings += conventions.get_cartesian_settings(basis)
    if re.search(r"Douglas-Kroll|ZORA|X2C|Modified Dirac", task) or "\nrelativistic" in deck:
        settings.append("relativistic")
    if ('"ecp basis"' in task or "\necp" in deck) and not basis.casefold().startswith("def2"):
        settings.append("ECP")
    if job.multiplicity > 1 and (re.search("= ROHF|RODFT|ROKS", task) or "rodft" in deck):
        settings.append(RESTRICTED_OPEN)
    if method not in ("DFT", "HF", ""):
        if frozen_count := find_last_group(r"(?:Frozen core +=|number of core) +(\d+)", task):
            settings += conventions.get_core_settings(
                job.numbers, int(frozen_count), "freeze" in deck
            )
        else:
            is_all_electron = deck.strip() and "freeze" not in deck
            settings.append(
                conventions.ALL_ELECTRON if is_all_electron else conventions.CHOSEN_CORE
            )

    dispersion = ""
    if method in ("DFT", "DFT+MP2", ""):
        method, parts = _identify_functional(task, deck)
        settings += parts
        if "Dispersion correction" in task:
            model = find_last_group(r"(DFT-D3\w*) Model", task) or find_last_group(
                r"\bvdw +(\d)", deck
            )
            dispersion = _DISPERSIONS.get(model, "D(unknown)")
    return conventions.name_level("NWChem", method, dispersion, basis, settings)


def _read_basis_assignments(summary: str, shells: str, deck: str) -> list[tuple[str, str]]:
    """Return each tag's basis: its name in the library, or a hash of its printed shells."""
    rows = printout.parse_table(
        summary, r" ([A-Za-z*]\S*) +(\S.*?) +(?:\d+ +\d+ +\w+|on all atoms) *$"
    )
    _, *parts = re.split(r"\n  (\S+) \([A-Za-z]+\)\n", shells.partition("Summary of")[0])
    fingerprints = dict(zip(parts[::2], map(bases.compute_fingerprint, parts[1::2]), strict=True))
    custom_pattern = re.compile("(?i)user specified|modified")
    assignments = [
        (row[1], fingerprints.get(row[1], "") if custom_pattern.match(row[2]) else row[2])
        for row in rows
    ]
    # The input also names the bases of elements that this molecule lacks.
    block = find_last_group(r'(?ms)^\s*basis(?: +"ao basis")?(?: +\w+)* *$(.*?)^\s*end', deck)
    library_names = {name for _, name in re.findall(r"(?m)^\s*(\S+) +library +(\S+)", block)}
    return assignments + [("", name) for name in library_names if len(library_names) > 1]


def _identify_functional(task: str, deck: str) -> tuple[str, list[str]]:
    """Return the functional's name, and its definition where the name does not settle it."""
    mixture = _extract_section(task, "XC Information")
    ranges = [f"cam {value}" for value in re.findall(r"(?m)^\s*cam +(.*)", deck)[-1:]]
    if not mixture:  # at a low print level
        return find_last_group(r"\n\s*xc +(.*\S)", deck, "DFT").upper(), ranges
    if separation := _extract_section(task, "Range-Separation Parameters"):
        ranges = ["cam " + " ".join(re.findall(FLOAT, separation))]
    parts = ", ".join(f"{name} {float(weight):g}" for name, weight in _PART.findall(mixture))
    if unscaled := find_last_value("Unscaled MP2 energy", task):  # its weight is not printed
        total, scf = (
            find_last_value(f"Total {kind}", task) or 0 for kind in _DOUBLE_HYBRID_ENERGIES
        )
        weight = f", MP2 {round((total - scf) / unscaled, 3):g}"
        parts, mixture = parts + weight, mixture + weight
    if parts in _FUNCTIONALS:
        return _FUNCTIONALS[parts], ranges
    name = find_last_group(r"(\S.*) Method XC", mixture)
    if (name, parts) == ("Becke 97-D", "Becke 1, Becke 1"):
        return "B97-D", ranges
    # Without a name, only the parts' full titles tell such pairs as Becke 1988 and Becke 1997.
    return name or "DFT", [parts if name else mixture, *ranges]


def _extract_section(task: str, heading: str) -> str:
    """Return the lines under the first underlined heading of this name, up to a blank one."""
    match = re.search(rf"{heading} *\n *-+((?:\n *\S.*)*)", task)
    return match[1] if match else ""
