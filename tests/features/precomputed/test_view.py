import pytest
import torch

from mdating.corpus.pages import list_pages
from mdating.corpus.synthetic.handwriting import generate_page
from mdating.errors import MdatingError
from mdating.features.extraction.cache import FeatureCache
from mdating.features.extraction.pipeline import FeaturePipeline
from mdating.features.precomputed.view import PrecomputedVectorView
from mdating.features.view import View
from mdating.ink.augmentation import AugmentationConfig
from mdating.ink.preprocessing import PreprocessingConfig


@pytest.fixture(scope="module")
def identical_pages(tmp_path_factory):
    """The pages `a/1.png` and `b/1.png`, which have the same content."""
    root = tmp_path_factory.mktemp("pages")
    image = generate_page(0, 0, 0, size=(300, 300))
    directories = [root / "a", root / "b"]
    for directory in directories:
        directory.mkdir()
        image.save(directory / "1.png")
    return list_pages(directories)


@pytest.fixture
def stored_view(npz_factory):
    """A view of vectors of length 2, as it is loaded from a model file."""
    return View.build(PrecomputedVectorView(file=npz_factory({"a": [1, 2]})).to_dict())


def extract_vectors(npz_path, pages):
    """Return the vectors of each page and of one augmented copy, through a cache beside `npz_path`."""
    pipeline = FeaturePipeline(
        PreprocessingConfig(binarizer="otsu", extent="raw", line_pitch=None),
        {"vectors": PrecomputedVectorView(file=npz_path)},
        torch.device("cpu"),
        augmentation=AugmentationConfig(copies=1),
        cache=FeatureCache(npz_path.parent),
    )
    results = dict(pipeline.extract_features(pages))
    return [results[index].features["vectors"].tolist() for index in range(len(pages))]


def test_vectors_are_cached_by_page_name(identical_pages, npz_factory):
    path = npz_factory({"a/1.png": [1, 2], "b/1.png": [3, 4]})

    assert extract_vectors(path, identical_pages) == [[[1, 2], [1, 2]], [[3, 4], [3, 4]]]


def test_vectors_are_read_again_when_the_file_changes(identical_pages, npz_factory):
    extract_vectors(npz_factory({"a/1.png": [1, 2], "b/1.png": [3, 4]}), identical_pages)
    path = npz_factory({"a/1.png": [5, 2], "b/1.png": [3, 4]})

    assert extract_vectors(path, identical_pages) == [[[5, 2], [5, 2]], [[3, 4], [3, 4]]]


def test_vectors_reject_a_name_that_matches_two_pages(identical_pages, npz_factory):
    with pytest.raises(MdatingError, match=r"vectors\.npz.*1\.png matches both .*a.1\.png and .*b.1\.png"):
        extract_vectors(npz_factory({"1.png": [1, 2]}), identical_pages)


def test_vectors_reject_a_page_without_a_vector(identical_pages, npz_factory):
    with pytest.raises(MdatingError, match=r"vectors\.npz has no vector for .*b.1\.png"):
        extract_vectors(npz_factory({"a/1.png": [1, 2]}), identical_pages)


def test_validate_pages_requires_a_file(stored_view):
    with pytest.raises(MdatingError, match="--vectors FILE"):
        stored_view.validate_pages(list_pages("a.png"))


def test_validate_pages_requires_the_vector_length_of_the_model(stored_view, npz_factory):
    view = stored_view.clone(file=npz_factory({"a": [1, 2, 3]}))

    with pytest.raises(MdatingError, match="length 3, but the model expects length 2"):
        view.validate_pages(list_pages("a.png"))
