"""The contract that every registered view must meet. A new view is tested here automatically."""

import json

import pytest
import torch

from mdating.features.resnet import configure_resnet_weights
from mdating.features.view import Batch, View
from mdating.ink.preprocessing import preprocess_page

CPU = torch.device("cpu")
#: These views have no usable default settings, and have their own tests.
KINDS_THAT_NEED_FILES = {"backbone", "vectors"}
KINDS = [kind for kind in View.get_registered_classes() if kind not in KINDS_THAT_NEED_FILES]


@pytest.fixture(params=KINDS)
def view(request):
    return View.build({"kind": request.param})


@pytest.fixture(scope="module")
def batch_factory(pages, preprocessing):
    """A function that returns a `Batch` of some of `pages`, and preprocesses each batch only once."""
    batches = {}

    def get_batch(page_indices, device):
        if (page_indices, device) not in batches:
            source_pages = [pages[index] for index in page_indices]
            preprocessed = [preprocess_page(page, page.read(), preprocessing, device=device) for page in source_pages]
            batches[page_indices, device] = Batch(preprocessed)
        return batches[page_indices, device]

    return get_batch


@pytest.mark.network
@pytest.mark.slow
def test_view_features_of_a_page_are_independent_of_its_batch(view, batch_factory, device):
    relative_tolerance = 1e-2 if view.kind == "resnet18" else 1e-5

    batched_features = view(batch_factory((0, 1, 2), device))[1].float()
    single_features = view(batch_factory((1,), device))[0].float()

    assert (batched_features - single_features).norm() <= relative_tolerance * batched_features.norm()


@pytest.mark.network
@pytest.mark.slow
@pytest.mark.skipif(not torch.cuda.is_available(), reason="CUDA is not available")
def test_view_features_on_a_gpu_match_the_cpu(view, batch_factory):
    if view.output_type == "bag":
        pytest.skip("A difference of one pixel changes which junctions are sampled")

    gpu_features = view(batch_factory((1,), torch.device("cuda")))
    cpu_features = view(batch_factory((1,), CPU))

    assert torch.cosine_similarity(gpu_features.cpu(), cpu_features) > 0.995


def test_signature_is_plain_json(view):
    signature = view.signature(CPU)

    assert json.loads(json.dumps(signature)) == signature


def test_signature_excludes_the_location_of_resnet_weights(view, tmp_path):
    assert configure_resnet_weights(view, tmp_path).signature(CPU) == view.signature(CPU)
