import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader
from torchvision import tv_tensors
from torchvision.transforms import v2
from torchvision.transforms.v2.functional import pil_to_tensor

from mdating.transforms import ElasticMorphing


def apply_with_seed(transform, *inputs):
    torch.manual_seed(0)
    return transform(*inputs)


def make_coordinate_image(*batch_shape):
    """Return float images (..., 2, 40, 50) whose channels hold each pixel's row and column."""
    coordinates = torch.from_numpy(np.indices((40, 50), dtype=np.float32))
    return coordinates.expand(*batch_shape, -1, -1, -1)


def test_elastic_morphing_moves_pixels_by_displacement():
    coordinates = torch.from_numpy(np.indices((300, 300), dtype=np.float32))

    offsets = apply_with_seed(ElasticMorphing(2.5, 6), coordinates) - coordinates

    assert offsets[:, 10:-10, 10:-10].norm(dim=0).mean().item() == pytest.approx(2.5, rel=0.03)


def test_elastic_morphing_draws_from_global_generator():
    transform = ElasticMorphing()
    image = make_coordinate_image()

    first_result = apply_with_seed(transform, image)

    assert not torch.equal(transform(image), first_result)
    assert torch.equal(apply_with_seed(transform, image), first_result)


def test_elastic_morphing_draws_one_field_per_page():
    first_page, second_page = ElasticMorphing()(make_coordinate_image(2))

    assert not torch.equal(first_page, second_page)


@pytest.mark.parametrize("shape", [(9, 7), (3, 9, 7), (2, 1, 9, 7), (2, 4, 3, 9, 7)])
@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.uint16, torch.int64, torch.float16])
@pytest.mark.parametrize("wrap", [torch.as_tensor, tv_tensors.Image, tv_tensors.Mask])
def test_elastic_morphing_keeps_type_shape_and_dtype(wrap, dtype, shape):
    image = wrap(torch.ones(shape, dtype=dtype))

    morphed = ElasticMorphing()(image)

    assert type(morphed) is type(image)
    torch.testing.assert_close(morphed, image)


@pytest.mark.parametrize("mode", ["1", "L", "RGB", "RGBA", "CMYK", "I;16", "I;16B", "I", "F"])
def test_elastic_morphing_of_pil_image_matches_tensor(mode, text_image):
    image = text_image.convert("L").convert(mode)
    channels = torch.from_numpy(np.atleast_3d(np.array(image).astype(np.float32))).permute(2, 0, 1)
    expected = apply_with_seed(ElasticMorphing(), channels).permute(1, 2, 0)

    morphed = apply_with_seed(ElasticMorphing(), image)

    assert morphed.mode == mode
    np.testing.assert_allclose(np.atleast_3d(np.array(morphed)), expected, atol=0.501)


def test_elastic_morphing_keeps_palette_colours(text_image):
    image = text_image.convert("L").point(lambda level: 200 * (level > 120)).convert("RGB").convert("P")

    morphed = ElasticMorphing()(image)

    assert np.unique(morphed.convert("RGB")).tolist() == np.unique(image.convert("RGB")).tolist()


@pytest.mark.parametrize(
    ("batch_shape", "mask_shape"), [((), ()), ((), (1,)), ((), (3,)), ((2,), (2,)), ((2,), (2, 1))]
)
def test_elastic_morphing_moves_labels_with_image(batch_shape, mask_shape):
    image = tv_tensors.Image(make_coordinate_image(*batch_shape))
    first_label = 2**40  # float32 cannot distinguish these labels.
    mask = tv_tensors.Mask((first_label + torch.arange(50)).expand(*mask_shape, 40, 50))

    sample = ElasticMorphing(3, 5)({"mask": mask, "image": image, "year": torch.tensor(1300)})

    source_columns = sample["image"][..., 1, :, :].reshape(-1, 40, 50)
    mask_columns = (sample["mask"] - first_label).reshape(-1, 40, 50)
    assert (mask_columns - source_columns).abs().max() <= 0.501
    assert sample["year"] == 1300


def test_elastic_morphing_moves_bool_mask_with_pil_image(text_image):
    image = text_image.convert("L").point(lambda level: 255 * (level > 120))

    morphed_image, morphed_mask = ElasticMorphing(2)(image, tv_tensors.Mask(pil_to_tensor(image) > 0))

    assert ((pil_to_tensor(morphed_image) > 127) != morphed_mask).sum() <= 1


@pytest.mark.parametrize("mask_shape", [(2, 40, 49), (3, 40, 50), (40, 50)])
def test_elastic_morphing_rejects_mask_of_other_shape(mask_shape):
    with pytest.raises(ValueError, match=r"got the shapes \(2, 2, 40, 50\) and"):
        ElasticMorphing()(make_coordinate_image(2), tv_tensors.Mask(torch.zeros(mask_shape)))


def test_elastic_morphing_rejects_bounding_boxes():
    boxes = tv_tensors.BoundingBoxes([[0, 0, 5, 5]], format="XYXY", canvas_size=(40, 50))

    with pytest.raises(TypeError, match="got BoundingBoxes"):
        ElasticMorphing()(make_coordinate_image(), boxes)


def test_elastic_morphing_passes_gradcheck():
    image = torch.from_numpy(np.random.default_rng(0).random((1, 6, 5)))

    assert torch.autograd.gradcheck(
        lambda image: apply_with_seed(ElasticMorphing(), tv_tensors.Image(image)), image.requires_grad_()
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_elastic_morphing_differs_between_workers_and_epochs(text_image):
    transform = v2.Compose([v2.ToImage(), ElasticMorphing(), v2.ToDtype(torch.float32, scale=True)])
    # Without batching, the workers apply `collate_fn` to each sample.
    loader = DataLoader(
        [text_image] * 4, batch_size=None, collate_fn=transform, num_workers=2, multiprocessing_context="fork"
    )

    torch.manual_seed(0)
    images = torch.stack([*loader, *loader])
    torch.manual_seed(0)
    repeated_epoch = torch.stack(list(loader))

    assert len(images.unique(dim=0)) == 8
    assert torch.equal(repeated_epoch, images[:4])
