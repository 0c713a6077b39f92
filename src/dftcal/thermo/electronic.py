"""The low electronic levels of the atoms and diatomic radicals that have any."""

ElectronicLevels = tuple[tuple[int, float], ...]

# Degeneracy and energy in 1/cm, by Hill formula and multiplicity, for neutral species. Atoms are
# from the NIST Atomic Spectra Database; diatomics from Huber and Herzberg (1979).
_LEVELS: dict[tuple[str, int], ElectronicLevels] = {
    ("B", 2): ((2, 0), (4, 15.3)),
    ("C", 3): ((1, 0), (3, 16.4), (5, 43.4), (5, 10193)),
    ("N", 4): ((4, 0), (10, 19228)),
    ("O", 3): ((5, 0), (3, 158.3), (1, 227.0), (5, 15868)),
    ("F", 2): ((4, 0), (2, 404.1)),
    ("Al", 2): ((2, 0), (4, 112.1)),
    ("Si", 3): ((1, 0), (3, 77.1), (5, 223.2), (5, 6299)),
    ("P", 4): ((4, 0), (10, 11371)),
    ("S", 3): ((5, 0), (3, 396.1), (1, 573.6), (5, 9239)),
    ("Cl", 2): ((4, 0), (2, 882.4)),
    ("Ga", 2): ((2, 0), (4, 826.2)),
    ("Ge", 3): ((1, 0), (3, 557.1), (5, 1410.0), (5, 7125)),
    ("Se", 3): ((5, 0), (3, 1989.5), (1, 2534.4), (5, 9576)),
    ("Br", 2): ((4, 0), (2, 3685.2)),
    ("I", 2): ((4, 0), (2, 7603.0)),
    ("O2", 3): ((3, 0), (2, 7882), (1, 13121)),
    ("O2", 1): ((2, 0),),
    **{
        (formula, 2): ((2, 0), (2, splitting))
        for formula, splitting in {
            "HO": 139.2,
            "NO": 119.8,
            "CH": 28.0,
            "HS": 377.0,
            "CF": 77.1,
            "CCl": 135.0,
            "FO": 196.0,
            "ClO": 318.0,
            "BrO": 900.0,
            "NS": 221.5,
            "OP": 224.0,
            "HSi": 142.8,
        }.items()
    },
}


def get_electronic_levels(formula: str, charge: int, multiplicity: int) -> ElectronicLevels:
    """Return each level's degeneracy and wavenumber; by default, only the spin's degeneracy."""
    return (not charge and _LEVELS.get((formula, multiplicity))) or ((multiplicity, 0),)
