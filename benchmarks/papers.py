"""Repeat the subgraph paper and the neural-network paper on our data, in kcal/mol.

    uv run python benchmarks/papers.py --only lasso --jobs 2

Our own energies are from ``data/energies.csv``. Each part takes a few minutes.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV
from sklearn.model_selection import PredefinedSplit
from threadpoolctl import threadpool_limits

import dftcal
from dftcal.cli.output import format_columns
from dftcal.core.units import HARTREE
from dftcal.fragments.counts import count_fragments
from dftcal.model.fitting.molecules import assign_groups
from dftcal.model.fitting.training import read_training_set
from dftcal.model.fitting.validation import Learner, cross_validate
from dftcal.published.fitting import build_molecule_learners
from dftcal.published.lasso.path import tune_penalty
from dftcal.published.lasso.study import TEST_FRACTION, TRAINING_FRACTION, split_groups
from dftcal.published.network.descriptors import compute_descriptor
from dftcal.published.network.study import run_network_study
from scripts.data_directory import require_data_path, require_tables_directory
from scripts.reference_sets import (
    DFT_LEVELS,
    KCAL,
    get_species_key,
    join_references,
    read_energies,
    to_formation_enthalpies,
)

TIMED_RESAMPLE_COUNT = 3


def read_computed_table(data_directory: Path, column: str) -> pd.DataFrame:
    """Return our raw formation enthalpies of PPE1694's molecules, with their ZPEs."""
    return to_formation_enthalpies(
        join_references(data_directory, column).query("set == 'ppe1694'"), column
    )


def run_lasso_study(data_directory: Path, jobs: int) -> str:
    """Run the whole protocol on our LDA and PBE, and list the atoms and bonds that it keeps."""
    rows, lines = [], []
    for column in DFT_LEVELS:
        result = dftcal.fit(
            read_computed_table(data_directory, column), method="lasso", resamples=1000, jobs=jobs
        )
        study = result.study
        atoms = study.terms.limit_bond_count(0).matrix @ study.weights[study.terms.bonds == 0]
        errors = [np.abs(study.y).mean(), study.test_mae(), study.test_mae(bonds_only=True)]
        rows.append([column, len(study.y), *np.divide(errors, KCAL), f"{study.r_squared:.4f}"])
        rows[-1] += [
            f"{len(study.chosen)} of {len(study.weights)}",
            np.median(study.mae[:, 1]) / KCAL,
        ]
        rows[-1] += [np.median(study.within[:, 1]), result.scores[0].mae / KCAL]
        rows[-1] += [f"{1 - np.abs(study.y - atoms).mean() / errors[0]:.1%}"]
        lines += [
            [column, c.fragment, *np.divide([c.weight, c.lower, c.upper], KCAL), c.frequency]
            for c in study.coefficients()
            if c.bonds <= 1 and c.frequency > 0.8
        ]
    header = ["level", "n", "raw", "test", "atoms and bonds", "R²", "subgraphs", "validation"]
    header += ["P(<2)", "tenfold", "removed by atoms"]
    weights = format_columns(["level", "fragment", "weight", "lower", "upper", "frequency"], lines)
    return f"{format_columns(header, rows)}\n{weights}"


