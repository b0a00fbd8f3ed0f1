"""The public entries that a protein's header names."""

import re

from homsearch.io.sequences import Protein

_ACCESSION = r"([OPQ]\d[A-Z\d]{3}\d|[A-NR-Z]\d(?:[A-Z][A-Z\d]{2}\d){1,2})"
_STRUCTURE = r"([1-9](?!\d{3})[A-Za-z\d]{3})"  # Four digits are more often a contig's number.
_PDB = "https://www.rcsb.org/structure/{}"
_PFAM = "https://www.ebi.ac.uk/interpro/entry/pfam/{}/"
_UNIPROT = "https://www.uniprot.org/uniprotkb/{}/entry"
# A site, a pattern for the whole header, and an address. Only the pattern's group enters the address.
_RULES = [
    ("UniProt", rf"^(?:sp\||tr\||AF-|AFDB:AF-)?{_ACCESSION}(?:[-.|/#\s]|$)", _UNIPROT),
    ("UniRef", r"^(UniRef(?:50|90|100)_[A-Z\d-]+)", "https://www.uniprot.org/uniref/{}"),
    ("Pfam", r"(?:^|\sAC=)(PF\d{5})\b", _PFAM),
    ("Pfam clan", r"\sCL=(CL\d{4})\b", "https://www.ebi.ac.uk/interpro/set/pfam/{}/"),
    ("PDB", rf"^(?:pdb\|)?{_STRUCTURE}[_|][A-Za-z\d]{{1,4}}(?:[|#\s]|$)", _PDB),
    ("PDB", rf"^[deg]{_STRUCTURE}[\w.]{{2}} [a-l]\.\d+\.\d+\.\d+", _PDB),  # A domain of SCOP.
    ("PDB", rf"^cath\|\w+\|{_STRUCTURE}", _PDB),
]


def links(protein: Protein) -> dict[str, str]:
    """Addresses by the name of their site."""
    header = f"{protein.id} {protein.description}"
    return {
        site: address.format(found[1])
        for site, pattern, address in _RULES
        if (found := re.search(pattern, header))
    }
