"""VASP inputs for a molecule in a box, at the level of another job, which may be a slab."""

import re
from collections import Counter
from pathlib import Path
from types import ModuleType

import numpy as np

from dftcal.core.calculation import Calculation
from dftcal.core.elements import SYMBOLS
from dftcal.core.errors import InputError
from dftcal.core.files import read_head, read_text
from dftcal.readers.parse_errors import report_parse_errors
from dftcal.readers.vasp import outcar as vasp_outcar
from dftcal.readers.vasp import poscar as vasp_poscar
from dftcal.readers.vasp import vasprun as vasp_xml
from dftcal.readers.vasp.job import UNNAMED_DISPERSION, AtomType
from dftcal.readers.vasp.level import Tags, build_vasp_level, get_standard_tags
from dftcal.writers.templates.base import Template

# Unequal, so that the box does not make orbitals degenerate.
_VACUUM_WIDTHS = np.array([12.0, 12.2, 12.4])  # Å between images
_COMMON_TAGS = (
    "ENCUT PREC LREAL ADDGRID GGA METAGGA XC XC_C LIBXC1 LIBXC2 LASPH VOSKOWN LSORBIT LMAXMIX "
    "LHFCALC LUSE_VDW IVDW LVDW"
)
_FRACTION_TAGS = "ALDAX ALDAC AGGAX AGGAC AMGGAX AMGGAC"
_HYBRID_TAGS = "AEXX HFSCREEN PRECFOCK LRHFCALC LTHOMAS LMODELHF LRSCOR"
_NONLOCAL_TAGS = "IVDW_NL ZAB_VDW PARAM1 PARAM2 BPARAM CPARAM LSPIN_VDW"
_DISPERSION_TAGS = (
    "VDW_S6 VDW_S8 VDW_SR VDW_A1 VDW_A2 VDW_D LVDWSCS SDFTD3_DAMPING DFTD4_MODEL LIBMBD_METHOD"
)
# An INCAR holds only what the user chose, so all tags of these families are copied from it.
_TAG_FAMILIES = re.compile(r"L?VDW_?\w+|LIBXC\w+|SDFTD3_\w+|DFTD4_\w+|LIBMBD_\w+|XC\d+_P\d+")
_PER_ELEMENT_TAGS = ("VDW_C6", "VDW_C6AU", "VDW_R0", "VDW_R0AU", "VDW_ALPHA")
_PSEUDO_HYDROGEN = re.compile(r"\S+ H\d*\.\d")
_IMPLIED_CUTOFF_KEY = "implied cutoff"
_INCAR_SPELLINGS = {"T": ".TRUE.", "ACCURA": "Accurate", "SINGLE": "Single"}
_RELAXATION_TAGS = {
    "ISMEAR": "0",
    "SIGMA": "0.01",
    "EDIFF": "1E-6",
    "NELM": "200",
    "IBRION": "2",
    "POTIM": "0.2",
    "NSW": "200",
    "EDIFFG": "-0.02",
    "ISIF": "0",
    "ISYM": "0",
    "LWAVE": ".FALSE.",
    "LCHARG": ".FALSE.",
}


def find_vasp_file(path: Path) -> Path | None:
    """Return the file with the settings, if a path is a VASP job's directory or a file in it."""
    if path.is_dir() or vasp_poscar.is_recognised(head := read_head(path)):
        directory = path if path.is_dir() else path.parent
        names = ("OUTCAR", "OUTCAR.gz", "vasprun.xml", "vasprun.xml.gz", "INCAR")
        if settings_path := next(
            (directory / name for name in names if (directory / name).is_file()), None
        ):
            return settings_path
        raise InputError("The directory has no OUTCAR, vasprun.xml or INCAR. Name the job's file.")
    is_incar = "INCAR" in path.name.upper() or re.search(r"(?im)^\s*(ENCUT|ISMEAR) *=", head)
    return path if is_incar or _find_output_reader(head) else None


