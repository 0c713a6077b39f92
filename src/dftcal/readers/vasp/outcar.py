"""VASP 5 and 6 OUTCAR files; POSCAR and CONTCAR are passed on to `poscar`.

An OUTCAR may be hundreds of megabytes, so patterns run only on its header and on short pieces
that plain searches have found.
"""

import re
from pathlib import Path

import numpy as np

from dftcal.core.calculation import Calculation, Floats
from dftcal.core.elements import get_isotope_mass
from dftcal.core.files import read_head, record_input
from dftcal.readers import common
from dftcal.readers.common import parse_floats
from dftcal.readers.vasp import job as vasp_job
from dftcal.readers.vasp import poscar as vasp_poscar
from dftcal.readers.vasp.job import AtomType, IonicStep
from dftcal.readers.vasp.level import Tags

_ENERGY = "FREE ENERGIE OF THE ION-ELECTRON SYSTEM"
_MODES = "Eigenvectors and eigenvalues of the dynamical matrix"
_DECIMAL = r"-?\d+\.\d+"
_TAG = re.compile(r"\b([A-Z][A-Z0-9_]*) *= *(?=([^;\n]{0,500}))")
# Boxes of advice and the user's own titles may quote tags that are not in force.
_FREE_TEXT = re.compile(r"(?m)^ *(?:\||SYSTEM *=|POSCAR *[=:]|KPOINTS *:|K-POINTS IN).*|[!#].*")
_CRASH = re.compile(r"I REFUSE TO CONTINUE|VERY BAD NEWS|ZBRENT: fatal|internal error|Error EDD")


def is_recognised(head: str) -> bool:
    """Say whether a file that starts like this is an OUTCAR, a POSCAR or a CONTCAR."""
    # VASP's standard output has the same banner, but not the line after it.
    banner = re.search(r"(?m)^ ?vasp\.\d", head[:300]) and "executed on" in head[:3000]
    return bool(banner) or vasp_poscar.is_recognised(head)


def read(path: Path) -> list[Calculation]:
    """Return the result of the file; of runs that were joined into one file, the last."""
    if vasp_poscar.is_recognised(head := read_head(path)):
        record_input(path)
        return [vasp_poscar.read_geometry(head)]
    text = vasp_job.read_output_text(path)
    start = text.rfind("\n executed on ")
    job = _read_run(text[start:] if start > 3000 else text)
    return [job.add_note("The file holds several runs; the last is read.") if start > 3000 else job]


def read_settings(path: Path) -> tuple[Tags, list[AtomType]]:
    """Return the tags and potentials of any job that has started, a slab's too."""
    text = vasp_job.read_output_text(path)
    start = text.index("- Iteration")
    tags = _parse_tags(text[:start], text[start : max(text.find(_ENERGY), start)])
    return tags, _parse_atom_types(text[:start], tags)


def _read_run(text: str) -> Calculation:
    ends = [match.start() for match in re.finditer(_ENERGY, text)]
    tail = text[ends[-1] if ends else 0 :]
    truncation_fault = ""
    if "General timing and accounting" not in tail:
        if _CRASH.search(text[-5000:]):
            return Calculation(vasp_job.PROGRAM, fault=common.CRASHED.format(""))
        truncation_fault = common.CUT_OFF
    if not ends:
        return Calculation(vasp_job.PROGRAM, fault=truncation_fault or common.NO_ENERGY)
    header = text[: text.index("- Iteration")]
    tags = _parse_tags(header, text[len(header) : ends[0]])
    types = _parse_atom_types(header, tags)
    atom_count = sum(atom_type.count for atom_type in types)
    if "Running the NEB" in header or "CHAIN + TOTAL" in text[: ends[0]]:
        tags["IMAGES"] = "0" if tags.get_number("ICHAIN") else "1"
    if truncation_fault and not _has_results(tail, tags, atom_count):
        return Calculation(
            vasp_job.PROGRAM, kind=vasp_job.classify_tags(tags), fault=truncation_fault
        )

    spans = list(zip([len(header), *ends], ends, strict=False))
    start, end = spans[0 if vasp_job.is_hessian(tags) else -1]
    # Forces from every displaced geometry go into a Hessian by finite differences.
    checked_spans = spans if tags.get_number("IBRION") in (5, 6) else [(start, end)]
    fault = ""
    if re.search(r"Ediel_sol *= *-?[0.]*[1-9]", text[start:end]):
        fault = common.SOLVENT
    elif not all(_is_converged(text, *span, tags) for span in checked_spans) or (
        vasp_job.is_hessian(tags) and "EDIFF was not reached" in text
    ):
        fault = common.SCF_FAILED
    elif vasp_job.is_relaxation(tags) and text.find("reached required accuracy", end) < 0:
        fault = common.NOT_OPTIMISED
    return vasp_job.build_calculation(
        tags,
        types,
        _parse_step(text, start, end, atom_count),
        _parse_moment(_find_last_line(text, " number of electron ", start, end)),
        _build_weighted_hessian(text, atom_count) if vasp_job.is_hessian(tags) else None,
        fault,
    )


