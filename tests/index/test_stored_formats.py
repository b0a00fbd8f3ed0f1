"""Indexes and models that releases wrote. Every later one must open and search them: never rebuild them."""

import shutil

import pytest
from conftest import DATA, QUERIES

import homsearch

INDEXES = sorted(path.parent.relative_to(DATA) for path in DATA.glob("format*/**/manifest.json"))


@pytest.mark.parametrize("name", INDEXES, ids=str)
def test_a_stored_index_opens_and_finds_its_globin(name, named, tmp_path):
    found = homsearch.info(shutil.copytree(DATA / name, tmp_path / "index"))
    assert (f"format{found.format}", found.proteins, found.problems) == (name.parts[0], 3, [])
    globin, _ = homsearch.query(QUERIES, index=found.folder)
    assert [hit.target for hit in globin.hits] == [named["K4G713"]]


def test_an_index_of_format_1_can_be_extended(named, proteins, tmp_path):
    index = homsearch.add_to_index(
        proteins[50], index=shutil.copytree(DATA / "format1/shipped", tmp_path / "index")
    )
    assert len(index.database) == 4 and not homsearch.info(index.folder).problems
    globin, _ = homsearch.query(QUERIES, index=index)
    assert globin.hits[0].target == named["K4G713"]


@pytest.mark.parametrize("format", [1, 2, 3])
def test_a_stored_model_builds_a_new_index(format, named, tmp_path):
    (model,) = DATA.glob(f"format{format}/trained/model-*")
    index = homsearch.build_index([named["K4G713"]], index=tmp_path, model=model)
    globin, _ = homsearch.query(QUERIES, index=index)
    assert [hit.target for hit in globin.hits] == [named["K4G713"]]
