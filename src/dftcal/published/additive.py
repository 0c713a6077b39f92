"""The published corrections that are a plain weighted sum: LASSO, Petersson, Melius, elements."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.species import Species
from dftcal.fragments.counts import Counts, create_sized_fragment, tabulate_rows
from dftcal.fragments.terms import FragmentTerm
from dftcal.inference.matrices import is_in_span
from dftcal.model.budget import Component
from dftcal.model.correction import SpeciesCorrection
from dftcal.model.predictor import Prediction, name_unseen_features
from dftcal.published.kekule import count_kekule_bonds, count_kekule_subgraphs
from dftcal.published.melius import compute_melius_terms
from dftcal.published.schema import AdditiveFile


def count_terms(kind: str, species: Sequence[Any], max_bonds: int = 0) -> Counts:
    """Return the term counts of `species` for one `kind` of correction."""
    if kind == "elements":
        atom_counts = [
            {create_sized_fragment(0, s): n for s, n in molecule.composition.items()}
            for molecule in species
        ]
        return tabulate_rows(atom_counts)
    if kind == "lasso":
        return count_kekule_subgraphs(species, max_bonds)
    return count_kekule_bonds(species) if kind == "petersson" else compute_melius_terms(species)


class AdditiveCorrection(SpeciesCorrection):
    """Weights on named terms. Its errors are assumed to be independent, and to grow with size."""

    card: AdditiveFile

    def predict(self, species: Sequence[Species], counts: Counts) -> Prediction:
        """Predict the error of each species."""
        metadata = self.card
        terms = self._count_terms(species)
        counts = counts.basic
        seen = set(metadata.seen)
        unseen_scales = metadata.allowances.unseen
        is_unseen = np.array(
            [f.family in unseen_scales and f not in seen for f in counts.fragments], dtype=bool
        )
        unseen_variances = is_unseen * [
            metadata.unseen_scale**2 + unseen_scales.get(f.family, 0) ** 2 for f in counts.fragments
        ]
        budgets = {
            Component.RESIDUAL: metadata.spread.compute_scales(counts.sizes) ** 2,
            Component.UNSEEN_FEATURE: counts.matrix.power(2) @ unseen_variances,
        }
        size_ratios = counts.sizes / metadata.training.max_heavy_atoms
        budgets[Component.SIZE] = sum(budgets.values()) * np.maximum(size_ratios**2 - 1, 0)
        basis = np.array(
            [[row.get(s, 0) for s in metadata.training.elements] for row in metadata.span]
        )
        compositions = np.array(
            [[molecule.composition[s] for s in metadata.training.elements] for molecule in species]
        )
        span_mask = np.where(is_in_span(compositions, basis.T), 1.0, np.nan)
        values = terms.compute_weighted_sum(metadata.weights) * span_mask
        return Prediction(
            values,
            budgets,
            name_unseen_features(counts, is_unseen, size_ratios, metadata.allowances),
        )

    def compute_scale_matrix(self, species: Sequence[Species], counts: Counts) -> Floats:
        """Return the joint scale matrix of distinct species."""
        return np.diag(self.predict(species, counts).scales ** 2)

    def _explain(self, species: Sequence[Species]) -> list[list[FragmentTerm]]:
        terms, weights = self._count_terms(species), self.card.weights
        labels = [
            name + " atom" * (not size) for name, size in zip(terms.names, terms.bonds, strict=True)
        ]
        return [
            [
                FragmentTerm(labels[column], amount, amount * weights[terms.names[column]])
                for column, amount in zip(row.indices.tolist(), row.data.tolist(), strict=True)
                if terms.names[column] in weights
            ]
            for row in (terms.matrix[[index]] for index in range(len(species)))
        ]

    def _count_terms(self, species: Sequence[Species]) -> Counts:
        return count_terms(self.card.kind, species, self.card.max_bonds)
