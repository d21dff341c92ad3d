import pytest
import torch

from mdating.corpus.pages import list_pages
from mdating.features.view import Batch, View
from mdating.ink.preprocessing import PreprocessedPage, PreprocessingConfig
from mdating.nn import HingeHistogram


@pytest.mark.parametrize(
    "kind", ["hinge", "cohinge", "quadhinge", "deltahinge", "tcc", "zonehinge", "edge_hinge", "soft_hinge"]
)
def test_hinge_histogram_matches_the_view_of_its_kind(kind):
    grey = torch.randint(256, (1, 1, 40, 51), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    page = PreprocessedPage(list_pages(grey)[0], PreprocessingConfig(line_pitch=40), grey)
    module = HingeHistogram(kind)

    histograms = module(page.mask)

    torch.testing.assert_close(histograms, View.build({"kind": kind})(Batch([page])))
    assert histograms.shape == (1, module.out_features)


@pytest.mark.parametrize(
    ("options", "error_type", "message"),
    [
        ({"kind": "hog"}, ValueError, "kind must be one of 'hinge', .*, got 'hog'"),
        ({"leg": 64}, ValueError, "leg must be an integer in .*, got 64"),
        ({"distance": 3}, TypeError, "unexpected keyword argument 'distance'"),
    ],
)
def test_hinge_histogram_rejects_invalid_options_on_construction(options, error_type, message):
    with pytest.raises(error_type, match=message):
        HingeHistogram(**options)


def test_exact_hinge_histogram_names_the_kind_that_takes_probabilities():
    with pytest.raises(TypeError, match=r"ink must have dtype bool .* got torch.float32.* kind='soft_hinge'"):
        HingeHistogram()(torch.full((1, 1, 4, 4), 0.5))
