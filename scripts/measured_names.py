"""Corrections to the names, structures and values in ``chemicals``. All are model-labelled."""

#: By SMILES, where the source's name means another species, is misspelt or says nothing.
NAMES = {
    "C#[N+][O-]": "Fulminic acid",
    "[C-]#[N+]O": "Isofulminic acid",
    "[O-][N+](=O)[O]": "Nitrate radical",
    "N[O]": "Aminoxyl",
    "[NH2-]": "Amide anion",
    "[OH-]": "Hydroxide",
    "[O-]O": "Hydroperoxide",
    "[O]O": "Hydroperoxyl",
    "C[O]": "Methoxy",
    "[C]#N": "Cyano radical",
    "[C]#C": "Ethynyl",
    "[CH3+]": "Methylium",
    "[CH2]": "Triplet methylene",
    "C=[O+][O-]": "Formaldehyde oxide",
    "[CH]1C=C1": "Cycloprop-2-enyl",
    "CCSC(C)=O": "S-ethyl thioacetate",
    "OF": "Hypofluorous acid",
    "ClOCl": "dichlorine monoxide",
    "O=S": "sulfur monoxide",
    "C[CH]C": "isopropyl radical",
    "C=COC=C": "divinyl ether",
    "C=CC1CC=CCC1": "4-vinylcyclohexene",
    "C=C(C)CC(C)(C)C": "2,4,4-trimethyl-1-pentene",
    "CCOC(C)OCC": "1,1-diethoxyethane",
    "C1=C/C(=C2\\C=CCCC2)CCC1": "(Z)-3,3'-bicyclohexenylidene",
    "C/C=C/Br": "trans-1-bromopropene",
    "C1=C\\CCCCCC/1": "cis-cyclooctene",
    "CC/C=C/C(C)(C)C": "trans-2,2-dimethyl-3-hexene",
    "C[C@@H]1CC[C@@H](C)C1": "trans-1,3-dimethylcyclopentane",
    "c1c2c(cc3c1CC3)CC2": "tricyclo[6.2.0.0(3,6)]deca-1(8),2,6-triene",
}

#: By CAS number, the SMILES and ground-state multiplicity that the registry lacks or leaves open.
STRUCTURES = {
    "506-85-4": ("[C-]#[N+]O", 1),
    "822-50-4": ("C[C@@H]1CCC[C@H]1C", 1),
    "2074-87-5": ("[C]#N", 2),
    "2122-48-7": ("[C]#C", 2),
    "2143-68-2": ("C[O]", 2),
    "2154-59-8": ("F[C]F", 1),
    "12070-15-4": ("[C]#[C]", 1),
    "12596-60-0": ("[N]=[N+]=[N-]", 2),
    "13940-32-4": ("[NH]O", 2),
    "14989-30-1": ("[O]Cl", 2),
    "15656-19-6": ("[O]Br", 2),
    "28647-38-3": ("[N-]=[NH2+]", 1),
    "122413-35-8": ("O=NON=O", 1),
}

#: CAS numbers whose values are left out, though no check here finds them.
EXCLUDED_CAS_NUMBERS = {
    "75-38-7",  # CH2=CF2, which ATcT 1.112 calls difluorovinylidene, has since moved by 18 kJ/mol
    "507-25-5",  # CI4, on which the sources differ by over 50 kJ/mol
    "156-60-5",  # trans-CHCl=CHCl is measured against the cis isomer, which has moved by 7
}
