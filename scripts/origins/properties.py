"""Tables for comparing methods: the properties of crystals, and published statistics of errors."""

import io

import pandas as pd

from scripts.origins.formats import format_csv
from scripts.origins.repositories import Repositories, Source

PERNOT2015 = Source("ppernot/Reproducible-Research", "fd9365f5b3db55098d54928e7a82820cbf730749")
PERNOT2021 = Source("ppernot/Gini", "83e99d5779de5f8c1931c9312baf58b31812a384")
ZHANG2018 = Source("kris-brown/functionals", "743e4412df0e1bbbe1d2266deaec852373666552")


def build_pernot2015_table(repositories: Repositories) -> dict[str, str]:
    """Return the crystals of Pernot, Civalleri, Presti and Savin, J. Phys. Chem. A 119, 5288."""
    parts = []
    for file, name, unit, uncertainty in (
        ("latt-param_37", "lattice_constant", "angstrom", 0.001),
        ("bulk-mod_28", "bulk_modulus", "GPa", 2.0),
        ("band-gap_37", "band_gap", "eV", 0.01),
    ):
        text = repositories.read_file(PERNOT2015, f"PU_DFA/data/{file}_cub_sys.csv")
        headers = {"System": "system", "Symmetry": "structure", "exp.": "reference"}
        wide_table = pd.read_csv(io.BytesIO(text), sep="\t").rename(columns=headers)
        long_table = wide_table.melt(
            list(headers.values()), var_name="method", value_name="calculated"
        )
        parts.append(long_table.assign(property=name, unit=unit, reference_uncertainty=uncertainty))
    table = pd.concat(parts)
    # The crystals that have a bulk modulus are the paper's calibration set.
    table["subset"] = table.system.isin(parts[1].system).map(
        {True: "calibration", False: "validation"}
    )
    columns = "system structure subset property unit method calculated reference"
    return {"pernot2015.csv": format_csv(table[[*columns.split(), "reference_uncertainty"]])}


def build_pernot2021_table(repositories: Repositories) -> dict[str, str]:
    """Return the statistics of Pernot and Savin, Theor. Chem. Acc. 140, 24, for three raw sets."""
    text = repositories.read_file(PERNOT2021, "Supplementary_Information/allStats.csv")
    table = pd.read_csv(io.BytesIO(text))
    table = table[table.Dataset.isin(["BOR2019", "NAR2019", "PER2018"])]
    table = table[(table.ctd == -1) & ~table.out]  # with no trend and no outlier removed
    columns = ["Dataset", "Methods", "mue", "mse", "rmsd", "q95hd", "gini"]
    return {"pernot2021_published.csv": format_csv(table[columns])}


def build_zhang2018_table(repositories: Repositories) -> dict[str, str]:
    """Return the solids of Zhang, Reilly, Tkatchenko and Scheffler, New J. Phys. 20, 063020."""
    wide_table = pd.read_csv(io.BytesIO(repositories.read_file(ZHANG2018, "data/scheff.csv")))
    rows = [
        (solid["mat"], name, unit, method, abs(solid[column]), abs(solid[f"{prefix} expt"]))
        for solid in wide_table.rename(columns=str.lower).to_dict("records")
        for prefix, name, unit in (
            ("lc", "lattice_constant", "angstrom"),
            ("bm", "bulk_modulus", "GPa"),
            ("ce", "cohesive_energy", "eV/atom"),  # which the source gives as negative
        )
        for method in ("PBE", "PBEsol", "SCAN")
        for column in [f"{prefix} {method.lower()} corr"]
    ]
    columns = ["system", "property", "unit", "method", "calculated", "reference"]
    return {"zhang2018.csv": format_csv(pd.DataFrame(rows, columns=columns))}