class VaspTemplate(Template):
    """A relaxation at the Γ point, with the job's functional, cutoff and potentials."""

    is_periodic = True

    def __init__(self, path: Path) -> None:
        self.potcars = _read_potcars(path.parent)
        self.source_tags, self.titles = _read_settings(path, self.potcars)
        tags_without_u = Tags(self.source_tags, LDAU="F")  # DFT+U is matched to the elements later
        level = build_vasp_level(tags_without_u, self.titles or [("H", "PAW_PBE H")])
        if level is None or self.source_tags.get_word("IVDW") == UNNAMED_DISPERSION:
            raise InputError(
                "The file does not show the functional, its dispersion or ENCUT. Give the OUTCAR, "
                "or the INCAR with its POTCAR beside it."
            )
        is_incar = not _find_output_reader(read_head(path))
        self.tags = _select_level_tags(
            self.source_tags, {} if is_incar else get_standard_tags(level.functional)
        )
        if is_incar:
            self.tags |= {
                k: v.strip() for k, v in self.source_tags.items() if _TAG_FAMILIES.fullmatch(k)
            }
        if per_element := [tag for tag in _PER_ELEMENT_TAGS if tag in self.tags]:
            raise InputError(
                f"{per_element[0]} belongs to the job's own elements. Remove it from a copy."
            )
        if self.source_tags.is_enabled("LDAU") and len(
            self.source_tags.get_numbers("LDAUU")
        ) != len(self.titles):
            raise InputError("LDAUU needs the POTCAR beside it, with one value for each potential.")

    def render_files(self, name: str, molecule: Calculation) -> dict[str, str]:
        """Return the files of one job's directory."""
        counts = Counter(SYMBOLS[number] for number in sorted(molecule.numbers, reverse=True))
        order = np.argsort(np.negative(molecule.numbers), kind="stable")
        positions = molecule.positions[order] - molecule.positions.min(axis=0) + _VACUUM_WIDTHS / 2
        cell = np.diag(np.ptp(positions, axis=0) + _VACUUM_WIDTHS)
        lines = [name, "1.0", *map(_format_vector, cell), " ".join(counts)]
        lines += [" ".join(map(str, counts.values())), "Cartesian", *map(_format_vector, positions)]
        tags = (
            {"SYSTEM": name} | self.tags | self._build_hubbard_tags(list(counts)) | _RELAXATION_TAGS
        )
        tags["ISPIN"] = "1"
        if unpaired := molecule.multiplicity - 1:
            moments = f"{len(order)}*{unpaired / len(order):.3f}"
            tags |= {"ISPIN": "2", "NUPDOWN": str(unpaired), "MAGMOM": moments}
        if "LSORBIT" in tags:  # the moments are then vectors
            tags.pop("MAGMOM", None)
        files = {
            "INCAR": "".join(f"{tag} = {value}\n" for tag, value in tags.items()),
            "POSCAR": "\n".join(lines) + "\n",
            "KPOINTS": "Gamma point\n0\nGamma\n1 1 1\n0 0 0\n",
        }
        potentials = [self._get_potcar(symbol) for symbol in counts]
        if all(potentials):
            files["POTCAR"] = "".join(potentials)
        else:
            labels = (self._get_title(symbol).split()[1:2] or [symbol] for symbol in counts)
            files["POTCAR.spec"] = "".join(f"{label}\n" for (label,) in labels)
        return {f"{name}/{file}": text for file, text in files.items()}

    def list_notes(self, elements: set[str]) -> list[str]:
        """Report which potentials and kernel the user must supply."""
        notes = []
        potential_set = f" ({self.titles[0][1].split()[0]})" if self.titles else ""
        if _IMPLIED_CUTOFF_KEY in self.source_tags:
            notes.append(
                f"The INCAR has no ENCUT, so its POTCAR's {self.tags['ENCUT']} eV is written. Jobs "
                "with other potentials have another cutoff, unless you set it."
            )
        if missing := sorted(symbol for symbol in elements if not self._get_potcar(symbol)):
            notes.append(
                f"No POTCAR beside the job has {', '.join(missing)}. Where a directory has a "
                "POTCAR.spec, join the potentials that it lists, in that order, from the same "
                f"library as your job's{potential_set}."
            )
        if "LUSE_VDW" in self.tags:
            notes.append("Copy vdw_kernel.bindat into each directory, if your VASP needs it.")
        return notes

    def _get_potcar(self, symbol: str) -> str:
        """Return an element's potential, if the POTCAR has the one that the job used."""
        return self.potcars.get(self._get_title(symbol), "")

    def _get_title(self, symbol: str) -> str:
        """Return the title of an element's potential; pseudo-hydrogens are ignored."""
        titles = {" ".join(title.split()) for element, title in self.titles if element == symbol}
        first, *others = sorted(t for t in titles if not _PSEUDO_HYDROGEN.match(t)) or [""]
        if others:
            raise InputError(f"The job has both {first} and {others[0]}. Give a job with one.")
        return first

    def _build_hubbard_tags(self, symbols: list[str]) -> dict[str, str]:
        """Return the job's DFT+U, if it acts on any of these elements."""
        if not self.source_tags.is_enabled("LDAU"):
            return {}
        elements = [symbol for symbol, _ in self.titles]
        tags = {}
        for letter, default in (("L", -1), ("U", 0), ("J", 0)):
            values = dict(
                zip(elements, self.source_tags.get_numbers(f"LDAU{letter}"), strict=False)
            )
            tags[f"LDAU{letter}"] = " ".join(f"{values.get(s, default):g}" for s in symbols)
        if not any(Tags(tags).get_numbers("LDAUU") + Tags(tags).get_numbers("LDAUJ")):
            return {}
        return {
            "LDAU": ".TRUE.",
            "LDAUTYPE": f"{self.source_tags.get_number('LDAUTYPE', 2):g}",
        } | tags


