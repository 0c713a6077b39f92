"""What the name of a mechanism's species says about its structure, spin state and phase."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from dftcal.core.errors import StructureError
from dftcal.core.formulas import parse_formula
from dftcal.core.species import Species
from dftcal.fragments.smiles import to_species
from dftcal.mechanisms.condensed_formulas import parse_condensed_formula
from dftcal.mechanisms.records import Entry
from dftcal.thermo.measured import iter_measured

# Molecules whose molecular formula has no other common meaning.
_SOLE_ISOMERS = """
[H] [O] [N] [C] [S] [F] [Cl] [Br] [I] [He] [Ne] [Ar] [Kr] [Xe] [H][H] O=O N#N FF ClCl BrBr II [OH]
[SH] [NH] [CH] [C]#N [N]=O [C-]#[O+] S=O S=S [O]Cl F Cl Br I O S N [NH2] [CH2] [CH3] C [SiH4] P [O]O
OO O=C=O O=C=S S=C=S O=S=O O=S(=O)=O [O-][O+]=O CC [CH2]C CCC CO CS CN CF CCl CBr FCF ClCCl FC(F)F
ClC(Cl)Cl FC(F)(F)F ClC(Cl)(Cl)Cl NN [NH]N [C]#C C=C [CH]=C C#C C=O [CH]=O [O]N=O [N-]=[N+]=O
[O][N+](=O)[O-] O[N+](=O)[O-] N#CC#N
"""
# Hydrocarbons whose prefix names no substituent of a condensed formula.
_PREFIXED_HYDROCARBONS = {
    "AC3H4": "C=C=C",
    "PC3H4": "C#CC",
    "CC3H4": "C1=CC1",
    "CC3H6": "C1CC1",
    "IC4H8": "C=C(C)C",
    "IC4H10": "CC(C)C",
    "IC5H12": "CCC(C)C",
    "NEOC5H12": "CC(C)(C)C",
    "IC8H18": "CC(C)CC(C)(C)C",
}
_SINGLET_METHYLENE = re.compile(
    r"(1|S[-X]?)CH2|CH2(\*|[-_]?S(ING(LET)?)?|GSG|\((S|SING(LET)?|1?A1?)\))"
)
_TRIPLET_METHYLENE = re.compile(r"(3|T[-X]?)CH2|CH2([-_]?T|\((T|TRIP(LET)?|3B1)\))")
# Condensed formulas that are also the molecular formula of another common isomer or spin state.
_AMBIGUOUS_FORMULA = re.compile(r"(C2H3?|CH2?)(N|NO\d?|O\d?|S)|(CH3|C[26]H5)NO|C6H5|HNO2|CNO|OCCO")
# The order of these atoms is not that of the common isomer.
_OTHER_ISOMERS = ("COH", "HOC", "CSO", "OSC", "SOC", "H2OC")
_PHASE_MARK = re.compile(
    r"(?i).*(\((l|liq\w*|gr|cr|sol\w*|aq|ads?)\)|[-_](liq|liquid|solid|aq|ads))"
)
_STATE_MARK = re.compile(
    r"(?i).*(\*.*|\(([st]|[abc]'*|(sing|trip|ex)\w*|[1-5][spd]\w*|[ab]\d\w*|v=?\d*)\)"
    r"|[-_](ex|exc|excited|star|singlet|triplet))"
)
_STEREO_MARK = re.compile(r"(?i)cis|trans|syn|anti|^\(?[ctez]\)?[-_]|[-_(][cez]\)?$|^(?-i:[ct]H)")


def strip_suffix(name: str) -> str:
    """Return a name without RMG's index, or a mark of the gas phase."""
    return re.sub(r"(?i)(?<=.)(\(\d+\)|\(g(as)?\)|_g(as)?)$", "", name)


def is_generated_formula(name: str) -> bool:
    """Return whether a name is a molecular formula with an index, as RMG calls any isomer."""
    return bool(re.fullmatch(r"C\d*H\d*(N\d*)?(O\d*)?S?\(\d+\)", name))


def has_composition(species: Species, entry: Entry) -> bool:
    """Return whether a structure has the atoms and the charge of an entry."""
    return dict(species.composition) == dict(entry.atoms) and species.charge == entry.charge


def parse_species_name(entry: Entry) -> Species | None:
    """Return the structure that an entry's name spells out, if it has the entry's composition."""
    for smiles, multiplicity in _list_interpretations(strip_suffix(entry.name), entry):
        with suppress(StructureError):
            if has_composition(species := to_species(smiles, None, multiplicity), entry):
                return species
    return None


