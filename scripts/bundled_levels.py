"""The name, level of theory, energy convention and source of each bundled correction."""

import re
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from dftcal.model.schema import EnergyConvention
from scripts.reference_sets import DFT_LEVELS, compute_atom_offsets

SOURCES = {
    "rmg": "The reference set of RMG-database (Green group, MIT)",
    "ppe1694": "PPE1694: Das, Chakraborty and Ramakrishnan, J. Chem. Phys. 154, 044113 (2021)",
    "gscdb": "W4-17's atomization energies, from GSCDB137 (Liang and Head-Gordon, CC BY 4.0)",
    "g4": "G4 values of TCIT (Zhao and Savoie) and of RMG-database (Farina, West and others)",
}

TABLE_NOTES = {
    "rmg": "Raw is taken to be on Arkane's atom energies; ppe1694-* take the atomization route.",
    "ppe1694": "Raw is taken to be by the atomization route.",
    "gscdb": "Raw is taken to be by the atomization route.",
}

# The table's column: the correction's name and level.
RMG_LEVELS = {
    "b3lyp2023/def2tzvp": ("b3lyp-d3bj", "B3LYP-D3(BJ)/def2-TZVP"),
    "b2plypd32023/def2tzvp": ("b2plyp-d3bj", "B2PLYP-D3(BJ)/def2-TZVP"),
    "b97d32023/def2tzvp": ("b97-d3bj", "B97-D3(BJ)/def2-TZVP"),
    "bp862023/def2tzvp": ("bp86", "BP86/def2-TZVP"),
    "m062x2023/def2tzvp": ("m06-2x", "M06-2X/def2-TZVP"),
    "pbe1pbe2023/def2tzvp": ("pbe0", "PBE0/def2-TZVP"),
    "wb97xd2023/def2tzvp": ("wb97x-d", "wB97X-D/def2-TZVP"),
    "wb97xd3/def2tzvp": ("wb97x-d3", "wB97X-D3/def2-TZVP"),
    "wb97mv/def2tzvpd": ("wb97m-v", "wB97M-V/def2-TZVPD"),
    "wb97mv2023/def2tzvpd": ("wb97m-v-2023", "wB97M-V/def2-TZVPD"),
    "cbsqb32023": ("cbs-qb3", "CBS-QB3"),
    "g42023": ("g4", "G4"),
    "ccsd(t)f12/ccpvdzf12//wb97xd3/def2tzvp": (
        "ccsdt-f12-dz",
        "CCSD(T)-F12/cc-pVDZ-F12//wB97X-D3/def2-TZVP",
    ),
    "ccsd(t)f12/ccpvtzf12//wb97xd3/def2tzvp": (
        "ccsdt-f12-tz",
        "CCSD(T)-F12/cc-pVTZ-F12//wB97X-D3/def2-TZVP",
    ),
    "dlpnoccsd(t)f122023/ccpvdzf12": ("dlpno-ccsdt-f12-dz", "DLPNO-CCSD(T)-F12/cc-pVDZ-F12"),
    "dlpnoccsd(t)f122023/ccpvtzf12": ("dlpno-ccsdt-f12-tz", "DLPNO-CCSD(T)-F12/cc-pVTZ-F12"),
}
PPE_WITHOUT_BASIS = {"G4(MP2)", "G4", "ccCA", "CBS-QB3", "PM6", "PM7"}

# The energy conventions that the tests verify: the factor on the frequencies, its divisor
# for the zero-point energy, and the evidence.
VERIFIED_CONVENTIONS = {
    "b3lyp-d3bj": (1.004, 1.014, "molecules recomputed in PySCF"),
    "b97-d3bj": (0.988, 1.014, "molecules recomputed in PySCF"),
    "m06-2x": (0.987, 1.014, "molecules recomputed in PySCF"),
    "pbe0": (0.995, 1.014, "molecules recomputed in PySCF"),
    "b2plyp-d3bj": (0.995, 1.014, "Gaussian logs"),
    "wb97x-d": (0.991, 1.014, "Gaussian logs"),
    "cbs-qb3": (0.99, 1.0, "a Gaussian log"),
    "g4": (0.9854, 1.0, "a Gaussian log"),
}


# The functionals that GSCDB spells in a way of its own.
GSCDB_NAMES = {
    "wB97M2": "wB97M(2)",
    "CAMB3LYP": "CAM-B3LYP",
    "M052X": "M05-2X",
    "M062X": "M06-2X",
    "M08HX": "M08-HX",
    "SOGGA11X": "SOGGA11-X",
}
COMPUTED_EVIDENCE = "fitted on `dftcal compute`'s results"


class BundledLevel(NamedTuple):
    """The metadata of a bundled correction."""

    name: str
    level: str
    convention: EnergyConvention
    source: str


def describe_level(data_directory: Path, key: str) -> BundledLevel:
    """Describe the column with this key, which is ``set: title``."""
    data_set, title = key.split(": ")
    if data_set == "own":
        convention = EnergyConvention(
            job_quantity="total-enthalpy",
            offsets_hartree=compute_atom_offsets(title),
            evidence=COMPUTED_EVIDENCE,
            table_note=TABLE_NOTES["ppe1694"],
            atomization=True,
        )
        return BundledLevel(
            f"{title}-svp", DFT_LEVELS[title], convention, format_computed_source("rmg", "ppe1694")
        )
    if data_set == "rmg":
        name, level = RMG_LEVELS[title]
    else:
        level = GSCDB_NAMES.get(title, title)
        name = re.sub(r"\W+", "-", level.casefold()).strip("-")
        if level not in PPE_WITHOUT_BASIS:
            level += "/def2-QZVPPD" if data_set == "gscdb" else "/def2-QZVP//B3LYP/6-31G(2df,p)"
    convention = EnergyConvention(table_note=TABLE_NOTES[data_set])
    if data_set == "rmg" and name in VERIFIED_CONVENTIONS:
        factor, divisor, evidence = VERIFIED_CONVENTIONS[name]
        offsets = pd.read_csv(data_directory / "rmg" / "element_offsets.csv").query(
            "level == @title"
        )
        convention = EnergyConvention(
            job_quantity="total-enthalpy",
            table_note=TABLE_NOTES["rmg"],
            zpe_scale=round(factor / divisor, 6),
            frequency_scale=factor,
            offsets_hartree=dict(zip(offsets.element, offsets.offset_hartree, strict=True)),
            evidence=f"reproduces the tabulated values to 0.05 kcal/mol, from {evidence}",
        )
    return BundledLevel(
        f"{data_set}-{name}", level, convention, f"{SOURCES[data_set]}, column {title}"
    )


def format_computed_source(*sets: str) -> str:
    """Return the source of a correction for our own jobs, with the references of these sets."""
    return f"dftcal's own jobs. References: {'; '.join(SOURCES[name] for name in sets)}"
