"""Choosing one protein's name from its matches."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from homsearch.io.products import says_something, tidied, without_doubt
from homsearch.workflows.annotation.matches import Match, strongest_first

Level = Literal["ortholog", "family", "superfamily", "none"]
ORTHOLOG_IDENTITY = 50.0
ORTHOLOG_COVERAGE = 0.8  # Of both proteins.
FAMILY_IDENTITY = 25.0
FAMILY_COVERAGE = 0.6
SURE_EVALUE = 1e-6  # A weaker match is remote whatever its identity, as a short one's may be high by chance.
AS_CLOSE = 0.9  # Of the best score. Such hits have an equal say in a copied name.
HEARD = 0.5  # Of the best score. A full-length hit that is weaker gives way to a partial one.

_ASIDES = re.compile(r", .*| \([^()]*\)(?= |$)|^(?:bifunctional|multifunctional|inactive) ", re.IGNORECASE)
_FAMILY_ENDING = re.compile(
    r"[ -](?:(?:sub|super)?family|(?:domain|repeat)[ -]containing|domains?|like|related|homolog|precursor)"
    r"(?: protein)?(?: member)?(?: \S*\d\S*| [A-Z]| \S{3}[A-Z])?$"
)
# What tells a family's members apart: a number, a letter or a gene's symbol.
_MEMBER = re.compile(r"(?: (?:\d[\d-]*[A-Za-z]?|[A-Z]\d?|[IVX]+|isozyme))+$")
_SYMBOL = r"(?:[A-Za-z][a-z]{2}[A-Z]{1,2}\d?|[A-Za-z]{2,4}\d{1,2}[A-Z]?)"
_SPARE_SYMBOL = re.compile(rf"(?<!protein)(?<!subunit) {_SYMBOL}$")
# `competence protein ComEC` and `IS3 family transposase` each hold a family's name and a role.
_ROLE_FIRST = re.compile(rf"(?P<role>.+ (?:protein|subunit)) (?P<family>{_SYMBOL})")
_FAMILY_FIRST = re.compile(r"(?P<family>.+?) (?:super)?family (?P<role>.+)")
_UNKNOWN_FAMILY = re.compile(r"\b(?:DUF|UPF)\d+")


@dataclass(frozen=True)
class Call:
    """`match` is the best hit that bears the name out; `agreeing` of the `voters` do."""

    product: str
    gene: str
    level: Level
    match: Match
    agreeing: int
    voters: int


def stem(name: str) -> str:
    """What a name says of the family: `sugar kinase` for `putative sugar kinase YdjH, mitochondrial`."""
    if unknown := _UNKNOWN_FAMILY.search(name):
        return unknown[0]
    name = _ASIDES.sub("", without_doubt(name)) or name
    if family := _FAMILY_ENDING.search(name):
        return name[: family.start()] or name
    for ending in (_MEMBER, _SPARE_SYMBOL):
        if says_something(shorter := ending.sub("", name)):
            name = shorter
    return re.sub(r"^protein (?=\S*[A-Z\d]\S*$)", "", name)


def _words(text: str) -> str:
    """A form in which one phrase lies within another only as whole words."""
    return " {} ".format(" ".join(re.findall(r"[^\W_]+", text.lower())))


def _phrases(name: str) -> list[str]:
    """The name, and its endings. The noun comes last, so `alcohol dehydrogenase` is a `dehydrogenase`."""
    parts = _ROLE_FIRST.fullmatch(name)
    words = (parts["role"] if parts else name).split()
    endings = [" ".join(words[k:]) for k in range(len(words))] + ([parts["family"]] if parts else [])
    # An ending that starts with a locant, as `1-dehydrogenase` does, makes no sense alone.
    plain = (re.sub(r"^\d[\d,']*-", "", ending) for ending in endings)
    return [name, *(text for text in plain if says_something(text) and re.match(r"\w\w(?<!of)(?<!an)", text))]


def _vote(voters: Sequence[Match]) -> tuple[str, list[Match]]:
    """The longest phrase that most of the weight shares, else the name with the most; and its supporters."""
    stems = [stem(match.name) for match in voters]
    texts = [_words(text) for text in stems]
    weights = [match.score**2 for match in voters]

    def supporters(phrase: str) -> list[int]:
        words = _words(phrase)
        return [k for k, text in enumerate(texts) if words in text]

    support = {
        phrase: sum(weights[k] for k in supporters(phrase)) for text in stems for phrase in _phrases(text)
    }
    shared = [phrase for phrase, weight in support.items() if weight > sum(weights) / 2]
    if shared:
        winner = max(shared, key=lambda phrase: (len(phrase.split()), support[phrase]))
    else:
        winner = max(stems, key=support.__getitem__)
    return winner, [voters[k] for k in supporters(winner)]


def _product(name: str, relation: str) -> str:
    """`kinase family protein`, or `ComEC family competence protein`, if `relation` is ` family`."""
    if parts := _ROLE_FIRST.fullmatch(name) or _FAMILY_FIRST.fullmatch(name):
        return f"{parts['family']}{relation} {parts['role']}"
    return f"{name.removesuffix(' protein')}{relation} protein"


def _copied(matches: Sequence[Match]) -> Call | None:
    """The commonest name among the closest full-length hits, reviewed entries first."""
    close = [
        match
        for match in matches
        if match.identity >= ORTHOLOG_IDENTITY
        and min(match.qcov, match.tcov) >= ORTHOLOG_COVERAGE
        and match.evalue <= SURE_EVALUE
        and not match.is_fragment
    ]
    if not close:
        return None
    closest = [match for match in close if match.score >= AS_CLOSE * close[0].score]

    def namesakes(match: Match, among: Sequence[Match]) -> list[Match]:
        return [other for other in among if _words(other.name) == _words(match.name)]

    def standing(match: Match) -> tuple[bool, bool, float]:
        is_identical = match.identity == 100
        return match.is_reviewed, is_identical, sum(other.score for other in namesakes(match, closest))

    best = max(closest, key=standing)
    return Call(best.name, best.gene, "ortholog", best, len(namesakes(best, close)), len(close))


def _is_whole(match: Match) -> bool:
    return min(match.qcov, match.tcov) >= FAMILY_COVERAGE and not match.is_fragment


def _voted(matches: Sequence[Match]) -> Call:
    best = matches[0]
    voters = [match for match in matches if _is_whole(match) and match.score >= HEARD * best.score]
    # Hits to another part of the protein speak of another domain.
    voters = voters or [match for match in matches if 2 * match.overlap(best) > min(match.span, best.span)]
    voters = [match for match in voters if not _UNKNOWN_FAMILY.search(match.name)] or voters
    family, agreeing = _vote(voters)
    match = agreeing[0]
    is_near = match.identity >= FAMILY_IDENTITY and match.evalue <= SURE_EVALUE
    level: Level = "family" if is_near and _is_whole(match) else "superfamily"
    if _is_whole(match):
        relation = f" {level}"
    elif match.tcov >= FAMILY_COVERAGE and not match.is_fragment:
        relation = " domain-containing"
    else:
        relation = "-related"  # The target may owe its name to a part that the query lacks.
    return Call(_product(family, relation), "", level, match, len(agreeing), len(voters))


def _by_domain(domains: Sequence[Match]) -> Call:
    best = min(domains, key=strongest_first)
    is_family = best.kind == "family" and best.evalue <= SURE_EVALUE and best.tcov >= FAMILY_COVERAGE
    relation = " family" if is_family and best.qcov >= ORTHOLOG_COVERAGE else " domain-containing"
    product = _product(stem(tidied(best.name) or best.name), relation)
    return Call(product, "", "family" if is_family else "superfamily", best, 1, 1)


def choose_name(matches: Sequence[Match]) -> Call | None:
    """A copied name, else a family's by vote, else a domain's. None if no match has a name."""
    named = sorted((match for match in matches if match.name), key=strongest_first)
    proteins = [match for match in named if match.kind == "protein"]
    domains = [match for match in named if match.kind != "protein"]
    call = (_copied(proteins) or _voted(proteins)) if proteins else None
    if domains and (call is None or call.level == "superfamily"):
        # A curated domain says more than a remote protein's name, if its evidence is as sure.
        domain = _by_domain(domains)
        if call is None or domain.match.evalue <= max(call.match.evalue, SURE_EVALUE):
            return domain
    return call
