import numpy as np
import pytest

from mdating.corpus.pages.page import ImagePage
from mdating.errors import MdatingError
from mdating.features.precomputed.vector_table import VectorTable


@pytest.mark.parametrize(
    "row_name",
    ["a/é.1.tif", "é.1.tif", "é.1", "a\\e\u0301.1.tif", "./a/é.1.tif", "corpus/a/é.1.tif", "/gpu/copy/a/é.1.png"],
)
def test_find_row_matches_any_spelling_of_the_path(row_name, npz_factory, tmp_path):
    table = VectorTable(npz_factory({"b/é.1.tif": [0, 0], "é.2": [0, 0], row_name: [[1, 2]]}))
    page = ImagePage("a/é.1.tif", 1, tmp_path / "corpus/a/é.1.tif")

    assert table.find_row(page) == 2


@pytest.mark.parametrize(("page_number", "expected_row"), [(1, 1), (2, 0), (3, None)])
def test_find_row_matches_the_page_number(page_number, expected_row, npz_factory, tmp_path):
    table = VectorTable(npz_factory({"files": ["b.tif", "b.tif"], "pages": [2, 1], "vectors": np.eye(2)}))

    assert table.find_row(ImagePage("b.tif", page_number, tmp_path / "b.tif")) == expected_row


def test_find_row_rejects_duplicate_names(npz_factory, tmp_path):
    table = VectorTable(npz_factory({"files": ["a/1.png", "a/1.png"], "vectors": np.eye(2)}))

    with pytest.raises(MdatingError, match=r"vectors\.npz has two vectors for a/1\.png"):
        table.find_row(ImagePage("a/1.png", 1, tmp_path / "a/1.png"))
