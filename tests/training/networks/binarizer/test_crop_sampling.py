import pytest
import torch

from mdating.training.networks.binarizer.crop_sampling import sample_crop_batch
from mdating.training.networks.binarizer.dataset import read_masked_pages


@pytest.fixture(scope="module")
def pages(data_directory):
    return list(read_masked_pages(data_directory / "train").values())


def sample_stacked_crops(pages, *, crop_count):
    return torch.stack(sample_crop_batch(pages, crop_count=crop_count, crop_size=64, degraded_fraction=0.75, seed="0"))


@pytest.mark.usefixtures("device")
def test_sample_crop_batch_returns_crops_in_unit_range(pages):
    crops = sample_stacked_crops(pages, crop_count=100)

    assert crops.shape == (2, 100, 1, 64, 64)
    assert ((crops >= 0) & (crops <= 1)).all()


def test_sample_crop_batch_is_determined_by_seed(pages):
    assert torch.equal(sample_stacked_crops(pages, crop_count=50), sample_stacked_crops(pages, crop_count=50))
