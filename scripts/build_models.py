"""Rebuild the structure estimate, the family of levels and every bundled correction.

    uv run python scripts/build_models.py --jobs 2

Each correction's file records its cross-validated error, so everything is fitted eleven times. That
takes about an hour of one core. It resumes from ``--records``: clear that cache after a change.
"""

import pandas as pd
from msgspec.structs import replace

from dftcal.core.files import encode_record, write_atomically
from dftcal.model.fitting.scores import compute_score
from dftcal.model.schema import Score
from dftcal.model.store import (
    BUNDLED_DIRECTORY,
    FAMILY_FILE,
    STRUCTURE_FILE,
    pack_structures,
    save_packed,
    save_shared_structures,
)
from scripts.family_fit import XTB, BundleFit, cross_validate_levels, parse_fold_options

XTB_FILE = "gfn2-xtb.msgpack.gz"


def compute_scores(predictions: pd.DataFrame) -> list[Score]:
    """Return a level's errors and the baselines'. GFN2-xTB is scored on measured molecules."""
    predictions = predictions[~predictions.set.isin(["tcit", "libraries"])]
    errors = predictions[["error", "petersson", "elements"]].where(
        predictions.petersson.notna(), axis=0
    )
    return [
        compute_score("fragments", errors.error.to_numpy(), predictions.half_width.to_numpy()),
        *(
            compute_score(baseline, errors[baseline].to_numpy())
            for baseline in ("petersson", "elements")
        ),
    ]


def save_models(fit: BundleFit, predictions: pd.DataFrame) -> None:
    """Write everything, with the scores that the folds gave."""
    evidence = fit.rows.references
    packed_records = {STRUCTURE_FILE: fit.structure_file, FAMILY_FILE: fit.levels.family}
    for key, level_predictions in predictions.groupby("level"):
        metadata = replace(
            fit.fit_correction(key)[0].card, validation=compute_scores(level_predictions)
        )
        if key == XTB:
            packed_records[XTB_FILE], metadata = metadata.error, replace(metadata, error=XTB_FILE)
        write_atomically(BUNDLED_DIRECTORY / f"{metadata.name}.json", encode_record(metadata))
        print(f"{metadata.name}: MAE {metadata.validation[0].mae / 4.184:.3f} kcal/mol", flush=True)
    for name, record in packed_records.items():
        save_packed(name, record)
    for name in {column.set for column in fit.rows.columns.values()}:
        rows = fit.rows.get_set_rows(name)
        smiles = [evidence.species[row].smiles for row in rows]
        save_shared_structures(
            name, pack_structures(smiles, evidence.counts.basic.select_rows(rows))
        )


def main() -> None:
    """Cross-validate, then fit on all the rows."""
    data_directory, records, jobs = parse_fold_options(__doc__)
    predictions = cross_validate_levels(data_directory, records, jobs)
    save_models(BundleFit(data_directory, None, records), predictions)
    print("Now run scripts/build_calibrations.py, whose prior has changed.")


if __name__ == "__main__":
    main()
