"""The names of exported species."""

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from hashlib import sha256
from pathlib import Path

from dftcal.chemistry.estimates import Estimate
from dftcal.chemistry.species_registry import SpeciesRegistry
from dftcal.chemistry.structures import is_best_known
from dftcal.core.elements import SYMBOLS
from dftcal.core.errors import InputError
from dftcal.core.files import PathLike, read_text
from dftcal.core.formulas import parse_formula
from dftcal.core.species import Species
from dftcal.fragments.identity import Identity, compute_identity
from dftcal.inputs.names import get_short_name
from dftcal.readers.tables.sheets import normalize_header, read_sheet, to_text
from dftcal.writers.catmap_names import get_catmap_name

NamesLike = Mapping[str, str] | PathLike | Sequence[PathLike]

# Hill order is not how mechanisms, or ASE's list of molecules that CatMAP uses, write these.
_CONVENTIONAL_FORMULAS = {
    "H3N": "NH3",
    "H2N": "NH2",
    "HN": "NH",
    "HO": "OH",
    "FH": "HF",
    "ClH": "HCl",
    "BrH": "HBr",
    "CH4O": "CH3OH",
    "CHN": "HCN",
    "O2S": "SO2",
    "H4N2": "N2H4",
    "H3P": "PH3",
    "CHO": "HCO",
}
# RMG stops reading at any line that starts with END.
_CHEMKIN_WORDS = re.compile(
    r"(?i)end.*|m|hv|elem(ents)?|spec(ies)?|ther(mo?)?|reac(tions)?|tran(sport)?"
)
_NEW_NAME_COLUMNS = ("new_name", "mechanism_name", "mechanism", "label", "to")
_NAME_RULES: dict[str, tuple[str, Callable[[str, Estimate], object]]] = {
    "cantera": (
        "no spaces",
        lambda name, estimate: name.isprintable() and re.fullmatch(r"\S+", name),
    ),
    "chemkin": (
        "at most 16 plain characters, starting with a letter but not with END, and no keyword",
        lambda name, estimate: (
            re.fullmatch(r"[A-Za-z][\w()*#,.+-]{0,15}", name, re.ASCII)
            and not _CHEMKIN_WORDS.fullmatch(name)
        ),
    ),
    "rmg": ("no spaces", lambda name, estimate: name.isascii() and re.fullmatch(r"[!-~]+", name)),
    "catmap": (
        "the species' formula, from which CatMAP takes its atoms, but not H or OH, which it takes "
        "for the ions of electrochemistry",
        lambda name, estimate: (
            name.isascii()
            and name not in ("H", "OH")
            and parse_formula(name) == (estimate.species.composition, 0)
        ),
    ),
}


def parse_user_names(names: NamesLike | None, registry: SpeciesRegistry) -> dict[Identity, str]:
    """Return the names that a user gives, from a mapping, files, or texts ``SPECIES=NAME``."""
    if isinstance(names, Mapping):
        pairs = [(species, name, False) for species, name in names.items()]
    else:
        sources = names if isinstance(names, list | tuple) else [names] if names else []
        pairs = [pair for source in sources for pair in _read_name_pairs(str(source))]
        if sources and not pairs:
            raise InputError(f"{sources[0]} gives no names. Fill it in, or leave out --names.")
    user_names: dict[Identity, str] = {}
    for text, name, is_smiles in pairs:
        # In CO=CH3OH or O=H2O, the new name shows that a SMILES is meant.
        as_smiles = [registry.get_estimate(key).species for key in registry.find_by_structure(text)]
        matches_formula = any(
            parse_formula(name) == (candidate.composition, candidate.charge)
            for candidate in as_smiles
        )
        key = registry.find_species(text, is_smiles or matches_formula)
        if user_names.setdefault(key, name) != name:
            raise InputError(
                f"'{text}' is named both {user_names[key]} and {name}. Give it one name."
            )
    return user_names


