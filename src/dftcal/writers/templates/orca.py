"""ORCA inputs with the keywords and blocks of another job."""

import re

from dftcal.core.calculation import Calculation
from dftcal.core.errors import InputError
from dftcal.readers.orca import split_jobs
from dftcal.writers.templates.base import (
    SINGLE_POINT_NOTE,
    SOLVENT_NOTE,
    Template,
    format_coordinates,
)

_SOLVENT = re.compile(r"(?i)(c-?pcm[cx]?|smd|(dd)?cosmo\w*|alpb)(\(.*)?")
_TASK_KEYWORD = re.compile(
    r"(?i)(very|tight|normal|loose|sloppy|crude|gdiis-|l-)*[cz]?opt(ts|h)?|(num|an)?freq|sp|energy"
    r"|(en|num)grad|\S*neb\S*|irc|md|goat\S*|scants|moread|noiter|bohrs|angs|nmr|nbo|npa|scfstab"
)
_TASK_BLOCK = re.compile(
    "(?i)geom|freq|coords|moinp|base|id|cpcm|cosmo|irc|neb|md|paras|plots|eprnmr|nbo|loc|goat"
)
_SCF_STATE_OPTION = re.compile(
    r"(?i)\b(moinp|guess|brokensym|flipspin|finalms)[ =]+\S+|\bhftyp[ =]+[ru](hf|ks)"
)
_MOLECULE_SPECIFIC = re.compile(r"(?i)%\s*(tddft|cis|casscf|mrci|pointcharges|qmmm)\b|\brotate\b")
# DLPNO's gradients are for closed shells, and O2 is among the molecules.
_NO_GRADIENT = re.compile(
    r"(?i)ccsd|\bccd\b|qcisd|cisd|cepa|\bn?cpf|mp[34]|f12|dlpno|extrapolate|97m\(2\)|\bcitype\b"
)
_NO_HESSIAN = re.compile(r"(?i)mp2|2\w*-?plyp|dsd|dod|pwpb|dh\b|97x-2|97[xm]-v\b|-nl\b|\b(sc)?nl\b")


class OrcaTemplate(Template):
    """An optimisation, with frequencies if the input has them; without a gradient, an energy."""

    def __init__(self, text: str) -> None:
        deck, *later_jobs = split_jobs(text)
        if later_jobs or re.search(r"(?i)%\s*compound", deck):
            raise InputError("The input has several jobs. Give one with the single job to copy.")
        if match := _MOLECULE_SPECIFIC.search(deck):
            raise InputError(f"The input's '{match[0]}' belongs to its own molecule. Remove it.")
        deck = re.sub(r"(?ms)^\s*\*\s*\w+file\b[^\n]*|^\s*\*.*?\*", "\n", deck)
        keywords = " ".join(re.findall(r"(?m)^\s*!(.*)", deck)).replace("!", " ").split()
        self.keywords = [
            w for w in keywords if not (_TASK_KEYWORD.fullmatch(w) or _SOLVENT.fullmatch(w))
        ]
        blocks = re.findall(r"(%\s*(\w+)[^%]*)", re.sub(r"(?m)^\s*!.*", "", deck))
        method_blocks = (block.strip() for block, name in blocks if not _TASK_BLOCK.fullmatch(name))
        self.blocks = _SCF_STATE_OPTION.sub("", "".join(f"{block}\n" for block in method_blocks))
        if not self.keywords and not self.blocks:
            raise InputError("The input names no method. Give a complete job.")
        self.has_solvent = any(map(_SOLVENT.fullmatch, keywords)) or "cpcm" in deck.casefold()
        numerical = [word for word in keywords if word.casefold() == "numgrad"][:1]
        # F12 is also in the names of bases.
        method = " ".join(
            [*(w for w in self.keywords if not re.match(r"(?i)[\w-]*cc-p", w)), self.blocks]
        )
        self.is_single_point = not numerical and bool(_NO_GRADIENT.search(method))
        frequencies = [word for word in keywords if word.casefold().endswith("freq")][:1]
        if frequencies and (numerical or _NO_HESSIAN.search(method)):
            frequencies = ["NumFreq"]
        self.keywords += [] if self.is_single_point else ["Opt", *numerical, *frequencies]

    def render_files(self, name: str, molecule: Calculation) -> dict[str, str]:
        """Return one input file."""
        restricted = ("rks", "rhf") if molecule.multiplicity > 1 else ()
        keywords = [
            "U" + word[1:] if word.casefold() in restricted else word for word in self.keywords
        ]
        geometry = (
            f"* xyz {molecule.charge} {molecule.multiplicity}\n{format_coordinates(molecule)}*\n"
        )
        return {f"{name}.inp": f"# {name}\n! {' '.join(keywords)}\n{self.blocks}{geometry}"}

    def list_notes(self, elements: set[str]) -> list[str]:
        """Report whether the solvent or the optimisation was dropped."""
        return [SOLVENT_NOTE] * self.has_solvent + [SINGLE_POINT_NOTE] * self.is_single_point
