"""The banners of programs whose outputs are not read, so that a refusal can name them."""

import re

# Each is more than the program's name, which a table or a note may hold too.
_BANNERS = {
    "Firefly": r"Firefly version \d|PC GAMESS(?:/Firefly)? version \d",
    "GAMESS-UK": r"GAMESS-UK (?:Input Data Set|Executable)|G A M E S S - U K",
    "GAMESS": r"GAMESS VERSION =|EXECUTION OF GAMESS BEGUN",
    "Turbomole": r"TURBOMOLE (?:rev\. |V\d|GmbH)|T U R B O M O L E|is from TURBOMOLE|TURBODIR",
    "CP2K": r"CP2K\| version string",
    "CFOUR": r"CFOUR Coupled-Cluster techniques|<<< +CCCCCC +CCCCCC +\|\|\|",
    "MOPAC": r"\*\* +MOPAC ?v?\d|Cite this (?:program|work) as: +MOPAC",
    "ADF": r"Amsterdam (?:Density Functional +\(ADF\)|Modeling Suite \(AMS\))",
    "Dalton": r"Dalton - An Electronic Structure Program|This is output from (?:LS)?DALTON",
    "Molcas": r"MOLCASMOL|OPENMOLCASOPE|This run of MOLCAS",
    "FHI-aims": r"Invoking FHI-aims",
    "CASTEP": r"CCC +AA +SSS +TTTTT +EEEEE +PPPP|Welcome to [\w ]*CASTEP",
    "Jaguar": r"\| +Jaguar version \d",
    "TeraChem": r"\* +TeraChem v\d",
    "MRCC": r"MRCC program system",
    "ABINIT": r"\.Version \S+ of ABINIT",
    "SIESTA": r"WELCOME TO SIESTA",
    "CRYSTAL": r"\* +CRYSTAL ?\d\d +\*",
    "DFTB+": r"\| +DFTB\+ +(?:release|development|\(Release)",
    "DMol3": r"Materials Studio DMol\^3",
    "Serenity": r"# +Serenity +#",
    "Psi3": r"PSI3: An Open-Source",
    "a Quantum ESPRESSO code other than pw.x": r"Program (?:NEB|PHONON|CP|DYNMAT) v\.\S+ starts",
}


def identify_unsupported_program(head: str) -> str | None:
    """Return the program that wrote a file which starts like this, if it is one of these."""
    return next((name for name, banner in _BANNERS.items() if re.search(banner, head)), None)