def _has_results(tail: str, tags: Tags, atom_count: int) -> bool:
    """Say whether a run without a timing footer is complete, from the `tail` of its text."""
    if vasp_job.is_hessian(tags):
        return bool(re.search(rf"\n *{3 * atom_count} f(/i)? *=(.*\n){{{atom_count + 2}}}", tail))
    if vasp_job.is_relaxation(tags):
        return "reached required accuracy" in tail
    return "- Iteration" not in tail and bool(re.search(r"energy\(sigma->0\).*\n", tail))


def _parse_tags(header: str, first_step: str) -> Tags:
    """Read VASP 6's copy of the INCAR and then the values in force, which override it."""
    tags = Tags()
    dispersion = "\n".join(re.findall(r"(?m)^ *(?:IVDW|VDW_\w+) *=.*", first_step))
    for name, value in _TAG.findall(_FREE_TEXT.sub("", header.upper()) + "\n" + dispersion):
        is_overflow = value.startswith("*")
        # A second METAGGA, true or false, is an old switch that does not name the functional.
        is_switch = name == "METAGGA" and value[:2].strip() in ("T", "F")
        if not is_overflow and not (name in tags and (is_switch or name == "LEXCH")):
            tags[name] = value
    if "LDA+U is selected" in header:
        tags["LDAU"] = "T"
    if chain := re.search(r"Read ICHAIN +(\d+)", header):
        tags["ICHAIN"] = chain[1]
    if mesh := re.search(r"generate k-points for:(.*)", header):
        tags["KPOINT_MESH"] = mesh[1]
    if "DFTD3" in first_step and not tags.get_number("IVDW"):
        tags.update(_parse_d3_banner(first_step.partition("DFTD3")[2].partition("Edisp")[0]))
    if re.search(r"Edisp|Estimated vdW energy", first_step) and not tags.is_enabled("LVDW"):
        tags["IVDW"] = (
            tags.get_word("IVDW") if tags.get_number("IVDW") else vasp_job.UNNAMED_DISPERSION
        )
    return tags


def _parse_d3_banner(banner: str) -> dict[str, str]:
    """Return the tags of VASP 5.3's DFTD3 block, which has the dftd3 program's names for them."""
    names = {"S6": "VDW_S6", "S8": "VDW_S8", "S18": "VDW_S8", "RS6": "VDW_SR", "SR": "VDW_SR"}
    names |= {"A1": "VDW_A1", "A2": "VDW_A2"}
    pairs = re.findall(rf"(?m)^ *(?:VDW_)?(\w+) *[:=] *({_DECIMAL})", banner.upper())
    tags = {names[name]: value for name, value in pairs if name in names}
    if re.search(r"DFT-D +V3 *\(BJ\)", banner) or "VDW_A1" in tags:
        return tags | {"IVDW": "12"}
    if re.search(r"DFT-D +V2", banner):
        return tags | {"IVDW": "1"}
    is_zero_damping = re.search(r"DFT-D +V3", banner) or "VDW_SR" in tags
    return tags | {"IVDW": "11" if is_zero_damping else vasp_job.UNKNOWN_D3_DAMPING}


