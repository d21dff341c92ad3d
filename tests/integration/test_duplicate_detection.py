"""`mdating check` and training must agree on which pages are duplicates."""

from unittest.mock import patch

import numpy as np
import pytest
import torch
from PIL import Image

from mdating.corpus.pages import Page
from mdating.corpus.validation import validate_corpus
from mdating.features.extraction.pipeline import FeaturePipeline
from mdating.ink.preprocessing import PreprocessingConfig
from tests.helpers.catalogues import load_with_rows


@pytest.fixture
def corpus(tmp_path):
    """A corpus in which a.png and b.tif are identical, and c.bmp differs from them in one pixel."""
    pixels = np.full((64, 96), 230, np.uint8)
    pixels[8:16, 8:80] = 20
    Image.fromarray(pixels).save(tmp_path / "a.png")
    Image.fromarray(pixels).save(tmp_path / "b.tif")
    pixels[0, 0] -= 1
    Image.fromarray(pixels).save(tmp_path / "c.bmp")
    return load_with_rows(tmp_path, ["a.png,1342,A", "b.tif,1400,B", "c.bmp,1342,C"])


def test_validate_corpus_detects_identical_pixels_across_formats(corpus):
    (duplicate_group,) = validate_corpus(corpus).duplicate_groups
    assert [entry.page.file for entry in duplicate_group.entries] == ["a.png", "b.tif"]


def test_validate_corpus_counts_same_images_as_feature_extraction(corpus):
    pipeline = FeaturePipeline(PreprocessingConfig(), {}, torch.device("cpu"))
    pages = [entry.page for entry in corpus.entries]
    pixel_hashes = {result.pixel_hash for _index, result in pipeline.extract_features(pages)}
    assert validate_corpus(corpus).group_count == len(pixel_hashes) == 2


def test_validate_corpus_decodes_at_pixel_limit_of_training(corpus):
    with patch.object(Page, "read", autospec=True, side_effect=Page.read) as mock_read:
        validate_corpus(corpus)
    _page, max_pixels = mock_read.call_args.args
    assert max_pixels == PreprocessingConfig(line_pitch=40).max_decoded_pixels