def time_lasso(data_directory: Path, jobs: int) -> str:
    """Time the first resamples of PPE1694's PBE against LassoCV, on one core and the same folds."""
    table = read_training_set(data_directory / "ppe1694" / "enthalpies.csv", "PBE")
    terms = dftcal.SubgraphLasso().terms(table.species)
    groups = assign_groups(terms)
    training_rows = np.flatnonzero(~split_groups(groups, TEST_FRACTION, [0, 0])[0])
    penalties = (
        dftcal.SubgraphLasso()
        .fit(terms.select_rows(training_rows), table.errors[training_rows])
        .penalties_
    )
    rows = []
    for index in range(TIMED_RESAMPLE_COUNT):
        mask, folds = split_groups(groups[training_rows], TRAINING_FRACTION, (0, 1, index))
        matrix, y = terms.matrix[training_rows[mask]], table.errors[training_rows[mask]]
        with (
            threadpool_limits(1),
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            start = time.process_time()
            solution = tune_penalty(matrix, y, folds, penalties)
            middle = time.process_time()
            baseline = LassoCV(alphas=penalties, cv=PredefinedSplit(folds), fit_intercept=False)
            baseline.fit(matrix.toarray(), y)
            seconds = middle - start, time.process_time() - middle
        objectives = [
            np.mean((y - matrix @ w) ** 2) / 2 + solution.penalty * np.abs(w).sum()
            for w in (solution.weights, baseline.coef_)
        ]
        is_same_penalty = "yes" if np.isclose(baseline.alpha_, solution.penalty) else "no"
        rows.append(
            [
                *seconds,
                seconds[1] / seconds[0],
                is_same_penalty,
                f"{objectives[0] / objectives[1]:.5f}",
            ]
        )
    return format_columns(
        ["dftcal (s)", "LassoCV (s)", "ratio", "same penalty", "objective ratio"], rows
    )


def measure_network(data_directory: Path, jobs: int) -> str:
    """Give the network's RMS errors, split 5:1 and on the tables' folds, beside the default's."""
    gibbs = pd.read_csv(require_data_path("data/gibbs/b3lyp_augccpvtz.csv"))
    energy_table = read_energies()
    zpe = (
        energy_table.zpe.reindex([get_species_key(dftcal.to_species(s)) for s in gibbs.smiles])
        * HARTREE
    )
    gibbs = gibbs.assign(zpe=zpe.to_numpy(), multiplicity=None)
    sets = {
        f"Gibbs set, {name}": gibbs.assign(
            calculated=gibbs[f"{name}_calc_kJmol"], reference=gibbs[f"{name}_exp_kJmol"]
        )
        for name in ("dHf", "dGf")
    }
    sets |= {f"our {column}": read_computed_table(data_directory, column) for column in DFT_LEVELS}
    published = (
        pd.read_csv(data_directory / "ppe1694" / "enthalpies.csv").set_index("id").PBE * KCAL
    )
    sets["PPE1694's PBE, same rows"] = sets["our pbe"].assign(
        calculated=lambda t: t.id.map(published)
    )
    rows = []
    for title, table in sets.items():
        states = zip(table.smiles, table.multiplicity, strict=True)
        species = [dftcal.to_species(smiles, None, multiplicity) for smiles, multiplicity in states]
        counts = count_fragments(species)
        y = (table.reference - table.calculated).to_numpy()
        inputs = [
            compute_descriptor("atoms", species),
            table.zpe,
            compute_descriptor("double_bonds", species),
        ]
        learners = {"neural": Learner(dftcal.NeuralNetwork(), np.c_[table.calculated, *inputs])}
        learners["fragments"] = Learner(dftcal.FragmentRegressor(), counts)
        masks = [table.fold.to_numpy() == f for f in range(10)]
        uncertainties = np.zeros(len(y))
        network_score, default_score = cross_validate(
            learners, y, uncertainties, masks, counts, jobs
        ).scores()
        full_fit = learners["neural"].fit_clone(y, uncertainties)
        study = run_network_study(learners["neural"], full_fit, y, assign_groups(counts))
        rms = [study.rms()[name] for name in ("raw", "training", "test")]
        errors = np.divide([*rms, network_score.rmse, default_score.rmse, default_score.mae], KCAL)
        order = " > ".join(name for name, _ in study.ranking())
        rows.append([title, len(y), len(study.network.output_weights), *errors, order])
    header = ["set", "n", "hidden", "raw", "training", "test", "tenfold", "default", "its MAE"]
    return format_columns([*header, "inputs"], rows)


def compare_methods(data_directory: Path, jobs: int) -> str:
    """Cross-validate the additive methods on one level of each set."""
    rows = []
    for name, column in (("rmg", "b3lyp2023/def2tzvp"), ("ppe1694", "PBE")):
        table = read_training_set(data_directory / name / "enthalpies.csv", column)
        learners = build_molecule_learners(table, ["lasso", "melius", "petersson", "elements"])
        arrays = table.errors, table.get_column("reference_uncertainty"), table.build_test_masks()
        scores = cross_validate(learners, *arrays, table.counts, jobs).scores()
        rows.append(
            [f"{name} {column}", *(f"{s.mae / KCAL:.2f} ({s.coverage:.0%})" for s in scores)]
        )
    return format_columns(["MAE (coverage)", *learners], rows)


def main() -> None:
    """Measure and print."""
    parts = {
        "lasso": run_lasso_study,
        "speed": time_lasso,
        "methods": compare_methods,
        "neural": measure_network,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    data_directory = require_tables_directory("rmg", "ppe1694")
    for name in [arguments.only] if arguments.only else parts:
        print(parts[name](data_directory, arguments.jobs), flush=True)


if __name__ == "__main__":
    main()