def _read_name_pairs(source: str) -> list[tuple[str, str, bool]]:
    path = Path(source)
    if "=" in source and not os.path.lexists(path):
        return [_split_name_pair(part, "--names") for part in re.split(r",\s*(?=[^,=]+=)", source)]
    try:
        sheet = read_sheet(
            path, lambda row: len({normalize_header(cell) for cell in row} & _HEADERS) > 1
        )
        if sheet is None:
            lines = enumerate(read_text(path).split("\n"), start=1)
            return [
                _split_name_pair(text, f"line {n}")
                for n, text in lines
                if text.strip()[:1] not in "#!"
            ]
        name_column = sheet.find(*_NEW_NAME_COLUMNS, "name")
        species_column = sheet.find("smiles", "inchi", "species", "from", "name")
        if name_column is None or species_column is None or name_column == species_column:
            raise InputError("Give it the columns 'species' (or 'smiles') and 'name'.")
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    cells = ([*map(to_text, row), *[""] * len(sheet.header)] for _, row in sheet.rows)
    return [
        (
            row[species_column.column_index],
            row[name_column.column_index],
            species_column.key == "smiles",
        )
        for row in cells
        if row[name_column.column_index]
    ]


_HEADERS = {"smiles", "inchi", "species", "from", "name", *_NEW_NAME_COLUMNS}


def _split_name_pair(text: str, location: str) -> tuple[str, str, bool]:
    """Split at the last separator, since a SMILES or a name may hold one."""
    match = re.fullmatch(r"(.*[^\s=,;:])\s*[=,;:\s]\s*([^\s=,;:]+)", text.strip())
    if match is None:
        raise InputError(f"{location}: '{text.strip()}' is not of the form SPECIES=NAME.")
    return match[1].strip('"'), match[2].strip('"'), False


def _name_by_formula(species: Species, to: str) -> str:
    """Return a formula, made distinct if the plain formula would mean another isomer."""
    formula = _CONVENTIONAL_FORMULAS.get(species.formula, species.formula)
    charge = "+" * species.charge + "-" * -species.charge
    if is_best_known(species):
        return formula + charge
    if to != "catmap":
        digest = sha256(repr(tuple(compute_identity(species))).encode()).hexdigest()
        return f"{formula}-{digest[:3]}{charge}"
    groups = zip(species.numbers, species.hydrogens, strict=True)
    return "".join(SYMBOLS[number] + "H" * bool(n) + str(n) * (n > 1) for number, n in groups)


def assign_export_names(
    estimates: Mapping[Identity, Estimate], user_names: Mapping[Identity, str], to: str
) -> list[str]:
    """Name each species by `user_names`, or else by CatMAP's name, input name or formula."""
    rule, is_allowed = _NAME_RULES[to]
    input_names = {
        key: re.sub(r"\s+", "_", get_short_name(estimate.sample))
        for key, estimate in estimates.items()
    }
    name_counts = Counter(name.casefold() for name in input_names.values())
    names, owners = [], dict[str, Estimate]()
    for key, estimate in estimates.items():
        is_usable = (
            is_allowed(input_names[key], estimate) and name_counts[input_names[key].casefold()] == 1
        )
        # A row without a name is called by its SMILES, and methanol must not become CO.
        is_usable = is_usable and estimate.name != estimate.sample.smiles
        # An unnamed row of a database is called by its index.
        is_usable = is_usable and not re.search(r":\d+$", input_names[key])
        required_name = get_catmap_name(key) if to == "catmap" else None
        name = (
            user_names.get(key)
            or required_name
            or (input_names[key] if is_usable else _name_by_formula(estimate.species, to))
        )
        if not is_allowed(name, estimate):
            raise InputError(f"'{name}' cannot name {estimate.name}: use {rule}.")
        other = owners.setdefault(name.casefold(), estimate)
        if other is not estimate:
            raise InputError(
                f"{other.name} and {estimate.name} would both be called {name}. "
                "Give them different names with --names."
            )
        names.append(name)
    return names
