"""The level of theory in an ORCA input.

Any option that may change the energy becomes a setting, so that no correction matches by accident.
"""

import re
from collections.abc import Sequence

from dftcal.core.calculation import Kind
from dftcal.core.elements import SYMBOLS
from dftcal.core.level import RESTRICTED_OPEN, Level
from dftcal.readers import bases, common, conventions, printout

_IGNORED_KEYWORDS = re.compile(
    r"(very|extreme|normal|strong|medium|sloppy|loose|crude|tight)*(scf|c?opt|zopt)|scfconv\d+"
    r"|sp|energy|(num|an)?freq|(en|num)grad|optts|gdiis-[cz]?opt|(very)?(slow|easy|normal)conv"
    r"|(no)?(final|def)?gridx?s?\d*|(no)?(ri|rijcosx|cosx|rijk|ri-jk|rijonx|rijdx|split-ri-j)|ri-j"
    r"|autoaux|.*/(j|jk|c)|pal\d+(\(.*\))?|(no)?(k?diis|soscf|trah|damp|lshift|autostart|usesym\w*)"
    r"|(mini|small|normal|large|no)print|(no)?print\w+|(no)?(pop|mulliken|loewdin|mayer|reducedpop)"
    r"|allpop|hirshfeld|chelpg|mbis|nbo|npa|aim|uno|uco|nmr|(xyz|pdb)file|(no)?keep\w+|bohrs|angs"
    r"|moread|pmodel|patom|hueckel|hcore|(semi)?direct|conv|nrscf|dft|r?o?[ru]?ks|(r|u|ro)hf"
    r"|frozencore|normalpno|mass2016|(no)?(use)?shark|libint|nopropfile"
    r"|def2-ecp|scfstab|(no)?cheapints|(no)?numcalc|.*-(cabs|optri)|(no)?(autotrah|moprint|cnv\w+)"
    r"|forceconv|scfconvforced|(no)?split-?ri-?j|readints|resp|l-opt|calchess|numhess|(no)?vpt2"
    r"|irc|scants|(\w+-)?neb(-\w+)?|md|goat(-\w+)?"
)
_METHOD = re.compile(
    r"hf|.*(lyp|pbe|tpss|scan|b97|pw91|pw6b95|pwpb95|mp[23]|ccsd|qcisd|xtb|-3c).*|m[0n]\d.*|bp(86)?"
    r"|pbeh3c|am1|pm3|mndo|gfn-?ff"
)
# Keywords that ask for DFT, apart from the functionals in _METHOD.
_DFT_KEYWORD = re.compile(
    r"dft|(r|u|ro)?ks|hfs|ls?da?|vwn[35]?|pwlda|pwp1?|b[13]p(86|w|w91)?|m?pw1?pw|libxc\(.*"
)
# These have a basis of their own, whatever ORCA announces.
_BUILT_IN_BASIS_METHODS = re.compile(r".*xtb.*|am1|pm3|mndo|gfn-?ff")
_BASIS = re.compile(r"(.*-)?(def2?-|cc-p|pc\w*-\d|ano-).*|(\d-\d+\+*|sto-\d)g.*|(sv|[tq]zv)[p()]*")
# A bare D3 means Becke–Johnson damping.
_DISPERSIONS = {
    "d3": "D3(BJ)",
    "d3bj": "D3(BJ)",
    "d3zero": "D3",
    "d30": "D3",
    "d2": "D",
    "d4": "D4",
}
_GAUSSIAN_B3LYP = re.compile(r"b3lyp[/_-]g(?=$|-d)")
_SETTINGS = {
    "nofrozencore": conventions.ALL_ELECTRON,
    r"gcp\(.*": "gCP",
    r"(dkh|zora|iora|x2c).*": "relativistic",
}
_IGNORED_BLOCKS = re.compile(
    "pal|maxcore|output|plots|elprop|eprnmr|nbo|moinp|base|id|geom|freq|coords|loc|chelpg|shark"
    "|cpcm|irc|neb|md|paras|goat|sym|symmetry|cosx|vpt2"
)
_IGNORED_OPTIONS = re.compile(
    r"\b(\w*grid\w*|intacc\w*|aux\w*|z_\w+|max\w+|density|natorbs|print\w*|ri|runtyp|usecosx"
    r"|stol|l(?:evel)?shift|write\w+|storage|trafotype)\b"
    r"[ =]+\S+|\bend\b"
)
_SCF_OPTIONS = re.compile(
    r"\b(efield|qfield|smeartemp|fracocc|brokensym|flipspin|finalms|rotate|deltascf)\b.*"
)
_KINDS: dict[Kind, str] = {
    "saddle point": r"(?m)^\s*!.*\b(optts|scants|neb-ts)\b|\bts_search\s+ef",
    "path": r"(?m)^\s*!.*\b(irc|neb|md|goat)\b",
    "scan": r"%\s*paras\b|\bscan\s+[bad]\s+\d",
}
_ELEMENT_BASIS = re.compile(r"(?s)\b(new|add)gto\s+(\w+)(.*?)\bend\b")
COMPOUND = "The job is a compound script. Run the step that you need as a plain job."
_FAULTS = {
    r"(?m)^\s*!.*(qmmm|\bqm/)|%\s*qmmm": common.LAYERED,
    r"(?m)^\s*!.*\b(c-?pcmc?|smd|cosmo\w*|alpb|ddcosmo|cpcmx)\b|%\s*(cpcm|cosmo)": common.SOLVENT,
    r"\b(constraints|partial_hess|hybrid_hess|optimizehydrogens\s+true|opth)\b": common.FROZEN,
    r"%\s*(tddft|cis|rocis)\b|eom-(dlpno-)?ccsd": common.EXCITED,
    r"%\s*compound": COMPOUND,
}