def _find_output_reader(head: str) -> ModuleType | None:
    """Return the reader of an OUTCAR or a vasprun.xml; None for an INCAR."""
    return next((reader for reader in (vasp_outcar, vasp_xml) if reader.is_recognised(head)), None)


def _read_settings(path: Path, potcars: dict[str, str]) -> tuple[Tags, list[tuple[str, str]]]:
    """Return a job's tags, and the element and title of each of its potentials."""
    if reader := _find_output_reader(read_head(path)):
        with report_parse_errors():
            tags, types = reader.read_settings(path)
    else:
        text = re.sub(r"[!#].*", "", read_text(path).upper()).replace("\\\n", " ")
        tags = Tags(re.findall(r"(?m)(?:^|;)\s*(\w+)\s*= *([^;\n]*)", text))
        types = [AtomType(title, 0, 0, 0) for title in potcars]
        cutoffs = re.findall(r"ENMAX *= *([\d.]+)", "".join(potcars.values()))
        if cutoffs and not tags.get_number("ENCUT"):
            tags["ENCUT"] = tags[_IMPLIED_CUTOFF_KEY] = max(cutoffs, key=float)
    return tags, [(SYMBOLS[atom_type.number], atom_type.title) for atom_type in types]


def _read_potcars(directory: Path) -> dict[str, str]:
    """Return the text of each potential in a directory's POTCAR, by its title."""
    path = next((directory / n for n in ("POTCAR", "POTCAR.gz") if (directory / n).is_file()), None)
    *parts, _ = re.split(r"(?<=End of Dataset)[ \t]*\n?", read_text(path) if path else "")
    return {" ".join(part.strip().partition("\n")[0].split()): part + "\n" for part in parts}


def _select_level_tags(source: Tags, implied: dict[str, float]) -> dict[str, str]:
    """Return the tags that make the level, without those that are off or have no effect."""
    is_hybrid, is_nonlocal = source.is_enabled("LHFCALC"), source.is_enabled("LUSE_VDW")
    names = (
        _COMMON_TAGS.split()
        + _HYBRID_TAGS.split() * is_hybrid
        + _NONLOCAL_TAGS.split() * is_nonlocal
    )
    names += _DISPERSION_TAGS.split() * bool(source.get_number("IVDW") or source.is_enabled("LVDW"))
    names += [
        name for name in _FRACTION_TAGS.split() if is_hybrid or source.get_number(name, 1) != 1
    ]
    tags = {name: f"{value:g}" for name, value in implied.items()}
    for name in names:
        word = source.get_word(name)
        word = word.strip(".") if word.startswith(".") else word
        if name in ("XC", "XC_C") and word:
            tags[name] = re.split(r"[!#]|FUNCTIONAL", source[name])[0].strip()
        elif name == "LREAL" and word[:1] in ("T", "A"):  # an output shows Auto as true
            tags[name] = "Auto"
        elif word not in ("", "F", "FALSE", "-1") and not (
            word == "0" and name in _COMMON_TAGS.split()
        ):
            tags[name] = _INCAR_SPELLINGS.get(word.removesuffix("RUE"), word)
    return tags | {"ALGO": "All"} if is_hybrid or "METAGGA" in tags else tags


def _format_vector(values: np.ndarray) -> str:
    return "".join(f"{value:12.6f}" for value in values)
