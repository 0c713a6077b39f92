"""VASP 5 and 6 vasprun.xml files."""

import re
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

import numpy as np

from dftcal.core.calculation import Calculation, Floats
from dftcal.readers import common
from dftcal.readers.vasp import job as vasp_job
from dftcal.readers.vasp.job import AtomType, IonicStep
from dftcal.readers.vasp.level import Tags

_CHUNK_SIZE = 2**20
_UNUSED_ELEMENTS = frozenset({"dos", "projected", "dielectricfunction", "time"})
_DAMAGED = "The XML is damaged, or is not as VASP writes it. Give the OUTCAR."


def is_recognised(head: str) -> bool:
    """Say whether a file that starts like this is a vasprun.xml."""
    return head.lstrip().startswith("<") and bool(
        re.search(r'<modeling>\s*<generator>\s*<i name="program"[^>]*>\s*vasp', head, re.IGNORECASE)
    )


def read(path: Path) -> list[Calculation]:
    """Return the result of the file."""
    text = vasp_job.read_output_text(path)
    if "</modeling>" not in text[-1000:]:
        return [Calculation(vasp_job.PROGRAM, fault=common.CUT_OFF)]
    root = _parse_xml(text)
    if root is None:
        return [Calculation(vasp_job.PROGRAM, fault=_DAMAGED)]
    # A response function is a calculation without a structure.
    tags, steps = _parse_tags(root), root.findall("calculation[structure]")
    if not steps:
        fault = vasp_job.find_tag_fault(tags) or common.NO_ENERGY
        return [Calculation(vasp_job.PROGRAM, kind=vasp_job.classify_tags(tags), fault=fault)]
    result_step = steps[0 if vasp_job.is_hessian(tags) else -1]
    step, dispersion = _parse_step(result_step)
    if abs(dispersion) > 1e-6 and not tags.get_number("IVDW") and not tags.is_enabled("LVDW"):
        tags["IVDW"] = vasp_job.UNNAMED_DISPERSION

    fault = ""
    checked_steps = steps if tags.get_number("IBRION") in (5, 6) else [result_step]
    if not all(_is_converged(element, tags) for element in checked_steps):
        fault = common.SCF_FAILED
    elif vasp_job.is_relaxation(tags) and not _is_relaxed(root, step, len(steps), tags):
        fault = common.NOT_OPTIMISED
    moment = _compute_moment(root) if tags.get_number("ISPIN") == 2 else None
    return [
        vasp_job.build_calculation(
            tags, _parse_atom_types(root), step, moment, _parse_weighted_hessian(root), fault
        )
    ]


def read_settings(path: Path) -> tuple[Tags, list[AtomType]]:
    """Return the tags and potentials of any job that has started, a slab's too."""
    root = _parse_xml(
        vasp_job.read_output_text(path).partition("</atominfo>")[0] + "</atominfo></modeling>"
    )
    if root is None:
        raise ValueError("the XML is malformed")
    return _parse_tags(root), _parse_atom_types(root)


def _parse_atom_types(root: Element) -> list[AtomType]:
    types = []
    for row in root.iterfind("atominfo/array[@name='atomtypes']/set/rc"):
        count, _, mass, valence, title = ((cell.text or "").strip() for cell in row)
        types.append(AtomType(title, int(count), float(mass), float(valence)))
    return types


def _parse_xml(text: str) -> Element | None:
    """Return the tree without its bulky parts, or None if the XML is malformed."""
    # Entities can be declared only in a document type, which VASP never writes.
    if "<!DOCTYPE" in text:
        return None
    parser: XMLPullParser = XMLPullParser(["end"])
    element = None
    try:
        for start in range(text.index("<modeling>"), len(text), _CHUNK_SIZE):
            parser.feed(text[start : start + _CHUNK_SIZE])
            for _, element in parser.read_events():  # type: ignore[misc]
                if isinstance(element, Element) and element.tag in _UNUSED_ELEMENTS:
                    element.clear()
        parser.close()
    except ParseError:
        return None
    return element if isinstance(element, Element) and element.tag == "modeling" else None


