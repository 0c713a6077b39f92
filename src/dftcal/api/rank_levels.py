"""Which bundled level suits a user's own molecules or reactions, once it is corrected."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from dftcal.chemistry.equations import parse_smiles_amounts
from dftcal.core.arguments import wrap_public
from dftcal.core.calculation import Floats
from dftcal.core.errors import InputError, StructureError
from dftcal.core.results import Results
from dftcal.core.sample import Refusal
from dftcal.core.species import Species
from dftcal.core.units import KJ_PER_MOL, parse_unit
from dftcal.fragments.counts import Counts, count_fragments
from dftcal.fragments.identity import Identity, compute_identity
from dftcal.fragments.smiles import to_species
from dftcal.inference.student import QUANTILE_95, compute_probability, draw_errors
from dftcal.inputs.molecules import read_molecules
from dftcal.inputs.walk import to_list
from dftcal.model.assessment import compute_expected_matrix
from dftcal.model.correction import SpeciesCorrection
from dftcal.model.detailed_descriptors import has_paired_radicals
from dftcal.model.novelty import describe_novelty, find_unseen_subgraphs, is_unusually_wide
from dftcal.model.state_variances import find_state_variances
from dftcal.model.store import load_bundled_correction, load_bundled_metadata
from dftcal.published.comparison.success import Tolerance
from dftcal.thermo.reference_gases import find_reference_phase

MAX_TARGETS = 500
_DRAW_COUNT = 20_000
REFERENCES = {
    "rmg": "RMG's set (mostly ATcT, good to 0.6 kJ/mol)",
    "ppe1694": "PPE1694 (many values are off by 4 kJ/mol)",
    "gscdb": "W4-17 (small molecules, good to 1 kJ/mol)",
    "": "RMG's set and PPE1694 together",
}


@dataclass(slots=True, kw_only=True)
class LevelRank:
    """One bundled correction, for the molecules and reactions asked about.

    Attributes
    ----------
    references, rank
        What its errors were measured against, and its rank among the levels that share those.
        The chances are of agreeing with such a measurement, so they do not compare across sets.
    p_all, p_mean
        The chance that all the values are within the tolerance, and the mean chance of each.
    uncertainty
        The mean half-width of the 95% intervals, in `unit`.
    """

    method: str
    level: str
    references: str
    rank: int | None = None
    p_all: float | None = None
    p_mean: float | None = None
    uncertainty: float | None = None
    unit: str
    serves: str
    status: str = "refused"
    message: str = ""


@wrap_public
def rank_levels(
    targets: Any, tolerance: str | float = "1 kcal/mol", *, unit: str = "kJ/mol", seed: int = 0
) -> Results[LevelRank]:
    """Rank the bundled levels by their chance of meeting a tolerance, after correction.

    Parameters
    ----------
    targets
        Molecules as `dftcal.compute` takes them, or equations between SMILES.
    tolerance
        On each formation or reaction enthalpy; a bare number is in `unit`.
    seed
        Of the draws behind the joint chance of several values.
    """
    unit, parsed = parse_unit(unit), Tolerance.parse(tolerance)
    if parsed.unit == "%":
        raise InputError("The values are not known yet, so give the tolerance as an energy.")
    limit = float(parsed.compute_limits(np.zeros(1), unit)[0]) * KJ_PER_MOL[unit]
    species, amounts = _build_stoichiometry(targets)
    amounts[:, [find_reference_phase(member) is not None for member in species]] = (
        0  # those are exact
    )
    counts, rows = count_fragments(species, detailed=True), Results[LevelRank]()
    for correction in (
        load_bundled_correction(metadata.name) for metadata in load_bundled_metadata()
    ):
        row = LevelRank(
            method=correction.name,
            level=correction.card.level,
            references=REFERENCES.get(correction.name.partition("-")[0], REFERENCES[""]),
            unit=unit,
            serves="outputs and tables" if correction.recipe.job_quantity else "tables",
        )
        _fill_row(row, correction, species, counts, amounts, limit, seed)
        rows.append(row)
    groups = list(REFERENCES.values())
    rows.sort(key=lambda r: (groups.index(r.references), -(r.p_all or 0), -(r.p_mean or -1)))
    for group in groups:
        for rank, row in enumerate(
            (r for r in rows if r.references == group and r.p_mean is not None), 1
        ):
            row.rank = rank
    return rows


def _fill_row(
    row: LevelRank,
    correction: SpeciesCorrection,
    species: list[Species],
    counts: Counts,
    amounts: Floats,
    limit: float,
    seed: int,
) -> None:
    unseen_elements = {
        symbol for member in species for symbol in member.composition
    } - correction.card.training.elements.keys()
    prediction = None if unseen_elements else correction.predict(species, counts)
    if prediction is None or np.isnan(prediction.values).any():
        row.message = (
            f"It has never seen {', '.join(sorted(unseen_elements)) or 'such a composition'}."
        )
        return
    states = zip(species, prediction.unseen, has_paired_radicals(counts), strict=True)
    state_variances = [
        find_state_variances(member, correction, correction.level, bool(unseen_names), is_paired)
        for member, unseen_names, is_paired in states
    ]
    state_matrix = np.diag(
        [sum(state.variance for state in components) for components in state_variances]
    )
    species_matrix = compute_expected_matrix(correction, species, counts) + state_matrix
    target_matrix = amounts @ species_matrix @ amounts.T
    scales = np.sqrt(np.maximum(np.diag(target_matrix), 1e-24))
    probabilities = compute_probability(limit / scales)
    row.p_all = row.p_mean = float(probabilities.mean())
    if len(scales) > 1:
        errors = draw_errors(target_matrix, _DRAW_COUNT, np.random.default_rng(seed))
        row.p_all = min(
            float(np.mean(np.abs(errors).max(axis=1) <= limit)), float(probabilities.min())
        )
    row.uncertainty = float(scales.mean()) * QUANTILE_95 / KJ_PER_MOL[row.unit]
    names = chain(
        *prediction.unseen, (state.cause for state in chain(*state_variances) if state.cause)
    )
    subgraphs = find_unseen_subgraphs(correction, counts)
    unseen = list(dict.fromkeys(names)) or [
        describe_novelty(correction, member, subgraph)
        for member, subgraph, variance in zip(
            species, subgraphs, np.diag(species_matrix), strict=True
        )
        if is_unusually_wide(correction, member, variance**0.5)
    ]
    row.status = "extrapolated" if unseen else "ok"
    row.message = f"It has not seen: {'; '.join(unseen)}." * bool(unseen)


def _build_stoichiometry(targets: Any) -> tuple[list[Species], Floats]:
    """Return the distinct species, and a row of their signed amounts for each target."""
    species_by_key: dict[Identity, Species] = {}
    rows = []
    for terms in (terms for target in to_list(targets) for terms in _iter_target_terms(target)):
        rows.append([(amount, compute_identity(species)) for amount, species in terms])
        species_by_key |= {
            key: species for (_, key), (_, species) in zip(rows[-1], terms, strict=True)
        }
        if max(len(rows), len(species_by_key)) > MAX_TARGETS:
            raise InputError(f"There are over {MAX_TARGETS} molecules. Give a sample.")
    if not rows:
        raise InputError("Name the molecules or reactions after --for.")
    column_indices = {key: index for index, key in enumerate(species_by_key)}
    amounts = np.zeros((len(rows), len(column_indices)))
    for row, keyed_terms in zip(amounts, rows, strict=True):
        np.add.at(
            row,
            [column_indices[key] for _, key in keyed_terms],
            [amount for amount, _ in keyed_terms],
        )
    return list(species_by_key.values()), amounts


def _iter_target_terms(target: Any) -> Iterator[list[tuple[float, Species]]]:
    if isinstance(target, str) and len(parts := parse_smiles_amounts(target)) > 1:
        try:
            terms = [(amount, to_species(smiles)) for amount, smiles in parts]
        except StructureError as error:
            raise InputError(f"{target}: {error} Write each species as a SMILES.") from error
        symbols = {symbol for _, species in terms for symbol in species.composition}
        imbalances = [
            sum(n * species.composition[symbol] for n, species in terms) for symbol in symbols
        ]
        if not np.allclose([*imbalances, sum(n * species.charge for n, species in terms)], 0):
            raise InputError(f"{target} does not balance. Write each species as a SMILES.")
        yield terms
        return
    for sample in read_molecules(target):
        if isinstance(sample, Refusal) or sample.species is None:
            raise InputError(str(sample))
        yield [(1.0, sample.species)]
