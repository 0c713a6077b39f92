"""The list of corrections that need no file."""

from dataclasses import dataclass, field

from dftcal.core.arguments import wrap_public
from dftcal.core.results import OPTIONAL, Results
from dftcal.core.units import KJ_PER_MOL, parse_unit
from dftcal.model.schema import ModelMetadata
from dftcal.model.store import load_bundled_metadata
from dftcal.model.user_models import load_user_models


@dataclass(slots=True, kw_only=True)
class ModelSummary:
    """One correction, with its cross-validated error beside Petersson's, in `unit`.

    `serves` is ``outputs and tables`` if the energy convention is verified, and otherwise
    ``tables``. `file` is the path of a user's calibration.
    """

    name: str
    level: str
    serves: str
    elements: str
    species: int
    mae: float
    petersson_mae: float | None
    coverage: float
    unit: str
    file: str | None = field(default=None, metadata=OPTIONAL)


@wrap_public
def models(unit: str = "kJ/mol") -> Results[ModelSummary]:
    """List the user's calibrations, then the bundled corrections for outputs, then the others.

    Examples
    --------
    >>> next(row.serves for row in models() if row.name == "rmg-cbs-qb3")
    'outputs and tables'
    """
    unit = parse_unit(unit)
    rows: Results[ModelSummary] = Results()
    bundled_metadata = sorted(
        load_bundled_metadata(), key=lambda metadata: metadata.recipe.job_quantity is None
    )
    user_metadata: list[tuple[ModelMetadata, str | None]] = [
        (correction.card, str(correction.kept_in)) for correction in load_user_models()
    ]
    for metadata, file in user_metadata + [(metadata, None) for metadata in bundled_metadata]:
        model_score, *baseline_scores = metadata.validation
        rows.append(
            ModelSummary(
                name=metadata.name,
                level=metadata.level,
                serves="outputs and tables" if metadata.recipe.job_quantity else "tables",
                elements=" ".join(metadata.training.elements),
                species=metadata.training.species,
                mae=(model_score.mae or 0) / KJ_PER_MOL[unit],
                petersson_mae=(baseline_scores[0].mae or 0) / KJ_PER_MOL[unit]
                if baseline_scores
                else None,
                coverage=model_score.coverage or 0,
                unit=unit,
                file=file,
            )
        )
    return rows