def _list_interpretations(name: str, entry: Entry) -> Iterator[tuple[str, int | None]]:
    upper = name.upper()
    if _SINGLET_METHYLENE.fullmatch(upper):
        yield "[CH2]", 1
    if _TRIPLET_METHYLENE.fullmatch(upper):
        yield "[CH2]", 3
    if has_state_mark(name) or has_phase_mark(name):
        return
    if (sole := find_sole_isomer(entry)) and _is_molecular_formula(name, entry):
        yield sole.smiles, None
    # n-C3H7 and C3H5-A are written NC3H7 and AC3H5 too.
    formula = re.sub(r"^(N|I|S|T|P|A|C|NEO)[-_](?=C\d)", r"\1", upper)
    formula = re.sub(r"^(C3H[457])[-_]?([NISTPA])$", r"\2\1", formula)
    if formula in _PREFIXED_HYDROCARBONS:
        yield _PREFIXED_HYDROCARBONS[formula], None
    if alkane := re.fullmatch(r"NC(\d\d?)H\d\d?", formula):
        yield "C" * int(alkane[1]), None
    is_ambiguous = is_generated_formula(entry.name) or _AMBIGUOUS_FORMULA.fullmatch(formula)
    if not is_ambiguous and (smiles := parse_condensed_formula(formula)):
        yield smiles, None
    if species := _index_common_names().get(name.casefold()):
        yield species.smiles, species.multiplicity
    if entry.atoms.get("H") or re.search(r"[\[=#]", name):  # RMG names species by their SMILES
        yield name, None


def _is_molecular_formula(name: str, entry: Entry) -> bool:
    """Return whether a name only counts the entry's atoms, in an order that implies no isomer."""
    symbols = re.findall(r"(?i)(cl|br|si|he|ne|ar|kr|xe|[a-z])(\d{0,3})", name)
    formula = "".join(symbol.capitalize() + count for symbol, count in symbols)
    if formula.upper() != name.upper() or formula in _OTHER_ISOMERS:
        return False
    is_plain = len({symbol for symbol, _ in symbols}) == len(symbols)
    return is_plain and parse_formula(formula) == (Counter(entry.atoms), 0)


def is_formula_of(name: str, entry: Entry) -> bool:
    """Return whether a text is a formula, molecular or condensed, of the entry's atoms."""
    spellings = (name, name.upper(), name.capitalize(), name.upper().replace("CL", "Cl"))
    return any(parse_formula(text) == (Counter(entry.atoms), 0) for text in spellings)


def has_affix(entry: Entry) -> bool:
    """Return whether a name is a formula with more before or after it, as OHV and 1O2 are."""
    name = strip_suffix(entry.name)
    parts = (
        part for index in range(1, min(len(name), 40)) for part in (name[:index], name[index:])
    )
    return any(is_formula_of(part, entry) for part in parts)


def has_phase_mark(name: str) -> bool:
    """Return whether a name marks a condensed or adsorbed species."""
    return bool(_PHASE_MARK.fullmatch(strip_suffix(name)))


def has_state_mark(name: str) -> bool:
    """Return whether a name marks an electronic or vibrational state; ``(S)`` may also be solid."""
    return bool(_STATE_MARK.fullmatch(strip_suffix(name)))


def has_stereo_mark(name: str) -> bool:
    """Return whether a name may mark a stereoisomer or a conformer."""
    return bool(_STEREO_MARK.search(strip_suffix(name)))


def parse_multiplicity(name: str) -> int | None:
    """Return the multiplicity of a name that ends in ``(S)`` or ``(T)``."""
    return {"(S)": 1, "(T)": 3}.get(strip_suffix(name)[-3:].upper())


def find_sole_isomer(entry: Entry) -> Species | None:
    """Return the only common structure of an entry's composition, if there is just one."""
    return None if entry.charge else _index_sole_isomers().get(frozenset(entry.atoms.items()))


@cache
def _index_sole_isomers() -> dict[object, Species]:
    molecules = map(to_species, _SOLE_ISOMERS.split())
    return {frozenset(species.composition.items()): species for species in molecules}


@cache
def _index_common_names() -> dict[str, Species]:
    names = {record.name.casefold(): record.species for record in iter_measured()}
    elements = {
        "hydrogen": "[H][H]",
        "nitrogen": "N#N",
        "oxygen": "O=O",
        "argon": "[Ar]",
        "helium": "[He]",
    }
    return names | {name: to_species(smiles) for name, smiles in elements.items()}
