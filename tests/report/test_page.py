"""The HTML report, in Chromium. Links are read and never followed."""

import csv
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import homsearch
from homsearch import Hit, Protein, Result
from homsearch.report.links import links

MARKUP = "</script><script>document.title='run'</script><img src=x>"
NAME = MARKUP.removesuffix(" src=x>")  # In a header, ` src=` starts a field.
SEQUENCE = "MKVLADHWPE" * 20
FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
FLAGS += ["--disable-component-update", "--disable-sync"]


def result(name, *regions, description=""):
    """Each region is a target's header, its first and last residue in the query, and its q-value."""
    query = Protein(name, SEQUENCE, description)
    hits = []
    for number, (header, first, last, qvalue) in enumerate(regions):
        identifier, _, rest = header.partition(" ")
        path = np.arange(first - 1, last).repeat(2).reshape(-1, 2)
        target = Protein(identifier, SEQUENCE, rest)
        hits.append(Hit(query, target, -np.log(qvalue), qvalue, qvalue, None, number, path))
    return Result(query, hits)


RESULTS = [
    result(
        "receptor",
        ("7tm_1 Rhodopsin family AC=PF00001 CL=CL0192", 101, 200, 1e-30),
        ("overlapping", 90, 180, 1e-20),
        ("101m_A Myoglobin", 1, 105, 1e-9),
    ),
    result("orphan"),
    result("=cmd", (f"<b>t</b> {MARKUP}", 1, 50, 1e-40), ("@weak +1", 100, 150, 0.5), description=MARKUP),
]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report, and afterwards checks that it raised no error and loaded nothing."""
    page = browser.new_page(offline=True)
    problems = []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda r: r.url.startswith(("file:", "data:", "blob:")) or problems.append(r.url))

    def open_report(results):
        homsearch.write_results(results, tmp_path / "report.html")
        page.goto((tmp_path / "report.html").as_uri())
        page.wait_for_selector("#status", state="hidden")
        return page

    yield open_report
    page.close()
    assert not problems


def listed(page):
    return page.locator("#queries td:first-child a").all_text_contents()


def downloaded(page, button):
    with page.expect_download() as download:
        page.click(button)
    return Path(download.value.path()).read_text()


def test_the_overview_filters_sorts_and_draws_domains(opened):
    page = opened(RESULTS)
    assert listed(page) == ["receptor", "orphan", "=cmd"]
    assert page.locator("#queries .domain").all_text_contents() == ["Myoglobin", "7tm_1", NAME]
    assert page.get_attribute("#queries a.entry", "href").endswith("/entry/pfam/PF00001/")
    page.click("#queries th >> text=q-value")
    assert listed(page) == ["=cmd", "receptor", "orphan"]
    page.click("#queries th >> text=q-value")
    assert listed(page) == ["receptor", "=cmd", "orphan"]
    page.fill("#filter", "MYOGLOBIN pf00001")
    assert listed(page) == ["receptor"]
    page.fill("#filter", "")
    page.select_option("#which", "none")
    assert listed(page) == ["orphan"]


def test_text_stays_text_on_the_page_and_in_downloads(opened, tmp_path):
    page = opened(RESULTS)
    homsearch.write_results(RESULTS, tmp_path / "hits.tsv")
    header, *lines = (tmp_path / "hits.tsv").read_text().splitlines(keepends=True)
    assert downloaded(page, "#save-hits") == "".join([header, *lines])
    page.select_option("#which", "1")
    rows = list(csv.DictReader(downloaded(page, "#save-overview").splitlines(), delimiter="\t"))
    assert [(row["query"], row["domains"]) for row in rows] == [
        ("receptor", "101m_A:1-100 7tm_1:101-200"),
        ("'=cmd", "<b>t</b>:1-50"),
    ]
    page.click("#queries a >> text==cmd")
    page.click("#hits button >> text=<b>t</b>")
    assert page.locator("pre:visible").text_content().startswith("Query  1      MKVLAD")
    assert downloaded(page, "#save-query") == "".join([header, *lines[3:]])
    assert page.title() == "homsearch report" and not page.locator("img, b").count()
    page.go_back()
    page.wait_for_selector("#overview")
    assert listed(page) == ["receptor", "=cmd"]


def test_many_queries_are_drawn_a_page_at_a_time(opened):
    page = opened([result(f"q{k}") for k in range(150)])
    page.click("#later")
    assert listed(page) == [f"q{k}" for k in range(100, 150)] and page.is_disabled("#later")


def test_a_hit_without_an_alignment(opened):
    whole = replace(RESULTS[0].hits[0], path=None)
    page = opened([Result(whole.query, [whole])])
    assert page.locator("#along rect").count() == 1 and not page.locator(".domain").count()


def test_no_queries(opened):
    assert opened([]).text_content("#shown") == "No queries to show"


@pytest.mark.parametrize("vectors", [True, False])
def test_one_query_opens_at_once_with_a_map_if_there_are_vectors(opened, named, tmp_path, vectors):
    database = [named["K4G713"], named["P91593"]]
    index = homsearch.build_index(database, index=tmp_path / "globins", model="fast", vectors=vectors)
    page = opened(homsearch.query(named["P02135"], index=index, qvalue=1))
    assert page.is_visible("#hits") and page.locator("#chance circle").count() == 2
    assert page.locator("#map circle").count() == 3 * vectors
    assert "globins (2 proteins" in page.text_content("#provenance")


@pytest.mark.parametrize(
    ("header", "addresses"),
    [
        ("sp|P02135|HBB_LITCT Hemoglobin", ["uniprot.org/uniprotkb/P02135/entry"]),
        ("A0A023GPI8", ["uniprot.org/uniprotkb/A0A023GPI8/entry"]),
        ("UniRef50_P02135 Hemoglobin n=2", ["uniprot.org/uniref/UniRef50_P02135"]),
        ("7tm_1 AC=PF00001", ["ebi.ac.uk/interpro/entry/pfam/PF00001/"]),
        ("x CL=CL0192", ["ebi.ac.uk/interpro/set/pfam/CL0192/"]),
        ("101m_A mol:protein length:154", ["rcsb.org/structure/101m"]),
        ("d1dlwa_ a.1.1.1 (A:) Hemoglobin", ["rcsb.org/structure/1dlw"]),
        ("cath|4_4_0|12asA00/4-330", ["rcsb.org/structure/12as"]),
        ("1024_7 # 3 # 290", []),
        ("P021355 javascript:alert(1)", []),
    ],
)
def test_links(header, addresses):
    identifier, _, description = header.partition(" ")
    found = links(Protein(identifier, "M", description))
    assert list(found.values()) == [f"https://www.{address}" for address in addresses]
