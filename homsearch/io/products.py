"""Product names: telling those that say something from those that do not, and making them fit to copy."""

import re

HYPOTHETICAL = "hypothetical protein"
_REMARKS = re.compile(
    r"^(MULTISPECIES|PREDICTED|LOW QUALITY PROTEIN): ?|\s*\(Fragments?\)|, partial\b|,? isoform [\w-]+$",
    re.IGNORECASE,
)
# Names that belong to one genome: HI_1339, Rv2624c, YKL033W, At1g01230, C6orf89, C17G8.02, ORF 57.
_LOCUS = re.compile(
    r"(?<![\w-])(?!(?:UPF|DUF)\d)(?:[A-Za-z][\w.]*_[A-Za-z]*\d[\w.]*|[A-Za-z][A-Za-z\d]*\d{4}[\w.]*"
    r"|Y[A-P][LR]\d{3}[WC](?:-[A-Z])?|\w*(?i:orf)[ -]?\d\w*|[A-Z]\w*\d\w*\.\d+\w?)(?![\w-])/?"
)
_DOUBT = re.compile(
    r"\b(?:putative|probable|possible|predicted|potential|conserved|hypothetical|uncharacteri[sz]ed)\b,? ?",
    re.IGNORECASE,
)
_NO_PRODUCT = re.compile(
    r"whole genome shotgun|genomic scaffold|automated matches|^(?:contig|scaffold|chromosome)[ _]?\d",
    re.IGNORECASE,
)
_EMPTY_WORDS = re.compile(
    r"a|an|and|of|the|with|in|to|proteins?|(?:poly)?peptide|product|gene|cds|orf|unknown|unnamed|function"
    r"|expressed|(?:sub|super)?family|domain|containing|like|related|homolog(?:ue)?|similar|subunit|chain"
    r"|component|factor|type|member|small|large|kda|region|intergenic|alpha|beta|gamma|delta|terminal"
    r"|na|none|\d+|.",
    re.IGNORECASE,
)
_UNKNOWN_GENE = re.compile(r"[Yy][a-z]{2}[A-Z]")  # Bacterial genes are named so until their role is known.
_ONLY_LABEL = re.compile(r"(?i:(?:putative )?(?:uncharacteri[sz]ed|hypothetical) protein) \S+")
_NAMED_FAMILY = re.compile(r"\b[A-Z]\w* (?:family|domain-containing) ")
_PLAIN_START = re.compile(r"(?!Golgi|Holliday|Kazal|Kunitz|Rieske|Rossmann)[A-Z][a-z]{3,}(?![A-Za-z\d])")


def says_something(name: str) -> bool:
    """Whether any word of a tidied name is more than filler."""
    words = re.findall(r"[^\W_]+", _DOUBT.sub("", name))
    return any(not (_EMPTY_WORDS.fullmatch(word) or _UNKNOWN_GENE.fullmatch(word)) for word in words)


def without_doubt(name: str) -> str:
    return _DOUBT.sub("", name).strip(" ,")


def tidied(name: str) -> str:
    """The name as another protein could bear it, or nothing for `Uncharacterized protein HI_1339`."""
    name = _REMARKS.sub("", name)
    if _NO_PRODUCT.search(name):
        return ""
    name = " ".join(_LOCUS.sub("", name).replace("()", "").split()).strip(" ,;")
    sure = without_doubt(name)
    if _ONLY_LABEL.fullmatch(name) or not (says_something(sure) or _NAMED_FAMILY.search(sure)):
        return ""
    # Sequence archives write product names in lower case, apart from symbols and people's names.
    lowered = sure[0].lower() + sure[1:] if _PLAIN_START.match(sure) else sure
    return lowered if sure == name else f"putative {lowered}"


def gene_symbol(text: str) -> str:
    """`text`, unless it is one genome's locus tag."""
    return text if re.fullmatch(r"[A-Za-z][A-Za-z\d-]{1,9}", text) and not _LOCUS.search(text) else ""