def find_input_fault(deck: str) -> str:
    """Return the reason why no job with this input can be used, if there is one."""
    return printout.find_fault(_remove_quoted_text(deck), _FAULTS)


def classify_input(deck: str) -> Kind:
    """Return what the input of one job asks for."""
    return printout.find_kind(_remove_quoted_text(deck), _KINDS)


def _remove_quoted_text(deck: str) -> str:
    return re.sub(r'"[^"\n]*"', "", deck.casefold())


def build_input_level(
    decks: list[str], basis: str, text: str, multiplicity: int, numbers: Sequence[int] = ()
) -> Level:
    """Name the level of a job.

    Parameters
    ----------
    decks
        The inputs of the jobs up to this one, without comments.
    basis
        The basis that ORCA announced, if it is known to be this job's.
    text
        The job's printout.
    numbers
        The molecule's atomic numbers, by which a mixed basis is named.
    """
    deck = "\n".join(decks).casefold()
    method, dispersion, named_basis, settings = "", "", "", _parse_block_settings(deck)
    for word in _split_keywords(deck):
        if word in _DISPERSIONS:
            is_inherited = word not in _split_keywords(decks[-1].casefold())
            is_unused = is_inherited and "\nDispersion correction" not in text
            dispersion = "" if is_unused else _DISPERSIONS[word]
        elif _IGNORED_KEYWORDS.fullmatch(word):
            continue
        elif word == basis.casefold() or _BASIS.fullmatch(word):
            named_basis = word
        elif _METHOD.fullmatch(word):
            method = method if method and word == "hf" and len(decks) == 1 else word
        else:
            setting_names = (name for key, name in _SETTINGS.items() if re.fullmatch(key, word))
            settings.append(next(setting_names, word))

    method = re.sub("^(ri|autoci)-", "", method or "hf")
    if method == "hf" and _is_dft(deck, text):
        method = conventions.UNNAMED_FUNCTIONAL
    method = {"xtb": "xtb2", "gfn-xtb": "xtb1", "pbeh3c": "pbeh-3c"}.get(method, method)
    method = re.sub(r"(?<!wb97x)-d3$", "-d3bj", method).replace("b3lyp_tm", "b3lyp")
    if Level(method).functional == "B3LYP":
        settings.append("VWN5")
    if not conventions.CORRELATED.search(method):  # a plain functional freezes no core anyway
        settings = [setting for setting in settings if setting != conventions.ALL_ELECTRON]
    if multiplicity > 1 and re.search(r"HFTyp +\.+ RO", text):
        settings.append(RESTRICTED_OPEN)
    named_basis = printout.find_last_group(r'\bbasis[ =]+"([^"\n]+)"', deck, named_basis)
    if _BUILT_IN_BASIS_METHODS.fullmatch(method) or (method.endswith("-3c") and not named_basis):
        basis = named_basis = ""
    basis = basis or named_basis
    if re.search(r"\b(new|add)gto\b|\bgtoname\b", deck):
        basis, elements = bases.name_basis(
            numbers, _read_basis_assignments(deck, basis, text), deck + text
        )
        settings += elements
    name = _GAUSSIAN_B3LYP.sub("b3lyp", method).upper()
    return conventions.name_level("ORCA", name, dispersion, basis, settings)


