import numpy as np
import pytest
import torch

import mdating
from mdating.nn import SelfOrganizingTimeMap
from tests.helpers.paths import STORED_MODELS_DIRECTORY


def draw_bags(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("convert", [list, np.array, torch.tensor])
def test_fit_orders_the_maps_by_period(convert):
    bags = draw_bags(3, 20, 3) / 10 + torch.eye(3)[:, None]

    sotm = SelfOrganizingTimeMap().fit(bags, convert([1400, 1300, 1350]))

    torch.testing.assert_close(sotm(bags).view(3, 3, -1).sum(2), torch.eye(3)[[2, 0, 1]])


def test_fit_rejects_bags_without_descriptors():
    with pytest.raises(ValueError, match="bags must contain a descriptor"):
        SelfOrganizingTimeMap(4).fit(torch.zeros(2, 20, 3), [0, 1])


def test_forward_of_a_list_matches_single_bags():
    bags = draw_bags(2, 20, 3)
    sotm = SelfOrganizingTimeMap(4).fit(bags, [0, 1])

    histograms = sotm([bags[0, :7], bags[1], bags[1, :0]])

    assert torch.equal(histograms, torch.cat([sotm(bags[:1, :7]), sotm(bags[1:]), torch.zeros(1, 8)]))


def test_forward_before_fit_raises_an_error():
    with pytest.raises(RuntimeError, match="call fit or load_state_dict first"):
        SelfOrganizingTimeMap()(draw_bags(2, 20, 3))


def test_from_pretrained_encodes_as_the_model_does():
    path = STORED_MODELS_DIRECTORY / "format1-svm.safetensors"
    bags = (80 * draw_bags(2, 50, 120)).byte()
    pipeline = mdating.load(path, device="cpu").calibrated_pipeline.pipeline

    histograms = SelfOrganizingTimeMap.from_pretrained(path)(bags)

    assert torch.equal(histograms, pipeline.encode_views({"junclets": bags, "cohinge": None})["junclets"])


def test_from_pretrained_rejects_a_model_without_a_codebook():
    with pytest.raises(mdating.MdatingError, match="has no codebook for view='junclets'"):
        SelfOrganizingTimeMap.from_pretrained(STORED_MODELS_DIRECTORY / "format1-ordinal.safetensors")
