"""A correction from a table of calculated and reference values."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dftcal.api.fit_properties import fit_property
from dftcal.api.fit_result import FitResult
from dftcal.core.arguments import wrap_public
from dftcal.core.errors import DftcalError, InputError, ModelError
from dftcal.core.files import PathLike
from dftcal.core.sample import iter_usable
from dftcal.core.units import KJ_PER_MOL
from dftcal.model.correction import Correction, FragmentCorrection
from dftcal.model.fitting.metadata import (
    build_fragments_file,
    build_metadata_fields,
    determine_table_quantity,
    find_common_level,
    fit_energy_convention,
)
from dftcal.model.fitting.molecules import assign_groups
from dftcal.model.fitting.regressor import MIN_SPARE_ROW_COUNT
from dftcal.model.fitting.training import read_training_set
from dftcal.model.fitting.validation import Learner, choose_job_count, cross_validate
from dftcal.model.schema import MAX_ROW_COUNT
from dftcal.published.fitting import (
    BASELINES,
    build_additive_correction,
    build_molecule_learners,
    build_property_correction,
)
from dftcal.published.lasso.estimator import SubgraphLasso
from dftcal.published.lasso.study import run_lasso_study
from dftcal.published.linear import LinearCorrection
from dftcal.published.network.descriptors import PAPER_DESCRIPTORS
from dftcal.published.network.estimator import NeuralNetwork
from dftcal.published.network.features import (
    add_descriptors,
    build_feature_matrix,
    find_missing_descriptors,
)
from dftcal.published.network.study import run_network_study
from dftcal.readers.tables.rows import Layout, read_table
from dftcal.readers.tables.sheets import Where

METHODS = ("fragments", "lasso", "neural", "melius", "petersson", "elements", "linear")
_PROPERTY_METHODS = ("neural", "linear")
_LOG = logging.getLogger(__name__)


@wrap_public
def fit(
    table: Any,
    calculated: str = "calculated",
    *,
    method: str = "fragments",
    reference: str = "reference",
    where: Where | None = None,
    input_unit: str | None = None,
    quantity: str | None = None,
    level: str | None = None,
    name: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    max_bonds: int = 4,
    sparsest: bool = False,
    resamples: int = 0,
    threshold: float = 2 * KJ_PER_MOL["kcal/mol"],
    scheduler: Any = None,
    descriptors: Sequence[str] | None = None,
    hidden: int | None = None,
    property_name: str | None = None,
    records: PathLike | None = "dftcal-jobs",
) -> FitResult:
    """Fit a correction to a table, and cross-validate it.

    Parameters
    ----------
    table
        A path or DataFrame with ``smiles``, ``reference`` and the calculated values. Its ``fold``
        column, if any, sets the folds.
    calculated, reference
        The columns of calculated and reference values.
    method
        One of `METHODS`, or ``all`` to rank them on the same folds and keep the best. ``linear``,
        and ``neural`` with other `descriptors`, correct any property and need no ``smiles``.
    where
        The value or values that some columns must have for a row to be used.
    input_unit
        The unit of the values, if the table does not give it.
    quantity
        What the calculated values are: ``formation-enthalpy``, ``total-enthalpy`` (unscaled, at
        298.15 K) or ``electronic-energy``. By default the first, unless the table is from `read`.
    level
        The level of theory, if the table has no ``level`` column. With a level and total
        energies, the correction serves output files too.
    name
        What to call the correction; by default, after the column.
    seed, jobs
        The seed of the folds, and the number of processes (by default, up to four).
    max_bonds, sparsest
        For ``lasso``, as for `dftcal.SubgraphLasso`.
    resamples, threshold, scheduler
        For ``lasso``: the number of resamples in its paper's protocol (there, 1,000), the error in
        kJ/mol that counts as small, and a Dask cluster to run them on.
    descriptors, hidden
        For ``neural``, as for `dftcal.NeuralNetwork`.
    property_name
        For ``neural`` and ``linear``: what is corrected, if the table has no ``property`` column.
    records
        For ``neural``: where the GFN2-xTB jobs are cached, if the table has no ``zpe`` column.
    """
    method = method.casefold()
    if method not in (*METHODS, "all"):
        raise InputError(f"'{method}' is not a method. Use {', '.join(METHODS)} or all.")
    if resamples < 0 or threshold <= 0 or (hidden is not None and not 1 <= hidden <= 50):
        raise InputError("--resamples and --threshold must be positive, and --hidden from 1 to 50.")
    if method != "lasso" and (resamples or scheduler is not None):
        raise InputError("--resamples and --scheduler are for --method lasso. Leave them out.")
    names = [descriptors] if isinstance(descriptors, str) else descriptors
    network = NeuralNetwork(tuple(PAPER_DESCRIPTORS if names is None else names), hidden, seed)
    records_directory = None if records is None else Path(records)
    layout = Layout(calculated, input_unit, where, reference)
    if method in ("neural", "all"):
        layout = layout._replace(descriptors=network.descriptors)
    if method in _PROPERTY_METHODS:
        if quantity not in (None, "formation-enthalpy"):
            raise InputError(f"--method {method} has no element terms, so it takes no totals.")
        estimator = network if method == "neural" else LinearCorrection()
        rows = read_table(table, layout._replace(any_property=True))
        label = property_name or ("" if reference == "reference" else reference)
        return fit_property(
            estimator, rows, name or calculated, label, level, records_directory, seed, jobs
        )

    data = read_training_set(table, **layout._asdict())
    if method in ("lasso", "all") and len(data.rows) > MAX_ROW_COUNT:
        raise InputError(
            f"--method {method} takes {MAX_ROW_COUNT:,} rows. Use a sample, or the default."
        )
    input_quantity = determine_table_quantity(data.rows[0], quantity)
    level_text = find_common_level(level, data.rows)
    convention, y = fit_energy_convention(input_quantity, bool(level_text), data, data.errors)
    if data.spare_row_count < MIN_SPARE_ROW_COUNT:
        required_row_count = len(y) - data.spare_row_count + MIN_SPARE_ROW_COUNT
        raise ModelError(
            f"A fit to these elements takes {required_row_count} usable rows, and there are "
            f"{len(y)}. Add more."
        )
    lasso = SubgraphLasso(max_bonds, sparsest, seed)
    uncertainty = data.get_column("reference_uncertainty")
    methods = (
        [m for m in METHODS if m not in _PROPERTY_METHODS]
        if method == "all"
        else [method, *BASELINES]
    )
    learners = build_molecule_learners(data, methods, seed, lasso)
    derived = find_missing_descriptors(data.rows, network.descriptors)
    if method == "all" and input_quantity == "formation-enthalpy":
        # The column is a 95% half-width here, and a line takes a standard deviation.
        learners["linear"] = Learner(
            LinearCorrection(), build_feature_matrix(data.rows, ()), 1 / 1.96
        )
        try:
            complete_rows = list(
                iter_usable(add_descriptors(data.rows, derived, records_directory, jobs))
            )
            learners["neural"] = Learner(
                network, build_feature_matrix(complete_rows, network.descriptors)
            )
        except DftcalError as error:
            _LOG.warning("The network is left out. %s", error)
    held_out = cross_validate(
        learners, y, uncertainty, data.build_test_masks(seed), data.counts, jobs
    )
    held_out = held_out.ranked() if method == "all" else held_out

    best_method, errors = held_out.methods[0], held_out.errors[0]
    fitted = learners[best_method].fit_clone(y, uncertainty)
    metadata_fields = build_metadata_fields(
        name or calculated, level_text, convention, data.rows, held_out.scores()
    )
    correction: Correction
    if best_method == "fragments":
        anchor_data = data.select_rows(fitted.anchors_)
        metadata = build_fragments_file(metadata_fields, fitted.predictor_, anchor_data)
        correction = FragmentCorrection(metadata, fitted.predictor_.model)
    elif best_method in _PROPERTY_METHODS:
        correction = build_property_correction(
            fitted, metadata_fields, learners[best_method].X, errors, derived
        )
    else:
        correction = build_additive_correction(fitted, metadata_fields, data.counts, y, errors)
    result = FitResult(correction, data.rows, held_out, data.skipped, y)
    if best_method == "neural":
        groups = assign_groups(data.counts, seed)
        return replace(result, study=run_network_study(learners[best_method], fitted, y, groups))
    if resamples:
        worker_count = jobs or (1 if scheduler else choose_job_count(len(y) * resamples // 20))
        study = run_lasso_study(
            lasso, learners[best_method].X, y, resamples, threshold, worker_count, scheduler
        )
        return replace(result, study=study)
    return result