def _parse_tags(root: Element) -> Tags:
    """Return the values in force, and those of the INCAR that are not among them."""
    incar, tags = Tags(), Tags()
    for section, section_tags in (("incar", incar), ("parameters", tags)):
        for element in root.iterfind(f"{section}//*[@name]"):
            # A name comes again among the response functions, with another meaning.
            if element.tag in ("i", "v"):
                section_tags.setdefault(
                    element.attrib["name"].upper(), (element.text or "").strip().upper()
                )
    # Among the parameters, METAGGA may be only true or false, and U given for the first type alone.
    tags.update(
        {name: incar[name] for name in ("METAGGA", "LDAUL", "LDAUU", "LDAUJ") if name in incar}
    )
    tags["ENCUT"] = tags["ENMAX"]
    tags["KPOINT_MESH"] = root.findtext("kpoints/generation/v[@name='divisions']", "")
    return Tags(incar | tags)


def _parse_array(parent: Element, path: str) -> Floats | None:
    array = parent.find(path)
    return None if array is None else np.array([(r.text or "").split() for r in array], dtype=float)


def _parse_energy(parent: Element, name: str) -> float:
    text = parent.findtext(f"energy/i[@name='{name}']", "*")
    return np.nan if "*" in text else float(text)


def _find_scf_cycles(calculation: Element) -> list[Element]:
    """Return the SCF cycles of the ground state; those of a linear response come after it."""
    cycles = []
    for child in calculation:
        if child.tag == "scstep":
            cycles.append(child)
        elif cycles:
            break
    return cycles


def _parse_step(calculation: Element) -> tuple[IonicStep, float]:
    """Return a geometry with its results, and the energy that was added after the SCF."""
    cell = _parse_array(calculation, "structure/crystal/varray[@name='basis']")
    fractions = _parse_array(calculation, "structure/varray[@name='positions']")
    if cell is None or fractions is None:
        raise ValueError("an ionic step has no structure")
    step = IonicStep(
        cell, fractions @ cell, _parse_array(calculation, "varray[@name='forces']"), None
    )
    if not (cycles := _find_scf_cycles(calculation)):
        return step, 0.0
    # VASP 5 mislabels all but the free energy of an ionic step, and the cycles lack dispersion.
    dispersion = _parse_energy(calculation, "e_fr_energy") - _parse_energy(
        cycles[-1], "e_fr_energy"
    )
    return replace(step, energy=_parse_energy(cycles[-1], "e_0_energy") + dispersion), dispersion


def _is_converged(calculation: Element, tags: Tags) -> bool:
    energies = [_parse_energy(cycle, "e_fr_energy") for cycle in _find_scf_cycles(calculation)]
    change = abs(energies[-1] - energies[-2]) if len(energies) > 1 else np.inf
    # An SCF that was stopped by hand ends early, with its energy still changing.
    tolerance = tags.get_number("EDIFF") * (
        1 if len(energies) >= tags.get_number("NELM", 60) else 10
    )
    return change < tolerance + 2e-8


def _is_relaxed(root: Element, step: IonicStep, step_count: int, tags: Tags) -> bool:
    """Say whether a relaxation converged, which the file does not state."""
    threshold = tags.get_number("EDIFFG")
    if threshold >= 0 or step.forces is None:
        return step_count < tags.get_number("NSW")
    flags = root.findall("structure[@name='initialpos']/varray[@name='selective']/v")
    is_free = ["F" not in (row.text or "") for row in flags] or [True] * len(step.forces)
    return bool((np.linalg.norm(step.forces[is_free], axis=1) < -1.01 * threshold).all())


def _compute_moment(root: Element) -> float | None:
    """Return the difference between the two spins' occupations."""
    spins = root.findall("calculation/eigenvalues/array/set/set")[-2:]
    weights = _parse_array(root, "kpoints/varray[@name='weights']")
    if len(spins) < 2 or weights is None:
        return None
    up, down = (
        np.array([sum(float((band.text or "").split()[1]) for band in point) for point in spin])
        for spin in spins
    )
    return float((up - down) @ weights.ravel() / weights.sum())


def _parse_weighted_hessian(root: Element) -> Floats | None:
    matrix = _parse_array(root, ".//dynmat/varray[@name='hessian']")
    if matrix is None:
        return None
    is_displaced = matrix.any(axis=1)
    unit = root.findtext(".//dynmat/i[@name='unit']", "").strip()
    return -matrix[is_displaced][:, is_displaced] * {"": 1.0, "THz^2": vasp_job.THZ_SQUARED}[unit]
