import numpy as np
import pytest

import dftcal
from dftcal.readers import common, qcschema


def make_setter(*keys, to):
    def edit_record(record):
        for key in keys[:-1]:
            record = record[key]
        record[keys[-1]] = to

    return edit_record


def negate_hessian(record):
    record["return_result"] = (-np.array(record["return_result"])).tolist()


def stretch_geometry(record):
    positions = np.reshape(record["molecule"]["geometry"], (-1, 3))
    gradient = 0.05 * (positions - positions.mean(axis=0))
    record["properties"]["return_gradient"] = gradient.ravel().tolist()


def drop_derivatives(record):
    record.update(driver="energy", return_result=record["properties"]["return_energy"])


@pytest.mark.parametrize(
    ("edit_record", "cause"),
    [
        (make_setter("success", to=False), "did not converge"),
        (make_setter("keywords", "pcm", to=True), "solvent"),
        (make_setter("keywords", "simple_input", to="CPCM(water)"), "solvent"),
        (make_setter("molecule", "molecular_charge", to=1), "cannot have multiplicity 1"),
        (make_setter("molecule", "masses", to=[16, 2.014, 2.014]), "isotopes"),
        (make_setter("molecule", "real", to=[True, True, False]), "ghost"),
        (make_setter("molecule", "geometry", to=[0, 1]), "damaged"),
        (make_setter("properties", "return_energy", to=-76.0), "implausible"),
        (stretch_geometry, "not optimised"),
        (make_setter("properties", "return_energy", to=1e300), "impossible"),
        (negate_hessian, "saddle point"),
        (drop_derivatives, "no frequencies"),
    ],
)
def test_faults(edited_example, edit_record, cause):
    (row,) = dftcal.correct(edited_example("water", edit_record))
    assert (row.status, row.raw) == ("refused", None)
    assert cause in row.message


@pytest.mark.parametrize(
    ("edit_record", "cause"),
    [
        (make_setter("model", "method", to="b3lyp"), "differs in dispersion"),
        (make_setter("model", "method", to="b3lyp-d3"), "differs in dispersion"),
        (make_setter("model", "basis", to="def2-qzvp"), "differs in basis"),
        (make_setter("model", "method", to="scan"), "No correction is fitted"),
        (make_setter("keywords", "dft_vv10_b", to=4.8), "differs in settings"),
        (
            make_setter("keywords", "function_kwargs", to={"external_potentials": [1]}),
            "in settings",
        ),
    ],
)
def test_other_levels_never_get_the_fitted_correction(edited_example, edit_record, cause):
    (row,) = dftcal.correct(path := edited_example("water", edit_record))
    assert (row.status, row.energy_share) == ("estimated", 0)
    assert cause in row.message
    assert dftcal.correct(path, "rmg-b3lyp-d3bj")[0].status == "refused"


@pytest.mark.parametrize(("key", "value"), [("creator", "ORCA"), ("version", "2.1.1")])
def test_the_other_form_of_b3lyp_is_another_level(edited_example, key, value):
    path = edited_example("water", make_setter("provenance", key, to=value))
    (row,) = dftcal.correct(path, "rmg-b3lyp-d3bj")
    assert row.status == "refused"
    assert "VWN5" in row.level


def test_version_2_layout(root, edited_example):
    def to_version_2(record):
        specification = {key: record.pop(key) for key in ("driver", "model", "keywords")}
        record.update(schema_version=2, input_data={"specification": specification})

    assert dftcal.correct(edited_example("water", to_version_2)) == dftcal.correct(
        root / "examples" / "water.json"
    )


@pytest.mark.parametrize(
    ("creator", "method", "expected"),
    [
        ("PySCF", "wb97x-d4", "wB97X-D4/def2-TZVP [as in pyscf]"),
        ("ORCA", "wb97x-d4", "wB97X-D4/def2-TZVP"),
        ("PySCF", "wb97x-d3bj", "wB97X-D3(BJ)/def2-TZVP"),
        ("PySCF", "b97-d", "B97-D/def2-TZVP [as in pyscf]"),
        ("Psi4", "b97-d3bj", "B97-D3(BJ)/def2-TZVP"),
        ("Psi4", "wb97x-d3zero", "wB97X-D3/def2-TZVP [as in psi4]"),
        ("Psi4", "b3lyp5", "B3LYP/def2-TZVP [VWN5]"),
        ("ORCA", "pbe0-d3", "PBE0-D3(BJ)/def2-TZVP"),
    ],
)
def test_one_name_for_two_functionals(edited_example, creator, method, expected):
    def edit_record(record):
        record["provenance"]["creator"], record["model"]["method"] = creator, method

    assert str(qcschema.read(edited_example("water", edit_record))[0].level) == expected


@pytest.mark.parametrize(
    ("keywords", "kind", "fault"),
    [
        ({"transition": False}, "molecule", ""),
        ({"transition": True}, "saddle point", ""),
        ({"OPT_TYPE": "IRC"}, "path", ""),
        ({"constraints": {"freeze": [1]}}, "molecule", common.FROZEN),
    ],
)
def test_optimisations(edited_example, keywords, kind, fault):
    def edit_record(record):
        step = record | {"driver": "gradient", "return_result": [0, 0, 1e-5] + [0] * 6}
        step["properties"] = {"return_energy": record["properties"]["return_energy"]}
        record.update(trajectory=[step], keywords=keywords)

    (job,) = qcschema.read(edited_example("water", edit_record))
    assert (job.kind, job.fault, job.gradient[0, 2]) == (kind, fault, 1e-5)
