"""Reading the sequences of a structure's chains."""

import io
import re
from pathlib import Path

from homsearch.io.records import Record, one_word
from homsearch.io.text import parsing

# Simulation programs name a residue after its protonation state.
_PROTONATED = {"HID": "H", "HIE": "H", "HIP": "H", "HSD": "H", "HSE": "H", "HSP": "H", "CYX": "C", "CYM": "C"}


def _observed(text: str, kind: str) -> dict[str, str]:
    """Each chain's residues that have coordinates, in the first model."""
    from Bio.Data.PDBData import protein_letters_3to1_extended
    from Bio.PDB import MMCIFParser, PDBParser

    letters = protein_letters_3to1_extended | _PROTONATED
    parser = PDBParser(QUIET=True) if kind == "PDB" else MMCIFParser(QUIET=True)
    chains = {}
    for model in list(parser.get_structure("", io.StringIO(text)))[:1]:
        for chain in model:
            residues = [residue for residue in chain if "CA" in residue]
            # Ligands follow the chain as hetero groups. Selenomethionine is one too, but belongs to it.
            while residues and residues[-1].id[0] not in (" ", "H_MSE"):
                residues.pop()
            chains[chain.id] = "".join(letters.get(residue.resname, "X") for residue in residues)
    return chains


def _declared(text: str, kind: str) -> dict[str, str]:
    """Each chain's whole sequence, if the file gives it."""
    from Bio import SeqIO
    from Bio.PDB.MMCIF2Dict import MMCIF2Dict

    if kind == "PDB":
        lines = "".join(re.findall(r"(?m)^SEQRES.*\n?", text))
        records = SeqIO.parse(io.StringIO(lines), "pdb-seqres") if lines else ()
        return {record.annotations["chain"]: str(record.seq) for record in records}
    fields = MMCIF2Dict(io.StringIO(text))
    columns = (
        fields.get(f"_entity_poly.{key}", [])
        for key in ("type", "pdbx_strand_id", "pdbx_seq_one_letter_code_can")
    )
    return {
        chain: sequence
        for polymer, chains, sequence in zip(*columns, strict=False)
        if polymer.startswith("polypeptide") and sequence not in ("?", ".")
        for chain in chains.split(",")
    }


def read_chains(text: str, name: str, kind: str) -> list[Record]:
    """A record for each protein chain of a PDB or mmCIF file, named as `file_A`."""
    stem = re.sub(r"(?i)(\.(pdb\d*|ent|cif|mmcif|txt|gz|bz2|xz|zst|zip))+$", "", Path(name).name)
    with parsing(name, kind):
        chains = _declared(text, kind) or _observed(text, kind)
    # Chains of nucleotides come out as X alone.
    return [(one_word(f"{stem} {chain}"), letters) for chain, letters in chains.items() if letters.strip("X")]