def _is_dft(deck: str, text: str) -> bool:
    """Say whether a job that names no known functional is DFT: by its printout, else its input."""
    if hamiltonian := printout.find_last_group(r"Method +\.+ +(DFT|Hartree-Fock)\(GTOs\)", text):
        return hamiltonian == "DFT"
    return bool(
        any(map(_DFT_KEYWORD.fullmatch, _split_keywords(deck)))
        or re.search(r"\b(functional|exchange|correlation|method[ =]+dft\w*)\b", deck)
        or re.search(r"\nE\(XC?\) +:", text)
    )


def _read_basis_assignments(deck: str, default: str, text: str) -> list[tuple[str, str]]:
    """Return the basis of each element; nothing if single atoms have their own."""
    if re.search(r"\d\.\d*[ \t]+(new|add)gto\b", deck):
        return []
    if "gtoname" in deck:  # only PrintBasis shows what the file holds
        basis_text = printout.slice_from_last(text, "\nBASIS SET IN INPUT FORMAT").partition(
            "AUXILIARY"
        )[0]
        deck, default = re.sub("#.*", "", basis_text.casefold()), ""
    names = {bases.ANY_ELEMENT: default}
    for action, label, definition in _ELEMENT_BASIS.findall(deck):
        symbol = SYMBOLS[int(label)].casefold() if label.isdigit() else label
        start = f"{names.get(symbol, default).casefold()} + " * (action == "add")
        names[symbol] = start + bases.name_definition(definition)
    return list(names.items())


def _split_keywords(deck: str) -> list[str]:
    return " ".join(re.findall(r"(?m)^[ \t]*!(.*)", deck)).replace("!", " ").split()


def _parse_block_settings(deck: str) -> list[str]:
    settings = []
    for name, body in re.findall(r"%\s*(\w+)([^%!*]*)", deck):
        if name == "scf":
            settings += [match[0].removesuffix("end") for match in _SCF_OPTIONS.finditer(body)]
        elif name in ("method", "basis", "mp2", "mdci"):
            remainder = re.sub(
                r"(?s)\b(new|add)\w*gto\b.*?\bend\b|\b(basis|gto\w*name)[ =]+\S+", " ", body
            )
            remainder, count = re.subn(r"frozencore[ =]+fc_none", " ", remainder)
            settings += [conventions.ALL_ELECTRON] * count
            remainder = _IGNORED_OPTIONS.sub(
                " ", re.sub(r"frozencore[ =]+fc_electrons", " ", remainder)
            )
            settings += [remainder] if remainder.strip() else []
        elif not _IGNORED_BLOCKS.fullmatch(name):
            settings.append("relativistic" if name == "rel" else name)
    return settings
