"""Whether a structure is one of two enantiomers."""

from rdkit import Chem, rdBase

from dftcal.core.species import Species


def is_enantiomer(species: Species) -> bool:
    """Return whether a species' SMILES names a form that differs from its mirror image.

    Examples
    --------
    >>> from dftcal import to_species
    >>> [is_enantiomer(to_species(s)) for s in ("C[C@H](O)CC", "CC(O)CC", "C[C@H](O)[C@H](O)C")]
    [True, False, False]
    """
    if "@" not in species.smiles:
        return False
    mirrored = "@".join(part.replace("@", "@@") for part in species.smiles.split("@@"))
    with rdBase.BlockLogs():
        forms = [Chem.MolFromSmiles(smiles) for smiles in (species.smiles, mirrored)]
        return all(forms) and len({Chem.MolToInchi(form) for form in forms}) > 1
