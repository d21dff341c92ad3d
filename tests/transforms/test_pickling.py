import pickle

import pytest
import torch
from torchvision.transforms.v2.functional import to_image

from mdating.transforms import Binarize, ElasticMorphing, PreprocessPage


@pytest.mark.parametrize(
    "transform",
    [ElasticMorphing(3, 5), Binarize(), Binarize("sauvola", window=15), PreprocessPage(line_pitch=20, extent="page")],
    ids=repr,
)
def test_pickle_restores_a_used_transform(transform, text_image):
    image = to_image(text_image)
    with torch.random.fork_rng([]):
        expected = transform(image)

    restored_transform = pickle.loads(pickle.dumps(transform))

    assert torch.equal(restored_transform(image), expected)
