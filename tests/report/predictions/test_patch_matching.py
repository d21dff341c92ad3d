import numpy as np
import pytest
import torch

from mdating.corpus.synthetic.handwriting import generate_page
from mdating.report.predictions.patch_matching import find_matching_patches

CROP_TOP = 30
CROP_LEFT = 60


@pytest.fixture(scope="module")
def matches():
    """The matches between a page and a crop of itself."""
    image = torch.from_numpy(np.array(generate_page(age=0.1, writer=1, seed=0).convert("L")))
    return find_matching_patches(image, image[CROP_TOP:, CROP_LEFT:])


def test_find_matching_patches_finds_same_letters_in_crop(matches):
    offsets = [np.subtract(match.query_center, match.reference_center).tolist() for match in matches]
    assert offsets == [[CROP_TOP, CROP_LEFT]] * 2


def test_find_matching_patches_returns_distinct_matches(matches):
    first_match, second_match = matches
    assert first_match != second_match
