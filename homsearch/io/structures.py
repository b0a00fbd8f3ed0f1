"""Reading the sequences of a structure's chains."""

import io
import re
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from homsearch.io.records import Record, one_word
from homsearch.io.text import parsing

# Simulation programs name a residue after its protonation state.
_PROTONATED = {"HID": "H", "HIE": "H", "HIP": "H", "HSD": "H", "HSE": "H", "HSP": "H", "CYX": "C", "CYM": "C"}


def _letters(residues: list[tuple[str, bool]]) -> str:
    """A chain's sequence, from each residue's name and whether it is a hetero group."""
    from Bio.Data.PDBData import protein_letters_3to1_extended

    # Ligands follow the chain as hetero groups. Selenomethionine is one too, but belongs to the chain.
    while residues and residues[-1][1] and residues[-1][0] != "MSE":
        residues.pop()
    letters = protein_letters_3to1_extended | _PROTONATED
    return "".join(letters.get(name, "X") for name, _ in residues)


def _pdb(text: str) -> dict[str, str]:
    from Bio import SeqIO
    from Bio.PDB import PDBParser

    if lines := re.findall(r"(?m)^SEQRES.*\n?", text):
        records = SeqIO.parse(io.StringIO("".join(lines)), "pdb-seqres")
        return {record.annotations["chain"]: str(record.seq) for record in records}
    return {
        chain.id: _letters([(residue.resname, residue.id[0] != " ") for residue in chain if "CA" in residue])
        for model in list(PDBParser(QUIET=True).get_structure("", io.StringIO(text)))[:1]
        for chain in model
    }


def _mmcif(text: str) -> dict[str, str]:
    from Bio.PDB.MMCIF2Dict import MMCIF2Dict

    fields = MMCIF2Dict(io.StringIO(text))

    def rows(category: str, *keys: str) -> Iterator[tuple[str, ...]]:
        return zip_longest(*(fields.get(f"_{category}.{key}", []) for key in keys), fillvalue="")

    declared = {
        chain: letters
        for kind, chains, letters in rows(
            "entity_poly", "type", "pdbx_strand_id", "pdbx_seq_one_letter_code_can"
        )
        if kind.startswith("polypeptide") and letters not in ("", "?", ".")
        for chain in chains.split(",")
    }
    if declared:
        return declared
    # Biopython's structure builder needs columns that predictors leave out, so the table is read directly.
    observed: dict[str, dict[tuple[str, ...], tuple[str, bool]]] = {}
    keys = ("group_PDB", "label_atom_id", "label_comp_id", "auth_asym_id", "label_asym_id")
    numbers = ("label_seq_id", "auth_seq_id", "pdbx_PDB_ins_code")
    for group, atom, residue, chain, label, *number in rows("atom_site", *keys, *numbers):
        if atom == "CA":  # Later models and alternative positions repeat the number.
            observed.setdefault(chain or label, {}).setdefault(tuple(number), (residue, group == "HETATM"))
    return {chain: _letters(list(residues.values())) for chain, residues in observed.items()}


def read_chains(text: str, name: str, kind: str) -> list[Record]:
    """A record for each protein chain of a PDB or mmCIF file, named as `file_A`.

    A chain has the sequence that the file declares, or else the residues that have coordinates.
    """
    stem = re.sub(r"(?i)(\.(pdb\d*|ent|cif|mmcif|txt|gz|bz2|xz|zst|zip))+$", "", Path(name).name)
    with parsing(name, kind):
        chains = _pdb(text) if kind == "PDB" else _mmcif(text)
    # Chains of nucleotides come out as X alone.
    return [(one_word(f"{stem} {chain}"), letters) for chain, letters in chains.items() if letters.strip("X")]
