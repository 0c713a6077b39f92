"""What the name and the keys of a slab job say about its adsorbate, facet and binding site."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from dftcal.core.elements import NUMBERS
from dftcal.core.formulas import parse_formula
from dftcal.core.sample import Sample
from dftcal.core.species import format_hill_formula
from dftcal.inputs.names import get_short_name
from dftcal.readers.tables.sheets import is_missing

#: The elements that adsorbates are usually made of. Those of the gases count too.
NONMETALS = frozenset({"H", "C", "N", "O", "F", "P", "S", "Cl", "Br", "I"})
CLEAN_NAME = re.compile(r"(?i)\*|x|star|(clean|bare|empty|pristine)?[ _-]?(slab|surface)?")
_CLEAN_WORD = re.compile(r"(?i)(?<![a-z])(clean|bare|empty|pristine)")
_SLAB_WORD = re.compile(r"(?i)slab|surf|substrate|support|hydroxyl|cover|term|doped|vac")
_SADDLE_WORD = re.compile(r"(?i)(?<![a-z])(ts|saddle)(?![a-z])")
# In O_vacancy or N-doped, the element describes the slab.
_SLAB_MODIFIER = re.compile(r"[A-Z][A-Za-z\d]*?[-_ ]?(?i:vac|term|doped|rich|poor|covered)[a-z]*")
_STATE_KEYS = ("state", "image", "kind", "type", "species_type")
_SADDLE_VALUES = ("ts", "saddle", "saddle point", "transition state", "transition_state")
_SPECIES_KEYS = ("species", "adsorbate", "ads")


class SlabLabels(NamedTuple):
    """What a job is said to be.

    Attributes
    ----------
    spellings
        The adsorbate formulas that the name or a key may spell, the likeliest first.
    claim
        The formula that the job is said to hold, which the adsorbate must match; else empty.
    is_clean, mentions_slab
        Whether it is said to be clean, and whether its name has a word such as ``slab``.
    """

    name: str
    spellings: tuple[str, ...]
    claim: str
    is_clean: bool
    mentions_slab: bool
    is_saddle: bool
    is_path_image: bool
    is_species_key: bool
    surface: str
    facet: str
    binding_site: str


def parse_composition(formula: str) -> Counter[str] | None:
    """Return the atoms of a neutral formula, in which a hyphen marks a breaking bond."""
    parsed = parse_formula(formula.replace("-", ""))
    return +parsed[0] if parsed and not parsed[1] else None


def format_formula(composition: Counter[str]) -> str:
    """Return the formula in Hill order."""
    return format_hill_formula(NUMBERS[symbol] for symbol in composition.elements())


def strip_site_marks(name: str) -> str:
    """Remove the usual marks of an adsorbed species from its name.

    Examples
    --------
    >>> [strip_site_marks(name) for name in ("*CO", "CO(S)", "OHstar", "H_ads", "O_s")]
    ['CO', 'CO', 'OH', 'H', 'O']
    """
    return re.sub(r"\*|([(\[](S|s|ads?)[)\]]|_s|_?(?<=[A-Z\d_])(star|ads))$", "", name)


def is_saddle_name(name: str) -> bool:
    """Return whether a name has a word such as ``TS``."""
    return bool(_SADDLE_WORD.search(name))


def parse_facet(text: str) -> tuple[str, str]:
    """Return a facet's Miller indices or other name, and the binding site after them, if any.

    Examples
    --------
    >>> parse_facet("(211)"), parse_facet("1x0x0x-xtxoxp"), parse_facet("step")
    (('211', ''), ('100', 'top'), ('step', ''))
    """
    if len(text) > 4 and set(text[1::2]) == {"x"}:  # Catalysis-Hub puts x between characters
        text = text[::2]
    match = re.fullmatch(r"[A-Za-z]*[_ ]?\(?((?:-?\d[ ,]*){3,4})\)?(?:-([^\d].*|\d\D.*))?", text)
    return (re.sub(r"[ ,]", "", match[1]), match[2] or "") if match else (text, "")


def find_miller_indices(name: str) -> str:
    """Return the facet in a name such as ``Pd111`` or ``Ru_0001``, or an empty string."""
    match = re.search(r"(?<![\d.:])(\d\d-?\d\d|\d{3})(?![\d.]|\s?(eV|K\b))", name)
    return match[1] if match else ""


def find_formulas(name: str, elements: Set[str]) -> list[str]:
    """Return the formulas of these `elements` among the words of a name.

    Examples
    --------
    >>> find_formulas("O-CO.Pd111", NONMETALS), find_formulas("Pt-OHstar_top_H1", NONMETALS)
    (['O-CO'], ['OH'])
    >>> find_formulas("03_HCOO+3H", NONMETALS)
    ['(HCOO)(H3)']
    """
    formulas = []
    for word in re.split(r"[._\s@/,:]+", _SLAB_MODIFIER.sub("", name)):
        groups = (
            "-".join(filter(None, (_read_formula(part, elements) for part in group.split("-"))))
            for group in word.split("+")
        )
        formulas.append(join_formulas([group for group in groups if group]))
    return [formula for formula in formulas if formula]


def _read_formula(word: str, elements: Set[str]) -> str:
    """Return the formula in a word such as ``2CO*``. ``H1`` and ``C0`` are indices instead."""
    word = strip_site_marks(word)
    count, text = (int(word[0]), word[1:]) if re.match(r"[2-9]", word) else (1, word)
    composition = parse_composition(text)
    is_formula = composition and composition.keys() <= elements
    return (
        repeat_formula(text, count) if is_formula and not re.fullmatch(r"[A-Z][01]", word) else ""
    )


def join_formulas(formulas: Sequence[str]) -> str:
    """Bracket coadsorbates, so that CO beside O does not read as COO."""
    return "".join(f if len(formulas) == 1 or f[0] == "(" else f"({f})" for f in formulas)


def repeat_formula(formula: str, count: int) -> str:
    """Return the formula of `count` separate copies, such as ``H4``, ``(H)2`` or ``(CO)2``."""
    if count == 1:
        return formula
    return f"{formula}{count}" if formula in NUMBERS and count > 2 else f"({formula}){count}"


def match_spelling(spellings: tuple[str, ...], composition: Counter[str]) -> str:
    """Return the spelling of `composition`, or else of a whole fraction of it; empty if none."""
    parts = [(text, part) for text in spellings if (part := parse_composition(text))]
    if len({spelling for spelling, part in parts if part == composition}) > 1:
        return ""  # the two sides of a reaction, as in COH_CHO
    for spelling, part in sorted(parts, key=lambda pair: pair[1] != composition):
        count = composition.total() // part.total()
        if count and Counter({symbol: n * count for symbol, n in part.items()}) == composition:
            return repeat_formula(spelling, count)
    return ""


def reduce_composition(composition: Counter[str]) -> Counter[str]:
    """Return the formula unit, such as MgO for Mg8O8."""
    divisor = math.gcd(*composition.values())
    return Counter({symbol: count // divisor for symbol, count in composition.items()})


def parse_labels(
    sample: Sample, keys: Mapping[str, str], composition: Counter[str], adsorbable: Set[str]
) -> SlabLabels:
    """Interpret a job's name and keys. A key for the adsorbate takes priority over the name."""
    species = next((keys[key] for key in _SPECIES_KEYS if key in keys), None)
    is_numbered_frame = species is None and re.search(r":\d+$", sample.name)
    name = species if species is not None else "" if is_numbered_frame else get_short_name(sample)
    elements = adsorbable & composition.keys()
    # The name of the whole cell, which ASE gives by default, says nothing of the adsorbate.
    words = [] if parse_composition(name) == composition else re.split(r"[\W_]+", name)
    materials = [word for word in words if _is_material_name(word, composition)]
    remainder = name if words else ""
    for material in materials:
        remainder = re.sub(rf"(?<![A-Za-z\d]){material}(?![A-Za-z\d])", "", remainder)
    formulas = find_formulas(remainder, elements)
    if not formulas and remainder.islower():
        formulas = find_formulas(remainder.upper(), elements - {"F", "P", "S", "I"})
    is_saddle = is_saddle_name(name) or any(
        keys.get(key, "").casefold() in _SADDLE_VALUES for key in _STATE_KEYS
    )
    spellings = [*formulas, "-".join(formulas) if is_saddle else join_formulas(formulas)]
    if species is None and not formulas:
        spellings += reversed(find_formulas(re.sub(r":\d+$", "", sample.name), elements))
    is_clean = bool(_CLEAN_WORD.search(name) or (name and CLEAN_NAME.fullmatch(name)))
    is_clean |= species is not None and is_missing(species)
    is_clean |= bool(materials) and all(w in materials or not w or w.isdigit() for w in words)
    facet, binding_site = parse_facet(_get_key(keys, "facet", "facets", "miller", "hkl"))
    return SlabLabels(
        name=name,
        spellings=tuple(filter(None, spellings)),
        claim=formulas[0] if formulas else "",
        is_clean=is_clean and not formulas and not is_saddle,
        mentions_slab=bool(_SLAB_WORD.search(name)),
        is_saddle=is_saddle,
        is_path_image=species is not None and species.casefold() == "neb",
        is_species_key=species is not None,
        surface=_get_key(keys, "surface", "surface_name"),
        facet=facet,
        binding_site=_get_key(keys, "site", "site_name") or binding_site,
    )


def _is_material_name(word: str, composition: Counter[str]) -> bool:
    """Return whether a word, such as ``MgO`` or ``Pd111``, is the cell's formula unit."""
    unit = reduce_composition(composition)
    candidates = word, word.removesuffix(find_miller_indices(word))
    return unit != composition and any(parse_composition(text) == unit for text in candidates)


def _get_key(keys: Mapping[str, str], *names: str) -> str:
    return next((keys[name] for name in names if not is_missing(keys.get(name, ""))), "")
