import numpy as np
import pytest

from mdating.errors import MdatingError
from mdating.features.precomputed.npz_file import read_vector_file


def test_read_vector_file_selects_the_named_matrix(npz_factory):
    path = npz_factory({"files": ["b.tif", "b.tif"], "pages": [2, 1], "first": np.eye(2), "second": np.ones((2, 3))})

    assert read_vector_file(path, array_name="first").vectors.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("arrays", "expected_cause"),
    [
        ({"a/1.png": [1, 2], "b/1.png": [1, 2, 3]}, "the vector of b/1.png has length 3"),
        ({"a/1.png": [1, np.nan]}, "NaN"),
        ({"x": np.eye(2)}, "requires an array 'files'"),
        ({"files": ["a"], "x": np.eye(2)}, "1 files, 1 page numbers and 2 vectors"),
        ({"files": ["a", "b"], "x": np.eye(2), "y": np.eye(2)}, r"a matrix in the file \(x, y\)"),
        ({"files": np.array(["a"], object), "x": [[1]]}, "'files' holds Python objects"),
        ({"files": ["a", "a"], "pages": [0, 1], "x": np.eye(2)}, "must start at 1, got 0"),
        ({}, "at least 1 vector"),
    ],
)
def test_read_vector_file_names_the_file_and_the_cause_of_an_error(arrays, expected_cause, npz_factory):
    with pytest.raises(MdatingError, match=rf"vectors\.npz.*{expected_cause}"):
        read_vector_file(npz_factory(arrays))


def test_read_vector_file_rejects_another_file_format(tmp_path):
    path = tmp_path / "vectors.npz"
    path.write_text("a,1,2")

    with pytest.raises(MdatingError, match=r"vectors\.npz: File is not a zip"):
        read_vector_file(path)
