"""scikit-learn's own checks of an estimator, on each of dftcal's.

The checks generate numeric matrices. Our estimators take molecules or named values, so a subclass
of each first turns every row into one such input. It is not asked to fit them well.
"""

import zlib

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.utils.estimator_checks import estimator_checks_generator

import dftcal

MOLECULES = ["C" * length + end for length in (1, 2, 3, 4) for end in ("", "O", "C=O", "OC")]


class RowAdapter:
    def to_inputs(self, X):
        rows = np.asarray(X, dtype=float)
        return [MOLECULES[zlib.crc32(row.round(4).tobytes()) % len(MOLECULES)] for row in rows]

    def fit(self, X, y):
        return super().fit(self.to_inputs(X), y)

    def predict(self, X):
        return super().predict(self.to_inputs(X))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # the inputs keep little of what explains y
        return tags


class Fragments(RowAdapter, dftcal.FragmentRegressor): ...


class Elements(RowAdapter, dftcal.ElementOffsets): ...


class Petersson(RowAdapter, dftcal.PeterssonBonds): ...


class Melius(RowAdapter, dftcal.MeliusBonds): ...


class Lasso(RowAdapter, dftcal.SubgraphLasso): ...


class Linear(RowAdapter, dftcal.LinearCorrection):
    def to_inputs(self, X):
        return np.asarray(X, dtype=float)[:, :1]


class Network(RowAdapter, dftcal.NeuralNetwork):
    def to_inputs(self, X):
        return np.asarray(X, dtype=float)[:, [0, -1]]


ESTIMATORS = [
    *(Fragments(), Elements(), Petersson(), Melius(), Lasso(max_bonds=1), Linear()),
    Network(descriptors=("zpe",), hidden=1),
]
NOT_APPLICABLE = {
    "The input is no matrix of numbers, so it has no type, shape or number of features to check": (
        "complex_data estimator_sparse_array estimator_sparse_matrix estimator_sparse_tag "
        "fit1d fit2d_predict1d n_features_in n_features_in_after_fitting array_api_input"
    ),
    "We refuse these inputs in our own words, and the checks want scikit-learn's": (
        "estimators_empty_data_messages fit2d_1sample requires_y_none"
    ),
    "We refuse a column of errors, where scikit-learn warns and flattens it": "supervised_y_2d",
    "A molecule cannot be NaN, and the network leaves out a row that lacks an input": (
        "Fragments-estimators_nan_inf Elements-estimators_nan_inf Petersson-estimators_nan_inf "
        "Melius-estimators_nan_inf Lasso-estimators_nan_inf Network-estimators_nan_inf"
    ),
    "These fit ten rows, and a network takes twelve": (
        "Network-fit2d_1feature Network-regressors_no_decision_function"
    ),
}
EXCLUDED_CHECKS = {name for names in NOT_APPLICABLE.values() for name in names.split()}


def iter_checks():
    for instance in ESTIMATORS:
        for estimator, check in estimator_checks_generator(instance):
            name = getattr(check, "func", check).__name__.removeprefix("check_")
            label = f"{type(instance).__name__}-{name}"
            if EXCLUDED_CHECKS.isdisjoint([name, label]):
                yield pytest.param(estimator, check, id=label)


@pytest.mark.parametrize(("estimator", "check"), list(iter_checks()))
def test_scikit_learn_s_check(estimator, check):
    check(estimator)


def test_every_public_estimator_is_checked():
    public = [getattr(dftcal, name) for name in dftcal.__all__]
    classes = {
        member
        for member in public
        if isinstance(member, type) and issubclass(member, BaseEstimator)
    }
    assert classes == {type(estimator).__bases__[1] for estimator in ESTIMATORS}