def _parse_atom_types(header: str, tags: Tags) -> list[AtomType]:
    counts = _find_last_line(header, "ions per type =").split()
    # Each potential is named twice: in a list, and then above its contents.
    titles = re.findall(r"(?m)^ POTCAR: +(\S.*)", header)[-len(counts) :]
    masses, valences = (
        parse_floats(re.findall(r"\d+\.\d\d", tags[name])) for name in ("POMASS", "ZVAL")
    )
    exact_masses = parse_floats(re.findall(rf"POMASS *= *({_DECIMAL}); *ZVAL", header)).tolist()
    types = []
    for title, count, mass, valence in zip(titles, counts, masses, valences, strict=True):
        # The masses in force are printed to two decimals, too few for hydrogen.
        number = AtomType(title, 0, mass, valence).number
        candidate_masses = [*exact_masses, get_isotope_mass(number)] if number else []
        mass = next((value for value in candidate_masses if abs(value - mass) < 0.0051), mass)
        types.append(AtomType(title.strip(), int(count), mass, valence))
    return types


def _find_last_line(text: str, marker: str, start: int = 0, end: int | None = None) -> str:
    """Return what follows the last `marker` on its line; empty if there is none."""
    offset = text.rfind(marker, start, end)
    return text[offset + len(marker) : text.find("\n", offset)] if offset >= 0 else ""


def _parse_table(text: str, offset: int, skip_count: int, row_count: int) -> Floats:
    """Read rows of decimals, which may touch, starting some lines after a position."""
    lines = text[offset : offset + 200 * (skip_count + row_count)].split("\n")[
        skip_count : skip_count + row_count
    ]
    return np.array([re.findall(_DECIMAL, line) for line in lines], dtype=float)


def _parse_step(text: str, start: int, end: int, atom_count: int) -> IonicStep:
    cell = _parse_table(text, text.rindex("direct lattice vectors", 0, end), 1, 3)[:, :3]
    energy_match = re.search(r"energy\(sigma->0\) *= *(\S+)", text[end : end + 500])
    energy = float(energy_match[1]) if energy_match and "*" not in energy_match[1] else None
    if (offset := text.rfind("TOTAL-FORCE (eV/Angst)", start, end)) >= 0:
        table = _parse_table(text, offset, 2, atom_count).reshape(atom_count, 6)
        return IonicStep(cell, table[:, :3], table[:, 3:], energy)
    if text.find(_ENERGY, 0, end) >= 0:
        raise ValueError("the last ionic step has no positions")
    positions = _parse_table(
        text, text.index("position of ions in cartesian coordinates"), 1, atom_count
    )
    return IonicStep(cell, positions, None, energy)


def _is_converged(text: str, start: int, end: int, tags: Tags) -> bool:
    """Say whether an SCF converged. VASP 5 says that EDIFF is reached even when NELM is."""
    status_line = _find_last_line(text, "aborting loop", start, end)
    if status_line and "EDIFF is reached" not in status_line:
        return False
    cycle = re.search(r"\( *(\d+)\)", _find_last_line(text, "- Iteration", start, end))
    if cycle is None or int(cycle[1]) < tags.get_number("NELM", 60):
        return True
    changes = re.findall(r"\d*\.\d+E[-+]\d+", _find_last_line(text, "energy-change", start, end))
    return bool(changes) and max(map(float, changes)) < tags.get_number("EDIFF")


def _parse_moment(line: str) -> float | None:
    components = parse_floats(line.partition("magnetization")[2].split())
    return float(np.linalg.norm(components)) if len(components) else None


def _build_weighted_hessian(text: str, atom_count: int) -> Floats | None:
    """Rebuild the Hessian from its modes: some versions print no second derivatives.

    Only the first list is read. A second has the same modes, divided by the roots of the masses.
    """
    start = text.find(_MODES)
    if start < 0:
        return None
    end = text.find(_MODES, start + 1)
    modes = re.compile(rf"f(/i)? *= *({_DECIMAL}) THz")
    matches = list(modes.finditer(text, start, end if end > 0 else len(text)))
    values = np.array([float(mode[2]) ** 2 * (-1 if mode[1] else 1) for mode in matches])
    if len(matches) != 3 * atom_count:  # only an adsorbate's is of use, for its frequencies
        return np.diag(values) * vasp_job.THZ_SQUARED
    vectors = np.array(
        [_parse_table(text, mode.start(), 2, atom_count)[:, 3:].ravel() for mode in matches]
    )
    if not np.allclose(vectors @ vectors.T, np.eye(3 * atom_count), atol=1e-3):
        raise ValueError("the normal modes are not orthonormal")
    return (vectors.T * values) @ vectors * vasp_job.THZ_SQUARED
